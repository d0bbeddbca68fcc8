"""A simulator is a world like any other."""

import pytest

from nextstate import Step
from nextstate.envs.registry import open_world
from nextstate.simulators.environment import UnusablePrediction, simulate
from nextstate.simulators.registry import open_simulator
from tests.envs.own import Corridor, walks


class Untouchable(Corridor):
    def step(self, at, command):
        pytest.fail("a real step")


def simulated(simulator):
    return simulate(open_simulator(simulator), open_world(Untouchable, examine=False))


def test_it_plays_an_episode_of_json_actions_without_a_real_step():
    env = simulated(walks)
    path = env.replay(0, [1, 1, 1, 1])
    assert env.commands(path[1]) == [-1, 0, 1]
    assert [at.state["at"] for at in path] == [0, 1, 2, 3]
    assert env.won(path[-1])


def test_a_simulator_gets_its_own_memory_back():
    env = simulated(lambda query: Step(query.state, memory=(query.memory or 0) + 1))
    assert env.replay(0, [0, 0, 0])[-1].memory == 3


def test_an_unusable_prediction_raises_with_its_reason_and_its_text():
    env = simulated(lambda query: "No idea.")
    with pytest.raises(UnusablePrediction) as caught:
        env.step(env.start(0), 1)
    assert (caught.value.fault, caught.value.response) == ("unreadable", "No idea.")
