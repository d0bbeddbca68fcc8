"""The games of temperature and fire."""

import pytest

from nextstate.core.step import Progress
from tests.bytesized32.games.support import LOST, NOTHING, WON, WON_THEN_UNDONE, Play

MELT = ("take copper ingot", "put copper ingot in foundry", "turn on foundry")
CHOP = ("take axe", "use axe on tree", "use axe on chopped down tree")


def bath_at(degrees, *commands):
    play = Play("bath-tub-water-temperature")
    objects = play.state.objects
    warmed = (o.with_properties(temperature=degrees) if o.type == "Water" else o for o in objects)
    play.state = play.state.replace(objects=warmed)
    return play.do(*commands)


@pytest.mark.parametrize(("degrees", "result"), [(34, LOST), (35, WON), (40, WON), (41, LOST)])
def test_the_baths_bounds_are_included(degrees, result):
    assert bath_at(degrees, "bath").progress == result


def test_the_bath_is_judged_after_the_tick_and_again_on_every_step():
    play = bath_at(53, "turn on cold tap", "bath")
    assert (play["water"]["temperature"], play.progress) == (43, LOST)
    assert [play.wait(1).progress for _ in range(2)] == [WON, LOST]


def test_both_taps_together_leave_at_most_55_degrees():
    assert bath_at(53, "turn on hot tap", "turn on cold tap").series("water", "temperature", 1) == [
        55,
        55,
    ]


def test_water_boils_only_above_100_and_stops_at_the_stoves_limit():
    play = Play("boil-water", "take pot", "put pot in sink", "turn on sink", "turn off sink")
    play.do("take water", "put water on stove")
    warmed = (o.with_properties(temperature=75) if o.uuid == 7 else o for o in play.state.objects)
    play.state = play.state.replace(objects=warmed)
    assert play.do("turn on stove").progress == NOTHING
    assert play.wait(1).progress == WON
    assert play.wait(20)["steam"]["temperature"] == 500
    assert play["stove"]["temperature"] == 20


def test_steam_stops_one_sink_and_ice_does_not_stop_the_other():
    kettle = Play.solved("boil-water").do("take pot", "put pot in sink", "turn on sink")
    assert kettle.holds("pot") == ["steam"]
    tray = Play.solved("make-ice-cubes").do("open freezer", "take ice cube tray")
    assert tray.do("put ice cube tray in sink", "turn on sink").holds("ice cube tray") == [
        "ice",
        "water",
    ]


def test_nested_containers_are_each_filled_in_listing_order():
    play = Play("make-ice-cubes", "open freezer", "take ice cube tray", "put ice cube tray in pot")
    play.do("take pot", "put pot in sink", "turn on sink")
    assert [item.uuid for item in play.state.objects if item.type == "Water"] == [9, 8]


def test_the_freezer_works_only_while_closed_and_only_ice_in_the_tray_wins():
    play = Play("make-ice-cubes", "open freezer", "take pot", "put pot in sink", "turn on sink")
    play.do("take pot", "put pot in freezer")
    assert play.series("water", "temperature", 1) == [20, 20]
    assert play.do("close freezer").series("pot", "temperature", 5) == [15, 10, 5, 0, -4, -4]
    assert play.progress == NOTHING
    assert play.do("take ice", "put ice in ice cube tray").progress == WON
    assert play.do("take ice").progress == WON_THEN_UNDONE


def test_copper_melts_cools_in_the_mold_and_opens_the_door_from_there():
    play = Play("forge-key", *MELT).wait(4)
    assert play["copper ingot"]["temperature"] == 1020
    assert play.wait(1).series("copper (liquid)", "temperature", 2) == [1220, 1420, 1500]
    assert play.refuses("take copper (liquid)")
    assert play.refuses("pour copper (liquid) into stove")
    assert play.do("pour copper (liquid) into key mold")["copper (liquid)"]["temperature"] == 1300
    assert play.refuses("open door with copper (liquid)")
    assert play.wait(1).series("copper key", "temperature", 6) == [900, 700, 500, 300, 100, 20, 20]
    assert play.do("open door with copper key", "close door").progress == WON
    assert play["door"]["is_open"]


def test_melting_in_a_mold_does_not_shape_the_metal_but_pouring_there_does():
    play = Play("forge-key", "take copper ingot", "put copper ingot in key mold", "take key mold")
    play.do("put key mold in foundry", "turn on foundry").wait(8).do("take key mold").wait(3)
    assert play["key mold"]["temperature"] == 1500
    assert play["copper (liquid)"]["solidShapeName"] == "ingot"
    play.do("pour copper (liquid) into key mold", "put key mold on stove", "turn on stove")
    assert play["copper (liquid)"]["solidShapeName"] == "key"
    assert play["key mold"]["temperature"] == 1450


def test_firewood_lit_in_hand_wins_in_the_pit_and_loses_once_taken_out_burnt():
    play = Play("make-campfire", *CHOP, "take firewood", "take match", "use match on firewood")
    assert play.do("put firewood in fire pit").progress == WON
    assert play.refuses("take firewood")
    assert play.series("firewood", "combustionTimeRemaining", 4) == [2, 1, 0, -1, -1]
    assert play.progress == WON_THEN_UNDONE
    assert play.do("take firewood").progress == Progress(-1, True, False)


def test_a_burning_or_burnt_axe_is_useless():
    play = Play("make-campfire", "take axe", "take match", "use match on axe")
    assert play.refuses("use axe on tree")
    assert play.do("put axe in fire pit").progress == NOTHING
    assert play.wait(4).do("take axe").refuses("use axe on tree")


def test_a_burning_tree_can_be_chopped_and_a_wasted_match_is_no_loss():
    assert "firewood" in Play("make-campfire", "take match", "use match on tree", *CHOP).names
    play = Play("make-campfire", "take match", "use match on yourself")
    assert "match" not in play.names
    assert play.progress == NOTHING


def test_food_spoils_on_the_21st_warm_tick():
    play = Play("refrigerate-food").wait(20)
    assert play.progress == NOTHING
    assert play.wait(1).progress == Progress(-2, True, False)
    assert play.do("take spoiled soy milk")["soy milk"]["timeAboveMaxTemp"] == 22


def test_cold_food_warms_in_hand_and_the_win_does_not_stick():
    play = Play.solved("refrigerate-food").do("open fridge").wait(2)
    assert play.progress == Progress(2, True, True)
    assert play.do("take soy milk").progress == Progress(1, False, False)
    assert play.series("soy milk", "temperature", 4) == [9, 14, 19, 20, 20]


def test_eaten_food_goes_on_counting():
    play = Play("refrigerate-food", "take soy milk", "eat soy milk", "open fridge")
    assert play.progress == Progress(-1, False, False)
    play.do("take orange juice", "put orange juice in fridge", "close fridge").wait(5)
    assert play.progress == Progress(0, True, False)
    play.do("open fridge", "take orange juice", "eat orange juice", "look")
    assert play.progress == Progress(-2, True, False)
