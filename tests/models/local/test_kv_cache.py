import numpy as np
import pytest
import torch

from nextstate.models.local.kv_cache import ARCHITECTURES, KVCache, Segment, prepare, read, supports
from tests.models.local.support import tiny_network

pytestmark = pytest.mark.slow


def tokens(count, seed):
    return np.random.default_rng(seed).integers(3, 100, count).tolist()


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

    one, other = KVCache(), KVCache()
    rejected_draft = tokens(5, seed=3)
    read(
        network,
        [Segment(one, first[:20] + rejected_draft, []), Segment(other, first[:4] + [0] * 20, [])],
    )
    one.keep(20)
    other.copy_from(one, one.shared(second))
    found = read(
        network, [Segment(one, first[20:], [0, 9]), Segment(other, second[12:], list(range(9)))]
    )

    assert (one.tokens, other.tokens) == (first, second)
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_a_memory_that_outgrows_its_buffer_keeps_what_it_held():
    network = tiny_network("llama")
    sequence = tokens(1200, seed=1)
    expected = ordinary_logits(network, sequence)[-1]
    prepare(network)
    memory = KVCache()
    read(network, [Segment(memory, sequence[:10], [])])
    (found,) = read(network, [Segment(memory, sequence[10:], [1189])])
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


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
