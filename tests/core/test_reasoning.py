import pytest

from nextstate.core.answers.reasoning import split_reasoning

ANSWER = '{"modified": []}'
THOUGHT = 'Start with {"modified": ["it\'s and go on. Or {"removed": [2]}?'
MARKINGS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<Thought>", "</Thought>"),
    ("<reasoning>", "</reasoning>"),
    ('<thinking effort="high">', "</thinking>"),
    ("<scratchpad>", "</scratchpad>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|channel>thought", "<channel|>"),
    ("<unused94>thought", "<unused95>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final <|constrain|>json<|message|>"),
    ("analysis", "assistantfinal"),
    ("<acme_deep_thought>", "</acme_deep_thought>"),
]


@pytest.mark.parametrize(("opening", "closing"), MARKINGS)
def test_reasoning_is_set_apart_in_any_marking(opening, closing):
    assert split_reasoning(f"{opening}{THOUGHT}{closing}\n\n{ANSWER}") == (ANSWER, THOUGHT)
    assert split_reasoning(f"{opening}{THOUGHT}") == ("", THOUGHT)
    answer, reasoning = split_reasoning(f"{THOUGHT}{closing}{ANSWER}")
    assert (answer, reasoning.removesuffix("<|end|>")) == (ANSWER, THOUGHT)


@pytest.mark.parametrize(("opening", "closing"), MARKINGS)
def test_marks_inside_the_strings_of_an_answer_are_not_marks(opening, closing):
    for mark in (opening, closing):
        text = f"Here: {{'modified': [{{'name': {mark!r}}}]}} "
        assert split_reasoning(text) == (text, "")
        assert split_reasoning(f"{opening}Hm{closing}{text}") == (text.strip(), "Hm")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}<reasoning>why</reasoning>", ("{}", "why")),
        ("<think>a</think>b<think>c</think>d", ("b\nd", "a\nc")),
        ("<think>a <think> b</think>{}", ("{}", "a <think> b")),
        ("<think><analysis>a</analysis>{}", ("", "<analysis>a</analysis>{}")),
        ("{} <think>or", ("", "{} <think>or")),
        ("<|channel|>final<|message|>{}<|return|>", ("{}", "")),
        ("a<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>", ("{}", "a")),
    ],
)
def test_the_answer_is_what_lies_outside_finished_reasoning(text, expected):
    assert split_reasoning(text) == expected


@pytest.mark.parametrize(
    "text", ["[Analysis] fine. {}", "{} I used no `<think>` tag.", "Analysis: I think {}", " {}\n"]
)
def test_words_about_thinking_are_not_marks(text):
    assert split_reasoning(text) == (text, "")
