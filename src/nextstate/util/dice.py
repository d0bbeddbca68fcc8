"""Seeded choices that are the same in every version of Python."""

import hashlib
from collections.abc import Iterable, Sequence
from random import Random

from nextstate.util.generic import T


class Dice:
    """Random choices. With `official`, as in a game's variant 0, each gives the value named so.

    Everything is built on `Random.random`, the only method whose sequence Python promises to keep.
    """

    def __init__(self, seed: str, *, official: bool = False) -> None:
        self.official = official
        self._random = Random(seed).random

    def below(self, limit: int) -> int:
        """From 0 to `limit - 1`, also in the official layout."""
        return int(self._random() * limit)

    def pick(self, options: Sequence[T]) -> T:
        """Any one, also in the official layout."""
        return options[self.below(len(options))]

    def integer(self, low: int, high: int, *, official: int) -> int:
        """From `low` to `high`, both included."""
        return official if self.official else low + self.below(high - low + 1)

    def choice(self, options: Sequence[T], *, official: T) -> T:
        return official if self.official else self.pick(options)

    def shuffled(self, official: Iterable[T]) -> list[T]:
        """The items in any order."""
        items = list(official)
        if self.official:
            return items
        return [items.pop(self.below(len(items))) for _ in range(len(items))]

    def sample(
        self, options: Iterable[T], fewest: int, most: int, *, official: Iterable[T]
    ) -> list[T]:
        """Some different options, in any order."""
        if self.official:
            return list(official)
        return self.shuffled(options)[: fewest + self.below(most - fewest + 1)]


def seeded_rank(seed: int, value: object) -> bytes:
    """A key for a seeded order, in which no value's place depends on the others."""
    return hashlib.sha256(f"{seed} {value}".encode()).digest()
