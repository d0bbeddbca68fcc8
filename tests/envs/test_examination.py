"""A world that is random, or cannot be restored, is found out and not misjudged."""

from itertools import pairwise
from pathlib import Path

import pytest

import nextstate
from nextstate import NextstateError
from tests.envs.own import (
    Corridor,
    ExitInSelf,
    Icy,
    InMemory,
    InSelf,
    SeededIcy,
    lines,
    moved,
    walks,
)
from tests.models.stub import Stub


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("world", [InSelf, InMemory, ExitInSelf])
def test_a_world_that_cannot_be_restored_gives_the_results_of_one_that_can(world):
    def results(world):
        settings = {"world": world, "variants": 3}
        runs = [
            nextstate.rollout("oracle", **settings, horizon=30),
            nextstate.rollout(walks, **settings, horizon=30, concurrency=4, out=world.__name__),
            nextstate.plan("oracle", **settings),
            nextstate.plan(walks, **settings, concurrency=3),
        ]
        assert [runs[0].exact, runs[1].exact, runs[2].won, runs[3].won] == [6, 6, 3, 3]
        nextstate.record(world=world, episodes=4, out="log.jsonl")
        played = [nextstate.load_run(run).episodes() for run in runs[:2]]
        return [run.warnings for run in runs], (played, lines("log.jsonl"))

    (warnings, found), (none, expected) = results(world), results(Corridor)
    assert found == expected
    assert not any(none)
    assert all("cannot be restored" in warning for [warning] in warnings)
    assert "cannot be restored" in nextstate.inspect_games(world, check=True).games[0]["faults"][0]


@pytest.mark.slow
def test_a_random_world_is_said_to_be_so_everywhere(cli):
    world = "--world", "py:tests.envs.own:Icy"
    for kind in ("rollout", "plan"):
        command = kind, "py:tests.envs.own:walks", *world, "--out"
        assert "corridor is random" in cli(*command, kind).out
        assert "corridor is random" in cli(*command, f"{kind}2", "--json").json["warnings"][0]
        for suffix in ("md", "html"):
            cli("report", kind, "--out", f"report.{suffix}")
            assert "corridor is random" in Path(f"report.{suffix}").read_text("utf-8")
        refused = cli(kind, "oracle", *world)
        assert (refused.status, "corridor is random" in refused.err) == (2, True)


def test_the_warning_comes_before_the_first_paid_request(cli):
    with Stub(lambda _: "{}") as stub:
        flags = "--world", "py:tests.envs.own:Icy", "--base-url", stub.url, "--horizon", 2
        assert "corridor is random" in cli("rollout", "openai:any", *flags).err


@pytest.mark.parametrize("world", [Icy, SeededIcy])
def test_a_random_world_is_recorded_as_it_went(world):
    summary = nextstate.record(world=world, episodes=30, out="log.jsonl")
    rows = lines("log.jsonl")
    assert all(b["state"] == a["next_state"] for a, b in pairwise(rows) if b["step"])
    assert all(
        row["next_state"] in [moved(row["state"], by).state for by in (0, row["action"])]
        for row in rows
    )
    assert "is random" in " ".join(summary.warnings)


def test_trying_commands_out_does_not_hide_how_often_they_fail():
    nextstate.record(world=Icy, episodes=30, out="log.jsonl")
    slips = [row["state"] == row["next_state"] for row in lines("log.jsonl") if row["action"] == 1]
    assert sum(slips) / len(slips) == pytest.approx(0.5, abs=0.08)


def test_chance_from_a_seed_is_known_only_to_the_oracle():
    summary = nextstate.rollout("oracle", world=SeededIcy, variants=3)
    assert summary.exact == 6
    assert "random, or its states are incomplete" in summary.warnings[-1]


def test_chance_that_the_examination_misses_is_caught_in_its_episode():
    class FarIce(Icy):
        def step(self, at, command):
            slips = at.state["at"] > 25 and self.dice.random() < 0.5
            return moved(at.state, 0 if slips else command)

        def start(self, variant):
            return super().start(40)

        def solution(self, variant):
            return [1] * 43

    rolled = nextstate.rollout(walks, world=FarIce, horizon=43, policy="solver")
    planned = nextstate.plan(walks, world=FarIce)
    assert (rolled.exact, planned.false_wins) == (0, 1)
    assert rolled.warnings == planned.warnings
    assert "went otherwise when they were played again: 1" in rolled.warnings[0]


def test_the_oracle_says_why_it_cannot_step_from_a_row():
    nextstate.record(world=InSelf, episodes=1, out="log.jsonl")
    row = nextstate.load_rows("log.jsonl")[0]
    oracle = nextstate.open_simulator("oracle", games=[InSelf()])
    with pytest.raises(NextstateError, match="cannot be restored"):
        oracle.predict(row.query())
