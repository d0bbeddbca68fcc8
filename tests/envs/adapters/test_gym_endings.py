"""Endings, wins and seeds of Gymnasium worlds, through the public API."""

import json
import random
from pathlib import Path

import gymnasium
import numpy
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import nextstate

LAKE = "gym:FrozenLake-v1:is_slippery=false"


class Pier(gymnasium.Env):
    """Walk from plank 1 to plank 5. Plank 0 truncates, and beyond it lies a short way round."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(6)

    def __init__(self, pay=0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        self.plank = 1
        return self.plank, {}

    def step(self, action):
        self.plank = (self.plank + (1 if action else -1)) % 6
        arrived = self.plank == 5
        return self.plank, 1 if arrived else self.pay, arrived, self.plank == 0, {}


class Lottery(gymnasium.Env):
    """It draws from the global generators when it is made, reset and stepped."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(3000)

    def __init__(self):
        self.base = random.randrange(1000)

    def reset(self, *, seed=None, options=None):
        return self.base + numpy.random.randint(1000), {}

    def step(self, action):
        return random.randrange(1000) + numpy.random.randint(1000), 0, False, False, {}


class OwnPole(CartPoleEnv):
    pass


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for kind in (Pier, Lottery, OwnPole):
        spec = EnvSpec(f"{kind.__name__}-v0", kind)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)


def recorded(world, out="log.jsonl", **flags):
    nextstate.record(world=world, out=out, **flags)
    return [json.loads(line) for line in Path(out).read_text("utf-8").splitlines()]


def oracle_is_exact(world):
    [figures] = nextstate.run("oracle", data="log.jsonl", world=world).conditions
    parts = figures.strict.dynamic, figures.strict.static
    return sum(part.correct for part in parts) == sum(part.n for part in parts) > 0


def played(world, *commands):
    """Whether the last step ends the episode, and whether it wins."""
    env = gymnasium.make("nextstate.gym:nextstate/World-v0", world=world, variant=0)
    env.reset()
    _, _, over, _, info = [env.step(command) for command in commands][-1]
    return over, info["won"]


@pytest.mark.parametrize("pay", [0, 0.5])
def test_a_truncation_ends_the_episode_and_is_no_win(pay):
    world = f"gym:Pier-v0:pay={pay}"
    assert played(world, "0") == (True, False)
    summary = nextstate.plan("oracle", world=world)
    assert (summary.won, summary.mean_length) == (1, 4)
    rows = recorded(world, episodes=10, policy="random")
    assert {row["next_state"] for row in rows if row["done"]} == {0, 5}
    assert all(row["state"] != 0 for row in rows)


@pytest.mark.parametrize(
    ("world", "needed"), [(LAKE, 6), ("gym:CliffWalking-v1", 13), ("gym:Pier-v0", 4)]
)
def test_a_time_limit_that_is_asked_for_holds(world, needed):
    enough, short = (f"{world}:max_episode_steps={limit}" for limit in (needed, needed - 1))
    assert nextstate.plan("oracle", world=short, out="short").won == 0
    assert nextstate.plan("oracle", world=enough, out="enough").won == 1
    rows = recorded(short, episodes=20, policy="random")
    assert max(row["step"] for row in rows) == needed - 2
    assert all(row["done"] for row in rows if row["step"] == needed - 2)


@pytest.mark.parametrize("schedule", ["(0,-10,-1)", "(1,5,0)", "(-1,2,3)"])
def test_only_the_goal_wins_on_a_lake_whatever_it_pays(schedule):
    world = f"{LAKE}:reward_schedule={schedule}"
    assert played(world, "down", "right") == (True, False)
    summary = nextstate.plan("oracle", world=world)
    assert (summary.won, summary.mean_length) == (1, 6)


def test_the_rules_of_a_lake_tell_what_it_pays(cli):
    world = f"{LAKE}:reward_schedule=(7,-10,-1)"
    recorded(world, episodes=1)
    given = "--data", "log.jsonl", "--world", world, "--rules", "builtin"
    shown = cli("run", "openai:any", *given, "--show-prompt")
    assert "G gives reward 7. H gives -10, and any other step -1." in shown.out


def test_a_pole_that_falls_is_no_win_in_a_subclass():
    assert played("gym:OwnPole-v0", *"1" * 8) == (True, False)


def test_a_random_map_follows_the_seed_and_the_oracle_judges_its_log():
    world = f"{LAKE}:map_name=None"
    rows = recorded(world, episodes=3)
    assert recorded(world, out="again.jsonl", episodes=3) == rows
    maps = [row["state"]["map"] for row in rows if row["step"] == 0]
    assert maps == [generate_random_map(seed=seed) for seed in range(3)]
    assert oracle_is_exact(world)
    assert nextstate.plan("oracle", world=world, variants=3, out="plan").won == 3


def test_the_oracle_judges_a_map_that_no_seed_gives():
    recorded(f'{LAKE}:desc=["SFH","FFG"]', episodes=5)
    assert oracle_is_exact(f"{LAKE}:map_name=None")


def test_draws_from_the_global_generators_follow_the_seed_and_leave_no_trace():
    def draws(seed):
        random.seed(seed)
        numpy.random.seed(seed)
        rows = recorded("gym:Lottery-v0", out=f"{seed}.jsonl", episodes=2, steps=5)
        assert numpy.random.random() == numpy.random.RandomState(seed).random()
        return [(row["state"], row["next_state"]) for row in rows]

    first = draws(1)
    assert first == draws(2)
    assert len(set(first)) == 10
