import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import hash_json
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.data.inputs import input_keys, query_key


def row(shape, state, action="go", task_text=""):
    step = Step(state, task_text=task_text)
    return Transition("world", 0, step, action, step, shape)


@pytest.mark.parametrize(
    ("shape", "one", "other", "same"),
    [
        ("json", {"a": 1, "b": 0.3}, {"b": 0.1 + 0.2, "a": 1.0}, True),
        ("json", {"a": 1}, {"a": True}, False),
        ("json", {"a": -1}, {"a": -2}, False),
        ("json", {"a": [1, 2]}, {"a": [2, 1]}, False),
        ("json:a", {"a": [1, 2.0]}, {"a": [2, 1]}, True),
        ("facts", ["on(a,b)", "clear(a)"], ["clear(a)", "on(a, b)"], True),
        ("text", [{"observation": "A  door."}], [{"observation": "A door."}], True),
    ],
)
def test_every_guard_agrees_on_what_the_same_input_is(shape, one, other, same):
    rows = row(shape, one), row(shape, other)
    assert (input_keys(rows[0]) == input_keys(rows[1])) == same
    assert (query_key(rows[0]) == query_key(rows[1])) == same


def test_another_goal_is_another_query_but_no_new_input_to_train_on():
    one, other = (row("json", {}, task_text=goal) for goal in ("Go left.", "Go right."))
    assert input_keys(one) == input_keys(other)
    assert query_key(one) != query_key(other)


@given(st.floats(allow_nan=False) | st.decimals(-1e7, 1e7, places=9).map(float))
def test_a_number_is_rounded_wherever_it_stands(number):
    for state in number, [number, "a"], {"a": number}:
        assert get_format("json").key(state) == hash_json(state)
