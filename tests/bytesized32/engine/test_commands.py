"""What all games have in common, most of it far from any recorded path."""

import pytest

from nextstate import NextstateError
from nextstate.bytesized32.games.registry import get_game
from nextstate.engine import Dice, verb
from tests.bytesized32.games.support import Play


@pytest.mark.parametrize(
    "command",
    [
        "take pot",
        "Take pot (ID: 4)",
        "take pot (ID: 4) ",
        "take agent (ID: 0)",
        "",
        "put pot (ID: 4) in stove (ID: 2)",
        "put pot (ID: 4) in kitchen (ID: 1)",
        "take pot (ID: 4) from sink (ID: 3)",
    ],
)
def test_a_command_must_match_exactly(command):
    game = get_game("boil-water")
    assert not game.offers(game.start(), command)
    assert game.step(game.start(), command).after == game.start()


def test_time_passes_after_an_unknown_command_and_after_the_end():
    play = Play.solved("boil-water")
    after = play.game.step(play.state, "nonsense").after
    steam = next(item for item in after.objects if item.name == "steam")
    assert steam.properties["temperature"] == play["steam"]["temperature"] + 25


@pytest.mark.parametrize("command", ["take pot", "put pot in yourself", "put pot in freezer"])
def test_three_commands_only_reorder_the_inventory(command):
    play = Play("make-ice-cubes", "take pot", "take orange", command)
    assert play.holds("agent") == ["orange", "pot"]


def test_a_put_into_what_is_no_container_does_not_reorder():
    assert Play("make-ice-cubes", "take pot", "take orange").refuses("put pot in orange")


def test_what_is_in_a_carried_container_is_not_held():
    play = Play("boil-water", "take pot", "take orange", "put orange in pot")
    assert play.refuses("eat orange")


def test_only_the_direct_holder_must_be_open():
    play = Play("make-ice-cubes", "take orange", "put orange in ice cube tray")
    assert play.holds("ice cube tray") == ["orange"]
    assert play.refuses("take ice cube tray")
    assert play.do("take orange").holds("agent") == ["orange"]


@pytest.mark.parametrize(
    ("name", "outer", "inner"),
    [
        ("conductivity", "red box", "black box"),
        ("dishwasher", "cup", "mug"),
        ("forge-key", "key mold", "ingot mold"),
        ("mix-paint", "cup 0", "cup 1"),
        ("thermometer", "bowl", "mug"),
    ],
)
def test_a_loop_of_containers_leaves_the_world(name, outer, inner):
    play = Play(name, f"take {outer}", f"take {inner}", f"put {inner} in {outer}")
    play.do(f"put {outer} in {inner}")
    assert not {outer, inner} & set(play.names)
    assert play.state.next_uuid == play.game.start().next_uuid


def test_of_namesakes_the_first_listed_is_meant_unless_a_holder_is_named():
    play = Play("boil-water", "take pot", "put pot in sink", "turn on sink", "take water")
    waters = [item.uuid for item in play.state.objects if item.name == "water"]
    assert waters == [7, 8]
    assert play.do("take water").holds("agent") == ["water"]
    assert play.do("take water from pot").holds("agent") == ["water", "water"]


def test_a_misspelt_gap_is_refused():
    with pytest.raises(ValueError, match=r"no gap \{Y\}"):
        verb("ring {X}", "Rings.", Y=lambda world: {})


def test_a_negative_variant_is_refused():
    with pytest.raises(NextstateError, match="from 0 up"):
        get_game("volume").start(-1)


def test_dice_give_the_same_numbers_on_every_python():
    dice = Dice("seed")
    assert [dice.below(1000) for _ in range(4)] == [138, 236, 865, 286]
