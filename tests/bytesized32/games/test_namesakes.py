"""A changed copy of a game is never run under the laws of the game whose name it bears."""

import io
import pickle
import sys
from pathlib import Path

import pytest
from msgspec import structs

from nextstate import NextstateError
from nextstate.bytesized32.data.builtin import builtin_rows
from nextstate.bytesized32.games import registry
from nextstate.bytesized32.games.registry import get_game, load_game
from nextstate.data.store import write_rows
from tests.bytesized32.games.support import TUTORIAL, tea_file

COPY = """
from dataclasses import replace
from nextstate.bytesized32.games.registry import get_game
GAME = replace(get_game("boil-water"), name={!r})
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with a game's entry point."""

    def forget():
        registry._entry_points.cache_clear()
        registry._load_entry_point.cache_clear()
        sys.modules.pop("packaged_game", None)

    def package(name, source):
        info = tmp_path / "site" / "packaged_game-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: packaged_game\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[nextstate.games]\n{name} = packaged_game:GAME")
        (info.parent / "packaged_game.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        forget()

    yield package
    forget()


@pytest.fixture(params=["listed", "installed"])
def named_tea(request, monkeypatch, install):
    if request.param == "listed":
        monkeypatch.setenv(registry.FILES_VARIABLE, str(TUTORIAL))
    else:
        install("brew-tea", TUTORIAL.read_text())


@pytest.fixture
def fast(tmp_path, named_tea):
    """brew-tea with a faster kettle, while its name leads to the original."""
    path, _ = tea_file(tmp_path, '+ kettle["power"]', "+ 40")
    path.write_text(path.read_text().replace("by its power", "by 40 degrees"))
    return path


def all_right(finished):
    dynamic = finished.json["conditions"][0]["strict"]["dynamic"]
    return dynamic["correct"] == dynamic["n"] > 0


def test_a_file_keeps_its_laws_and_the_name_keeps_its_own(cli, fast, monkeypatch):
    games = "--games", fast, "--json"
    assert all_right(cli("run", "oracle", *games))
    assert cli("rollout", "oracle", *games).json["exact"] == 2
    assert "by 40 degrees" in cli("run", "openai:any", "--games", fast, "--show-prompt").out
    monkeypatch.setattr(sys, "stdin", io.StringIO("turn on kettle\nlook"))
    played = cli("play", fast, "--simulator", "oracle").out
    assert ("from 20 to 60" in played, "\n!" in played) == (True, False)

    cli("data", "crawl", *games, "--out", "rows.jsonl")
    assert cli("data", "verify", "rows.jsonl", *games).status == 0
    assert all_right(cli("run", "oracle", "--data", "rows.jsonl", *games))
    cli("data", "export", "rows.jsonl", *games, "--limit", 1, "--out", "pairs.jsonl")
    assert "by 40 degrees" in Path("pairs.jsonl").read_text()

    assert cli("data", "verify", "rows.jsonl").status == 1
    assert "by 40 degrees" not in cli("games", "brew-tea").out


@pytest.mark.slow
def test_a_file_keeps_its_laws_in_workers_and_in_learning(cli, fast):
    arguments = "--games", fast, "--variants", 2, "--concurrency", 2, "--json"
    assert cli("plan", "oracle", *arguments).json["won"] == 2
    assert '"wrong"' not in next(Path("runs").glob("*/episodes.jsonl")).read_text()
    cli("learn", "--explore", "--games", fast, "--transitions", 300, "--out", "m")
    tick = "--task", "tick", "--json"
    assert all_right(cli("run", "learned:m", "--games", fast, *tick))
    assert not all_right(cli("run", "learned:m", "--games", "brew-tea", *tick))


def test_an_edited_file_is_loaded_again(tmp_path):
    old = load_game(str(tea_file(tmp_path)[0]))
    new = load_game(str(tea_file(tmp_path, '"kitchen"', '"yurt"')[0]))
    assert "yurt" in new.look(new.start())
    assert pickle.loads(pickle.dumps(old)) is old


def test_a_listed_copy_may_not_take_a_built_in_name(cli, tmp_path, monkeypatch):
    monkeypatch.setenv(registry.FILES_VARIABLE, str(tmp_path / "mine.py"))
    (tmp_path / "mine.py").write_text(COPY.format("boil-water"))
    assert "belongs to a built-in game" in cli("rollout", "oracle", "--games", "boil-water").err
    (tmp_path / "mine.py").write_text(COPY.format("my-water"))
    assert cli("rollout", "oracle", "--games", "my-water").status == 0


def test_an_installed_copy_may_not_take_a_built_in_name(cli, install):
    install("boil-water", COPY.format("boil-water"))
    assert "belongs to a built-in game" in cli("rollout", "oracle", "--games", "boil-water").err


def test_a_name_that_two_listed_files_bear_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(registry.FILES_VARIABLE, f"{TUTORIAL}:{tea_file(tmp_path)[0]}")
    with pytest.raises(NextstateError, match="both named 'brew-tea'"):
        get_game("brew-tea")


@pytest.mark.parametrize("games", [(), ("--games", "brew-tea")])
def test_the_built_in_rows_of_a_game_known_by_name_are_excluded(cli, named_tea, games):
    rows = list(builtin_rows([get_game("brew-tea")]))
    write_rows(Path("rows.jsonl"), [*rows, structs.replace(rows[0], action="hum")])
    done = cli(
        "learn", "--data", "rows.jsonl", *games, "--exclude", "builtin", "--out", "m", "--json"
    )
    assert [(g["excluded"], g["transitions"]) for g in done.json["games"]] == [(len(rows), 1)]
