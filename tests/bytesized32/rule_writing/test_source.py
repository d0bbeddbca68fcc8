import builtins
import re
import subprocess
import sys
from types import ModuleType

import pytest
from msgspec.structs import astuple

from nextstate.bytesized32 import engine
from nextstate.bytesized32.games.registry import builtin_names, get_game, load_game
from nextstate.bytesized32.rule_writing.source import code_by_module, game_source
from nextstate.core.formats.objects.state import State
from nextstate.engine import Dice
from tests.bytesized32.rule_writing.lamp import write_lamp


class Silent:
    """Stands in for the module that words observations, which models are not shown."""

    def __getattr__(self, _):
        return lambda *_: ""


def rebuilt(code):
    """The game as its shown code defines it, with none of the real engine."""
    made = {}

    def load(name):
        if name not in made:
            made[name] = ModuleType(name)
            vars(made[name])["__builtins__"] = vars(builtins) | {"__import__": importer}
            exec(code[name], vars(made[name]))
        return made[name]

    def exported(name):
        if name == "prose":
            return Silent()
        if name in ("Dice", "Progress"):
            return getattr(engine, name)
        if f"nextstate.bytesized32.engine.{name}" in sys.modules:
            return load(f"nextstate.bytesized32.engine.{name}")
        defining = rf"^(?:def |class )?{name}\b(?:\(|:| = )"
        shared = (m for m in code if m.startswith("nextstate.bytesized32.engine."))
        return getattr(load(next(m for m in shared if re.search(defining, code[m], re.M))), name)

    def importer(name, *arguments):
        if name == engine.__name__:
            return type("Engine", (), {item: staticmethod(exported(item)) for item in arguments[2]})
        return load(name) if name in code else __import__(name, *arguments)

    return load(list(code)[-1]).GAME


@pytest.mark.parametrize("name", builtin_names())
def test_the_shown_code_is_the_whole_game_and_holds_none_of_its_prose(name):
    game = get_game(name)
    code = code_by_module(game)

    shown = " ".join(re.findall(r"\w+", " ".join(code.values())))
    prose = re.sub(r"(?m)^- .*?: ", "", "\n".join(astuple(game.rules)))
    for sentence in re.split(r"[.:;,]\s", prose):
        if len(words := re.findall(r"\w+", sentence)) >= 6:
            assert " ".join(words) not in shown

    copy, state = rebuilt(code), game.start()
    assert not any(rule.rule for rule in (*copy.kinds, *copy.verbs, copy.scoring))
    assert not copy.notes and not copy.solver
    world = copy.open(State(()))
    copy.layout(world, Dice(name, official=True))
    assert world.freeze() == state.objects
    for command in game.solve():
        for other in (*game.commands(state)[::29], command):
            ours, theirs = game.step(state, other), copy.step(state, other)
            assert (theirs.acted, theirs.after) == (ours.acted, ours.after)
        state = ours.after


def test_only_the_engine_that_a_game_uses_is_shown():
    source = game_source(get_game("boil-water"))
    assert "def warm_towards" in source and "def _tick" in source
    assert not re.search("def (cooler|machine|connect|solve|expand)", source)


def test_a_users_game_loses_its_prose_by_any_route_and_keeps_its_mechanics(tmp_path):
    source = game_source(load_game(write_lamp(tmp_path / "here")))
    assert "SECRET" not in source and "nothing needs this" not in source
    for code in ("lamp['heat'] += 5", "KINDS.append(", "def switch(", "def goal(", "DEVICE = "):
        assert code in source
    assert game_source(load_game(write_lamp(tmp_path / "there"))) == source


def test_a_users_helper_beside_the_game_is_shown(tmp_path, monkeypatch):
    path = tmp_path / "lamp.py"
    write_lamp(tmp_path, step="lamp_physics.warmth()")
    path.write_text("import lamp_physics\n" + path.read_text("utf-8-sig"))
    (tmp_path / "lamp_physics.py").write_text("KEY = 'private'\ndef warmth():\n    return 41\n")
    monkeypatch.syspath_prepend(tmp_path)
    source = game_source(load_game(str(path)))
    assert "return 41" in source and "private" not in source


def test_a_game_from_an_installed_package_is_read(tmp_path):
    write_lamp(tmp_path / "lights")
    (info := tmp_path / "lights-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lights\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[nextstate.games]\nlamp = lights.lamp:GAME\n")
    command = "-m nextstate rules generate openai:any --games lamp --out mine --show-prompt"
    shown = subprocess.check_output([sys.executable, *command.split()], cwd=tmp_path, text=True)
    assert "lamp['heat'] += 5" in shown and "SECRET" not in shown
