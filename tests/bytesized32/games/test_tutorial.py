"""The documentation's examples, run as they are written."""

import io
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from nextstate.bytesized32.games import registry
from tests.bytesized32.games.support import TUTORIAL
from tests.models.stub import Stub

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[3] / "docs"


def section(page, heading):
    """Return the text from a heading to the next one of the same level or a higher one."""
    level = heading.index(" ")
    text = (DOCS / page).read_text("utf-8").split(f"\n{heading}\n")[1]
    return re.split(rf"^#{{1,{level}}} ", text, flags=re.M)[0]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


OWN_GAME = section("bytesized32.md", "## Your own game")
OWN_WORLD = section("environments.md", "## Your own `Environment`")


def test_the_page_shows_the_example_files():
    assert blocks(OWN_GAME + OWN_WORLD, "python") == [
        TUTORIAL.read_text(),
        TUTORIAL.with_name("jugs.py").read_text(),
    ]


def test_every_command_of_the_tutorial_works(cli, tmp_path, monkeypatch):
    shutil.copy(TUTORIAL, tmp_path)
    shutil.copy(TUTORIAL.with_name("jugs.py"), tmp_path)
    typed = "turn on kettle\ntake green tea\nput green tea in cup\npour kettle into cup\n"
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    shown = {}
    for line in "".join(blocks(OWN_GAME + OWN_WORLD, "sh")).splitlines():
        # A user's next command is a new process, which knows no file from the last one.
        monkeypatch.setattr(registry, "_from_files", {})
        ended = cli(*shlex.split(line)[1:])
        assert ended.status == 0, (line, ended.err)
        shown[line] = ended.out
    assert "You have won" in shown["nextstate play brew_tea.py"]
    assert "isBrewed" in shown["nextstate rules show tea-rules.json"]
    (oracle,) = cli("score", "runs/oracle", "--json").json["conditions"]
    assert oracle["strict"]["dynamic"]["correct"] == oracle["strict"]["dynamic"]["n"] > 0


def test_a_language_model_is_given_the_games_rules_or_its_code(cli):
    with Stub(lambda prompt: '{"modified": []}') as stub:
        model = ("openai:any", "--base-url", stub.url, "--games", TUTORIAL)
        assert cli("run", *model, "--limit", 2).status == 0
        assert "its temperature rises by its power" in stub.prompts[0]
        assert "kettle" in cli("rules", "generate", *model, "--out", "mine", "--show-prompt").out


def test_an_installed_package_offers_its_game_by_name(cli, tmp_path, monkeypatch):
    (declared,) = blocks(OWN_GAME, "toml")
    ((group, points),) = tomllib.loads(declared)["project"]["entry-points"].items()
    installed = tmp_path / "site" / "tea-1.0.dist-info"
    installed.mkdir(parents=True)
    shutil.copy(TUTORIAL, installed.parent)
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: tea\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\nbrew-tea = {points['brew-tea']}\n")
    monkeypatch.syspath_prepend(installed.parent)
    monkeypatch.setattr(registry, "_entry_points", registry._entry_points.__wrapped__)
    assert "brew-tea" in cli("games").out
    assert cli("data", "crawl", "--games", "brew-tea", "--out", "tea.jsonl").status == 0
    verified = cli("data", "verify", "tea.jsonl", "--json").json
    assert verified["matched"] == verified["rows"] > 0


def test_the_gymnasium_example_runs():
    example = blocks(section("environments.md", "### The games"), "python")[0]
    names = {}
    exec(example, names)
    assert names["info"]["score"] == 0


def test_the_table_of_games_is_complete():
    table = section("bytesized32.md", "### Variants")
    assert tuple(re.findall(r"^\| ([a-z-]+) \|", table, re.M)) == registry.builtin_names()
