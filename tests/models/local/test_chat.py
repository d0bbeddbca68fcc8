"""Templates that think, or tell the time. The networks' weights are set so that they recite."""

import json
from itertools import pairwise

import pytest
import torch
import transformers

from nextstate.models.base import Prompt
from nextstate.models.local import generation
from nextstate.models.local.chat import DAY, Chat, Thought, is_plain
from nextstate.models.local.loading import encode
from nextstate.models.local.runner import Runner
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import fetch, locate
from tests.models.local.support import MODEL, PROSE, backend, tiny_network

pytestmark = pytest.mark.slow

OBJECT = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
QUESTION = Prompt(("So maybe on? So maybe off?",), OBJECT, max_answer_chars=20)
THINK = ["<think>", "</think>"]
CHANNELS = ["<|channel|>", "<|message|>", "<|end|>"]
FINAL = "<|end|>assistant<|channel|>final<|message|>"


def template(prompt_end="", reasoning=""):
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}:"
        + (reasoning and "{% if m.reasoning_content %}" + reasoning + "{% endif %}")
        + "{{ m.content }}<|im_end|>{% endfor %}"
        + "{% if add_generation_prompt %}<|im_start|>assistant:"
        + prompt_end
        + "{% endif %}"
    )


def tokenizer_with(chat_template, added=(), special=False):
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        fetch(locate(MODEL, "main"), weights=False)
    )
    tokenizer.add_tokens(list(added), special_tokens=special)
    tokenizer.chat_template = chat_template
    return tokenizer


def reciter(folder, tokenizer, script):
    """A model whose likeliest token is the one that follows its last in the script."""
    tokenizer.save_pretrained(folder)
    tokens = [encode(tokenizer, Chat(tokenizer).prompt("Hi"))[-1], *encode(tokenizer, script)]
    network = tiny_network("llama", vocab_size=len(tokenizer), max_position_embeddings=200)
    with torch.no_grad():
        for weights in network.parameters():
            weights.zero_()
        network.model.norm.weight.fill_(1)
        slots = {token: slot for slot, token in enumerate(dict.fromkeys(tokens))}
        for token, following in pairwise(tokens):
            network.model.embed_tokens.weight[token, slots[token]] = 1
            network.lm_head.weight[following, slots[token]] = 1
    network.save_pretrained(folder)
    return folder


SWITCH = "{% if enable_thinking %}<think>{% else %}<think></think>{% endif %}"
CHANNEL_TEMPLATE = template("", "<|channel|>analysis<|message|>{{ m.reasoning_content }}" + FINAL)


@pytest.mark.parametrize(
    ("chat_template", "added", "thought"),
    [
        (template(), [], None),
        ("Think, and give a reason. " + template(), [], None),
        (template(SWITCH), THINK, None),
        ("{% if enable_thinking %}/think{% endif %}" + template(), THINK, None),
        (template("</think>"), THINK, None),
        (template("<think>\n"), THINK, ("", "</think>")),
        (template("<thought>\n"), [], ("", "</thought>")),
        (template("BEGIN", "BEGIN{{ m.reasoning_content }} END "), [], ("", "END")),
        (template(), THINK, THINK),
        (template(), ["<seed:think>", "</seed:think>"], ("<seed:think>", "</seed:think>")),
        ("Draft in [THINK] and [/THINK]. " + template(), [], ("[THINK]", "[/THINK]")),
        (CHANNEL_TEMPLATE, CHANNELS, ("<|channel|>analysis<|message|>", FINAL)),
    ],
)
def test_only_a_model_that_thinks_gets_a_new_identity(tmp_path, chat_template, added, thought):
    tokenizer_with(chat_template, added).save_pretrained(tmp_path)
    tiny_network("llama").config.save_pretrained(tmp_path)
    identity = backend(tmp_path).identity
    assert identity.get("thought") == (thought and Thought(*thought)._asdict())
    assert len(identity) == len(backend(MODEL).identity) + bool(thought)


