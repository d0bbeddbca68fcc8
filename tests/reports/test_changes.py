import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.bytesized32.data.builtin import builtin_rows
from nextstate.bytesized32.games.registry import builtin_names
from nextstate.bytesized32.reports.groups import group_of
from nextstate.core.formats.objects.format import ObjectsFormat
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.objects.steps import step_of
from nextstate.reports.figures.changes import NOT_PROPERTIES, changes
from nextstate.reports.page.wording import lines
from tests.samples import differences, read_rows, select_games, transitions


def thing(uuid=1, contains=(), **properties):
    return Object(f"thing {uuid}", uuid, "Thing", properties, contains)


def fates(given, truth, predicted):
    found = changes(
        ObjectsFormat(),
        "action",
        *(step_of(State(tuple(side))) for side in (given, truth, predicted)),
    )
    return [(line.key, line.outcome, line.true, line.predicted) for line in lines(found)[0]]


def test_a_boolean_is_no_number_but_a_near_number_is_right():
    assert fates([thing(a=0, b=0)], [thing(a=1, b=1)], [thing(a=False, b=1.0000001)]) == [
        ("a", "wrong", "0 → 1", "0 → false"),
        ("b", "right", "0 → 1", "0 → 1"),
    ]


def test_contents_in_another_order_are_unaltered():
    found = fates([thing(1, ("a", "b"))], [thing(1, ("a", "b", "c"))], [thing(1, ("b", "a"))])
    assert found == [("contains", "unaltered", "+ c", "no change")]


def test_dropping_an_object_spoils_its_changes_and_is_a_removal_that_was_not_due():
    assert fates([thing(a=0)], [thing(a=1)], []) == [
        ("a", "wrong", "0 → 1", "0 → absent"),
        ("object removed", "undue", "no change", "removed"),
    ]


def test_a_new_object_is_one_change_however_wrong_it_is():
    assert [f[:2] for f in fates([], [thing(a=1, b=1)], [thing(a=2, c=2)])] == [
        ("object created", "wrong")
    ]


def test_an_object_that_should_go_is_unaltered_or_wrong():
    assert fates([thing(a=0)], [], [thing(a=0)])[0][:2] == ("object removed", "unaltered")
    assert fates([thing(a=0)], [], [thing(a=1)])[0][:2] == ("object removed", "wrong")


def test_a_property_called_score_is_not_the_progress():
    assert fates([thing(score=0)], [thing(score=1)], [thing(score=1)])[0][0] == "properties.score"


OBJECTS = st.builds(
    lambda uuid, contains, properties: thing(uuid, tuple(contains), **properties),
    st.integers(0, 2),
    st.lists(st.sampled_from("ab"), max_size=2),
    st.dictionaries(st.sampled_from("xy"), st.sampled_from([0, 1, True, None])),
)
TRUE_STATES = st.lists(OBJECTS, max_size=3, unique_by=lambda item: item.uuid)


@given(TRUE_STATES, TRUE_STATES, st.lists(OBJECTS, max_size=2), st.booleans())
def test_every_change_is_right_exactly_when_strict_says_so(before, truth, more, from_truth):
    predicted = [*truth, *more] if from_truth else more
    right = not differences("action", State(tuple(truth)), State(tuple(predicted)))
    assert all(found[1] == "right" for found in fates(before, truth, predicted)) == right
    assert all(found[1] == "unaltered" for found in fates(before, truth, before))


def ungrouped(rows):
    keys = {
        change.key
        for row in rows
        for task in ("action", "tick")
        for change in changes(ObjectsFormat(), task, row.given(task), row.truth(task), None)
    }
    assert len(keys) > 45
    return {key for key in keys - set(NOT_PROPERTIES) if group_of(key) == "other"}


@pytest.mark.slow
def test_every_property_that_changes_in_our_games_has_a_group():
    assert ungrouped(builtin_rows(select_games(builtin_names()))) == set()


def test_every_property_that_changes_in_the_recorded_walks_has_a_group(shared):
    assert ungrouped(transitions(read_rows(shared / "recorded/walks.jsonl.xz"))) == set()
