"""What a GPU does otherwise than a CPU: many rows in a pass, little memory, another dtype."""

import ctypes

import pytest
import torch

from nextstate.models.base import Prompt
from nextstate.models.local.fast_decoding import Decoder, Limits
from nextstate.models.local.forward import Tiling
from nextstate.models.local.generation import generations
from nextstate.models.local.loading import load
from nextstate.models.local.runner import Runner, decode_plainly
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import locate
from nextstate.util.errors import NextstateError
from tests.models.local.support import PROSE, backend, copying, save_tiny_model

pytestmark = pytest.mark.slow

LARGE = Limits(rows=1024, pass_tokens=8192, tiling=Tiling(16, 100_000), cache_tokens=100_000)
GREEDY = Settings(max_tokens=16)
PROMPTS = [
    *(copying("sink " * (n // 8 * 20), f"lamp {n}") for n in range(24)),
    *(Prompt((f"Say {n}.",), {"enum": [[n, n], [n, "no"]]}) for n in range(4)),
    Prompt(("word " * 3000,)),
    PROSE,
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=2000)
    return locate(str(folder), "main")


def plainly(source, settings):
    model = load(source, settings)
    answers = generations(model, settings, PROMPTS)
    for answer in answers:
        if not answer.ending:
            decode_plainly(model, answer)
    return [(answer.tokens, answer.ending) for answer in answers]


@pytest.fixture(scope="module")
def expected(tiny):
    return plainly(tiny, GREEDY)


def decoded(source, limits, settings=GREEDY, fails=lambda passes: False):
    """Each answer's tokens and ending, and the size of each pass."""
    model = load(source, settings)
    passes = []

    def between_layers(_module, _arguments, hidden):
        passes.append(hidden.shape[1])
        if fails(passes):
            raise torch.OutOfMemoryError

    model.network.model.layers[0].register_forward_hook(between_layers)
    answers = generations(model, settings, PROMPTS)
    keys = [key for key, _ in Decoder(model.network, limits).decode(enumerate(answers))]
    assert sorted(keys) == list(range(len(PROMPTS)))
    return [(answer.tokens, answer.ending) for answer in answers], passes


def test_all_rows_share_each_pass_and_get_the_tokens_of_generate(tiny, expected):
    found, passes = decoded(tiny, LARGE)
    assert found == expected
    assert len(passes) <= GREEDY.max_tokens


def test_samples_do_not_depend_on_the_other_rows(tiny, expected):
    hot = Settings(max_tokens=16, temperature=1.0, seed=3)
    assert decoded(tiny, LARGE, hot)[0] == plainly(tiny, hot) != expected


def test_rows_wait_for_room_in_the_cache(tiny, expected):
    found, passes = decoded(tiny, LARGE._replace(cache_tokens=200))
    assert found == expected
    assert len(passes) > 3 * GREEDY.max_tokens


@pytest.mark.parametrize(
    "fails",
    [lambda passes: len(passes) in (1, 6, 20), lambda passes: passes[-1] > 150],
    ids=["now and then", "in any large pass"],
)
def test_running_out_of_memory_changes_no_answer(tiny, expected, capsys, fails):
    assert decoded(tiny, LARGE, fails=fails)[0] == expected
    assert "ran out of memory" in capsys.readouterr().err


def test_a_row_that_never_fits_is_explained_after_those_that_do(tiny):
    def only_short_rows(_module, _arguments, keywords):
        if keywords["position_ids"].max() > 100:
            raise torch.OutOfMemoryError

    runner = Runner(tiny, GREEDY)
    runner._model.network.register_forward_pre_hook(only_short_rows, with_kwargs=True)
    replies = runner.answer(enumerate([PROSE, Prompt(("word " * 200,))]))
    assert next(replies)[0] == 0
    with pytest.raises(NextstateError, match="too little memory for one row"):
        next(replies)


@pytest.mark.parametrize(
    ("capability", "options", "dtype"),
    [
        ((9, 0), {}, "bfloat16"),
        ((8, 0), {"device": "cuda:0"}, "bfloat16"),
        ((7, 5), {}, "float32"),
        ((9, 0), {"device": "cpu"}, "float32"),
        ((9, 0), {"params": {"dtype": "float32"}}, "float32"),
        ((9, 0), {"ray": "auto"}, "float32"),
        ((7, 5), {"ray": "auto", "device": "cuda"}, "bfloat16"),
    ],
)
def test_the_dtype_follows_the_device_and_is_in_the_identity(
    tiny, monkeypatch, capability, options, dtype
):
    on_a_cpu = backend(tiny.name, device="cpu").identity
    monkeypatch.setattr(ctypes, "CDLL", lambda _driver: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _index: capability)
    assert backend(tiny.name, **options).identity == on_a_cpu | {"dtype": dtype}
