"""The games that are won by measuring: their readings, their answers and their quirks."""

import pytest

from nextstate.core.step import Progress
from tests.bytesized32.games.support import LOST, NOTHING, WON, Play

LEFT, RIGHT = (f"{side} side of the balance scale" for side in ("left", "right"))
FILL_CUP = ("take measuring cup", "put measuring cup in sink", "turn on sink")


@pytest.mark.parametrize(
    ("name", "pattern", "right", "lowest", "highest", "step"),
    [
        ("balance-scale-weigh", "answer {}g", 13, 1, 19, 1),
        ("multimeter", "answer {} ohm", 12, 1, 199, 1),
        ("scale-weigh", "answer {}g", 181, 150, 299, 1),
        ("thermometer", "answer {} Celsius degree", 76, 1, 99, 1),
        ("volume", "answer {} cubic cm", 16000, 1000, 124000, 1000),
        ("volume-container", "answer {} mL", 167, 50, 199, 1),
        ("volume-stone", "answer {}", 349, 300, 399, 1),
    ],
)
def test_the_latest_answer_in_range_counts(name, pattern, right, lowest, highest, step):
    play, answer = Play(name), pattern.format
    assert play.do(answer(lowest), "look").progress == LOST
    assert play.do(answer(right), "look").progress == WON
    for outside in (lowest - step, highest + step):
        assert play.game.step(play.state, answer(outside)).after.progress == WON
    assert play.do(answer(highest)).progress == LOST


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("balance-scale-weigh", "balance scale (ID: 2), level"),
        ("multimeter", "showing 12 ohm"),
        ("scale-weigh", "showing 181g"),
        ("thermometer", "76 degrees"),
        ("volume", "is 10 cm"),
        ("volume-container", "filled to 167 mL"),
        ("volume-stone", "filled to 849 mL"),
    ],
)
def test_the_player_can_read_the_measurement(name, reading):
    assert reading in Play.solved(name, but_last=1).observation


def test_the_balance_lists_its_sides_before_their_loads():
    play = Play("balance-scale-heaviest", "take blue cube", f"put blue cube in {RIGHT}")
    play.do("take white cube", f"put white cube in {LEFT}")
    assert play.names[2:7] == ["balance scale", LEFT, RIGHT, "white cube", "blue cube"]
    assert play.holds("balance scale") == []
    assert "the right side is lower" in play.view
    assert play.refuses(f"take {LEFT} from balance scale")


def test_the_balance_itself_refuses_a_put():
    play = Play("balance-scale-weigh", "take cube", "take box", "put cube in balance scale")
    assert play.holds("agent") == ["box", "cube"]


def test_the_box_on_the_balance_weighs_what_it_holds():
    play = Play("balance-scale-weigh", "take box", f"put box in {LEFT}")
    assert "level" in play.view
    assert "the left side is lower" in play.do("take cube", "put cube in box").view


def test_a_light_cube_in_the_box_outweighs_the_win():
    play = Play("balance-scale-heaviest", "take box", "take blue cube", "put blue cube in box")
    assert play.progress == WON
    assert play.do("take white cube", "put white cube in box").progress == LOST
    assert play.do("take white cube").progress == WON


def test_all_cubes_that_tie_must_be_in_the_box():
    play = Play("balance-scale-heaviest")
    tied = (o.with_properties(weight=4) if o.uuid == 5 else o for o in play.state.objects)
    play.state = play.state.replace(objects=tied)
    assert play.do("take blue cube", "put blue cube in box").progress == NOTHING
    assert play.do("take white cube", "put white cube in box").progress == WON


def test_the_multimeter_adds_up_a_chain_only_in_resistance_mode():
    play = Play("multimeter", "connect multimeter terminal1 to resistor 0 terminal1")
    assert play.refuses("connect resistor 0 terminal2 to resistor 1 terminal1")
    play.do("connect resistor 0 terminal2 to red wire terminal1")
    play.do("connect red wire terminal2 to resistor 1 terminal1")
    play.do("connect resistor 1 terminal2 to multimeter terminal2")
    assert "showing 0 V" in play.view
    assert "showing 36 ohm" in play.do("set multimeter to resistance mode").view
    assert "an open circuit" in play.do("take red wire").view
    assert play["resistor 0"]["connects"]["terminal2"] is None


def test_the_answer_survives_the_water_leaving_the_world():
    play = Play("thermometer", "take pot", "take cup", "put cup in pot", "put pot in cup")
    assert "water" not in play.names
    assert play.do("answer 76 Celsius degree").progress == WON


def test_in_other_variants_the_water_cannot_leave_the_world():
    for variant in range(1, 6):
        play = Play("thermometer", variant=variant)
        assert play.refuses("take pot")
        assert play.refuses("take water")


def test_waters_never_merge_and_overfill_a_vessel():
    play = Play("volume-container", "take glass", "put glass in sink", "turn on sink")
    play.do("pour water in glass into cup", "pour water in glass into cup", "turn off sink")
    assert play.holds("cup") == ["water", "water"]
    assert [play[name]["volume"] for name in play.object("cup").contains] == [95, 95]
    assert play["water (ID: 9)"]["volume"] == 167
    play.do("pour water in cup into water in cup")
    assert play.object("cup").contains == ("water (ID: 11)",)


def test_the_tap_tops_up_only_the_first_water():
    play = Play("volume-container", "take cup", "put cup in sink", "turn on sink")
    play.do("pour water in cup into glass", "pour water in cup into glass", "turn off sink")
    play.do("take glass", "put glass in sink", "turn on sink")
    assert [play[name]["volume"] for name in play.object("glass").contains] == [167, 95]


def test_the_stone_spills_water_which_the_tap_puts_back():
    play = Play("volume-stone", *FILL_CUP, "take stone", "put stone in measuring cup")
    assert [o.properties["volume"] for o in play.acted.objects if o.type == "Water"] == [651]
    assert play["water"]["volume"] == 1000


def test_spilled_water_does_not_return_with_the_stone_out():
    play = Play("volume-stone", *FILL_CUP, "take stone", "turn off sink")
    assert play.do("put stone in measuring cup", "take stone")["water"]["volume"] == 651


def test_a_cup_that_was_once_wet_gets_double_water_less_the_overflow():
    play = Play("volume-stone", "take stone", "put stone in measuring cup", *FILL_CUP)
    assert play["water"]["volume"] == 500
    assert play.refuses("take water in measuring cup")
    assert play.do("pour water in measuring cup into sink")["water (ID: 6)"]["volume"] == 651


def test_the_wrong_plane_also_scores_and_a_later_focus_replaces_it():
    play = Play("inclined-plane", "focus on block")
    assert play.progress == NOTHING
    assert play.do("focus on inclined plane 1", "look").progress == Progress(1, True, False)
    assert play.do("focus on inclined plane 2", "focus on block").progress == WON


def test_the_stopwatch_runs_anywhere_but_obeys_only_in_hand():
    play = Play("inclined-plane")
    assert play.refuses("activate stopwatch")
    play.do("take stopwatch", "activate stopwatch", "put stopwatch on inclined plane 1").wait(20)
    assert play["inclined plane 1"]["objects"] == {"stopwatch (ID: 5)": 21}
    assert "100.0% down" in play.view
    assert play.refuses("reset stopwatch")
    assert play.do("take stopwatch", "deactivate stopwatch")["stopwatch"]["tick"] == 24
    assert play["inclined plane 1"]["objects"] == {}
    assert play.do("reset stopwatch")["stopwatch"]["tick"] == 0
