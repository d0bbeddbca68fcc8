"""Any simulator as a Gymnasium environment of any world."""

import pickle
from copy import deepcopy

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from nextstate import Step
from nextstate.gym import GameEnv
from tests.envs.own import CODE, Corridor, InSelf, Lock, Parrot, never_sticks, walks


@pytest.mark.parametrize("simulator", [None, "oracle", "copy"])
@pytest.mark.parametrize("world", [Lock, InSelf, Parrot])
@pytest.mark.parametrize("discrete", [False, True])
def test_it_passes_the_checker(world, simulator, discrete):
    made = gymnasium.make("nextstate/World-v0", world=world, simulator=simulator, discrete=discrete)
    check_env(made.unwrapped)


@pytest.mark.parametrize("simulator", [None, "oracle"])
def test_an_episode_has_the_worlds_replies_and_ends(simulator):
    env = GameEnv(Lock(), 0, simulator=simulator)
    assert env.reset()[0] == "Open the lock.\nShut."
    *_, (observation, reward, over, _, info) = map(env.step, Lock().solution(0))
    assert (observation, reward, over, info["won"]) == ("Click.", 1, True, True)
    assert (info["state"].state, info["state"].memory) == (CODE, None)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("wait")


def test_a_simulators_own_reply_is_the_observation():
    def first(world, simulator, action):
        env = GameEnv(world, 0, simulator=simulator)
        env.reset()
        return env.step(action)[:3]

    assert first(Lock, lambda q: Step(q.state, 2, True, "Bang."), "wait") == ("Bang.", 2, True)
    assert first(Parrot, lambda _: "<think>Hm.</think>Squawk.", "a") == ("Squawk.", 0, False)
    assert first(Lock, never_sticks, "turn 0")[0] == "[1, 0, 0]"
    assert first(Lock, "copy", "turn 0")[0] == "[0, 0, 0]"


def test_rewards_are_each_steps_and_a_silent_world_shows_its_state():
    env = GameEnv(world=Corridor, variant=0, simulator=walks, discrete=True)
    assert (env.reset()[0], env.commands) == ("at: 0\nexit: 3", ("-1", "0", "1"))
    steps = [env.step(2) for _ in range(3)]
    assert [(step[1], step[4]["score"]) for step in steps] == [(-1, -1), (-1, -2), (5, 3)]


def test_a_goal_without_an_ending_terminates():
    class Goal(Corridor):
        def won(self, at):
            return at.state["at"] == 1

    env = GameEnv(Goal, 0, simulator=walks)
    env.reset()
    assert env.step("1")[2]


def test_copies_branch_also_where_the_world_keeps_its_state():
    env = GameEnv("py:tests.envs.own:InSelf", 5)
    env.reset()
    env.step("1")
    for other in (deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        assert [other.step("1")[4]["state"].state["at"] for _ in range(2)] == [2, 3]


def test_a_vector_of_worlds_draws_only_their_variants():
    envs = gymnasium.make_vec("nextstate/World-v0", 6, world=Lock, discrete=True)
    assert set(envs.reset(seed=0)[1]["variant"]) == {0, 1}
    assert envs.step(envs.action_space.sample())[0] == ("Click.",) * 6
