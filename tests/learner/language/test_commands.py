import pytest

from nextstate.core.formats.objects.state import Object
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.mentions import asked_index, mentioned
from nextstate.learner.language.scene import Scene


def thing(name, uuid, kind="Thing", *contains):
    return Object(name, uuid, kind, {}, contains)


YARD = (
    thing("yard", 0, "Yard", "imp (ID: 1)", "urn (ID: 2)", "big urn (ID: 3)"),
    thing("imp (ID: 1)", 1, "Imp", "sand"),
    thing("sand", 4),
    thing("urn (ID: 2)", 2, "Urn", "sand", "ale (ID: 6)"),
    thing("sand", 5),
    thing("ale (ID: 6)", 6, "Ale"),
    thing("big urn (ID: 3)", 3, "Urn"),
)
GRAMMAR = Grammar({"me": "Imp"}, {"Ale": "within"}, ("grab",))


@pytest.mark.parametrize(
    ("text", "uuids", "shape"),
    [
        ("kick dusty big urn (ID: 3)", [3], "kick dusty <object>"),
        ("tip ale within urn (ID: 2) over me", [6, 1], "tip <object> over <object>"),
        ("fling sand at urn (ID: 2)", [4, 2], "fling <object> at <object>"),
        ("grab sand off urn (ID: 2)", [5, 2], "grab <object> off <object>"),
        ("swap sand sand", [4, 4], "swap <object> <object>"),
        ("sand sandy urn", [], "sand sandy urn"),
        ("guess 12.5kg \x007", [], "guess <number> <number>"),
        ("", [], ""),
    ],
)
def test_a_command_is_a_verb_objects_and_words(text, uuids, shape):
    command = GRAMMAR.parse(text, Scene(YARD, ""))
    assert [YARD[at].uuid for at in command.arguments] == uuids
    assert " ".join(command.form()) == shape


@pytest.mark.slow
def test_referents_are_induced_from_play(explored):
    assert explored("boil-water").grammar == Grammar({"yourself": "Agent"}, {}, ("take",))
    assert explored("volume-container").grammar.by_holder == {"Water": "in"}


@pytest.mark.parametrize(
    ("text", "uuids"),
    [("Fill the Big Urn.", [3]), ("urn (ID: 2), then big urn", [2, 3]), ("Return it.", [])],
)
def test_a_task_mentions_objects_by_their_whole_names(text, uuids):
    assert [YARD[at].uuid for at in mentioned(Scene(YARD, text), "Urn")] == uuids


def test_a_mentioned_value_is_told_from_others_by_its_label():
    scene = Scene(YARD, "Set urn (ID: 2) to pitch 1/2, and to gain 4.")
    choices = ["1", "2", "1/2", "4"]
    assert asked_index(scene, "pitch_dial", choices) == 2
    assert asked_index(scene, "gain_dial", choices) == 3
    assert asked_index(scene, "gain_dial", ["1", "2"]) is None
