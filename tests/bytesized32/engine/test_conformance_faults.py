"""The check finds each fault that is planted in the tutorial's game."""

import pytest

from nextstate.envs.registry import open_world
from tests.bytesized32.games.support import tea_file

BREW = 'leaves["isBrewed"] = True'
BEGIN = 'world.begin("kitchen")'
CUP = 'world.add(CUP, "cup")'


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (CUP, 'world.add(CUP, "cup", size=__import__("os").urandom(8).hex())', "not deterministic"),
        (BEGIN, f"{BEGIN}; dice.official = True", "only variant 0"),
        (
            BEGIN,
            f"{BEGIN}; dice.official, big = True, not dice.official; world.root['big'] = big",
            "only 2 different starts",
        ),
        (CUP, 'world.add(CUP, "cup", size=(1, 2))', "does not survive JSON"),
        (CUP, 'world.add(CUP, "cup", size=object())', "not a JSON value"),
        (CUP, 'world.root.contents.append(world.add(CUP, "cup"))', "same uuid"),
        (BREW, 'leaves.properties["isBrewed"] = True', "in place"),
        (
            BREW,
            f'{BREW}; cup["isFull"] = True',
            "'isFull' changes, but the rules do not mention it",
        ),
        (BREW, f'{BREW}; world.add(LEAVES, "dregs")', "a new Leaves has 'dregs'"),
        (BREW, f'{BREW}; cup["isOn"] = __import__("os").urandom(8).hex()', "two different results"),
        (BREW, f"{BREW}; world.next_uuid = 1", "not below the next free one"),
        ('kettle["isOn"]', 'world.before.objects[2].properties.get("isOn")', "the tick depends on"),
        (
            "kinds=[KETTLE, CUP, LEAVES]",
            "kinds=[KETTLE, LEAVES]",
            "Cup is not in the game's `kinds`",
        ),
        ('{"isBrewed": False}', '{"isBrewed": True}', "over before it starts"),
        ('yield f"take {leaves}"', 'yield "take tea"', "step 2, 'take tea', is not a command"),
        ('yield "look"', 'yield "wait"', "not on offer"),
        (
            'yield f"take {leaves}"',
            "leaves.move_to(world.agent)",
            "do not win when they are played again",
        ),
        (
            "*SWITCHING, pour]",
            '*SWITCHING, pour, verb("hum", "")(lambda _: "Hm.")]',
            "'hum' has no rule",
        ),
    ],
)
def test_a_planted_fault_is_found(tmp_path, old, new, fault):
    faults = open_world(tea_file(tmp_path, old, new)[0]).faults(6)
    assert fault in "\n".join(faults)


def test_a_crash_that_the_solver_never_meets_is_found_with_its_line_and_command(tmp_path):
    path, line = tea_file(tmp_path, 'kettle.type != "Kettle" or cup', 'kettle["power"] < 0 or cup')
    (fault,) = open_world(path).faults()
    assert fault.startswith(f"{path}, line {line}: KeyError: 'power' (variant 0, 'pour ")


SPELL = """
from nextstate.engine import Game, goal, inert, verb

@verb("chant", "Changes no object; scoring judges it.")
def chant(world):
    SAY
    return "Hum."

def layout(world, dice):
    world.begin(f"cave {dice.integer(1, 99, official=0)}")
    return "Chant."

score = goal("you chant")(lambda world: world.said)
GAME = Game("spell", layout, [], [inert("wait"), chant], score, lambda world: ["chant"])
"""


@pytest.mark.parametrize(("say", "found"), [("world.say(1)", False), ("world.said = 1", True)])
def test_a_win_that_a_crawl_would_miss_is_found(tmp_path, say, found):
    path = tmp_path / "spell.py"
    path.write_text(SPELL.replace("SAY", say))
    faults = open_world(path).faults(6)
    assert ["use `world.say`" in fault for fault in faults] == ([True] if found else [])
