"""An `Environment` gets each command just as it listed it."""

import json
from enum import Enum
from pathlib import Path

import gymnasium
import pytest

import nextstate
from nextstate import Environment, Step


class Way(Enum):
    UP = "up"


class Echo(Environment):
    """Its state spells the last command. Each state has a menu of its own, in turn."""

    def __init__(self, *menus):
        self.menus = menus

    def start(self, variant):
        return Step({"turn": 0, "got": ""})

    def commands(self, at):
        return self.menus[at.state["turn"]]

    def step(self, at, command):
        assert repr(command) in map(repr, self.commands(at))
        return Step({"turn": (at.state["turn"] + 1) % len(self.menus), "got": repr(command)})


MENUS = [
    [["7", {"name": "tool"}]],
    [["7", 7, "false", False, '{"name": "tool"}', {"name": "tool"}]],
    [["7", "true"], [7, True]],
    [[7, True], ["7", "true"]],
    [["wait"], [(0, 1), {"to": (2, 3)}, Way.UP, 1.0, 1]],
    [[1, 0], [True, False]],
]


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("menus", MENUS)
def test_in_gymnasium(menus):
    env = gymnasium.make("nextstate.gym:nextstate/World-v0", world=Echo(*menus))
    for turn, menu in enumerate(menus):
        for place, listed in enumerate(menu):
            info = env.reset(seed=0)[1]
            if turn:
                info = env.step(info["commands"][0])[4]
            assert env.step(info["commands"][place])[4]["state"].state["got"] == repr(listed)


@pytest.mark.parametrize("menus", MENUS)
def test_in_a_log_and_from_one(menus):
    nextstate.record(world=Echo(*menus), episodes=2, policy="random", out="log.jsonl")
    rows = map(json.loads, Path("log.jsonl").read_text("utf-8").splitlines())
    assert {(row["next_state"]["got"], json.dumps(row["action"])) for row in rows} == {
        (repr(listed), json.dumps(listed, default=lambda way: way.value))
        for menu in menus
        for listed in menu
    }
    [found] = nextstate.run("oracle", data="log.jsonl", world=Echo(*menus)).conditions
    assert found.strict.dynamic.correct == found.strict.dynamic.n > 0


@pytest.mark.parametrize("menus", [*MENUS, [[None, "wait"]]])
def test_in_rollouts_and_plans(menus):
    assert nextstate.rollout("oracle", world=Echo(*menus)).exact == 2
    planned = nextstate.plan("oracle", world=Echo(*menus))
    assert (planned.no_plan, planned.impossible) == (1, 0)


def test_a_step_may_change_the_command_that_it_gets():
    class Greedy(Echo):
        def step(self, at, command):
            return Step({"turn": 0, "got": command.pop("name")})

    assert nextstate.rollout("oracle", world=Greedy([{"name": "a"}, {"name": "b"}])).exact == 2
