"""Everything that judges, stores and reports works on a world that it has never heard of."""

import pytest

import nextstate
from nextstate.gym import GameEnv
from nextstate.state.shapes import SHAPES
from nextstate.worlds.environment import Position
from tests.worlds.dial import CODE, Digits, Lock, never_sticks, rows


@pytest.fixture(autouse=True)
def digits(monkeypatch, tmp_path):
    monkeypatch.setitem(SHAPES, "digits", "tests.worlds.dial:Digits")
    monkeypatch.chdir(tmp_path)


def test_it_conforms():
    assert Lock().faults(4) == []


def in_place(self, position, command):
    position.state.value[0] = (position.state.value[0] + 1) % 4
    return Position(position.state)


@pytest.mark.parametrize(
    ("kind", "method", "broken", "fault"),
    [
        (Lock, "step", in_place, "in place"),
        (Lock, "solution", lambda *_: ["wait"], "do not win"),
        (Lock, "solution", lambda *_: ["kick"], "not on offer"),
        (Digits, "take", lambda _, query, attempt: query.state, "wrong verdict"),
        (Digits, "as_objects", lambda *_: (), "give the same objects"),
    ],
)
def test_the_checks_find_a_broken_world_or_shape(monkeypatch, kind, method, broken, fault):
    monkeypatch.setattr(kind, method, broken)
    assert any(fault in found for found in Lock().faults(2))


def test_a_run_is_judged_stored_and_judged_again():
    summary = nextstate.run(never_sticks, data=rows(), rules="none", out="run")
    strict = summary.conditions[0].strict
    assert (strict.dynamic.n, strict.dynamic.correct) == (2, 2)
    assert (strict.static.n, strict.static.correct) == (2, 1)  # The turn that stuck.
    assert summary.conditions[0].paper.static.n == 0
    assert nextstate.score("run").conditions[0].strict == strict
    assert list(nextstate.load_run("run").rows) == rows()


def test_a_text_is_read_and_its_errors_are_worded():
    verdict = nextstate.judge(rows()[0], 'I think {"digits": [2, 0, 0]}')
    assert verdict.errors == ["dial 0: digit is 2, should be 1"]
    assert nextstate.judge(rows()[0], '{"digits": [1]}').outcome == "unreadable"


def test_a_rollout_hands_the_oracle_its_secret_and_no_one_else():
    settings = {"games": [Lock()], "policy": "solver", "horizon": 4}
    assert nextstate.rollout("oracle", **settings).exact_by_step == [1, 1, 1, 1]

    class Hasty(Lock):
        def solution(self, variant):
            return ["turn 0"] * 4

    settings["games"] = [Hasty()]
    assert nextstate.rollout("oracle", **settings, out="a").exact_by_step == [1, 1, 1, 1]
    assert nextstate.rollout(never_sticks, **settings).exact_by_step == [1, 1, 0, 0]


def test_plans_win_or_fail_in_the_real_world():
    assert nextstate.plan("oracle", games=[Lock()], variants=2).won == 2
    assert nextstate.plan(never_sticks, games=[Lock()]).false_wins == 1
    assert nextstate.plan(never_sticks, games=[Lock()], replan=True).won == 1


@pytest.mark.parametrize("simulator", [None, "oracle"])
def test_gymnasium(simulator):
    env = GameEnv(Lock(), 0, simulator=simulator)
    env.reset()
    *_, (observation, reward, over, _, info) = map(env.step, Lock().solution(0))
    assert (observation, reward, over, info["state"].value) == ("Click.", 1, True, CODE)


def test_reports_and_comparisons(tmp_path):
    settings = {"data": rows(), "rules": "none"}
    runs = [
        nextstate.run(s, **settings, out=f"runs/{n}") for n, s in enumerate(["copy", never_sticks])
    ]
    nextstate.rollout(never_sticks, games=[Lock()], out="runs/rollout")
    nextstate.plan(never_sticks, games=[Lock()], out="runs/plan")
    for suffix in ("html", "md", "csv", "svg"):
        nextstate.report("runs", out=f"report.{suffix}")
    assert "lock" in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "lock" in repr(nextstate.compare(*runs))
