"""Typed commands do and say what they do in TextWorld itself."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest
import textworld

import nextstate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*not fully supported")]

SYNONYMS = {
    "i": "inventory",
    "x crate": "examine crate",
    "Unwrap the crate": "open crate",
    "pick up brass key": "take brass key",
    "put key down": "drop brass key",
    "get key": "take brass key",
    "put key in crate": "insert brass key into crate",
    "remove key from crate": "take brass key from crate",
    "shut crate": "close crate",
    "open gate with key": "unlock gate with brass key",
    "open gate.": "open gate",
    "e": "go east",
    "throw key onto bench": "put brass key on bench",
    "west": "go west",
}


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    maker = textworld.GameMaker()
    shed, lawn = maker.new_room("shed"), maker.new_room("lawn")
    gate = maker.new_door(maker.connect(shed.east, lawn.west), "gate")
    crate, key, pear = maker.new("c", "crate"), maker.new("k", "brass key"), maker.new("f", "pear")
    gate.add_property("locked")
    crate.add_property("closed")
    maker.add_fact("match", key, gate)
    maker.set_player(shed)
    shed.add(crate, maker.new("o", "red cup"), maker.new("o", "blue cup"))
    crate.add(key)
    lawn.add(maker.new("s", "bench"), pear)
    event = textworld.generator.game.Event(conditions=[maker.new_fact("eaten", pear)])
    maker.quests = [textworld.generator.game.Quest([event])]
    return maker.compile(str(tmp_path_factory.mktemp("yard") / "yard.z8"))


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    game = str(tmp_path_factory.mktemp("kitchen") / "kitchen.z8")
    flags = "--recipe", "2", "--take", "2", "--cut", "--seed", "1", "--silent", "--output", game
    script = Path(sys.executable).with_name("tw-make")
    subprocess.run([sys.executable, script, "tw-cooking", *flags], check=True)
    return game


def played(game, commands):
    """The text, the facts and whether it is won, after each command."""
    env = gymnasium.make("nextstate.gym:nextstate/World-v0", world=f"textworld:{game}")
    env.reset(seed=0)
    steps = map(env.step, commands)
    return [(text, set(info["state"].state), info["won"]) for text, *_, info in steps]


def assert_same_text(game, commands):
    real = textworld.start(game)
    real.reset()
    steps = played(game, commands)
    for command, (text, _, won) in zip(commands, steps, strict=True):
        seen = real.step(command)[0]
        assert text.split() == seen.feedback.rpartition("\n>")[0].split(), command
        assert won == seen.won
    return [facts for _, facts, _ in steps]


def test_other_words_for_a_command_do_the_same_with_and_without_the_interpreter(yard):
    usual = assert_same_text(yard, list(SYNONYMS.values()))
    assert {"on(brass key, bench)", "at(P, shed)", "closed(crate)"} <= usual[-1]
    assert assert_same_text(yard, list(SYNONYMS)) == usual
    alone = shutil.copy(Path(yard).with_suffix(".json"), ".")
    assert [facts for _, facts, _ in played(alone, SYNONYMS)] == usual


def test_the_parser_asks_remembers_and_refuses_as_it_does_in_textworld(yard):
    commands = [
        *("take cup", "red", "xyzzy", "jump", "take moon", "", "open crate. get key"),
        *("unlock gate with key", "open gate", "enter gate", "drop all", "take pear", "eat it"),
    ]
    facts = assert_same_text(yard, commands)
    assert "in(red cup, I)" in facts[1] - facts[0]
    assert {"at(red cup, lawn)", "at(brass key, lawn)", "eaten(pear)"} <= facts[-1]


@pytest.mark.parametrize("command", ["save", "i. SAVE", "l then restart", "q", "transcript"])
def test_a_command_for_the_interpreter_is_refused_and_play_goes_on(yard, command):
    (refusal, *_), (_, facts, _) = played(yard, [command, "pick up red cup"])
    assert refusal == "That is not a command here."
    assert "in(red cup, I)" in facts
    assert not list(Path().iterdir())


def test_a_meal_needs_its_food_cut_and_uses_all_of_it(kitchen):
    solution = json.loads(Path(kitchen).with_suffix(".json").read_text())["metadata"]["walkthrough"]
    uncut = [command for command in solution if not command.startswith(("slice", "dice", "chop"))]
    assert "in(meal, I)" not in assert_same_text(kitchen, uncut[:-1])[-1]
    before, after = assert_same_text(kitchen, solution)[-3:-1]
    assert len({fact for fact in before - after if fact.endswith(", I)")}) == 2
    nextstate.record(world=f"textworld:{kitchen}", episodes=2, out="log.jsonl")
    [found] = nextstate.run("oracle", data="log.jsonl", world=f"textworld:{kitchen}").conditions
    assert found.strict.dynamic.correct == found.strict.dynamic.n > 0


def test_an_earlier_log_of_a_meal_from_uncut_food_still_checks(kitchen):
    env = gymnasium.make("nextstate.gym:nextstate/World-v0", world=f"textworld:{kitchen}")
    facts = set(env.reset(seed=0)[1]["state"].state) - {"exact(RECIPE)"}
    [food] = (f.removeprefix("ingredient_1(")[:-1] for f in facts if f.startswith("ingredient_1("))
    rest = {f for f in facts if not f.startswith(("goal", "lose", f"in({food},", f"on({food},"))}
    row = {
        "world": "textworld",
        "state": sorted({*rest, f"in({food}, I)"}),
        "action": "prepare meal",
        "next_state": sorted({*rest, "in(meal, I)", "edible(meal)", "raw(meal)", f"used({food})"}),
    }
    Path("log.jsonl").write_text(json.dumps(row))
    [found] = nextstate.run("oracle", data="log.jsonl", world=f"textworld:{kitchen}").conditions
    assert found.strict.dynamic.correct == 1
