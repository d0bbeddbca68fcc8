import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate import Object
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.tree import ImpossibleState, children
from nextstate.core.json_values import frozen

values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([0.5, 1.0, "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


def thing(name, uuid, *contains, **properties):
    return Object(name, uuid, "Thing", properties, contains)


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        (20, 20.0, True),
        (100, 100.00001, True),
        (100, 100.001, False),
        (0, 1e-12, False),
        (True, 1, False),
        ([0], [False], False),
        ({"a": [1]}, {"a": [1.0000001]}, True),
        ({"a": None}, {}, False),
        ([1, 2], [2, 1], False),
        ("1", 1, False),
        (10**400, 1.5, False),
        (1.0, float("nan"), False),
    ],
)
def test_values_agree_as_json_with_a_tolerance(left, right, same):
    assert same_value(left, right) is same
    assert same_value(right, left) is same


@given(values, values)
def test_equal_values_and_only_they_freeze_alike(left, right):
    assert (frozen(left) == frozen(right)) == (left == right)


def test_each_difference_names_its_object_and_property():
    expected = [thing("pot", 1, "water", isOn=True, heat=3), thing("water", 2)]
    got = [thing("pan", 1, isOn=False, lid=None), thing("ghost", 9)]
    assert list(map(str, object_differences(expected, got))) == [
        'pot: name is "pan", should be "pot"',
        "pot: isOn is false, should be true",
        "pot: heat is absent, should be 3",
        "pot: lid is null, should be absent",
        'pot: contains is [], should be ["water"]',
        "water is missing",
        "ghost should not be there",
    ]


def test_contains_ignores_order_but_counts_repeats():
    pot = thing("pot", 1, "a", "b", "b")
    assert not object_differences([pot], [thing("pot", 1, "b", "a", "b")])
    assert object_differences([pot], [thing("pot", 1, "a", "b")])


def test_an_object_listed_twice_is_an_extra_one():
    pot = thing("pot", 1)
    assert [found.kind for found in object_differences([pot], [pot, pot])] == ["extra"]


def test_namesakes_go_to_their_holders_in_listing_order():
    objects = [
        thing("room", 0, "pot", "water"),
        thing("pot", 1, "water"),
        thing("water", 5),
        thing("water", 4),
    ]
    assert children(objects) == [[1, 3], [2], [], []]


@pytest.mark.parametrize(
    ("objects", "fault"),
    [
        ([thing("room", 0, "a", "b"), thing("a", 1, "b"), thing("b", 2)], "two places"),
        ([thing("room", 0, "a")], "not among the objects"),
        ([thing("room", 0), thing("a", 1, "b"), thing("b", 2, "a")], "inside itself"),
        ([thing("room", 0, "a"), thing("a", 0)], "same uuid"),
    ],
)
def test_containment_that_is_no_tree_is_impossible(objects, fault):
    with pytest.raises(ImpossibleState, match=fault):
        children(objects)
