import pytest

from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object
from nextstate.learner.language.changes import apply, observe_changes
from nextstate.learner.language.commands import Command
from nextstate.learner.language.scene import Scene, join_name, split_name
from nextstate.learner.language.terms import NOWHERE, PLACE
from tests.learner.play import random_play
from tests.samples import played


def scene(**contents):
    names = sorted({*contents, *"".join(contents.values())})
    return Scene(tuple(Object(n, ord(n), "T", {}, tuple(contents.get(n, ""))) for n in names), "")


@pytest.mark.parametrize("name", builtin_names())
def test_applying_the_observed_changes_gives_the_next_state(name):
    for row in played(name) + random_play(get_game(name), [1], 12):
        for old, new in ((row.before, row.acted), (row.acted, row.after)):
            before = Scene(old.objects, "")
            changes = observe_changes(before, Scene(new.objects, ""), Command()).case.new
            after, next_uuid = apply(before, old.next_uuid, changes)
            assert object_differences(new.objects, after.objects) == []
            assert next_uuid == new.next_uuid


def test_a_change_of_order_is_a_move():
    before = scene(a="bcd")
    changes = observe_changes(before, scene(a="cdb"), Command()).case.new
    assert changes == {PLACE: {(1, None): 0}}
    assert apply(before, 0, changes)[0].objects[0].contains == ("c", "d", "b")


def test_moving_the_last_object_to_where_it_is_would_not_show():
    example = observe_changes(scene(a="bc"), scene(a="bc"), Command())
    assert example.accepts(PLACE, (2, None), 0)
    assert not example.accepts(PLACE, (1, None), 0)


def test_an_object_put_inside_itself_leaves_the_world_with_its_contents():
    before = scene(a="b", b="c")
    example = observe_changes(before, scene(a=""), Command())
    assert example.case.new == {PLACE: {(1, None): NOWHERE}}
    assert example.accepts(PLACE, (1, None), 2)
    assert apply(before, 0, {PLACE: {(1, None): 2}})[0].objects == scene(a="").objects


@pytest.mark.parametrize(
    ("name", "stem"),
    [("pot (ID: 4)", "pot"), ("pot [#4]", "pot"), ("pot (ID: 5)", "pot (ID: 5)"), ("a 4", "a 4")],
)
def test_a_name_is_a_stem_and_perhaps_its_own_uuid(name, stem):
    assert split_name(name, 4)[0] == stem
    assert join_name(*split_name(name, 4), 4) == name
