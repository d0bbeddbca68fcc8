"""A run says when it judges a model on what that was trained on."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

import nextstate
from nextstate.bytesized32.games.registry import get_game
from nextstate.learner.loading import load_model
from nextstate.learner.record import packed
from nextstate.simulators.learned import LearnedSimulator
from tests.learner.play import random_play

GAME = "refrigerate-food"


def objects(state):
    return frozenset(replace(o, contains=tuple(sorted(o.contains))) for o in state.objects)


@pytest.fixture(scope="module")
def rows():
    return random_play(get_game(GAME), [0, 0, 0, 0, 1, 1], 15)


@pytest.fixture(scope="module")
def model(rows, tmp_path_factory):
    nextstate.train(path := tmp_path_factory.mktemp("model") / "m.json", data=rows[:30])
    return f"learned:{path}"


@pytest.mark.parametrize(
    ("task", "given"),
    [
        ("full", lambda row: (objects(row.before), row.action)),
        ("tick", lambda row: objects(row.acted)),
        ("score", lambda row: objects(row.after)),
    ],
)
def test_the_count_is_of_the_inputs_of_each_task(rows, model, tmp_path, task, given):
    trained, judged = set(map(given, rows[:30])), rows[20:]
    seen = [row for row in judged if given(row) in trained]
    (warning,) = nextstate.run(model, data=judged, task=task, out=tmp_path / "run").warnings
    dynamic = sum(row.dynamic(task) for row in seen)
    assert f"of {len(seen)} of the 70 rows of task {task} ({dynamic} of them" in warning


def test_the_warning_stays_with_the_run(rows, model, tmp_path, cli):
    data, out, other = tmp_path / "rows.jsonl", tmp_path / "run", tmp_path / "copy"
    data.write_text("".join(row.to_json() + "\n" for row in rows[:30]))
    words = "trained on the inputs of 30 of the 30 rows"
    assert words in cli("run", model, "--data", data, "--out", out, "--json").json["warnings"][0]
    cli("run", "copy", "--data", data, "--out", other)
    cli("report", out, "--out", tmp_path / "report.html")
    for text in (
        cli("run", model, "--data", data, "--out", out).out,
        cli("run", model, "--data", data, "--fallback", "copy", "--out", tmp_path / "both").out,
        cli("score", out).out,
        cli("report", out).out,
        cli("compare", other, out).out,
        (tmp_path / "report.html").read_text(encoding="utf-8"),
    ):
        assert words in " ".join(text.split())


def test_excluded_rows_get_no_warning(rows, tmp_path):
    nextstate.train(path := tmp_path / "m.json", data=rows, exclude=rows[20:40])
    tasks = "full,action,tick,score"
    summary = nextstate.run(f"learned:{path}", data=rows[20:40], task=tasks, out=tmp_path / "run")
    assert summary.warnings == []
    record = load_model(path).games[GAME].training
    assert (record.source, record.without) == ("rows", ("rows",))


@pytest.mark.parametrize("command", [("rollout", "--horizon", 2), ("plan", "--budget", 5)])
def test_episodes_warn_of_explored_variants_and_can_play_others(tmp_path, cli, command):
    path = tmp_path / "m.json"
    nextstate.train(path, games=GAME, variants=3, transitions=200)
    assert load_model(path).games[GAME].training.variants == (0, 1, 2)

    def played(first):
        out, flags = tmp_path / str(first), ("--games", GAME, "--variants", 4, "--json")
        summary = cli(*command, f"learned:{path}", *flags, "--first-variant", first, "--out", out)
        lines = (out / "episodes.jsonl").read_text().splitlines()
        assert {json.loads(line)["variant"] for line in lines} == set(range(first, first + 4))
        return summary.json["warnings"]

    assert "first states of 2 of the 4 variants" in played(1)[0]
    assert "first states of 2 of the 4" in " ".join(cli("report", tmp_path / "1").out.split())
    assert played(100) == []


def test_the_record_takes_eight_characters_an_input():
    hashes = [n * 0x9E3779B97F4A7C15 % 2**64 for n in range(1000)]
    assert len(packed(hashes * 2)) * 4 / 3 == 8000


def test_a_released_model_keeps_its_identity_and_warns_of_nothing():
    simulator = LearnedSimulator(Path(__file__).parents[1] / "stored/v1/learned.json")
    assert simulator.identity() == {"learned_rules": "04eaa0708fae85a7"}
    assert simulator.record("mix-paint", "objects") is None


def lamps(path, first, last):
    """A log without `world`, in which `on` lists the lamps that are lit."""
    with path.open("w") as file:
        for number in range(first, last):
            lit, lamp = [name for at, name in enumerate("abcde") if number >> at & 1], "f"
            state = {"on": lit, "count": number}
            after = {"on": [*state["on"], lamp], "count": number + 1}
            step = {"episode": number, "state": state, "action": "light", "next_state": after}
            file.write(json.dumps(step) + "\n")
    return path


def test_a_log_is_known_and_excluded_whatever_its_world_is_called(tmp_path, cli):
    train, test = lamps(tmp_path / "train.jsonl", 0, 30), lamps(tmp_path / "test.jsonl", 20, 32)
    cli("learn", "--data", train, "--out", "all.json")
    assert load_model(tmp_path / "all.json").games["train"].training.source == "train.jsonl"
    (warning,) = cli("run", "learned:all.json", "--data", test, "--json").json["warnings"]
    assert "10 of the 12 rows" in warning
    (warning,) = cli("rollout", "learned:all.json", "--data", test, "--json").json["warnings"]
    assert "10 of the 12 steps" in warning

    done = cli("learn", "--data", train, "--exclude", test, "--out", "fair.json", "--json")
    assert done.json["games"][0]["excluded"] == 10
    summary = cli("run", "learned:fair.json", "--data", test, "--json").json
    assert (summary["warnings"], summary["conditions"][0]["rows"]) == ([], 12)


def test_facts_are_known_in_any_order_and_a_model_takes_only_its_own_shape(tmp_path, cli):
    def facts(name, order, spelling):
        states = ([spelling.format(n, k) for k in "xyz"[::order]] for n in range(8))
        steps = ({"state": s, "action": "wait", "next_state": s[1:]} for s in states)
        (tmp_path / name).write_text("".join(json.dumps(step) + "\n" for step in steps))
        return name

    cli("learn", "--data", facts("a.jsonl", 1, "at(b{}, {})"), "--out", "m.json")
    judged = cli("run", "learned:m.json", "--data", facts("b.jsonl", -1, "at(b{},{})"), "--json")
    assert "8 of the 8 rows" in judged.json["warnings"][0]
    other = lamps(tmp_path / "c.jsonl", 0, 3)
    for words, command in (
        ("shape facts, and c has json", ("run", "learned:m.json", "--data", other)),
        ("shape facts, and sunburn has objects", ("plan", "learned:m.json", "--games", "sunburn")),
        (
            "would keep nothing out",
            ("learn", "--data", "a.jsonl", "--exclude", other, "--out", "n"),
        ),
    ):
        done = cli(*command)
        assert (done.status, words in " ".join(done.err.split())) == (2, True)
