import pickle

import pytest

from nextstate import NextstateError
from nextstate.bytesized32.games import registry
from nextstate.bytesized32.games.registry import game_names, get_game, load_game
from tests.bytesized32.games.support import TUTORIAL, tea_file
from tests.samples import select_games


def use_everything(game):
    state = game.start()
    game.look(state)
    list(game.expand(state))
    game.solve()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def heat(world, kettle):", "def heat(world, kettle)", "expected ':'"),
        ('CUP = Kind("Cup",', 'CUP = Knid("Cup",', "NameError"),
        ('kettle["power"], 100', 'kettle["watts"], 100', "KeyError: 'watts'"),
        ("kettle['temperature']", "kettle['heat']", "KeyError: 'heat'"),
        ('cup.holding("Leaves")', 'cup.holdin("Leaves")', "AttributeError"),
        ('world.add(CUP, "cup")', "world.add(CUP)", "TypeError"),
        ('world.one("Cup")', 'world.one("Mug")', "there is no object of type Mug"),
        ('world.target("Leaves")["isBrewed"]', "1 / 0", "ZeroDivisionError"),
        ('kettle.type != "Kettle"', 'kettle["power"] < 0', "KeyError: 'power'"),
    ],
)
def test_an_exception_in_a_game_is_one_message_with_file_and_line(tmp_path, old, new, cause):
    path, line = tea_file(tmp_path, old, new)
    with pytest.raises(NextstateError) as raised:
        use_everything(load_game(str(path)))
    assert str(raised.value).startswith(f"{path}, line {line}: {cause}")


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ('return "Steam rises from the cup."', "pass", "must return its observation"),
        ("def pour(world, kettle, cup)", "def pour(kettle, cup)", "takes the world, then each gap"),
        ('return f"Brew the', 'f"Brew the', "return the task text"),
        ('world.begin("kitchen")', "pass", "call world.begin"),
        ("*HANDLING, *SWITCHING, pour", "HANDLING, pour", "unpack groups"),
        ('@goal("the Leaves that the task names have isBrewed")', "", "made by @scoring or @goal"),
        ("@goal(", '@__import__("nextstate.engine").engine.scoring(', "must return a Progress"),
        ('yield f"turn on {kettle}"', "yield kettle", "must yield text"),
        ('"brew-tea"', '"../tea"', "a game's name is made of"),
    ],
)
def test_a_beginners_mistake_gets_a_hint_and_a_place(tmp_path, old, new, hint):
    path, _ = tea_file(tmp_path, old, new)
    with pytest.raises(NextstateError, match=rf"tea\.py, line \d+: .*{hint}"):
        use_everything(load_game(str(path)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("GAME =", "MINE =", "must define GAME"), ('"brew-tea"', '"volume"', "a built-in game")],
)
def test_a_file_must_define_a_game_with_a_new_name(tmp_path, old, new, message):
    with pytest.raises(NextstateError, match=message):
        load_game(str(tea_file(tmp_path, old, new)[0]))


def test_two_games_of_one_name_are_refused(tmp_path):
    with pytest.raises(NextstateError, match="both named 'brew-tea'"):
        select_games([str(TUTORIAL), str(tea_file(tmp_path)[0])])


def test_a_name_from_data_never_runs_a_file(tmp_path):
    path, _ = tea_file(tmp_path)
    with pytest.raises(NextstateError, match="Unknown game"):
        get_game(str(path))
    assert "brew-tea" not in game_names()
    game = load_game(str(path))
    assert pickle.loads(pickle.dumps(game)) is get_game("brew-tea") is game


def test_a_file_saved_on_windows_loads(tmp_path):
    path = tmp_path / "TEA.PY"
    path.write_text(TUTORIAL.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_game(str(path)).solve() == load_game(str(TUTORIAL)).solve()


def test_the_environment_makes_a_file_known_by_name(monkeypatch):
    monkeypatch.setenv(registry.FILES_VARIABLE, str(TUTORIAL))
    assert get_game("brew-tea").name == game_names()[-1]


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(NextstateError, match="Did you mean 'boil-water'"):
        get_game("boil_water")
