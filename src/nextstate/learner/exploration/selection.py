"""Greedy selection of the steps that show most that the earlier ones did not."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from heapq import heapify, heappop, heappush

from nextstate.learner.exploration.tree import Node

Traits = Sequence[tuple[Hashable, float]]
"""The features of a step, each with a weight."""
_Entry = tuple[float, int, Node, Traits, float]


class RowSelector:
    """A trait counts for less with each step that was chosen for it."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._shown: Counter[Hashable] = Counter()
        self._waiting: list[_Entry] = []
        self._reserve: list[_Entry] = []
        self._offered = 0

    def offer(self, node: Node, traits: Traits) -> None:
        """Add a candidate step."""
        self._offered += 1
        noise = self._rng.random() ** 8
        self._waiting.append((-self._quality(traits, noise), self._offered, node, traits, noise))

    def best(self) -> Iterator[tuple[Node, Traits]]:
        """The candidates, best first. Call `chosen` for each that is taken."""
        heapify(waiting := self._waiting)
        while waiting:
            _, number, node, traits, noise = heappop(waiting)
            quality = self._quality(traits, noise)
            if waiting and quality < -0.8 * waiting[0][0]:
                heappush(waiting, (-quality, number, node, traits, noise))
            else:
                yield node, traits
        while self._reserve:
            yield self._reserve.pop()[2:4]

    def chosen(self, traits: Traits) -> None:
        """Count a step as learned from."""
        self._shown.update(trait for trait, _ in traits)

    def trim(self, most: int) -> None:
        """Keep the best candidates. The others are a reserve for when no new steps are found."""
        self._waiting.sort()
        self._reserve += reversed(self._waiting[most:])
        del self._waiting[most:]

    def _quality(self, traits: Traits, noise: float) -> float:
        shown = self._shown.get
        return noise + sum([weight / (1 + shown(trait, 0)) for trait, weight in traits])