@pytest.mark.parametrize(
    ("prompt_end", "added", "special", "script"),
    [
        ("<think>", THINK, False, "So maybe on?</think>\n\n"),
        ("<think>", THINK, True, "So maybe on?</think>"),
        ("<think>\n", [], False, "So maybe on?</think>"),
        ("", THINK, False, "<think>So maybe on?</think>\n\n"),
        ("", THINK, True, "\n<think>So maybe on?</think>"),
        ("", ["[THINK]", "[/THINK]"], True, "[THINK]So maybe on?[/THINK]"),
    ],
)
def test_the_schema_holds_only_after_the_thought(tmp_path, prompt_end, added, special, script):
    tokenizer = tokenizer_with(template(prompt_end), added, special)
    source = locate(str(reciter(tmp_path, tokenizer, script + '{"on": true}')), "main")
    replies = [
        next(Runner(source, Settings(), plain=plain).answer([(0, QUESTION)]))[1]
        for plain in (False, True)
    ]
    assert replies[0] == replies[1]
    reply = replies[0]
    assert (reply.reasoning, reply.ending) == ("So maybe on?", "complete")
    assert json.loads(reply.text).keys() == {"on"}
    assert reply.usage.reasoning_tokens == len(encode(tokenizer, script.rstrip()))


def test_marks_of_several_control_tokens_are_finished_for_the_model(tmp_path):
    tokenizer = tokenizer_with(CHANNEL_TEMPLATE, CHANNELS, special=True)
    folder = reciter(tmp_path, tokenizer, "<|channel|>analysis<|message|>Hm<|end|>")
    reply = backend(folder).complete(Prompt(("On?",), {"const": {"on": True}}))
    assert (reply.reasoning, reply.text, reply.ending) == ("Hm", '{"on": true}', "complete")


def test_a_model_that_can_think_need_not(tmp_path):
    folder = reciter(tmp_path, tokenizer_with(template(), THINK), '{"on": true}')
    reply = backend(folder).complete(QUESTION)
    assert (reply.reasoning, reply.text, reply.ending) == ("", '{"on": true}', "complete")


def test_prose_is_parted_from_its_thought_too(tmp_path):
    tokenizer = tokenizer_with(template(), THINK)
    reply = backend(reciter(tmp_path / "a", tokenizer, "<think>Hm</think>Yes<|im_end|>")).complete(
        PROSE
    )
    assert (reply.reasoning, reply.text, reply.ending) == ("Hm", "Yes", "complete")
    reply = backend(reciter(tmp_path / "b", tokenizer, "<think>Hm<|im_end|>")).complete(PROSE)
    assert (reply.reasoning, reply.text, reply.ending) == ("Hm", "", "cut_off")


def test_a_thought_that_never_ends_is_cut_off_at_the_users_limit_or_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(generation, "THOUGHT_TOKENS", 30)
    folder = reciter(tmp_path, tokenizer_with(template("<think>"), THINK), " wait wait")
    for limit, spent in [(None, 30), (5, 5), (60, 60)]:
        reply = backend(folder, max_tokens=limit).complete(QUESTION)
        assert (reply.ending, reply.text, reply.usage.reasoning_tokens) == ("cut_off", "", spent)
        assert reply.reasoning.split() == ["wait"] * spent


@pytest.mark.parametrize("form", ["%d %b %Y", "%Y-%m-%d %H:%M:%S", "%A, %B %d, %Y"])
def test_a_template_is_always_told_the_same_day(tmp_path, form):
    dated = "\n  {% if strftime_now is defined %}{{ strftime_now('FORM') }}{% endif %}"
    tokenizer = tokenizer_with(dated.replace("FORM", form) + "{{ messages[0].content }}")
    assert Chat(tokenizer).prompt("Hi") == f"\n{DAY:{form}}Hi"
    tokenizer.save_pretrained(tmp_path)
    tiny_network("llama").config.save_pretrained(tmp_path)
    assert not is_plain(tmp_path)
    assert backend(tmp_path).identity["date"] == "2024-07-26"


def test_a_template_can_reckon_with_the_day():
    yesterday = "{{ strftime_now('%-m/%d')[2:] | int - 1 }} {{ messages[0].content }}"
    assert Chat(tokenizer_with(yesterday)).prompt("Hi") == "25 Hi"
