"""Which of the steps taken are learned from: those that show most that the others don't."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from heapq import heapify, heappop, heappush

from nextstate.learner.exploration.tree import Node

Traits = Sequence[tuple[Hashable, float]]
"""What a step shows, and how much each part of that counts."""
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
        """Let a step wait for its turn."""
        self._offered += 1
        luck = self._rng.random() ** 8
        self._waiting.append((-self._quality(traits, luck), self._offered, node, traits, luck))

    def best(self) -> Iterator[tuple[Node, Traits]]:
        """The waiting steps, best first. Tell `chosen` of those that are taken."""
        heapify(waiting := self._waiting)
        while waiting:
            _, number, node, traits, luck = heappop(waiting)
            quality = self._quality(traits, luck)
            if waiting and quality < -0.8 * waiting[0][0]:
                heappush(waiting, (-quality, number, node, traits, luck))
            else:
                yield node, traits
        while self._reserve:
            yield self._reserve.pop()[2:4]

    def chosen(self, traits: Traits) -> None:
        """Count a step as learned from."""
        self._shown.update(trait for trait, _ in traits)

    def trim(self, most: int) -> None:
        """Keep only the best waiting. The others serve if a world runs out of new steps."""
        self._waiting.sort()
        self._reserve += reversed(self._waiting[most:])
        del self._waiting[most:]

    def _quality(self, traits: Traits, luck: float) -> float:
        shown = self._shown.get
        return luck + sum([weight / (1 + shown(trait, 0)) for trait, weight in traits])
