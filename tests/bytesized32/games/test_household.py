"""The games of chores: machines, tools, recipes and paint."""

from nextstate.core.step import Progress
from tests.bytesized32.games.support import LOST, NOTHING, WON, WON_THEN_UNDONE, Play

LOAD_CUP = ("open dishwasher", "take cup", "put cup in dishwasher", "close dishwasher")
NAIL_UP = ("take nail", "hammer nail on back wall with hammer")


def test_without_soap_nothing_is_cleaned():
    play = Play("dishwasher", *LOAD_CUP, "turn on dishwasher")
    assert play.series("dishwasher", "cycleStage", 2) == [1, 2, 0]
    assert play["cup"]["isDirty"]
    assert play["dishwasher"]["finishedCycle"]
    assert play.do("turn on dishwasher")["dishwasher"]["finishedCycle"]


def test_a_cycle_resumes_after_a_pause_and_is_reset_by_the_door():
    play = Play("dishwasher", *LOAD_CUP, "use bottle of dish soap on cup", "turn on dishwasher")
    play.do("turn off dishwasher", "look", "turn on dishwasher")
    assert (play.progress.score, play.holds("cup")) == (1, [])
    play.do("open dishwasher")
    assert (play["dishwasher"]["cycleStage"], play["dishwasher"]["isOn"]) == (0, False)
    assert play.refuses("turn on dishwasher")


def test_eating_dirties_a_dish_even_in_the_closed_dishwasher():
    play = Play("dishwasher", "open dishwasher", "take bowl", "put bowl in dishwasher")
    play.do("close dishwasher", "take apple", "eat apple with clean bowl")
    assert play["bowl"]["foodMessName"] == "apple (ID: 11)"
    assert (play.holds("kitchen")[-1], play.progress.score) == ("bowl", -1)


def test_washing_without_detergent_only_wets_and_a_late_dose_waits():
    play = Play(
        "wash-clothes", "open washing machine", "take skirt", "put skirt in washing machine"
    )
    play.do("take bottle of detergent", "put bottle of detergent in washing machine")
    play.do("close washing machine", "turn on washing machine", "wait")
    assert play.offers("take dirty wet skirt")
    play.do("use bottle of detergent on washing machine", "turn on washing machine")
    assert "detergent" in play.names
    assert not play.wait(1)["skirt"]["isDirty"]
    assert "detergent" not in play.names


def test_clothes_that_started_clean_must_be_in_the_basket_too():
    assert Play.solved("wash-clothes").do("take vest").progress == WON_THEN_UNDONE


def test_an_early_meal_wins_by_itself_with_the_last_point():
    play = Play("cooking", "prepare meal")
    assert play.state.memory is not None
    *path, last, _ = play.game.solve()
    assert play.do(*path).progress == Progress(0.82, False, False)
    assert play.do(last).progress == WON
    assert play.state.memory is None
    assert play.do("prepare meal").state.memory is None


def test_a_timely_meal_leaves_nothing_hidden():
    assert Play.solved("cooking").state.memory is None


def test_a_needless_cut_loses_keeps_the_points_and_is_overridden_by_the_win():
    play = Play.solved("cooking", but_last=1).do("slice carrot with knife")
    assert play.progress == Progress(0.91, True, False)
    assert play.do("prepare meal").progress == WON


def test_what_is_outside_the_recipe_can_be_cooked_freely():
    play = Play("cooking", "take green hot pepper", "cook green hot pepper in stove")
    assert play.progress == NOTHING
    assert play.refuses("cook green hot pepper in oven")
    assert "patato (ID: 2), dice, roast" in play.do("read cook book").observation


def test_a_half_is_rounded_to_the_even_digit():
    play = Play("cooking")
    recipe = {
        "patato (ID: 2)": ["dice", "fry"],
        "carrot (ID: 3)": ["dice", "fry"],
        "onion (ID: 4)": [None, None],
    }
    objects = (o.with_properties(receipt=recipe) if o.uuid == 7 else o for o in play.state.objects)
    play.state = play.state.replace(objects=objects)
    assert play.do("take onion").progress.score == 0.12


