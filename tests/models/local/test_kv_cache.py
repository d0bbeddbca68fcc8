import math
from itertools import pairwise, takewhile
from operator import eq

import numpy as np
import pytest
import torch

from nextstate.models.local.forward import ARCHITECTURES, Segment, Tiling, prepare, read, supports
from nextstate.models.local.kv_cache import KVCache
from tests.models.local.support import tiny_network

pytestmark = pytest.mark.slow

ONE_AT_A_TIME = Tiling(64, 0)


def tokens(count, seed):
    return np.random.default_rng(seed).integers(3, 100, count).tolist()


def appended(sequence, new, wanted):
    sequence.extend(len(new))
    return Segment(sequence, new, wanted)


def ordinary_logits(network, sequence):
    with torch.no_grad():
        return network(torch.tensor([sequence])).logits[0].numpy()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_sequences_that_share_a_pass_and_a_prefix_get_their_ordinary_logits(architecture):
    network = tiny_network(architecture)
    first = tokens(30, seed=1)
    second = first[:12] + tokens(9, seed=2)
    expected = [ordinary_logits(network, first)[[20, 29]], ordinary_logits(network, second)[12:]]
    assert supports(network.config)
    prepare(network)

    cache = KVCache(math.inf)
    one = cache.sequence()
    rejected_draft = tokens(5, seed=3)
    read(network, cache, [appended(one, first[:20] + rejected_draft, [])], ONE_AT_A_TIME)
    one.keep(20)
    other = one.branch(12)
    segments = [appended(one, first[20:], [0, 9]), appended(other, second[12:], list(range(9)))]
    found = read(network, cache, segments, ONE_AT_A_TIME)

    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-4)


@pytest.mark.parametrize("most_keys", [0, 700, 10**6])
def test_tiles_of_any_width_share_a_call_and_a_prefix_read_in_the_same_pass(most_keys):
    network = tiny_network("llama")
    prefixes = tokens(301, seed=1), tokens(40, seed=2)
    rows = [prefix + tokens(3 + n, seed=n) for prefix in prefixes for n in range(3, 23)]
    expected = [ordinary_logits(network, row)[-1] for row in rows]
    prepare(network)
    cache = KVCache(math.inf)
    sequence, segments = cache.sequence(), []
    for before, row in pairwise([[], *rows]):
        sequence = sequence.branch(sum(1 for _ in takewhile(bool, map(eq, before, row))))
        unread = row[len(sequence) :]
        segments.append(appended(sequence, unread, [len(unread) - 1]))
    np.testing.assert_allclose(
        read(network, cache, segments, Tiling(21, most_keys)), expected, atol=1e-4
    )


def test_a_cache_that_outgrows_its_buffer_keeps_what_it_held():
    network = tiny_network("llama")
    whole = tokens(2000, seed=1)
    expected = ordinary_logits(network, whole)[-1]
    prepare(network)
    cache = KVCache(math.inf)
    sequence = cache.sequence()
    read(network, cache, [appended(sequence, whole[:10], [])], ONE_AT_A_TIME)
    (found,) = read(network, cache, [appended(sequence, whole[10:], [1989])], ONE_AT_A_TIME)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_slots_of_dropped_tokens_are_used_again_and_shared_ones_are_not():
    cache = KVCache(math.inf)
    first = cache.sequence()
    first.extend(100)
    kept = first.branch(60)
    del first
    for _ in range(100):
        other = kept.branch(10)
        other.extend(200)
        assert len({*kept.slots, *other.slots}) == 260
        assert other.slots.max() < 2500


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("mistral", {"sliding_window": 8}),
        ("qwen2", {"sliding_window": 8, "use_sliding_window": True}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
        ("gemma2", {"sliding_window": 4096}),
    ],
)
def test_other_kinds_of_attention_are_left_to_transformers(architecture, changes):
    assert not supports(tiny_network(architecture, **changes).config)
