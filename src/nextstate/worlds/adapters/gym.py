"""Gymnasium environments with discrete actions. Variant N is the seed N."""

import json
import re
from ast import literal_eval
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from random import Random
from typing import Any

from nextstate.errors import NextstateError, WorldError, failure_in, require_extra
from nextstate.state.values import Step
from nextstate.worlds.adapters.gym_readers import Reader, reader_of
from nextstate.worlds.environment import Environment


def open_gym(place: str) -> Environment:
    """From `ID`, or `ID:KEY=VALUE:...` with keywords for `gymnasium.make`."""
    require_extra("gym", "A Gymnasium world", "gymnasium")
    import gymnasium

    id, *options = re.split(r":(?=\w+=)", place)
    if id.startswith(("MiniGrid-", "BabyAI-")):
        require_extra("minigrid", id, "minigrid")
        import_module("minigrid")
    keywords: dict[str, Any] = {"max_episode_steps": -1, "disable_env_checker": True}
    keywords |= {key: _value(text) for key, _, text in (o.partition("=") for o in options)}
    try:
        env = gymnasium.make(id, **keywords)
    except Exception as error:
        raise NextstateError(failure_in(f"Gymnasium cannot make {id!r}", error)) from error
    return Gym(place, env)


@dataclass(eq=False, repr=False)
class _Trail:
    """How to get to a state from a reset: each action, with the seed of its step's chance."""

    seed: int
    steps: tuple[tuple[Any, int], ...] = ()
    state: Any = None
    done: bool = False


class Gym(Environment):
    """It is put in a state where a reader can do that, and otherwise played again from its seed.

    Chance is drawn afresh at each step, even from the same position, so that it shows. The draws
    follow from the seed and from how often it has been started.
    """

    shape = "json"

    def __init__(self, place: str, env: Any) -> None:
        self._place, self._env = place, env
        self.name = re.sub(r"-\d+x\d+", "", env.spec.name).lower()
        self._reader: Reader = reader_of(env)
        self.rules, self.unordered = self._reader.rules, self._reader.unordered
        self.source = f"{env.spec.id} {place}"
        self._starts: Counter[int] = Counter()
        self._chance = Random(0)
        self._at: _Trail | None = None
        env.reset(seed=0)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_gym, (self._place,)  # A copy of an environment may be silently reset.

    def start(self, variant: int) -> Step:
        self._starts[variant] += 1
        self._chance = Random(f"{variant} {self._starts[variant]}")
        state = self._reader.read(self._env.reset(seed=variant)[0])
        self._at = None if self._reader.restores else _Trail(variant, (), state)
        return Step(state, memory=self._at, task_text=self._reader.task())

    def commands(self, at: Step) -> list[Any]:
        return self._reader.commands

    def step(self, at: Step, command: Any) -> Step:
        if command not in self._reader.commands:
            offered = ", ".join(map(str, self._reader.commands[:20]))
            raise WorldError(f"{self.name} has no action {command!r:.60}. It has: {offered}.")
        move = command, self._chance.getrandbits(64)
        if self._reader.restores:
            self._reader.restore(at.state)
            return self._take(*move)
        if (trail := at.memory) is None or trail.state != at.state:
            raise WorldError(f"{self.name} cannot be put in a state that it did not play to")
        if trail.done:
            return Step(at.state, 0, True, memory=trail)
        self._replay(trail)
        after = self._take(*move)
        self._at = _Trail(trail.seed, (*trail.steps, move), after.state, after.done)
        return after.replace(memory=self._at)

    def won(self, at: Step) -> bool:
        return at.done and self._reader.wins(at.reward)

    def _replay(self, trail: _Trail) -> None:
        here, self._at = self._at, None
        if here is not trail:
            state = self._reader.read(self._env.reset(seed=trail.seed)[0])
            for move in trail.steps:
                state = self._take(*move).state
            if state != trail.state:
                raise WorldError(
                    f"{self.name} cannot be restored: seed {trail.seed} and the same actions led "
                    "to another state. It has chance or a memory that its seed does not set."
                )

    def _take(self, command: Any, chance: int) -> Step:
        from numpy.random import default_rng

        self._env.unwrapped.np_random = default_rng(chance)
        observation, reward, done = self._reader.take(command)
        whole = int(reward) if float(reward).is_integer() else float(reward)
        return Step(self._reader.read(observation), whole, bool(done))


def _value(text: str) -> Any:
    for read in (json.loads, literal_eval):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return text
