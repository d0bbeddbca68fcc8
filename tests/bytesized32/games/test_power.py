"""The games of circuits and power stations."""

from tests.bytesized32.games.support import LOST, NOTHING, WON, WON_THEN_UNDONE, Play

FREE = [None, None]


def test_a_loop_without_the_battery_leaves_the_bulb_off():
    play = Play("lit-lightbulb", "connect light bulb terminal1 to red wire terminal1")
    assert play.do("connect light bulb terminal2 to red wire terminal2").progress == NOTHING
    assert play.refuses("connect light bulb terminal1 to battery anode")
    assert not play.offers("connect red wire terminal1 to red wire terminal2")


def test_a_new_link_frees_the_far_end_of_the_old_one():
    play = Play("lit-lightbulb", "connect light bulb terminal1 to red wire terminal1")
    play.do("connect battery anode to red wire terminal1")
    assert play["light bulb"]["connects"]["terminal1"] == FREE


def test_taking_a_wire_puts_the_bulb_out_on_the_tick():
    play = Play.solved("lit-lightbulb").do("take red wire")
    assert next(o for o in play.acted.objects if o.type == "LightBulb").properties["on"]
    assert play.progress == WON_THEN_UNDONE


def test_only_taking_the_object_itself_disconnects_it():
    play = Play("conductivity", "take red wire", "connect red wire terminal1 to fork terminal1")
    play.do("put red wire in red box", "take red box")
    assert play["fork"]["connects"]["terminal1"] == ["red wire (ID: 3)", "terminal1"]
    assert play.do("take red wire")["fork"]["connects"]["terminal1"] == FREE


def test_the_bulb_tells_whether_the_sample_conducts():
    plays = [Play.solved("conductivity", but_last=2, variant=variant) for variant in range(8)]
    seen = {
        (item.properties["conductive"], "light bulb, lit" in play.view)
        for play in plays
        for item in play.state.objects
        if item.type == "ElectricalObject"
    }
    assert seen == {(True, True), (False, False)}


def test_the_right_box_wins_after_the_wrong_one():
    play = Play("conductivity", "take fork", "put fork in black box", "take fork")
    assert play.progress == LOST
    assert play.do("take red box", "put fork in red box").progress == WON


def test_a_change_always_builds_a_new_plant_and_can_spoil_the_win():
    play = Play.solved("clean-energy").do("change region 0 to solar farm")
    assert play.object("region 0").contains == ("solar farm (ID: 13)",)
    assert play.do("change region 0 to wind farm").progress == WON_THEN_UNDONE
    assert play["wind farm"]["running_efficiency"] == 0.1
    assert not play.offers("inventory")
