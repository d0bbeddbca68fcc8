import json
import lzma
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.core.tasks import ANSWER_FORMS, TASKS
from nextstate.evaluate.one_step.records import Condition, make_record
from nextstate.evaluate.verdicts import judge
from nextstate.models.base import Reply
from nextstate.util.files import to_json
from tests.samples import looking, mixing, played, right_answer

FORMS = [(task, answer) for task in TASKS for answer in ANSWER_FORMS]
NOTHING = '{"modified": [], "removed": [], "score": {}}'
WRONG = '{"modified": [], "removed": [2], "score": {}}'


def verdicts(row, text, task="full", answer="diff"):
    verdict = judge(row, text, task, answer)
    return verdict.strict, verdict.paper


@pytest.mark.slow
@pytest.mark.parametrize(("task", "answer"), [form for form in FORMS if form != ("score", "diff")])
def test_every_reference_case_gets_both_its_verdicts(shared, cli, tmp_path, task, answer):
    cases = shared / "scorer-cases" / f"{task}-{answer}.jsonl.xz"
    flags = ("--data", shared / "bytesized32-sp", "--task", task, "--answer", answer)
    assert cli("score", cases, *flags, "--verdicts", "verdicts.jsonl").status == 0
    keys = ("game", "state_id", "paper", "strict")
    with lzma.open(cases) as expected, (tmp_path / "verdicts.jsonl").open() as got:
        for case, verdict in zip(map(json.loads, expected), map(json.loads, got), strict=True):
            assert [verdict[key] for key in keys] == [case[key] for key in keys], case["kind"]


@pytest.mark.slow
@pytest.mark.parametrize(("task", "answer"), FORMS)
def test_the_true_answer_is_right_and_every_cut_of_it_is_wrong(task, answer):
    for row in (looking(), mixing()):
        text = right_answer(row, task, answer)
        assert judge(row, text, task, answer).strict
        for end in range(len(text)):
            assert verdicts(row, text[:end], task, answer) == (False, False), text[:end]


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "```json\n{}\n```",
        "<think>Nothing changes.</think>{}",
        "{modified: [], removed: [], score: {}}",
        '{"score": {}}',
        f"It's the {{cup}} that's {{unchanged. {NOTHING} :-}}",
        f'Say "{{" first. {NOTHING}',
        f"Not {WRONG} but {NOTHING}",
        f'{NOTHING} I kept {{"isOpen": true}} and used {{}} for the score.',
        f'{NOTHING} The progress stays {{"score": 0, "gameOver": false, "gameWon": false}}.',
        f'{NOTHING} That has the form {{"modified": [...], "removed": [...]}}.',
        f"<think>{WRONG}</think> hm <think>{{</think>{NOTHING}",
        f"\\boxed{{{NOTHING}}}",
        f"\ufeff{NOTHING}",
        "{'modified': [], 'removed': (), 'score': {},}",
        "{ # it's all the same\n 'modified': []}",
    ],
)
def test_strict_finds_the_answer_where_paper_does_not(text):
    assert verdicts(looking(), text) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        "No change.",
        "[]",
        "null",
        '{"error": "overloaded"}',
        '{"game_state": []}',
        '{"answer": {}}',
        '{"modified": [], "removed": [], "score": {}',
        '{"modified": [] "removed": [], "score": {}}',
        "Nothing changes:\n```json\n{}\n```",
        f'{NOTHING} No, wait: {{"modi',
        f"{NOTHING} <think>Or is it",
        '{"modified": {}, "removed": [], "score": {}}',
        '{"modified": [], "removed": null, "score": {}}',
        '{"modified": [], "removed": [], "score": {"points": 1}}',
        "{'modified': list(), 'removed': [], 'score': {}}",
        '{"modified": ' + "[" * 5000 + "]" * 5000 + "}",
        '{"a": ' * 20_000,
        " " * 3_000_000 + "x{}",
    ],
    ids=lambda text: text[:40],
)
def test_text_without_an_answer_never_passes_for_no_change(text):
    verdict = judge(looking(), text)
    assert (verdict.outcome, verdict.paper) == ("unreadable", False)
    assert verdict.errors


