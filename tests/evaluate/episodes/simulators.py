"""Simulators with planted behaviour, and short ways to play an episode with one."""

import json
import re
from random import Random

import msgspec

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.formats.objects.answers import write_answer
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.query import Query
from nextstate.core.step import Progress
from nextstate.envs.registry import open_world
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.simulators.environment import simulate
from nextstate.simulators.protocol import BaseSimulator
from nextstate.simulators.user import UserSimulator

NO_CHANGE = '{"modified": [], "removed": [], "score": {}}'


def truth(query):
    return get_game(query.game).step(query.state, query.action).after


def truth_as_text(query):
    """Right every time, but a diff cannot state an order or a next uuid."""
    return msgspec.json.encode(write_answer(query, truth(query))).decode()


def changed(state, type, **properties):
    return state.replace(
        objects=[o.with_properties(**properties) if o.type == type else o for o in state.objects]
    )


class Noisy:
    """Spoils a share of its predictions."""

    def __init__(self, rate):
        self._rate, self._random = rate, Random(0).random

    def predict(self, query):
        after = truth(query)
        return changed(after, "Agent", dented=True) if self._random() < self._rate else after


def hot_sink(query):
    """boil-water with one wrong rule: water comes out of the tap as steam."""
    after = truth(query)
    if after.next_uuid > query.state.next_uuid:
        return changed(after, "Water", temperature=120)
    return after


def magic_examination(query):
    """boil-water, where looking at the stove is wrongly thought to win. It does no harm."""
    after = truth(query)
    if query.action.startswith("examine stove") and query.state == get_game(query.game).start():
        return after.replace(progress=Progress(1, True, True))
    return after


def answers_for(game):
    """A `Stub`'s answer function that reads the state back from our prompt, and is right."""

    def answer(prompt):
        step = prompt.rpartition("# The step to simulate")[2]

        def field(label):
            return re.search(rf"^{label}: (.*)$", step, re.MULTILINE)[1]

        lines = [line for line in step.splitlines() if line.startswith("{")]
        state = State(
            tuple(msgspec.json.decode(line, type=Object) for line in lines),
            json.loads(field("Next free uuid")),
            field("Goal of the game"),
            msgspec.json.decode(field("Progress before the step"), type=Progress),
        )
        return truth_as_text(Query("full", game, state, field("Action")))

    return answer


def simulated(simulator, game, answer="diff"):
    managed = simulator if isinstance(simulator, BaseSimulator) else UserSimulator(simulator)
    return simulate(managed, open_world(game), answer, "none")


def roll(simulator, game, horizon, policy="solver", variant=0, answer="diff"):
    return Rollouts(horizon).play(simulated(simulator, game, answer), variant, policy)


def plan(simulator, game, budget=20_000, replan=False):
    return Plans(budget, replan).play(simulated(simulator, game), 0, "")
