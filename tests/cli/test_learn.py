import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec import structs

from nextstate.api.train import train
from nextstate.bytesized32.games import registry
from nextstate.bytesized32.games.registry import get_game
from nextstate.data.rules import read_rules
from tests.bytesized32.games.support import tea_file
from tests.learner.play import random_play
from tests.models.stub import Stub
from tests.samples import played, rows_file, write_rows


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "rules.json"
    train(path, games="mix-paint", exclude="builtin", transitions=800, progress=False)
    return path


def dynamic(finished):
    return [condition["strict"]["dynamic"] for condition in finished.json["conditions"]]


def test_an_explored_model_runs_all_four_tasks(cli, model):
    arguments = ("--games", "mix-paint", "--task", "full,action,tick,score", "--json")
    full, action, tick, score = dynamic(cli("run", f"learned:{model}", *arguments))
    assert tick["n"] == 0
    for figures in (full, action, score):
        assert figures["correct"] >= 0.8 * figures["n"] > 0


def test_an_explored_model_is_good_enough_to_plan_with(cli, model):
    planned = cli("plan", f"learned:{model}", "--games", "mix-paint", "--budget", 20000, "--json")
    assert (planned.json["episodes"], planned.json["won"]) == (1, 1)


def test_recorded_rows_are_learned_less_the_excluded(cli, tmp_path):
    rows = random_play(get_game("sunburn"), [0], 60)
    write_rows(tmp_path / "all.jsonl", rows)
    write_rows(tmp_path / "test.jsonl", rows[:10])
    inputs = [(sorted(map(repr, row.before.objects)), row.action) for row in rows]
    done = cli("learn", "--data", "all.jsonl", "--exclude", "test.jsonl", "--out", "m", "--json")
    (game,) = done.json["games"]
    assert game["excluded"] >= sum(given in inputs[:10] for given in inputs) >= 10
    assert game["transitions"] + game["excluded"] == 60
    assert game["rules"] > 0
    assert "Learning" in done.err


@pytest.mark.slow
def test_games_are_learned_alike_on_one_core_and_on_two(cli, tmp_path):
    games = "sunburn,volume,mix-paint,scale-weigh,blood-type,space-walk,thermometer,clean-energy"
    for workers in (1, 2):
        arguments = ("--games", games, "--transitions", 12, "--workers", workers)
        assert cli("learn", "--explore", *arguments, "--out", workers).status == 0
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out m", "Give one source"),
        ("--explore --data rows.jsonl --out m", "--explore does not go with --data"),
        ("--explore --games boil-watr --out m", "Did you mean 'boil-water'"),
        ("--data rows.jsonl --games sunburn --out m", "Unknown game 'sunburn'"),
        ("--data rows.jsonl --transitions 5 --out m", "does not go with --data"),
        ("--data rows.jsonl --exclude rows.jsonl --out m", "every row is excluded"),
        ("--data rows.jsonl --exclude missing.jsonl --out m", "does not exist"),
        ("--data empty.jsonl --out m", "holds no rows"),
        ("--data rows.jsonl --out rows.jsonl", "would overwrite"),
        ("--data rows.jsonl --out .", "is a folder"),
        ("--data rows.jsonl --out rows.jsonl/m", "Cannot write"),
    ],
)
def test_bad_usage_is_refused_and_nothing_is_lost(cli, tmp_path, arguments, message):
    rows = rows_file(tmp_path).read_bytes()
    (tmp_path / "empty.jsonl").touch()
    done = cli("learn", *arguments.split())
    assert (done.status, message in done.err) == (2, True), done.err
    assert (tmp_path / "rows.jsonl").read_bytes() == rows
    assert not (tmp_path / "m").exists()


def test_a_run_names_the_games_that_the_model_lacks(cli, model):
    done = cli("run", f"learned:{model}", "--games", "mix-paint,sunburn")
    assert done.status == 2
    assert "no rules for sunburn" in done.err


def test_a_run_does_not_resume_with_another_model(cli, model, tmp_path):
    (tmp_path / "m").write_bytes(model.read_bytes())
    arguments = ("run", "learned:m", "--games", "mix-paint", "--out", "run")
    assert cli(*arguments).status == 0
    cli("learn", "--explore", "--games", "mix-paint", "--transitions", 20, "--out", "m")
    again = cli(*arguments)
    assert again.status == 2
    assert "learned_rules" in again.err


def test_rules_are_shown_and_exported_for_a_language_model(cli, model, tmp_path):
    assert "then A moves into the Agent" in cli("rules", "show", model).out
    assert cli("rules", "show", model, "--games", "sunburn").status == 2
    assert cli("rules", "export", model, "--out", "rules").status == 0
    actions = read_rules(tmp_path / "rules")["mix-paint"].actions
    arguments = ("--games", "mix-paint", "--rules", "rules", "--show-prompt")
    assert actions in cli("run", "openai:any", *arguments).out
    assert "already holds rules" in cli("rules", "export", model, "--out", "rules").err


