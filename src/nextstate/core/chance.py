"""Seeded chance. Whoever plays an episode seeds each step, and the world draws from `Step.rng`.

The seed travels beside the step and not in it, so no log, query or comparison of steps holds it.
"""

from contextvars import ContextVar
from random import Random
from typing import Self

from nextstate.core.json_values import Json, encode_sorted, hash_bytes

Move = tuple[Json, str]
"""An action with the seed of its step, which is all that a replay needs."""


class Chance:
    """The seed of the steps that are taken in a `with` block. `drawn` is whether any drew.

    Without a seed, a step's draw depends only on its state and its action.
    """

    def __init__(self, seed: str = "") -> None:
        self.seed, self.drawn = seed, False

    def __enter__(self) -> Self:
        self._token = _chance.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _chance.reset(self._token)


class Draw:
    """The generator of one call to an environment's `step`. It is made only if it is used."""

    __slots__ = ("_inputs", "_rng", "_token")

    def __init__(self, state: Json, action: Json) -> None:
        self._inputs = state, action
        self._rng: Random | None = None

    def __enter__(self) -> None:
        self._token = _draw.set(self)

    def __exit__(self, *_: object) -> None:
        _draw.reset(self._token)

    def seed(self) -> int:
        return hash_bytes(current_seed().encode() or encode_sorted(self._inputs)) % 2**64

    def rng(self) -> Random:
        if self._rng is None:
            self._rng = Random(self.seed())
            note_draw()
        return self._rng


_chance: ContextVar[Chance | None] = ContextVar("chance", default=None)
_draw: ContextVar[Draw | None] = ContextVar("draw", default=None)


def current_seed() -> str:
    """That of the innermost `Chance`, if there is one."""
    chance = _chance.get()
    return chance.seed if chance else ""


def step_rng() -> Random:
    """The generator of the step that is being taken. Outside of one, it is not seeded."""
    draw = _draw.get()
    return draw.rng() if draw else Random()


def step_seed() -> int:
    """Its seed, for an environment with a generator of its own. That one calls `note_draw`."""
    draw = _draw.get()
    return draw.seed() if draw else Random().getrandbits(64)


def note_draw() -> None:
    """Mark the step that is being taken as one with chance."""
    if chance := _chance.get():
        chance.drawn = True
