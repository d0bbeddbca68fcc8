"""The games of bodies and places: birds, patients, beaches and space."""

import pytest

from nextstate.bytesized32.games.blood_type import TYPES, compatible
from tests.bytesized32.games.support import LOST, NOTHING, WON, WON_THEN_UNDONE, Play

SPACE_WALK = ("open inner door", "move to airlock")


def test_a_cold_egg_is_no_loss_and_can_be_revived_in_time():
    play = Play("bird-life-cycle").wait(4)
    assert (play["baby"]["warm"], play.progress) == (-1, NOTHING)
    assert play.do("sit on egg")["baby"]["stage"] == "young bird"
    assert (play["baby"]["food"], play["baby"]["grow"]) == (3, 0)


def test_an_egg_that_misses_its_moment_never_hatches():
    play = Play("bird-life-cycle").wait(5).do(*["sit on egg"] * 6)
    assert (play["baby"]["stage"], play["baby"]["hatch"]) == ("egg", 11)


def test_a_starved_bird_can_still_win():
    play = Play("bird-life-cycle", *["sit on egg"] * 5).wait(3)
    assert play.progress == LOST
    assert play.wait(1).do("feed young bird").progress == WON


@pytest.mark.parametrize(
    ("patient", "donors"),
    [
        ("O negative", "O-"),
        ("O positive", "O+ O-"),
        ("A negative", "A- O-"),
        ("B positive", "B+ B- O+ O-"),
        ("AB negative", "A- B- AB- O-"),
        ("AB positive", "A+ A- B+ B- AB+ AB- O+ O-"),
    ],
)
def test_blood_compatibility(patient, donors):
    safe = [bag for bag in TYPES if compatible(bag, patient.split())]
    assert [group + ("+" if rh == "positive" else "-") for group, rh in safe] == donors.split()


def test_blood_must_be_held_and_a_second_bag_overwrites_the_first():
    play = Play("blood-type", "take patient", "take Type B negative blood")
    assert play.refuses("give Type O negative blood to patient")
    assert play.do("give Type B negative blood to patient").progress == LOST
    assert (
        play.do("take Type O negative blood", "give Type O negative blood to patient").progress
        == WON
    )
    assert play.holds("agent") == ["patient", "blood", "blood"]


def test_even_the_right_body_part_refuses_clothing():
    play = Play("use-bandage", "take baseball hat", "take sticker", "put baseball hat on head")
    assert play.holds("agent") == ["sticker", "baseball hat"]
    assert "baseball hat" in play.do("put baseball hat on person").holds("person")


def test_the_closed_box_on_the_wound_wins():
    play = Play("use-bandage", "take bandage box", "put bandage box on head")
    assert play.progress == NOTHING
    assert play.do("take bandage box", "put bandage box on left foot").progress == WON
    assert play.do("take bandage box").progress == WON_THEN_UNDONE


def test_a_person_put_on_their_own_head_leaves_no_wound():
    assert Play("use-bandage", "take person", "put person on head").progress == WON_THEN_UNDONE


def test_one_wrong_dig_breaks_the_shovel_without_a_loss():
    play = Play("metal-detector", "take shovel", "dig with shovel", "move west")
    assert play.refuses("dig with shovel")
    assert not play.offers("take metal case")
    assert not play.offers("move west")
    assert "metal case" not in play.view
    assert play.progress == NOTHING


def test_the_detector_hears_only_metal_that_is_still_buried():
    detect = "detect with metal detector"
    play = Play("metal-detector", "take shovel", "take metal detector")
    assert "silent" in play.do("move north", detect).observation
    assert "beeps" in play.do("move south", "move west", detect).observation
    assert "silent" in play.do("dig with shovel", detect).observation


def test_opening_the_outer_door_kills_unless_the_suit_is_worn():
    play = Play("space-walk", "take space suit", *SPACE_WALK, "close inner door", "open outer door")
    assert play["agent"]["die"]
    assert play.do("put on space suit", "move to outer space").progress == LOST


def test_the_loss_of_two_open_doors_can_be_undone_and_come_back():
    play = Play("space-walk", "put on space suit", *SPACE_WALK)
    assert play.refuses("move to outer space")
    assert play.do("open outer door", "close inner door").progress == LOST
    assert play.do("move to outer space", "move to airlock").progress == WON
    assert play.do("open inner door").progress == LOST


def test_the_ball_can_be_taken_from_indoors_and_sunburn_overrides_the_win():
    play = Play("sunburn", "take ball", "put ball in box")
    assert play.progress == WON
    assert play.refuses("move to house")
    assert play.do("take ball").progress == WON_THEN_UNDONE
    assert (
        play.do("use water", "move to beach", "use sunscreen", "put ball in box").progress == LOST
    )