def test_a_hybrid_asks_the_language_model_only_where_it_is_unsure(cli, model, tmp_path):
    rows = played("mix-paint", ["look", "xyzzy", "inventory"]) + played("sunburn", ["look"])
    write_rows(tmp_path / "rows.jsonl", rows)
    with Stub(lambda _: '{"modified": []}') as stub:
        arguments = ("run", f"learned:{model}", "--data", "rows.jsonl", "--json")
        arguments += ("--fallback", "openai:any", "--base-url", stub.url)
        planned = cli(*arguments, "--dry-run")
        assert (planned.status, stub.prompts) == (0, [])
        (condition,) = cli(*arguments).json["conditions"]
        assert (condition["rows"], condition["strict"]["static"]["correct"]) == (4, 4)
        assert sorted("xyzzy" in prompt for prompt in stub.prompts) == [False, True]


def follow(cli, monkeypatch, finished):
    """Run each command that was suggested, as a new process would. Returns how many there were."""
    assert finished.status == 0, finished.err
    lines = [line for line in finished.out.splitlines() if " nextstate " in line]
    for line in lines:
        monkeypatch.setattr(registry, "_from_files", {})
        words = shlex.split(line.partition(" nextstate ")[2].replace("SIMULATOR", "copy"))
        done = cli(*words)
        assert done.status == 0, (line, done.err)
    return len(lines)


@pytest.mark.parametrize("name", ["rules", "my rules", "it's $HOME; é", "-rules", "human"])
def test_suggested_commands_work_wherever_the_files_are(cli, monkeypatch, tmp_path, name):
    rows_file(tmp_path)
    assert follow(cli, monkeypatch, cli("learn", "--data", "rows.jsonl", f"--out={name}.json")) == 2
    exported = cli("rules", "export", f"./{name}.json", f"--out={name}")
    assert follow(cli, monkeypatch, exported) == 1


def test_suggested_commands_work_for_a_users_file(cli, monkeypatch, tmp_path):
    (tmp_path / "my games").mkdir()
    games = f"{tea_file(tmp_path / 'my games')[0]}, sunburn"
    learned = cli("learn", "--explore", "--games", games, "--transitions", 20, "--out", "m")
    assert follow(cli, monkeypatch, learned) == 2
    assert (
        follow(cli, monkeypatch, cli("rules", "export", "m", "--games", games, "--out", "r")) == 1
    )


def test_rows_of_an_unknown_game_are_suggested_as_what_they_are(cli, monkeypatch):
    write_rows(Path("my rows"), [structs.replace(row, game="mine") for row in played("sunburn")])
    learned = cli("learn", "--data", "my rows", "--exclude", "builtin", "--out", "m")
    assert "on the rows learned from" in learned.out
    assert "--exclude builtin does nothing for mine" in learned.err
    assert follow(cli, monkeypatch, learned) == 2


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
@pytest.mark.parametrize(
    "command",
    [
        "learn --explore --games {},{} --transitions 10000000 --workers 1 --out out/m",
        "learn --explore --games {},{} --transitions 10000000 --workers 2 --out out/m",
        "games --check {} --variants 10000000",
    ],
)
def test_an_interrupted_command_says_so_and_leaves_nothing(tmp_path, command, send, number):
    # The game leaves a sign once it is being played.
    tea_file(tmp_path, "    world.begin(", '    open("begun", "w").close()\n    world.begin(')
    others = "sunburn,volume,mix-paint,scale-weigh,blood-type,space-walk,thermometer"
    words = [sys.executable, "-m", "nextstate", *command.format("tea.py", others).split()]
    with subprocess.Popen(
        words, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        while process.poll() is None and not (tmp_path / "begun").exists():
            time.sleep(0.05)
        send(process.pid, number)
        said = process.communicate()[1]  # Workers share this pipe, so it ends when they all have.
    assert (process.returncode, "Traceback" in said) == (3, False)
    assert said.endswith("Stopped: Interrupted.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["begun", "tea.py"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "place", ["exec('{}')", "type('Finalized', (), dict(__del__=lambda _: {}))()"]
)
def test_a_signal_stops_learning_wherever_it_lands(tmp_path, place, number):
    line = place.format(f'__import__("signal").raise_signal({number})')
    once = f'if not __import__("os").path.exists("sent"): open("sent", "w").close(); {line}'
    tea_file(tmp_path, "    world.begin(", f"    {once}\n    world.begin(")
    command = "learn --explore --games tea.py --transitions 10000000 --out m"
    words = [sys.executable, "-m", "nextstate", *command.split()]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (3, "Stopped: Interrupted.")
