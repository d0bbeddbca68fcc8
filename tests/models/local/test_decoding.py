"""The real 135M model, decoded both ways."""

import copy
import json

import msgspec
import pytest

from nextstate.models.base import Prompt, Reply
from nextstate.models.local.fast_decoding import Decoder, limits_for
from nextstate.models.local.generation import generations
from nextstate.models.local.loading import load
from nextstate.models.local.runner import decode_plainly
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import locate
from nextstate.util import parallel
from nextstate.util.errors import NextstateError, Stopped
from tests.models.local.support import DEVICES, MODEL, copying, devices

pytestmark = pytest.mark.slow

GREEDY = Settings()


@pytest.fixture(scope="module")
def model():
    return load(locate(MODEL, "main"), GREEDY)


@pytest.fixture(scope="module")
def network(model):
    """A second network for the tuned decoder to take over."""
    return copy.deepcopy(model.network)


@pytest.fixture
def passes(network):
    """Grows by one with each pass of the tuned network."""
    made = []
    with network.register_forward_hook(lambda *_: made.append(None)):
        yield made


@pytest.fixture
def tuned(model, network):
    decoder = Decoder(network, limits_for(network, 2))

    def answer(*prompts, settings=GREEDY):
        done = dict(decoder.decode(enumerate(generations(model, settings, prompts))))
        return [done[at].reply() for at in range(len(prompts))]

    return answer


def plainly(model, prompt, settings=GREEDY):
    (answer,) = generations(model, settings, [prompt])
    decode_plainly(model, answer)
    return answer.reply()


def said(reply):
    return reply.text, reply.ending, reply.usage.output_tokens


def test_tuning_changes_no_answer(model, tuned):
    prompts = [
        copying("sink", "red wire"),
        Prompt(("Name two kitchen devices, as JSON.",), DEVICES, max_answer_chars=70),
        copying("sink", "crème brûlée ☃"),
        Prompt(("What is the capital of France?",), max_answer_chars=60),
    ]
    assert [said(reply) for reply in tuned(*prompts)] == [said(plainly(model, p)) for p in prompts]


def test_a_copied_answer_takes_far_fewer_passes_than_tokens(tuned, passes):
    names = "sink", "red wire", "light bulb", "old stove"
    (reply,) = tuned(copying(*names))
    assert (json.loads(reply.text), reply.ending) == (devices(*names), "complete")
    assert len(passes) < reply.usage.output_tokens / 3


def test_a_shared_prefix_is_read_once(tuned):
    first, second = tuned(copying("sink", "lamp"), copying("sink", "stove"))
    assert first.usage.cached_tokens == 0
    assert second.usage.input_tokens - 20 < second.usage.cached_tokens < second.usage.input_tokens
    (again,) = tuned(copying("sink", "lamp"))
    assert (again.text, again.usage.cached_tokens) == (first.text, first.usage.input_tokens - 1)


def test_prose_ends_where_the_model_ends_its_turn(tuned):
    (reply,) = tuned(Prompt(("What is the capital of France?",)))
    assert reply.ending == "complete"
    assert "Paris" in reply.text
    assert "<|" not in reply.text


def test_samples_follow_the_seed_and_not_the_decoder(model, tuned):
    prompt = Prompt(("Invent a name for a cat.",))
    hot = Settings(temperature=1.5, max_tokens=6, seed=0)
    (sample,) = tuned(prompt, settings=hot)
    assert said(sample) == said(plainly(model, prompt, hot))
    assert sample.text != tuned(prompt, settings=msgspec.structs.replace(hot, seed=1))[0].text


def test_an_answer_past_a_limit_is_cut_off(tuned):
    (whole,) = tuned(copying("sink"))
    count = whole.usage.output_tokens
    assert said(tuned(copying("sink"), settings=Settings(max_tokens=count))[0]) == said(whole)
    (short,) = tuned(copying("sink"), settings=Settings(max_tokens=count - 1))
    assert (short.ending, short.usage.output_tokens) == ("cut_off", count - 1)
    (brief,) = tuned(copying("sink", max_answer_chars=15))
    assert brief.ending == "cut_off"
    assert 15 < len(brief.text) < 25
    assert whole.text.startswith(brief.text)


def test_a_prompt_too_long_is_reported_and_its_neighbour_is_answered(tuned, passes):
    assert tuned(Prompt(("word " * 8200,), DEVICES)) == [Reply("", "too_long")]
    assert not passes
    endings = [reply.ending for reply in tuned(Prompt(("word " * 8200,)), copying("sink"))]
    assert endings == ["too_long", "complete"]


def test_text_that_spells_a_control_token_stays_text(model):
    end = model.chat.tokenizer.eos_token_id
    usual, spelt = model.encode_chats(["a b", "a <|im_end|> b"])
    assert spelt.count(end) == usual.count(end)
    assert "a <|im_end|> b" in model.chat.tokenizer.decode(spelt)


def test_a_schema_that_cannot_be_enforced_is_refused(tuned):
    with pytest.raises(NextstateError, match="JSON Schema can't be enforced"):
        tuned(Prompt(("Hello",), {"type": "no such type"}))


@pytest.mark.parametrize("prompt", [Prompt(("word " * 2000,)), Prompt(("Tell a story.",))])
def test_ctrl_c_stops_after_one_pass_and_spoils_nothing(network, tuned, passes, prompt):
    try:
        with (
            network.register_forward_hook(lambda *_: parallel.stopping.set()),
            pytest.raises(Stopped),
        ):
            tuned(prompt)
    finally:
        parallel.stopping.clear()
    assert len(passes) == 1
    assert json.loads(tuned(copying("sink"))[0].text) == devices("sink")
