"""A world that only goes forward. If it is not random, playing again takes it back."""

from collections.abc import Iterable
from typing import Any

from nextstate.core.step import Step
from nextstate.envs.checked import CheckedWorld, Sealed
from nextstate.envs.world import World
from nextstate.util.errors import WorldError


class Trail(Sealed):
    """A position of the inner world, and the way to it."""

    def __init__(self, content: Step, variant: int, commands: tuple[str, ...]) -> None:
        self.content, self.variant, self.commands = content, variant, commands


class ReplayWorld(World):
    """The inner world is only ever stepped from where it last arrived."""

    def __init__(self, inner: CheckedWorld, random: bool) -> None:
        self._inner, self.random = inner, random
        self.name, self.shape, self.rules = inner.name, inner.shape, inner.rules
        self.source, self.variants, self.portable = inner.source, inner.variants, inner.portable
        self._now: tuple[Trail, Step] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_now": None}

    @property
    def lock(self) -> Any:  # type: ignore[override]
        return self._inner.lock

    def start(self, variant: int) -> Step:
        with self.lock:
            self._now = None
            return self._arrive(self._inner.start(variant), variant, ())

    def commands(self, position: Step) -> list[str]:
        with self.lock:
            return self._inner.commands(self._near(position))

    def likely(self, position: Step) -> list[str]:
        with self.lock:
            return self._inner.likely(self._near(position))

    def step(self, position: Step, command: str) -> Step:
        with self.lock:
            at, trail = self._restored(position), position.memory
            if not self.random:
                self._now = None
            after = self._inner.step(at, command)
            return self._arrive(after, trail.variant, (*trail.commands, command))

    def first_working(self, position: Step, commands: Iterable[str]) -> str | None:
        """Those that fail leave the state as it was, so the world need not go back after each."""
        if self.random:
            return next(iter(commands), None)
        with self.lock:
            at, self._now = self._restored(position), None
            return self._inner.first_working(at, commands)

    def action(self, command: str) -> Any:
        return self._inner.action(command)

    def command(self, position: Step, action: Any) -> str:
        with self.lock:
            return self._inner.command(self._near(position), action)

    def won(self, state: Step) -> bool:
        with self.lock:
            if isinstance(state.memory, Trail) and not self.random:
                self._restored(state)
            return self._inner.won(state)

    def solution(self, variant: int) -> list[str]:
        with self.lock:
            self._now = None
            return self._inner.solution(variant)

    def faults(self, variants: int = 20) -> list[str]:
        return [*self.warnings[:1], *([] if self.random else super().faults(variants))]

    def _arrive(self, inner: Step, variant: int, commands: tuple[str, ...]) -> Step:
        self._now = Trail(inner, variant, commands), inner
        return inner.replace(memory=self._now[0])

    def _near(self, position: Step) -> Step:
        """The inner position, or else as much of it as can be had."""
        if not isinstance(position.memory, Trail):
            return position.without_memory()
        inner: Step = position.memory.content if self.random else self._restored(position)
        return inner

    def _restored(self, position: Step) -> Step:
        trail = position.memory
        if self._now and self._now[0] is trail:
            return self._now[1]
        if self.random:
            raise WorldError(f"{self.name} is random, so it cannot go back to a state.")
        if not isinstance(trail, Trail):
            raise WorldError(f"{self.name} cannot be restored to a state that it did not play to")
        self._now, at = None, self._inner.start(trail.variant)
        for command in trail.commands:
            at = self._inner.step(at, command)
        if not self.agree(at, trail.content):
            raise WorldError(
                f"{self.name} is random, so it cannot go back: the same commands led elsewhere."
            )
        self._now = trail, at
        return at
