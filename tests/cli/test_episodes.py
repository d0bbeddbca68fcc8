"""`rollout` and `plan` as runs: resuming, stopping, money and processes."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from nextstate.bytesized32.games.registry import builtin_names
from tests.evaluate.episodes.simulators import NO_CHANGE, answers_for
from tests.models.stub import Stub, error, script

HOT_SINK = "py:tests.evaluate.episodes.simulators:hot_sink"
TUTORIAL = Path(__file__).parents[2] / "examples" / "brew_tea.py"
RUNS = {
    "rollout": ("rollout", "--games", "sunburn", "--horizon", 6),
    "plan": ("plan", "--games", "sunburn"),
}


def with_model(kind, stub, *more):
    return *RUNS[kind], "openai:any", "--base-url", stub.url, "--price", "1,1", "--json", *more


def figures(document):
    return {key: value for key, value in document.items() if key != "run"}


def test_a_rollout_prints_the_contracts_keys(cli):
    done = cli(
        "rollout",
        "oracle",
        "--games",
        "sunburn,volume",
        "--variants",
        2,
        "--horizon",
        4,
        "--policy",
        "solver",
        "--json",
    )
    assert (done.status, done.json["episodes"], done.json["exact_by_step"]) == (0, 4, [1, 1, 1, 1])
    assert Path(done.json["run"]["folder"]).parent == Path("runs")


def test_a_rollouts_table_shows_the_curve_and_what_broke(cli):
    out = cli("rollout", HOT_SINK, "--games", "boil-water", "--policy", "solver").out
    assert "What went wrong first, and in how many episodes: temperature 1." in out
    assert "Exact to the end: 0." in out


def test_a_false_win_is_explained_at_the_terminal_and_in_the_report(cli):
    done = cli("plan", HOT_SINK, "--games", "boil-water", "--out", "run")
    assert "Won: 0 of 1. False wins: 1. No plan: 0." in done.out
    assert "water: temperature is 120, should be 20" in done.out
    assert cli("report", "run", "--out", "page.md").status == 0
    assert "water: temperature is 120, should be 20" in Path("page.md").read_text("utf-8")


def test_worker_processes_give_the_same_episodes_also_for_a_users_game(cli):
    def episodes(workers):
        games = f"sunburn,space-walk,{TUTORIAL}"
        done = cli(
            "plan", "oracle", "--games", games, "--concurrency", workers, "--out", workers, "--json"
        )
        assert [done.json[key] for key in ("episodes", "won", "false_wins", "no_plan")] == [
            3,
            3,
            0,
            0,
        ]
        return sorted(Path(str(workers), "episodes.jsonl").read_text("utf-8").splitlines())

    assert episodes(1) == episodes(2)


@pytest.mark.parametrize("kind", RUNS)
def test_a_run_stopped_at_the_cost_cap_resumes_and_pays_for_nothing_twice(cli, kind):
    with Stub(answers_for("sunburn")) as stub:
        command = with_model(kind, stub, "--no-cache", "--max-tokens", 500, "--out", "run")
        stopped = cli(*command, "--max-cost", 0.012)
        assert stopped.status == 3
        assert stopped.json["failed"] > 0
        assert 0 < stopped.json["run"]["usage"]["cost"] <= 0.012
        resumed = cli(*command)
        assert resumed.status == 0
        assert len(stub.prompts) == len(set(stub.prompts))
        whole = cli(*command[:-1], "whole", "--max-cost", 9)
        assert figures(resumed.json) == figures(whole.json)
        assert resumed.json["run"]["usage"] == pytest.approx(whole.json["run"]["usage"])
        assert resumed.json["won" if kind == "plan" else "exact"] == resumed.json["episodes"] > 0


def test_a_failed_request_leaves_its_episode_out_until_the_run_is_resumed(cli, monkeypatch):
    monkeypatch.setattr("nextstate.models.remote.retry.LONGEST_WAIT", 0.01)
    with Stub(answers_for("sunburn"), fault=script(*[error(500)] * 10)) as stub:
        first = cli(*with_model("rollout", stub, "--concurrency", 1))
        assert (first.status, first.json["episodes"], first.json["failed"]) == (3, 1, 1)
        assert first.json["exact"] == 1
        assert cli(*with_model("rollout", stub)).json["exact"] == 2


def test_a_longer_rollout_finds_the_shorter_ones_replies_cached(cli):
    with Stub(answers_for("sunburn")) as stub:
        cli(*with_model("rollout", stub))
        asked = len(stub.requests)
        cli(*with_model("rollout", stub, "--horizon", 7, "--cache"))
        assert len(stub.requests) <= asked + 2


def test_episodes_ask_at_the_same_time(cli):
    with Stub(lambda _: NO_CHANGE, latency=0.1) as stub:
        cli(
            *with_model(
                "rollout", stub, "--games", "sunburn,volume", "--horizon", 3, "--concurrency", 4
            )
        )
        assert max(request.in_flight for request in stub.requests) > 1


def test_a_language_model_gets_a_small_budget_and_a_dry_run_sends_nothing(cli):
    with Stub(lambda _: NO_CHANGE) as stub:
        dry = cli(*with_model("plan", stub, "--variants", 2, "--dry-run")).json
        assert (dry["episodes"], dry["most_calls"]) == (2, 600)
        assert not stub.requests
        assert not Path("runs").exists()
        done = cli(*with_model("plan", stub, "--budget", 10))
        assert "Up to 10 requests" in done.err
        per_call = done.json["run"]["usage"]["input_tokens"] / 10
        assert dry["usage"]["input_tokens"] / 600 == pytest.approx(per_call, rel=0.25)


def test_a_torn_last_line_is_played_again(cli):
    command = *RUNS["rollout"], "copy", "--out", "run", "--json"
    whole, journal = cli(*command).json, Path("run/episodes.jsonl")
    journal.write_bytes(journal.read_bytes()[:-40])
    assert cli(*command).json == whole


def test_a_record_that_contradicts_itself_is_refused_with_its_line(cli):
    command = *RUNS["rollout"], "oracle", "--out", "run"
    cli(*command)
    journal = Path("run/episodes.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b'"first_error":null', b'"first_error":99'))
    assert "episodes.jsonl, line 1" in cli(*command).err


def test_a_game_that_never_varies_is_played_once(cli, tmp_path):
    source = re.sub(r"dice\.\w+\(.*official=([^)]*)\)", r"\1", TUTORIAL.read_text("utf-8"))
    (tmp_path / "fixed.py").write_text(source.replace('"brew-tea"', '"fixed-tea"'))
    assert cli("plan", "oracle", "--games", "fixed.py", "--variants", 3, "--json").json["won"] == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_search_and_keeps_the_finished_episodes(tmp_path, workers):
    journal = tmp_path / "run" / "episodes.jsonl"
    arguments = "plan", "oracle", "--games", "sunburn,wash-clothes", "--concurrency", str(workers)
    with subprocess.Popen(
        [sys.executable, "-m", "nextstate", *arguments, "--out", journal.parent, "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to the workers too.
        out, err = process.communicate()
    assert process.returncode == 3
    assert "Traceback" not in err
    assert (json.loads(out)["won"], json.loads(out)["failed"]) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rollout", "openai:any", "--batch"), "Leave out --batch"),
        (("plan", "hf:any", "--ray", "127.0.0.1:1"), "Leave out --ray"),
        (("rollout", "copy", "--policy", "solvr"), "Did you mean 'solver'?"),
        (("rollout", "copy", "--variants", 10**9), "at most 100,000 episodes"),
        (("plan", "copy", "--answer", "prose"), "Unknown answer form"),
        (("plan", "copy", "--games", "sunbrun"), "Did you mean 'sunburn'?"),
        (("plan", "copy", "--rules", "nowhere"), "Unknown rules"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(cli, arguments, message):
    done = cli(*arguments)
    assert done.status == 2
    assert message in done.err
    assert not Path("runs").exists()


def test_a_folder_is_refused_for_other_settings_another_kind_or_a_newer_format(cli):
    assert cli(*RUNS["plan"], "copy", "--out", "run").status == 0
    assert "budget was" in cli(*RUNS["plan"], "copy", "--out", "run", "--budget", 5).err
    assert "holds a plan" in cli(*RUNS["rollout"], "copy", "--out", "run").err
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    assert "newer nextstate" in cli(*RUNS["plan"], "copy", "--out", "run").err


@pytest.mark.parametrize("kind", [("rollout", "--policy", "solver"), ("plan",)])
def test_only_a_prompted_model_is_spared_the_game_of_the_worked_examples(cli, kind):
    def dry(*more):
        return cli(*kind, *more, "--dry-run", "--json")

    assert dry("oracle").json["episodes"] == 32
    assert dry("openai:any").json["episodes"] == 31
    named = dry("openai:any", "--games", "dishwasher,sunburn")
    assert (named.json["episodes"], "worked examples" in named.err) == (2, True)


@pytest.mark.parametrize("out", [(), ("--out", "run")])
def test_a_folder_begun_with_all_32_games_resumes_and_pays_nothing_twice(cli, out):
    with Stub(lambda _: NO_CHANGE) as stub:
        command = "plan", "openai:any", "--base-url", stub.url, "--budget", 1, "--json", *out
        whole = cli(*command, "--no-cache", "--games", ",".join(builtin_names())).json
        journal = Path(whole["run"]["folder"], "episodes.jsonl")
        journal.write_bytes(b"".join(journal.read_bytes().splitlines(True)[:20]))
        again = cli(*command, "--no-cache")
        assert (again.json, len(stub.requests)) == (whole, 32)
        assert "worked examples" in again.err


def test_a_resumed_rollout_judges_an_older_releases_episodes_again_for_nothing(cli):
    with Stub(lambda _: NO_CHANGE) as stub:
        command = with_model("rollout", stub, "--out", "run", "--no-cache")
        whole, sent = figures(cli(*command).json), len(stub.requests)
        path = Path("run/episodes.jsonl")
        old = json.loads(path.read_text().splitlines()[0])
        old |= {"judge": 1, "task_text": "read the old way"}
        path.write_text(json.dumps(old) + "\n")
        assert figures(cli(*command).json) == whole
    assert ("read the old way" in path.read_text(), len(stub.requests)) == (False, sent)


def test_a_cap_is_refused_once_what_the_episodes_spent_is_lost(cli):
    with Stub(lambda _: NO_CHANGE) as stub:
        command = with_model("rollout", stub, "--out", "run", "--max-cost", 1)
        cli(*command)
        path = Path("run/episodes.jsonl")
        path.write_text(path.read_text().splitlines()[0])
        Path("run/requests.sqlite").unlink()
        assert "has lost its requests.sqlite" in cli(*command).err


def test_a_fallback_of_the_users_is_checked_like_any_simulator_of_theirs(cli):
    Path("unhashable.py").write_text("def predict(query): return query.state.replace(memory=[])")
    learned = f"learned:{Path(__file__).parents[1] / 'stored/v1/learned.json'}"
    refusal = cli(*RUNS["plan"], learned, "--fallback", "py:unhashable:predict")
    assert (refusal.status, "must be hashable" in refusal.err) == (2, True)