def test_braces_and_quotes_inside_strings_do_not_end_an_answer():
    row = looking()
    odd = row.before.objects[0].with_properties(note='a "}" and </b> # {')
    state = row.before.replace(objects=[odd, *row.before.objects[1:]])
    row = type(row)(row.game, 0, row.before, "look", state, state)
    assert verdicts(row, f"Here: {right_answer(row, 'full', 'diff')} Done.") == (True, False)


def test_paper_drops_what_a_diff_creates_and_misses_what_a_state_keeps():
    row = mixing()
    assert verdicts(row, right_answer(row, "full", "diff")) == (True, False)
    whole = json.loads(right_answer(row, "action", "state"))
    whole["game_state"].append(
        json.loads(right_answer(looking(), "action", "state"))["game_state"][3]
    )
    assert verdicts(row, json.dumps(whole), "action", "state") == (False, True)


def test_score_needs_exactly_three_keys_only_under_paper():
    text = '{"score": 1, "gameOver": true, "gameWon": true, "why": "black paint"}'
    assert verdicts(mixing(), text, "score") == (True, False)
    assert verdicts(mixing(), '{"score": true, "gameOver": 1, "gameWon": 1}', "score") == (
        False,
        True,
    )


def test_a_wrong_answer_says_which_object_and_property():
    row = played("boil-water")[2]
    assert judge(row, "{}", "action").errors == ["sink (ID: 3): isOn is false, should be true"]


@pytest.mark.parametrize("ending", ["cut_off", "refused", "too_long"])
def test_a_draft_in_a_reply_that_did_not_finish_is_counted_apart(ending):
    verdict = judge(looking(), Reply(f"Maybe {NOTHING}, but", ending))
    assert (verdict.outcome, verdict.paper) == (ending, False)


def test_whole_json_followed_by_blanks_up_to_the_token_limit_is_an_answer():
    assert verdicts(looking(), Reply(NOTHING + "\n" * 99, "cut_off")) == (True, True)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply("\n", reasoning=NOTHING), (True, True)),
        (Reply("", reasoning=f"```json\n{NOTHING}\n```"), (True, False)),
        (Reply("", reasoning=WRONG), (False, False)),
        (Reply("", reasoning=f"Maybe {NOTHING}"), (False, False)),
        (Reply("", "cut_off", reasoning=NOTHING), (False, False)),
        (Reply("I can't say.", reasoning=NOTHING), (False, False)),
    ],
)
def test_reasoning_is_judged_only_if_it_is_an_answer_and_all_of_the_reply(reply, expected):
    assert verdicts(looking(), reply) == expected


@pytest.mark.parametrize("lead", ["", "So: "])
@pytest.mark.parametrize(
    "odd",
    [
        "9" * 400,
        "9" * 400 + "+1j",
        "9" * 5000,
        "0x" + "f" * 5000,
        "[" * 900 + "]" * 900,
        '"\ud800"',
    ],
    ids=lambda odd: ascii(odd[-6:]),
)
def test_an_outlandish_value_anywhere_gives_a_record_that_can_be_stored_and_printed(lead, odd):
    row = mixing()
    text = right_answer(row, "full", "diff")
    for value in re.finditer(r'"[^"]*"|\w+', text):
        reply = Reply(lead + text[: value.start()] + odd + text[value.end() :])
        record = make_record(row.transition(), Condition("full", "diff", "none"), reply)
        stored = json.loads(to_json(record))
        assert not stored["strict"]
        assert stored["errors"] == record.errors != []


WORDS = [
    "modified",
    "removed",
    "score",
    "game_state",
    "gameOver",
    "gameWon",
    "uuid",
    "name",
    "type",
    "properties",
    "contains",
]
junk = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | st.floats() | st.sampled_from(["x", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)


@given(st.sampled_from(FORMS), junk, st.data())
def test_an_answer_with_any_part_replaced_by_junk_still_gets_a_verdict(form, value, data):
    row = mixing()
    answer = holder = json.loads(right_answer(row, *form))
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = value
    verdict = judge(row, json.dumps(answer), *form)
    assert verdict.strict == (not verdict.errors)
