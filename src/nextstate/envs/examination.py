"""Finding out, by playing, whether a world is random or cannot be restored."""

import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from nextstate.core.step import Step
from nextstate.envs.checked import CheckedWorld
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.replay import ReplayWorld, Trail
from nextstate.envs.unordered import check_unordered
from nextstate.envs.world import World
from nextstate.util.errors import WorldError
from nextstate.util.files import digest

_WALK, _THOROUGH, _STEPS = 20, 120, 600
"""Steps in a walk, in all the walks that are played again, and in all the walks."""
_STARTS = 6
_SECONDS = 1.5
"""Of CPU, or ten times as many by the clock. A slow world gets fewer walks."""


UNSTEADY = (
    "Episodes that went otherwise when they were played again: {:,}. The world is random now and "
    "then, or cannot always be restored, so an error or a false win there may be chance."
)


def unexamined(world: CheckedWorld) -> World:
    """The world in a form that takes only the steps that are asked of it."""
    check_unordered(world, _identify(world), played=False)
    return _Unexamined(world)


def examined(world: CheckedWorld) -> World:
    """The world, with its `warnings`, in a form that is safe to search. It takes many steps."""
    return _examined(world, _identify(world))


def _identify(world: CheckedWorld) -> list[Any]:
    """Add the first state to the world's source, as it may come from a file of data."""
    first, *others = starts = [world.start(0) for _ in range(_STARTS)]
    if all(world.agree(first, other) for other in others):
        world.source += digest(first.replace(observation="", memory=None))
    return [start.state for start in starts]


def _examined(world: CheckedWorld, starts: list[Any]) -> World:
    found = _Examination(world)
    check_unordered(world, [*starts, *found.states()], played=True)
    safe = ReplayWorld(world, bool(found.random)) if found.random or found.stuck else world
    safe.warnings = list(found.warnings())
    return safe


class _Unexamined(ReplayWorld):
    """It may keep its state in itself, so going back means playing the episode again.

    Only the oracle steps from a state that was not played to, and that needs the examination.
    """

    def __init__(self, inner: CheckedWorld) -> None:
        super().__init__(inner, random=False)

    @cached_property
    def _safe(self) -> World:
        return _examined(self._inner, [self._inner.start(0).state])

    def step(self, position: Step, command: str) -> Step:
        with self.lock:
            if not isinstance(trail := position.memory, Trail):
                self._now = None
                return self._safe.step(position, command)
            # After a command that raises, play goes on from where the world is, without a replay.
            after = self._inner.step(self._restored(position), command)
            return self._arrive(after, trail.variant, (*trail.commands, command))


class _Examination:
    """Each of `random`, `stuck` and `hidden` is the evidence for it, or empty."""

    def __init__(self, world: CheckedWorld) -> None:
        self._world, self.random, self.stuck, self.hidden = world, "", "", ""
        self._outcomes: dict[Hashable, Step] = {}
        self._began = time.process_time(), time.monotonic()
        steps = number = 0
        while steps < _STEPS and not self.random and (number < 2 or not self._late()):
            steps += 1
            with suppress(WorldError):  # It will be reported where it matters.
                steps += self._walk(number, thorough=steps < _THOROUGH)
            number += 1

    def states(self) -> list[Any]:
        """Those that its steps led to."""
        return [position.state for position in self._outcomes.values()]

    def warnings(self) -> Iterator[str]:
        name = self._world.name
        if self.random:
            yield (
                f"{name} is random: {self.random}. A simulator is judged against one draw of it, "
                "so an error or a false win may be chance, and no simulator can be sure of 100%."
            )
            return
        if self.stuck:
            yield (
                f"{name} cannot be restored: {self.stuck}, as when `step` changes `self` or its "
                "memory. To go back, it is played again from the start, which is right but slow. "
                "`commands` and `won` must go by the state that they are given, or plans will fail."
            )
        if self.hidden:
            yield (
                f"{name} is random, or its states are incomplete: {self.hidden}. Only `oracle` "
                "sees what decides this, so another simulator's error or false win may be chance."
            )

    def _late(self) -> bool:
        used, passed = time.process_time() - self._began[0], time.monotonic() - self._began[1]
        return max(used, passed / 10) > _SECONDS

    def _walk(self, number: int, thorough: bool) -> int:
        world, play = self._world, RandomPlay(f"examine {number}")
        variant = number % (world.variants or number + 1)
        peeks = thorough and number % 2 == 1 and not self.stuck
        path, commands = [world.start(variant)], list[str]()
        while len(commands) < _WALK and not path[-1].done:
            if len(commands) > 2 and self._late():
                break
            if (command := play.mixed(world, path[-1], peeks=peeks)) is None:
                break
            commands.append(command)
            path.append(world.step(path[-1], command))
        if peeks:
            path = world.replay(variant, commands)
        if thorough:
            self._repeat(variant, commands, path)
        shape: Any = world.format
        for before, command, after in zip(path, commands, path[1:], strict=False):
            seen = shape.canonical(before.state), before.task_text, command
            if not world.agree(self._outcomes.setdefault(seen, after), after):
                self.hidden = self.hidden or f"{command!r:.80} had two outcomes in equal states"
        return len(commands)

    def _repeat(self, variant: int, commands: list[str], path: list[Step]) -> None:
        world, again = self._world, self._world.start(variant)
        kept, offered = [again], []
        for command, first in zip([None, *commands], path, strict=False):
            if command is not None:
                offered.append(world.commands(again))
                kept.append(again := world.step(again, command))
            if not world.agree(first, again):
                self.random = (
                    f"variant {variant} started in two different ways"
                    if command is None
                    else f"{command!r:.80} had two outcomes after the same start and commands"
                )
                return
        world.start((variant + 1) % (world.variants or variant + 2))
        for step in reversed(range(0 if self.stuck else len(offered))):
            with suppress(WorldError):
                if {*world.commands(kept[step])} == {*offered[step]} and world.agree(
                    world.step(kept[step], commands[step]), kept[step + 1]
                ):
                    continue
            self.stuck = f"{commands[step]!r:.80} went otherwise when taken again from a position"
            return
