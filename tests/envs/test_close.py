"""An environment that nextstate made is closed once, when the work on it ends."""

import io
import sys
from copy import deepcopy
from functools import cache

import pytest

import nextstate
from nextstate.envs.lifetime import closing_environments
from nextstate.envs.registry import open_world
from nextstate.gym import GameEnv
from tests.envs.own import Corridor, walks


class Closing(Corridor):
    source = "closing"
    closed = 0

    def step(self, at, command):
        assert not self.closed
        return super().step(at, command)

    def close(self):
        self.closed += 1
        Closing.latest = self


class Shared(Closing):
    @cache
    def __new__(cls):
        return super().__new__(cls)


OWN = Closing()

COMMANDS = {
    "rollout": lambda world: nextstate.rollout(walks, world=world, horizon=3),
    "plan": lambda world: nextstate.plan("oracle", world=world),
    "play": lambda world: nextstate.play(world=world),
    "record": lambda world: nextstate.record(world=world, episodes=1, out="log.jsonl"),
    "check": lambda world: nextstate.inspect_games(world=world, check=True, variants=1),
}


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n"))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_closes_the_world_that_it_made(command):
    COMMANDS[command](Closing)
    assert Closing.latest.closed == 1


@pytest.mark.parametrize("world", [OWN, f"py:{__name__}:OWN"])
def test_a_users_own_object_stays_open_for_the_next_call(world):
    for command in ("record", "check"):
        COMMANDS[command](world)
    assert OWN.closed == 0


def test_one_that_a_factory_returns_twice_is_closed_once():
    with closing_environments():
        for _ in range(2):
            open_world(f"py:{__name__}:Shared", examine=False)
    assert Shared().closed == 1


def test_so_does_one_that_fails():
    with pytest.raises(nextstate.NextstateError, match="ZeroDivisionError"):
        nextstate.rollout(lambda query: 1 / 0, world=Closing)
    assert Closing.latest.closed == 1


def test_a_failure_to_close_is_named():
    class Broken(Corridor):
        def close(self):
            raise OSError("busy")

    with pytest.raises(nextstate.NextstateError, match=r"broken failed in close.*busy"):
        nextstate.play(world=Broken)


@pytest.mark.parametrize("simulator", [None, "copy"])
def test_gymnasium_closes_it_and_a_branch_does_not(simulator):
    world = Closing()
    env = GameEnv(world, 0, simulator=simulator)
    env.reset()
    deepcopy(env).close()
    env.step("1")
    env.close()
    env.close()
    assert world.closed == 1
