"""`--exclude`, `data overlap` and `split --disjoint`."""

import json
from pathlib import Path

import pytest

import nextstate
from tests.data.readers.support import saved
from tests.data.support import load

BIRD = "--games", "bird-life-cycle"


def step(state, action, after, **more):
    return {"state": {"x": state}, "action": action, "next_state": {"x": after}} | more


TEST = [step(0, "up", 1), step(1, "up", 2), step(5, "wait", 5), step(7, "up", 8)]
TRAIN = [step(0, "up", 1), step(1, "climb", 2), step(5, "rest", 5), step(7, "down", 6)]


def leaks(result):
    return result["same_prompt"], result["same_change"]


@pytest.mark.parametrize("export", [None, (), ("--chat", "--task", "action,full")])
def test_overlap_counts_prompts_and_changes_apart(cli, export):
    train, test = saved(Path("train.jsonl"), TRAIN), saved(Path("test.jsonl"), TEST)
    if export is not None:
        cli("data", "export", train, "--out", train := "pairs.jsonl.gz", *export)
    found = cli("data", "overlap", train, test, "--json").json
    assert (found["rows"], found["dynamic"], *leaks(found)) == (4, 3, 1, 1)


def test_an_export_leaves_out_both_kinds_and_counts_repeats(cli):
    train, test = saved(Path("train.jsonl"), TRAIN * 2), saved(Path("test.jsonl"), TEST)
    flags = "data", "export", train, "--exclude", test, "--out", "pairs.jsonl", "--json"
    for more, pairs in ((), 4), (("--unique",), 2):
        done = cli(*flags, *more).json
        assert (done["pairs"], done["repeats"], done["excluded"]) == (pairs, 2, 4)
    assert [line["state_id"] for line in load(Path("pairs.jsonl"))] == [2, 3]
    assert "leaves no row" in cli(*flags[:2], test, *flags[3:]).err
    assert "input" in cli(*flags[:5], "--out", test).err


@pytest.mark.slow
def test_a_crawl_can_leave_the_built_in_test_set_out(cli):
    crawl = "data", "crawl", *BIRD, "--variants", 20, "--json", "--out"
    whole = cli(*crawl, "all.jsonl").json
    clean = cli(*crawl, "clean.jsonl", "--exclude", "builtin", "--workers", 2).json
    assert 0 < clean["rows"] == whole["rows"] - clean["excluded"]
    before, after = (
        leaks(cli("data", "overlap", file, "builtin", *BIRD, "--json").json)
        for file in ("all.jsonl", "clean.jsonl")
    )
    assert (before[0] > 20, after) == (True, (0, 0))
    assert cli("data", "verify", "clean.jsonl").status == 0


def test_a_recording_can_leave_a_test_log_out(cli):
    record = "data", "record", "--world", "gym:Taxi-v4", "--episodes", 4, "--json", "--out"
    cli(*record, "test.jsonl")
    whole = cli(*record, "all.jsonl", "--seed", 1).json
    clean = cli(*record, "clean.jsonl", "--seed", 1, "--exclude", "test.jsonl").json
    assert 0 < clean["rows"] == whole["rows"] - clean["excluded"] < whole["rows"]
    found = nextstate.overlap("clean.jsonl", "test.jsonl")
    assert (found.same_prompt, found.same_change) == (0, 0)


@pytest.mark.parametrize("source", ["log", "game"])
def test_a_disjoint_split_holds_no_change_of_a_test_row(cli, source):
    if source == "log":
        saved(Path("rows.jsonl"), [step(n % 9, f"go {n}", 9, episode=n) for n in range(40)])
    else:
        nextstate.crawl(games="boil-water", out="rows.jsonl")
    for flags in (), ("--disjoint",):
        out = Path(f"parts{len(flags)}")
        parts = cli("data", "split", "rows.jsonl", "--out", out, "--json", *flags).json
        found = cli("data", "overlap", out / "train.jsonl", out / "test.jsonl", "--json").json
        assert leaks(found) == (parts["seen_inputs"], parts["seen_changes"])
        assert leaks(found) == (0, 0) if flags else found["same_change"] > 0


def test_overlap_never_says_0_of_data_that_it_cannot_compare(cli):
    log = saved(Path("log.jsonl"), TEST)
    assert "no rows of the test's shape" in cli("data", "overlap", log, "builtin", *BIRD).err
    cli("data", "export", log, "--out", "pairs.jsonl")
    [line, *_] = load(Path("pairs.jsonl"))
    del line["truth"]
    Path("old.jsonl").write_text(json.dumps(line))
    assert "export it again" in cli("data", "overlap", "old.jsonl", log).err


@pytest.mark.parametrize("flags", [[], ["--chat"]])
def test_an_export_in_the_place_of_rows_is_named_as_one(cli, flags):
    log = saved(Path("log.jsonl"), TEST)
    cli("data", "export", log, "--out", "pairs.jsonl", *flags)
    for command in (("data", "overlap", log), ("run", "copy", "--data")):
        assert "holds prompts for a trainer" in cli(*command, "pairs.jsonl").err


def test_no_excluded_row_shows_as_an_example_or_in_a_history(tmp_path):
    out, test = tmp_path / "pairs.jsonl", [step(777, "up", 778)]
    more = {"examples": [*test, step(5, "down", 4)], "shots": 1}
    nextstate.export([step(0, "up", 1)], out=out, exclude=test, **more)
    assert ("down" in out.read_text(), "778" in out.read_text()) == (True, False)
    talk = [
        {"episode": n, "observation": seen, "action": action, "next_observation": reply}
        for n, seen, action, reply in [
            (0, "hall", "open", "secret"), (0, "secret", "look", "hall"), (1, "yard", "dig", "mud"),
        ]
    ]  # fmt: skip
    assert nextstate.export(talk, out=out, exclude=talk[:1]).excluded == 2
    assert "secret" not in out.read_text()


def test_neither_a_task_text_nor_the_spelling_of_a_number_hides_a_leak(cli):
    assert nextstate.overlap([step(3.0, "up", 4)], [step(3, "up", 4)]).same_prompt == 1
    log = saved(Path("log.jsonl"), [step(0, "wait", 0, episode=n, task=f"{n}") for n in range(10)])
    assert cli("data", "split", log, "--out", "parts", "--json").json["seen_inputs"] == 2
    assert cli("data", "overlap", "parts", "parts", "--json").json["same_prompt"] == 2


def test_a_users_template_named_compact_is_still_theirs(cli):
    Path("compact").write_text("Mine: {{ row.action }}")
    log = saved(Path("log.jsonl"), TEST)
    cli("data", "export", log, "--template", "compact", "--out", "pairs.jsonl")
    assert load(Path("pairs.jsonl"))[0]["prompt"] == "Mine: up"


@pytest.mark.parametrize("task", ["full", "action"])
def test_a_logs_change_under_another_action_counts_in_either_task(task):
    opened = {"state": {"door": "shut"}, "next_state": {"door": "open"}}
    train, test = ([opened | {"action": action}] for action in ("push", "pull"))
    found = nextstate.overlap(train, test, task=task)
    assert (found.same_prompt, found.same_change) == (0, 1)
