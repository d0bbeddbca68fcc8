import json

import pandas
import pytest

import nextstate
from tests.data.readers.support import corridor, counts, saved, without


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_stats_count_rows_and_episodes(cli, tmp_path):
    found = cli("data", "stats", saved(tmp_path / "log.jsonl", corridor()), "--json").json
    assert (found["rows"], found["episodes"], found["deterministic"]) == (12, 3, True)
    assert found["dynamic"] == {"full": 9, "action": 6, "score": 6}
    assert found["by_game"]["corridor"]["actions"] == {"right": 9, "wait": 3}


def test_stats_give_the_best_score_in_a_random_world(cli, tmp_path):
    outcomes = [(-1, 1.0), (-1, 1.0000001), (-1, 2), (-1, -1), (-2, 5)]
    rows = [{"state": {"x": x}, "action": 0, "next_state": {"x": y}} for x, y in outcomes]
    found = nextstate.stats(rows)
    assert (found.deterministic, found.best_possible) == (False, 3 / 5)
    said = " ".join(cli("data", "stats", saved(tmp_path / "log.jsonl", rows)).out.split())
    assert "random or its state incomplete" in said
    assert "60.0% of the rows, or 75.0% of the dynamic" in said


def test_a_split_copies_whole_episodes(cli, tmp_path):
    rows = [row | {"mine": [1]} for row in corridor(10)]
    done = cli("data", "split", saved(tmp_path / "log.jsonl", rows), "--out", "d", "--json").json
    test, train = lines(tmp_path / "d/test.jsonl"), lines(tmp_path / "d/train.jsonl")
    assert (done["test"], done["train"]) == (len(test), len(train)) == (8, 32)
    assert not {row["episode"] for row in test} & {row["episode"] for row in train}
    assert sorted(test + train, key=rows.index) == rows
    assert cli("run", "copy", "--data", "d", "--json").json["conditions"][0]["rows"] == 8


def test_a_split_of_a_bare_table_has_the_same_steps(cli, tmp_path):
    def steps(*names):
        rows = [row for name in names for row in nextstate.load_rows(name, columns="state=s")]
        return sorted(json.dumps([r.game, r.episode, r.before.state, r.after.state]) for r in rows)

    table = pandas.DataFrame(without(corridor(6), "world", "episode", "next_state"))
    table.rename(columns={"state": "s"}).to_csv("log.csv")
    nextstate.split("log.csv", out="d", test_share=0.5, columns="state=s")
    assert steps("d/test.jsonl", "d/train.jsonl") == steps("log.csv")


def test_a_disjoint_split_drops_whole_episodes(cli, tmp_path):
    again = [row | {"episode": row["episode"] + " again"} for row in corridor(5)]
    log = saved(tmp_path / "log.jsonl", corridor(5) + again)
    assert nextstate.split(log, out="a", test_share=0.1).seen_inputs == 4
    done = nextstate.split(log, out="b", test_share=0.1, disjoint=True)
    assert (done.test, done.train, done.dropped, done.seen_inputs) == (4, 32, 4, 0)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("data split one.jsonl --out d", "has one episode"),
        ("data split log.jsonl --out d --per-verb 2", "whole episodes"),
        ("run copy --games boil-water --shape text", "are for logs"),
        ("run oracle --data game.jsonl", "oracle"),
        ("study copy --data log.jsonl", "paper's grid"),
        ("run copy --data log.jsonl --games hall", "corridor"),
    ],
)
def test_refusals(cli, tmp_path, command, cause):
    saved(tmp_path / "log.jsonl", corridor())
    saved(tmp_path / "one.jsonl", corridor(1))
    saved(tmp_path / "game.jsonl", [row | {"world": "boil-water"} for row in corridor()])
    done = cli(*command.split())
    assert done.status == 2
    assert cause in " ".join(done.err.split())


def test_another_way_to_judge_is_another_run(cli, tmp_path):
    rows = [{"state": {"bag": [1, 2]}, "action": "shake", "next_state": {"bag": [2, 1]}}]
    assert counts(nextstate.run("copy", data=rows, out="run")) == ((1, 0), (0, 0))
    assert counts(nextstate.run("copy", data=rows, unordered="bag")) == ((0, 0), (1, 1))
    with pytest.raises(nextstate.NextstateError, match=r"shapes\.rows was"):
        nextstate.run("copy", data=rows, unordered="bag", out="run")


def test_replies_are_judged_in_a_log_that_also_has_states(cli, tmp_path):
    rows = corridor(1)
    answers = [{"world": "corridor", "state_id": n, "response": "At 1, still."} for n in (0, 1)]
    answers[0]["response"] = rows[0]["next_observation"]
    done = cli(
        *("score", saved(tmp_path / "answers.jsonl", answers), "--shape", "text", "--json"),
        *("--data", saved(tmp_path / "log.jsonl", rows), "--verdicts", "verdicts.jsonl"),
    )
    assert done.json["conditions"][0]["word_f1"] == {"dynamic": 1, "static": 6 / 7}
    verdicts = lines(tmp_path / "verdicts.jsonl")
    assert [(v["strict"], v["paper"]) for v in verdicts] == [(True, None), (False, None)]


def test_the_oracle_checks_a_log_against_its_live_world(cli, tmp_path):
    nextstate.record(out="taxi.jsonl", world="gym:Taxi-v4", episodes=1, steps=10, policy="random")
    rows = without(lines(tmp_path / "taxi.jsonl"), "world")
    rows[3]["reward"] = 5
    done = cli(
        "run",
        "oracle",
        "--data",
        saved(tmp_path / "cab.jsonl", rows),
        "--world",
        "gym:Taxi-v4",
        "--json",
    )
    assert done.json["conditions"][0]["strict"]["dynamic"]["correct"] == 9


def test_a_sample_says_that_the_whole_log_is_random(cli):
    rows = [{"state": n // 2, "action": 0, "next_state": n + 9} for n in range(20)]
    summary = nextstate.run("copy", data=rows, limit=1, out="run")
    assert "more than 50.0% of the rows" in summary.warnings[0]
    assert "random" in cli("report", "run").out
