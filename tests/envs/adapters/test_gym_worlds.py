import pickle
import re
from itertools import count

import gymnasium
import pytest

import nextstate
from nextstate import NextstateError, Step
from nextstate.envs.adapters.gym import open_gym
from nextstate.envs.registry import open_world
from nextstate.util.errors import WorldError
from tests.envs.recorded import misses, rows_of

DOORKEY = "MiniGrid-DoorKey-6x6-v0"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("id", ["Taxi-v4", DOORKEY])
def test_it_reproduces_every_recorded_step(shared, id):
    world = open_gym(id)
    assert misses(world, rows_of(shared, world.name)) == []


def test_a_variant_is_the_seed(shared):
    first = next(r for r in rows_of(shared, "minigrid-doorkey") if r["episode"] == "6x6-seed12")
    assert open_gym(DOORKEY).start(12).state == first["state"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "id",
    [
        *("Taxi-v4", "FrozenLake-v1:is_slippery=False", "CliffWalking-v1"),
        *(DOORKEY, "MiniGrid-Empty-5x5-v0"),
    ],
)
def test_the_oracle_is_exact_and_wins_and_copy_does_neither(id):
    world = open_world(f"gym:{id}")
    assert (world.faults(2), list(world.warnings)) == ([], [])
    assert nextstate.rollout("oracle", world=world, horizon=50).exact_by_step[-1] == 1
    assert nextstate.rollout("copy", world=world, horizon=50).exact_by_step[-1] == 0
    assert nextstate.plan("oracle", world=world, budget=3000).won == 1
    copy = nextstate.plan("copy", world=world)
    assert (copy.no_plan, copy.calls) == (1, len(world.commands(world.start(0))))


def test_a_minigrid_with_its_own_step_is_replayed():
    world = open_world("gym:MiniGrid-Unlock-v0")
    assert nextstate.rollout("oracle", world=world, horizon=20).exact_by_step[-1] == 1
    with pytest.raises(WorldError, match="did not play to"):
        world.environment.step(world.start(0).without_memory(), "left")


def test_any_other_world_is_replayed_from_its_seed():
    world, real = pickle.loads(pickle.dumps(open_gym("CartPole-v1"))), gymnasium.make("CartPole-v1")
    real.reset(seed=3)
    at = world.start(3)
    while not at.done:
        world.step(at, 0)
        world.start(4)
        at, (observation, reward, done, *_) = world.step(at, 1), real.step(1)
        assert (at.state, at.reward, at.done) == (observation.tolist(), reward, done)
    assert not world.won(at)
    with pytest.raises(WorldError, match="did not play to"):
        world.step(Step(at.state), 0)


@pytest.mark.parametrize(
    "id", ["FrozenLake-v1", "Blackjack-v1", "MiniGrid-Dynamic-Obstacles-6x6-v0"]
)
def test_chance_shows_and_follows_the_seed(id):
    def draws():
        world = open_world(f"gym:{id}")
        action = world.commands(world.start(0))[1]
        return [repr(world.replay(0, [action], [str(seed)])[-1].state) for seed in range(20)]

    assert len(set(draws())) > 1
    assert draws() == draws()
    assert open_world(f"gym:{id}").has_chance


class Ageing(gymnasium.Env):
    """No reset takes it back."""

    action_space = gymnasium.spaces.MultiDiscrete([2, 2])
    observation_space = gymnasium.spaces.Discrete(10**6)

    def __init__(self):
        self.clock = count()

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return next(self.clock) + int(action.sum()), 0, False, False, {}


def test_a_replay_that_does_not_arrive_is_an_error(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Ageing-v0", Ageing)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    world = open_gym(spec.id)
    first = world.start(0)
    assert world.commands(first) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    world.step(second := world.step(first, [1, 1]), [0, 0])
    with pytest.raises(WorldError, match="cannot be restored"):
        world.step(second, [0, 0])


def test_a_state_or_an_action_that_does_not_exist_is_refused():
    world = open_gym("Taxi-v4")
    first = world.start(0)
    with pytest.raises(WorldError, match="has no state"):
        world.step(Step(first.state | {"taxi": {"row": 0, "col": 5}}), "north")
    with pytest.raises(WorldError, match="It has: south, north"):
        world.step(first, "fly")


@pytest.mark.parametrize(
    ("id", "message"),
    [
        ("Pendulum-v1", "needs discrete ones"),
        ("Texi-v4", "Did you mean: `Taxi`"),
        ("Taxi-v4:rain=true", "unexpected keyword argument 'rain'"),
    ],
)
def test_what_cannot_be_opened_says_why(id, message):
    with pytest.raises(NextstateError, match=re.escape(message)):
        open_gym(id)
