"""Gymnasium environments with discrete actions. Variant N is the seed N."""

import json
import random
import re
from ast import literal_eval
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium
import numpy

from nextstate.core.chance import Chance, note_draw, step_seed
from nextstate.core.environment import Environment
from nextstate.core.json_values import Json, encode
from nextstate.core.step import Step
from nextstate.envs.adapters.gym_drivers import driver_for
from nextstate.util.errors import WorldError, call_or_refuse, require_extra

_BLOCK = 624


def open_gym(place: str) -> Environment:
    """From `ID`, or `ID:KEY=VALUE:...` with keywords for `gymnasium.make`."""
    id, *options = re.split(r":(?=\w+=)", place)
    if id.startswith(("MiniGrid-", "BabyAI-")):
        require_extra("minigrid", id, "minigrid")
        import_module("minigrid")
    keywords: dict[str, Any] = {"max_episode_steps": -1, "disable_env_checker": True}
    keywords |= {key: _parse_keyword(text) for key, _, text in (o.partition("=") for o in options)}
    with _seeded_globals(0):
        env = call_or_refuse(
            f"Gymnasium cannot make {id!r}", partial(gymnasium.make, **keywords), id
        )
    return Gym(place, env)


@dataclass(eq=False, repr=False)
class _History:
    """How to get to a state from a reset: each action, with the seed of its step."""

    seed: int
    steps: tuple[tuple[Json, int], ...] = ()
    state: Json = None
    done: bool = False


class Gym(Environment):
    """It is put in a state where its driver can do that, and otherwise played again from its seed.

    Its `np_random` and the global generators take the seed of each step.

    A step is done if it terminates or truncates. A `Step` cannot say which, so the truncations
    that would pass for wins are remembered.
    """

    shape = "json"

    def __init__(self, place: str, env: Any) -> None:
        self._place = place
        self.name = re.sub(r"-\d+x\d+", "", env.spec.name).lower()
        self._driver = driver_for(env)
        self.rules, self.unordered = self._driver.rules, self._driver.unordered
        self.source = f"{env.spec.id} {place}"
        self._at: _History | None = None
        self._timed = env.spec.max_episode_steps is not None
        self._truncations: set[tuple[bytes, float]] = set()
        self._reset(0)

    def __reduce__(self) -> tuple[object, ...]:
        return open_gym, (self._place,)  # A copy of an environment may be silently reset.

    def start(self, variant: int) -> Step:
        state = self._reset(variant)
        replays = self._timed or not self._driver.restores
        self._at = _History(variant, (), state) if replays else None
        return Step(state, memory=self._at, task_text=self._driver.task)

    def commands(self, at: Step) -> list[Json]:
        return self._driver.commands

    def step(self, at: Step, command: Json) -> Step:
        if command not in self._driver.commands:
            offered = ", ".join(map(str, self._driver.commands[:20]))
            raise WorldError(f"{self.name} has no action {command!r:.60}. It has: {offered}.")
        move = command, step_seed()
        if self._driver.restores and at.memory is None:
            if self._timed:  # No state shows the time, so the step counts as a first one.
                self._at = None
                self._reset(0)
            self._driver.restore(at.state)
            return self._step(*move)
        if (history := at.memory) is None or history.state != at.state:
            raise WorldError(f"{self.name} cannot be put in a state that it did not play to")
        if history.done:
            return Step(at.state, 0, True, memory=history)
        self._replay(history)
        after = self._step(*move)
        self._at = _History(history.seed, (*history.steps, move), after.state, after.done)
        return after.replace(memory=self._at)

    def won(self, at: Step) -> bool:
        if not (at.done and self._driver.wins(at)):
            return False
        return (encode(at.state), at.reward) not in self._truncations

    def close(self) -> None:
        self._driver.env.close()

    def _reset(self, seed: int) -> Json:
        with _seeded_globals(seed):
            return self._driver.read(self._driver.reset(seed))

    def _replay(self, history: _History) -> None:
        here, self._at = self._at, None
        if here is not history:
            state = self._reset(history.seed)
            for move in history.steps:
                with Chance():  # These draws are not the next step's.
                    state = self._step(*move).state
            if state != history.state:
                raise WorldError(
                    f"{self.name} cannot be restored: seed {history.seed} and the same actions led "
                    "to another state. It has chance or a memory that its seed does not set."
                )

    def _step(self, command: Json, seed: int) -> Step:
        driver = self._driver
        if driver.may_have_chance:
            driver.inner.np_random = rng = numpy.random.default_rng(seed)
            unused = rng.bit_generator.state
        with _seeded_globals(seed) if driver.may_use_globals else nullcontext():
            observation, reward, terminated, truncated = driver.step(command)
            if driver.may_use_globals and _globals_were_used():
                note_draw()
        if driver.may_have_chance and rng.bit_generator.state != unused:
            note_draw()
        whole = int(reward) if float(reward).is_integer() else float(reward)
        after = Step(driver.read(observation), whole, bool(terminated or truncated))
        if after.done and driver.wins(after):
            ending = encode(after.state), after.reward
            if terminated:
                self._truncations.discard(ending)
            else:
                self._truncations.add(ending)
        return after


@contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Many environments draw from `random` or `numpy.random`, which `reset` does not seed."""
    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    random.seed(seed)
    numpy.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)


def _globals_were_used() -> bool:
    """Since they were seeded, which leaves a Mersenne Twister at the end of its block."""
    numpy_state: Any = numpy.random.get_state()
    return (random.getstate()[1][-1], numpy_state[2]) != (_BLOCK, _BLOCK)


def _parse_keyword(text: str) -> object:
    for read in (json.loads, literal_eval):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return text