def test_a_picture_put_on_the_nail_wins_and_the_score_stays_when_it_is_taken_down():
    play = Play(
        "hang-painting", "take picture of a girl", "put picture of a girl in nail", *NAIL_UP
    )
    assert play.progress == WON
    assert play.do("take picture of a girl").progress == WON
    assert play.refuses("take nail")


def test_a_wrong_picture_blocks_hanging_and_only_a_wrong_wall_loses():
    play = Play("hang-painting", *NAIL_UP, "take picture of a dog", "hang picture of a dog on nail")
    assert play.progress == NOTHING
    assert play.do("take picture of a girl").refuses("hang picture of a girl on nail")
    assert (
        Play("hang-painting", "take nail", "hammer nail on left wall with hammer").progress == LOST
    )


def test_paint_mixes_in_two_stages():
    play = Play("mix-paint", "pour red paint in cup 0", "mix cup 0")
    assert (play.holds("cup 0"), play.progress) == (["purple paint"], NOTHING)
    assert play.do("pour yellow paint in cup 0", "mix cup 0").progress == WON


def test_a_nested_cup_stops_the_mixing():
    play = Play("mix-paint", "pour red paint in cup 0", "take cup 1", "put cup 1 in cup 0")
    assert play.refuses("mix cup 0")


def test_sweeping_needs_the_broom_itself_in_hand():
    play = Play("sweep-floor", "take dustpan", "take mop", "take broom", "put broom in dustpan")
    assert play.refuses("sweep dust to dustpan with broom")
    assert play.refuses("sweep dust to dustpan with mop")
    assert play.refuses("take dust")


def test_a_full_dustpan_in_the_can_counts_only_once_dumped_with_all_it_holds():
    play = Play.solved("sweep-floor", but_last=1)
    assert play.do("put broom in dustpan", "put dustpan in garbage can").progress == NOTHING
    assert play.do("dump dustpan to garbage can").progress == WON
    assert play.holds("garbage can")[-1] == "broom"


def test_a_filled_hole_refuses_the_tree():
    play = Play("plant-tree", "take shovel", "dig with shovel", "put soil in hole", "take tree")
    assert play.do("put tree in hole").holds("hole") == ["soil"]


def test_water_piles_up_and_soil_can_be_wetted_in_hand():
    play = Play(
        "plant-tree", "take jug", "put jug in sink", "turn on sink", "look", "turn off sink"
    )
    assert play.holds("jug") == ["water", "water"]
    assert play.refuses("take water in jug")
    play.do("pour water in jug into water in jug")
    assert play.object("jug").contains == ("water (ID: 10)",)
    play.do("take shovel", "dig with shovel", "pour water in jug into soil", "take tree")
    assert play.do("put tree in hole", "put soil in hole").progress == WON
    assert play.do("take tree").progress == WON_THEN_UNDONE


def test_the_dials_wrap_and_need_the_camera_in_hand():
    play = Play("take-photo")
    assert play.refuses("rotate iso clockwise")
    assert play.do("take camera", "rotate iso clockwise")["camera"]["current_iso"] == 0
    assert play.do("press shutter")["camera"]["photo"] == ["nothing", 12, 6, 0]
    assert play.do("focus yourself")["camera"]["current_focus"] == "agent (ID: 0)"


def test_eating_the_subject_loses_until_the_right_photo_is_taken():
    play = Play.solved("take-photo", but_last=1)
    assert play.do("take peanut butter", "eat peanut butter").progress == NOTHING
    assert play.do("take orange", "eat orange").progress == LOST
    assert play.do("press shutter", "rotate iso clockwise").progress == WON


def test_a_winning_photo_can_be_overwritten():
    play = Play.solved("take-photo").do("rotate iso clockwise", "press shutter")
    assert play.progress == WON_THEN_UNDONE
