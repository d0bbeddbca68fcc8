"""The class of one reply, and open values beside a state."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from nextstate import Step

CALL = {"name": "pay", "arguments": {"order": 7}}
UUID = "3f2b8c1e-9a4d-4e6f-8b1a-2c3d4e5f6a7b"
OTHER_UUID = "aaaaaaa1-1111-4111-8111-111111111111"
THIRD_UUID = "bbbbbbb2-2222-4222-8222-222222222222"


def row_with(reply, state=None, next_state=None, error=None, **flags):
    state = {"n": 1} if state is None else state
    line = {"state": state, "action": CALL, "next_state": next_state or state}
    [row] = nextstate.load_rows([line | {"next_observation": reply, "error": error}], **flags)
    return row


def class_of(true, predicted, **flags):
    row = row_with(true, **flags)
    return nextstate.judge(row, Step(row.before.state, observation=predicted)).reply_class


@pytest.mark.parametrize(
    ("true", "predicted", "expected"),
    [
        ('{"a": 12, "b": [1, null]}', '{"b":[1,null],"a":12.0}', "right"),
        ("{'ok': True, 'it': None, 'x': (1, 2)}", '{"ok": true, "it": null, "x": [1, 2]}', "right"),
        ("[{'say': \"it's\"}]", '[{"say": "it\'s"}]', "right"),
        ("None", "null", "right"),
        ("{7: {'b', 'a'}}", '{"7": ["a", "b"]}', "right"),
        ("255.0", "255", "right"),
        ("Paid  in\nfull", "Paid in full", "right"),
        ('"Paid"', "Paid", "right"),
        ('{"a": 1}', '```json\n{"a": 1}\n```', "right"),
        ('[{"text": "{\\"a\\": 1}"}]', '[{"text": "{\\"a\\":1.0}"}]', "right"),
        ("Error: no", "Error: no", "right"),
        ('{"refund": 25}', '{"refund": 2500}', "wrong_value"),
        ("Refunded 25", "Refunded 2500", "wrong_value"),
        ("3 #general", "3 #random", "wrong_value"),
        ("['#a']", '["#a"]', "right"),
        ("2026-03-04T10:11:12Z", "2031-01-01T00:00:00Z", "right"),
        ("2026-03-04T10:11:12Z", "Refunded $1,000,000", "wrong_value"),
        ("1,250", "[1, 250]", "wrong_form"),
        ('{"a": "x y"}', '{"a": "x  y"}', "wrong_value"),
        ("[1, 2]", "[2, 1]", "wrong_value"),
        ("[1, 2]", "[1, 2, 3]", "wrong_value"),
        ('{"a": 1}', '{"a": true}', "wrong_form"),
        ('{"a": 1}', '{"a": "1"}', "wrong_form"),
        ('{"a": 1}', '{"a": 1, "b": 2}', "wrong_form"),
        ('{"a": 1}', "Done", "wrong_form"),
        ('{"error": "no order"}', '{"paid": true}', "false_success"),
        ("[{'error': 'log in'}]", "[]", "false_success"),
        ("['Error: log in']", "[]", "false_success"),
        ("ValueError: no", "None", "false_success"),
        ('{"paid": true}', "Error: no", "false_error"),
        ('{"error": "no order"}', "Error: not found", "reworded_error"),
        ('{"error": null, "n": 1}', '{"error": "", "n": 2}', "wrong_form"),
        ("Errors found: 0", "Errors found: 1", "wrong_value"),
        ("Paid", "", "missing"),
    ],
)
def test_each_reply_gets_its_class(true, predicted, expected):
    assert class_of(true, predicted) == expected


def test_an_error_names_the_path():
    row = row_with('{"order": {"items": [{"price": 25}]}}')
    wrong = Step(row.before.state, observation='{"order": {"items": [{"price": 2500}]}}')
    verdict = nextstate.judge(row, wrong)
    assert verdict.errors == ["reply/order/items/0/price is 2500, should be 25"]
    assert (verdict.strict, verdict.whole) == (True, False)


def test_marks_and_a_pattern_say_what_an_error_is():
    assert class_of("No such order", "Paid", error=True) == "false_success"
    assert class_of("No such order", "No such order", error=True) == "right"
    assert class_of("FAILED 3", "Paid", errors="^FAILED") == "false_success"
    assert class_of("Error: 3", "Paid", errors="^FAILED") == "wrong_value"
    row = row_with("Paid")
    marked = Step(row.before.state, observation="No such order", error=True)
    assert nextstate.judge(row, marked).reply_class == "false_error"


def test_an_answer_in_text_holds_the_reply_as_text_or_as_a_value():
    row = row_with('{"paid": 3}')
    for reply in {"paid": 3}, '{"paid": 3}':
        assert nextstate.judge(row, json.dumps({"reply": reply, "patch": []})).whole
    assert nextstate.judge(row, '{"patch": []}').reply_class == "missing"
    broken = {"reply": {"paid": 3}, "patch": [{"op": "remove", "path": "/nothing"}]}
    verdict = nextstate.judge(row, broken)
    assert (verdict.outcome, verdict.reply_class, verdict.whole) == ("unreadable", "right", False)


def created(order_id, at, replied_id=None, total=5, **others):
    state = {"orders": {**others, order_id: {"id": order_id, "at": at, "total": total}}}
    return Step(state, observation=f"Order {replied_id or order_id} placed at {at}.")


def test_a_fresh_id_and_the_time_need_only_their_type_and_to_be_kept_to():
    old = {OTHER_UUID: {"id": OTHER_UUID}}
    true = created(UUID, "2026-03-04T10:11:12.345Z", **old)
    row = row_with(true.observation, {"orders": old}, true.state)
    later = "2031-01-01T00:00:00Z"
    assert nextstate.judge(row, created(THIRD_UUID, later, **old)).whole
    assert nextstate.judge(row, created("o-2", later, **old)).whole
    assert not nextstate.judge(row, created(THIRD_UUID, later, total=6, **old)).strict
    assert not nextstate.judge(row, created(THIRD_UUID, 5, **old)).strict
    for replied in "o-3", UUID:
        verdict = nextstate.judge(row, created(THIRD_UUID, later, replied, **old))
        assert (verdict.strict, verdict.reply_class) == (True, "wrong_value")


def test_a_fresh_id_may_not_be_one_in_use():
    state = {"orders": [OTHER_UUID]}
    row = row_with("ok", state, {"orders": [OTHER_UUID, UUID]})
    assert nextstate.judge(row, Step({"orders": [OTHER_UUID, THIRD_UUID]})).strict
    assert not nextstate.judge(row, Step({"orders": [OTHER_UUID, OTHER_UUID]})).strict


@pytest.mark.parametrize(
    ("state", "true", "other", "expected"),
    [
        ({}, "ord_3f9a12bc", "ord_1", "right"),
        ({}, "cus_NffrFeUfNV2Hib", "cus_x", "right"),
        ({}, "2026-03-04 10:11:12", "2020-01-01 00:00:00", "right"),
        ({}, "2026-03-04", "2020-01-01", "right"),
        ({}, 1772619072, 1600000000, "right"),
        ({"id": UUID}, UUID, OTHER_UUID, "wrong_value"),
        ({"today": "2026-03-04"}, "2026-03-18", "2026-03-19", "wrong_value"),
        (
            {"now": "2026-03-04T10:11:12"},
            "2026-03-04T10:41:12",
            "2026-03-04T10:11:12",
            "wrong_value",
        ),
        ({"next": 41}, "ORD-000042", "ORD-000043", "wrong_value"),
        ({}, "getUserDetails", "getUserDetail", "wrong_value"),
    ],
)
def test_beside_a_state_only_generated_values_that_nothing_gives_are_open(
    state, true, other, expected
):
    true, other = (json.dumps({"made_at": value}) for value in (true, other))
    assert class_of(true, other, state=state) == expected


@pytest.mark.parametrize("path", ["took", "stats.took", "/stats/took", "/*/took"])
def test_ignore_opens_more_values(path):
    true = '{"n": 2, "stats": {"took": 31}}'
    assert class_of(true, '{"n": 2, "stats": {"took": 9}}', ignore=path) == "right"
    assert class_of(true, '{"n": 2, "stats": {"took": "9"}}', ignore=path) == "wrong_form"
    assert class_of(true, '{"n": 3, "stats": {"took": 9}}', ignore=path) == "wrong_value"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"ignore": "tok"}, "no state and no reply"),
        ({"errors": "("}, "no regular expression"),
        ({"judge": "replies"}, "reply"),
        ({"judge": "state", "errors": "x"}, "are not judged"),
        ({"judge": "state", "shape": "text"}, "needs a `state`"),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(flags, cause):
    with pytest.raises(nextstate.NextstateError, match=cause):
        row_with('{"took": 1}', **flags)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(VALUES)
def test_a_value_is_right_in_any_spelling(value):
    spellings = json.dumps([value]), json.dumps([value], indent=1, sort_keys=True), repr([value])
    assert {class_of(true, other) for true in spellings for other in spellings} == {"right"}


@pytest.mark.parametrize(
    "text", ["[" * 5000, "[" * 3000 + "]" * 3000, "{1, 2}", "(b'x',)", "9" * 9000]
)
def test_any_text_can_be_judged(text):
    assert class_of(text, text) == "right"
    assert class_of("[1]", text) != "right"
    assert class_of(text, "[1]") != "right"
