"""What the data commands read from a split, and what they leave on the disk."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import nextstate


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def save(path, lines):
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def parts(cli):
    """30 episodes of one step, of which every third changes the state. 6 are drawn for the test."""
    steps = [("add", 1), ("wait", 0), ("look", 0)] * 10
    log = [
        {"episode": n, "state": {"x": n}, "action": action, "next_state": {"x": n + gain}}
        for n, (action, gain) in enumerate(steps)
    ]
    save("log.jsonl", log)
    assert cli("data", "split", "log.jsonl", "--out", "parts").status == 0
    return Path("parts")


@pytest.mark.parametrize("packed", [[], ["--zip"]])
def test_a_split_folder_is_learned_from_by_its_training_part(cli, parts, packed):
    cli("data", "split", "log.jsonl", "--out", "again", *packed)
    (learned,) = nextstate.train("rules.json", data="again")
    assert learned.transitions == 24
    assert cli("run", "learned:rules.json", "--data", "again", "--json").json["warnings"] == []
    assert cli("data", "overlap", "again", "again", "--json").json["same_prompt"] == 0


def test_a_folder_without_a_training_part_is_not_learned_from(cli, parts):
    (parts / "train.jsonl").unlink()
    refused = cli("learn", "--data", parts, "--out", "rules.json")
    assert (refused.status, "has no training part" in refused.err) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        "data crawl --games lit-lightbulb --exclude rows.jsonl --out good.jsonl",
        "data export log.jsonl --exclude log.jsonl --out good.jsonl",
        "learn --data log.jsonl --exclude log.jsonl --out good.json",
    ],
)
def test_a_good_file_stays_when_every_row_is_excluded(cli, parts, command):
    cli("data", "crawl", "--games", "lit-lightbulb", "--workers", 1, "--out", "rows.jsonl")
    (good := Path(command.split()[-1])).write_text("good")
    refused = cli(*command.split())
    assert (refused.status, good.read_text()) == (2, "good")
    assert "exclude" in refused.err


def test_a_good_log_stays_when_every_recorded_step_is_excluded(cli):
    record = "data", "record", "--world", "py:tests.envs.own:Lock", "--episodes", 2, "--out"
    assert cli(*record, "test.jsonl").status == 0
    Path("good.jsonl").write_text("good")
    refused = cli(*record, "good.jsonl", "--exclude", "test.jsonl")
    assert (refused.status, Path("good.jsonl").read_text()) == (2, "good")
    assert "--exclude leaves no step" in refused.err


@pytest.mark.parametrize("name", ["x.parquet", "x.CSV", "x.csv.gz", "x.json", "x.jsonl.zst"])
@pytest.mark.parametrize(
    "command",
    [
        "data export log.jsonl --out",
        "data crawl --games sunburn --out",
        "data record --world gym:Taxi-v4 --out",
        "score log.jsonl --verdicts",
    ],
)
def test_json_lines_are_not_written_under_the_name_of_another_format(cli, parts, command, name):
    refused = cli(*command.split(), name)
    assert (refused.status, Path(name).exists()) == (2, False)
    assert "would be JSON Lines" in refused.err


def test_a_learned_model_is_not_written_under_the_name_of_another_format(cli, parts):
    assert "would be JSON" in cli("learn", "--data", parts, "--out", "domain.pddl").err


def test_export_says_what_copying_would_earn(cli, parts):
    exported = nextstate.export("log.jsonl", out="pairs.jsonl")
    truths = [line["truth"] for line in lines_of("pairs.jsonl")]
    earned = nextstate.reward()(["{}"] * 30, truths)
    assert exported.copy_reward == pytest.approx(sum(earned) / 30) == pytest.approx(2 / 3)
    assert "mean reward of 0.67" in str(exported)


KILLED_AT_A_RENAME = """
import os, sys, nextstate

left = int(sys.argv[1])

def kill(event, _):
    global left
    left -= event == "os.rename"
    if left < 0:
        os._exit(9)

sys.addaudithook(kill)
nextstate.split("log.jsonl", out="parts", seed=1, progress=False)
"""


def test_a_killed_split_keeps_the_old_files_and_never_mixes_two_draws(cli, parts):
    names = "test.jsonl", "train.jsonl"
    old = [(parts / name).read_bytes() for name in names]
    for renames in range(20):
        cli("data", "split", "log.jsonl", "--out", parts)
        left = (path.name for path in parts.iterdir() if path.suffix != ".partial")
        assert sorted(left) == list(names)
        ended = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, str(renames)])
        if all((parts / name).exists() for name in names):
            test, train = ({line["episode"] for line in lines_of(parts / n)} for n in names)
            assert (len(test), len(train), test & train) == (6, 24, set())
        if ended.returncode == 0:
            break
        assert set(old) <= {path.read_bytes() for path in parts.iterdir()}
    assert renames > 1
    assert (parts / "test.jsonl").read_bytes() != old[0]


class TestScoringAgainstOtherRows:
    def answers(self, data, **flags):
        nextstate.export(data, out="pairs.jsonl", **flags)
        lines = lines_of("pairs.jsonl")
        save("answers.jsonl", [line | {"response": line["completion"]} for line in lines])

    @pytest.mark.parametrize("other", ["log.jsonl", "parts/train.jsonl"])
    def test_exported_lines_are_refused(self, cli, parts, other):
        self.answers(parts)
        refused = cli("score", "answers.jsonl", "--data", other)
        assert (refused.status, "answers another row" in refused.err) == (2, True)

    def test_the_answers_of_a_run_are_refused(self, cli, parts):
        cli("run", "copy", "--data", parts, "--out", "run")
        assert cli("score", "run/answers.jsonl", "--data", parts).status == 0
        assert "answers another row" in cli("score", "run/answers.jsonl", "--data", "log.jsonl").err

    @pytest.mark.parametrize("data", ["parts", "builtin"])
    def test_their_own_rows_give_full_marks(self, parts, data):
        rows = {"games": "mix-paint"} if data == "builtin" else {}
        tasks = "full,action,score" + (",tick" if data == "builtin" else "")
        self.answers(data, task=tasks, **rows)
        for figures in nextstate.score("answers.jsonl", data=data, **rows).conditions:
            assert figures.strict.dynamic.correct + figures.strict.static.correct == figures.rows

    def test_a_column_of_the_users_own_is_left_alone(self, parts):
        lines = [{"game": "log", "state_id": 1, "response": "{}", "truth": "no change"}]
        assert nextstate.score(lines, data="log.jsonl").conditions[0].strict.static.correct == 1


def test_a_warning_about_a_log_follows_it_into_every_result(cli):
    steps = [{"episode": 1, "state": n, "action": "up", "next_state": n + 1} for n in (0, 1, 5)]
    save("gap.jsonl", steps)
    answers = [{"game": "gap", "state_id": 0, "response": "{}"}]
    results = [
        nextstate.run("copy", data="gap.jsonl", out="run"),
        nextstate.load_run("run").summary(),
        nextstate.score(answers, data="gap.jsonl"),
        nextstate.export("gap.jsonl", out="pairs.jsonl"),
        *nextstate.train("rules.json", data="gap.jsonl"),
    ]
    for result in results:
        assert "gap.jsonl, line 3" in result.warnings[0]
    for name in "report.md", "report.html":
        cli("report", "run", "--out", name)
        assert "gap.jsonl, line 3" in Path(name).read_text(encoding="utf-8")
