"""Which of a log's answers the page holds, if it cannot hold them all."""

import heapq
import random
from collections.abc import Hashable, Sequence

from nextstate.evaluate.one_step.records import Record

MOST_OF_A_KIND = 2000
"""Of one condition's wrong answers, and of its right ones."""
MOST_EXAMPLES = 500
_FAVOUR = 4
"""Where room runs out, a wrong answer is this many times as likely to stay as a right one."""


class AnswerSample:
    """A seeded sample, the `wanted` answers, and the first mistake of each name."""

    def __init__(self) -> None:
        self._seen = 0
        self._random = random.Random(0).random
        self._examples: list[tuple[int, Record]] = []
        self._wanted: list[tuple[int, int, Record]] = []
        self._covered: set[Hashable] = set()
        self._heaps: tuple[list[tuple[float, int, Record]], ...] = [], []

    def add(self, record: Record, names: Sequence[Hashable], wanted: int | None) -> None:
        """`names` are what a wrong answer is an example of. The lowest `wanted` come first."""
        self._seen += 1
        has_room = not record.strict and len(self._examples) < MOST_EXAMPLES
        if has_room and not self._covered.issuperset(names):
            self._covered.update(names)
            self._examples.append((self._seen, record))
            return
        if wanted is not None:
            self._wanted.append((wanted, self._seen, record))
            return
        heap = self._heaps[record.strict]
        draw = self._random() * (_FAVOUR if record.strict else 1)
        push = heapq.heappush if len(heap) < MOST_OF_A_KIND else heapq.heappushpop
        push(heap, (-draw, self._seen, record))

    def by_priority(self) -> list[tuple[int, Record]]:
        """Each answer after its place in the run. Past the chosen ones, the order is random."""
        drawn = sorted((entry for heap in self._heaps for entry in heap), reverse=True)
        others = (*sorted(self._wanted), *drawn)
        return [*self._examples, *((place, record) for _, place, record in others)]
