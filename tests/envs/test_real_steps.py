"""A live world takes a real step only where one is asked for."""

import io
import sys
from copy import deepcopy

import gymnasium
import pytest

import nextstate
from nextstate import Environment, Step
from nextstate.envs.registry import open_world
from tests.envs.own import Corridor, Lock
from tests.envs.tools.backends import Notes

WORLD = "nextstate.gym:nextstate/World-v0"
REAL_REPLY = "The real till rings."


class Till(Environment):
    """It keeps its total in itself, and notes each step that it takes."""

    source = "till"

    def __init__(self):
        self.taken, self.total = [], 0

    def start(self, variant):
        self.total = 0
        return Step({"total": 0}, observation="Open.")

    def commands(self, at):
        return ["add 1", "add 2"]

    def step(self, at, command):
        self.taken.append(command)
        self.total += int(command.split()[1])
        return Step({"total": self.total}, observation=REAL_REPLY)


def adds(query):
    return Step({"total": query.state["total"] + int(query.action.split()[1])})


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("discrete", [False, True])
def test_a_simulated_environment_takes_no_real_step_and_gives_no_real_reply(discrete):
    till = Till()
    env = gymnasium.make(WORLD, world=till, simulator=adds, discrete=discrete, render_mode="ansi")
    assert env.reset(seed=0)[0] == "Open."
    action = 1 if discrete else "add 2"
    assert [env.step(action)[0] for _ in range(2)] == ["total: 2", "total: 4"]
    assert deepcopy(env).step(action)[0] == env.step(action)[0] == env.render() == "total: 6"
    assert till.taken == []


@pytest.mark.parametrize("simulator", [None, "oracle"])
def test_a_real_environment_takes_each_step_once(simulator):
    till = Till()
    env = gymnasium.make(WORLD, world=till, simulator=simulator)
    for _ in range(2):
        env.reset(seed=0)
        assert [env.step(command)[0] for command in ("add 2", "add 1")] == [REAL_REPLY] * 2
    assert till.taken == ["add 2", "add 1"] * 2


def test_a_command_that_raises_causes_no_replay():
    till = Till()
    env = gymnasium.make(WORLD, world=till)
    env.reset(seed=0)
    env.step("add 2")
    with pytest.raises(nextstate.NextstateError, match="ValueError"):
        env.step("add some")
    assert env.step("add 1")[4]["state"].state == {"total": 3}
    assert till.taken == ["add 2", "add some", "add 1"]


def test_play_takes_no_real_step_with_a_simulator_and_each_once_without(monkeypatch, capsys):
    for simulator, taken in ((adds, []), (None, ["add 2", "add 1"])):
        monkeypatch.setattr(sys, "stdin", io.StringIO("add 2\nadd 1\n/state"))
        nextstate.play(world=(till := Till()), simulator=simulator)
        shown = capsys.readouterr().out
        assert (till.taken, shown.count(REAL_REPLY)) == (taken, len(taken))
        assert shown.endswith("total: 3\n")


@pytest.mark.parametrize("simulator", ["copy", "oracle"])
@pytest.mark.parametrize("command", [nextstate.rollout, nextstate.plan])
def test_a_dry_run_takes_no_real_step(command, simulator):
    assert command(simulator, world=(till := Till()), dry_run=True).most_calls > 0
    assert till.taken == []


def test_judging_a_log_takes_no_real_step_unless_the_oracle_answers():
    nextstate.record(world=Till(), episodes=1, steps=3, policy="random", out="log.jsonl")
    till = Till()
    [found] = nextstate.run(adds, data="log.jsonl", world=till).conditions
    nextstate.run("oracle", data="log.jsonl", world=till, dry_run=True)
    assert (found.strict.dynamic.correct, till.taken) == (3, [])


@pytest.mark.parametrize("world", [Lock, Corridor, Notes])
def test_no_world_has_a_negative_variant(world):
    with pytest.raises(nextstate.NextstateError, match="no variant -1, only 0"):
        open_world(world, examine=False).start(-1)
