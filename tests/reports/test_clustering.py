"""Rows and episodes that are not independent count once, so equals do not differ beyond chance."""

import json
import random

import pytest

import nextstate
from nextstate import Step
from tests.reports import planted


def log(levels, steps=30, **more):
    """Each level is one episode, in which `x` counts up. The rows are shuffled."""
    rows = [
        {"state": {"level": n, "x": x}, "action": "go", "next_state": {"level": n, "x": x + 1}}
        | more
        for n in range(levels)
        for x in range(steps)
    ]
    random.Random(0).shuffle(rows)
    return rows


def knowing(levels):
    """A simulator that is right in some levels, and copies in the others."""

    def predict(query):
        return Step(query.state | {"x": query.state["x"] + (query.state["level"] in levels)})

    return predict


def ranking(folder, a, b, command=nextstate.run, **flags):
    for name, levels in ("a", a), ("b", b):
        command(knowing(levels), out=folder / name, **flags)
    return nextstate.compare(folder / "a", folder / "b").rankings[0]


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        (log(20), {}),
        (log(20), {"limit": 300}),
        (log(20)[:300], {}),
        (log(20) + log(20), {}),
        ([row | {"episode": n} for n, row in enumerate(log(20))], {}),
        (log(20), {"command": nextstate.rollout}),
    ],
    ids=["whole", "limit", "half the rows", "logged twice", "an episode a row", "rollout"],
)
def test_shuffled_rows_count_as_their_episodes(tmp_path, rows, flags):
    found = ranking(tmp_path, range(13), range(13, 20), data=rows, **flags)
    assert found.unit.count == 20
    assert found.leads[0].p > 0.2
    assert found.places[0].beats == []


def test_a_real_lead_is_found_in_shuffled_rows(tmp_path):
    found = ranking(tmp_path, range(20), range(5), data=log(20))
    assert found.places[0].beats == [1]
    assert found.leads[0].p == pytest.approx(2 * 0.5**15)


@pytest.mark.parametrize(("by_episode", "unit"), [(True, "worlds"), (False, "episodes")])
def test_pieces_of_unknown_episodes_settle_nothing_if_results_go_by_episode(
    tmp_path, by_episode, unit
):
    places = [1000 * row["state"]["level"] + row["state"]["x"] for row in log(20)[:200]]
    rows = [{"state": {"x": x}, "action": "go", "next_state": {"x": x + 1}} for x in places]
    known = {x for x in places if x < 13_000} if by_episode else set(places)
    for name, own in ("a", known), ("b", set(places) - known):
        nextstate.run(
            lambda query, own=own: Step({"x": query.state["x"] + (query.state["x"] in own)}),
            data=rows,
            out=tmp_path / name,
        )
    [found] = nextstate.compare(tmp_path).rankings
    assert (found.unit.name, bool(found.places[0].beats)) == (unit, not by_episode)


def test_a_probe_of_a_sample_counts_the_episodes_of_the_whole_log(tmp_path):
    found = nextstate.probe("copy", data=log(20), limit=300, out=tmp_path)
    assert [twin.dynamic.units for twin in found.twins] == [20, 20]


def test_an_older_sample_claims_nothing_until_its_command_is_run_again(cli, tmp_path):
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in log(20)))
    command = "run", "copy", "--data", "log.jsonl", "--limit", 300, "--out", "run"
    cli(*command)
    (tmp_path / "run/origins.json").unlink()
    assert nextstate.report("run").conditions[0].unit.count == 1
    cli(*command)
    assert nextstate.report("run").conditions[0].unit.count == 20


def plays(starts, each):
    """Episodes that differ in their actions, from a few starts."""
    return [
        row | {"action": f"go {n}", "episode": f"{row['state']['level']} {n}"}
        | {"step": row["state"]["x"]}
        for n in range(each)
        for row in log(starts, steps=3)
    ]  # fmt: skip


@pytest.mark.parametrize("command", [nextstate.run, nextstate.rollout])
def test_logged_episodes_whose_results_go_by_their_start_count_once(tmp_path, command):
    found = ranking(tmp_path, {0, 1, 2}, {3}, command, data=plays(4, 20))
    assert (found.unit.name, found.unit.count, found.places[0].beats) == ("starts", 4, [])


@pytest.mark.parametrize("command", [nextstate.run, nextstate.rollout])
def test_other_play_from_a_logs_only_start_is_more_evidence(tmp_path, command):
    found = ranking(tmp_path, {0}, (), command, data=plays(1, 20))
    assert (found.unit.name, found.unit.count, found.places[0].beats) == ("episodes", 20, [1])


class Levels(nextstate.Environment):
    """Its variants go round a number of starts."""

    def __init__(self, starts):
        self.starts = starts

    def start(self, variant):
        return Step({"level": variant % self.starts, "x": 0})

    def commands(self, at):
        return ["go"]

    def step(self, at, command):
        x = at.state["x"] + 1
        return Step(at.state | {"x": x}, reward=int(x == 3), done=x == 3)


@pytest.mark.parametrize("command", ["plan", "rollout"])
@pytest.mark.parametrize(("starts", "beats"), [(1, []), (3, []), (12, [1])])
def test_variants_that_begin_alike_count_once(tmp_path, command, starts, beats):
    for name in "oracle", "copy":
        getattr(nextstate, command)(name, world=Levels(starts), variants=12, out=tmp_path / name)
    compared = nextstate.compare(tmp_path)
    [found] = compared.rankings
    assert "an object without `settings`" in compared.notes[0]
    assert (found.unit.count, found.places[0].beats) == (starts, beats)
    report = nextstate.report(tmp_path / "oracle")
    assert ("starts" in [*report.plans, *report.rollouts][0].intervals) == (starts < 12)


def test_an_unsettled_lead_says_where_it_holds_and_what_would_settle_it(cli, tmp_path):
    def compared(sizes):
        folder = tmp_path / str(len(sizes))
        for name, fault in ("right", None), ("wrong", "copy"):
            games = {f"game{n}": [("turn", fault)] * size for n, size in enumerate(sizes)}
            planted.run(folder / name, games, name)
        return nextstate.compare(folder).rankings[0], " ".join(cli("report", folder).out.split())

    sizes = [60, 30, 20, 15, 10, 10, 5]
    found, said = compared(sizes)
    assert "right leads wrong by 100.0 points, and is ahead in all 7 games." in said
    assert "Counting each game once, that is significant." in said
    needed = found.doubt.standing.needed
    assert f"About {needed} games like these would settle it." in said
    assert 7 < needed <= 14
    assert "right is significantly better than the rest" in compared(sizes * 2)[1]
