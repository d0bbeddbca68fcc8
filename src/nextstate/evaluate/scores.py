"""`Score`: the result of one row or episode. `ScoreTable`: many of them, added up."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from statistics import fmean
from typing import Self

from msgspec import Struct

from nextstate.evaluate.metrics import STRICT
from nextstate.models.base import Usage
from nextstate.util.generic import K, T

_FREE = Usage()
_Result = tuple[str, str, bool, str, tuple[tuple[str, float], ...]]
"""A score's world, cluster, kind of row, outcome and metrics."""


class Score(Struct, gc=False):
    """The result of a row or an episode.

    `id` is its world, and the row's id or the episode's variant. Episodes with the same `cluster`
    begin alike, and so are not independent. A row has none: reports work it out from the run's
    rows. `metrics` has only those that apply.
    """

    id: tuple[str, int]
    cluster: str
    dynamic: bool
    metrics: dict[str, float]
    outcome: str
    errors: Sequence[str] = ()
    usage: Usage = _FREE


class Accuracy(Struct, frozen=True):
    """`accuracy` is the share of all rows, and `mean_over_games` counts each world once.

    Both are None if there are no rows. `by_game` has each world's (n, correct).
    """

    n: int
    correct: int
    accuracy: float | None
    mean_over_games: float | None
    by_game: dict[str, tuple[int, int]]

    @classmethod
    def of(cls, by_game: dict[str, tuple[int, int]]) -> Self:
        """From worlds that each have some rows."""
        if not by_game:
            return cls(0, 0, None, None, {})
        rows, correct = map(sum, zip(*by_game.values(), strict=True))
        mean = sum(good / n for n, good in by_game.values()) / len(by_game)
        return cls(rows, correct, correct / rows, mean, by_game)


class Split(Struct, frozen=True):
    """A verdict's accuracy on the rows where something changes, and on the others."""

    dynamic: Accuracy
    static: Accuracy


def numbering() -> defaultdict[K, int]:
    """A dict that gives each new key the next number."""
    return defaultdict(count().__next__)


class ScoreTable:
    """Scores in the order of arrival, from which every figure of a run or a report is computed.

    Most scores differ only in their id, so each distinct result is kept once, and a score takes
    12 bytes.
    """

    def __init__(self, scores: Iterable[Score] = ()) -> None:
        self.ids = array("q")
        self.usage = _FREE
        self._result_of = array("i")
        self._results: dict[_Result, int] = numbering()
        self._counts: Counter[int] = Counter()
        for score in scores:
            self.add(score)

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, score: Score) -> int:
        """Returns the number of its result, for `repeat`."""
        world, number = score.id
        metrics = tuple(score.metrics.items())
        result = self._results[world, score.cluster, score.dynamic, score.outcome, metrics]
        self.repeat(result, number, score.usage)
        return result

    def repeat(self, result: int, number: int, usage: Usage) -> None:
        """Add a score that differs from an earlier one only in its number and its usage."""
        self.ids.append(number)
        self._result_of.append(result)
        if usage != _FREE:
            self.usage += usage

    # Columns, with an entry for each score

    @property
    def worlds(self) -> dict[str, int]:
        """The number of each world."""
        names = dict.fromkeys(score.id[0] for score in self._distinct())
        return {name: number for number, name in enumerate(names)}

    def world(self) -> list[int]:
        numbers = self.worlds
        return self._column(lambda score: numbers[score.id[0]])

    def cluster(self) -> list[int]:
        numbers: dict[tuple[str, str], int] = numbering()
        return self._column(lambda score: numbers[score.id[0], score.cluster])

    def dynamic(self) -> list[bool]:
        return self._column(lambda score: score.dynamic)

    def column(self, metric: str) -> list[float]:
        """It holds NaN where the metric does not apply."""
        return self._column(lambda score: float(score.metrics.get(metric, math.nan)))

    def where(self, test: Callable[[Score], bool]) -> list[bool]:
        """The test must not depend on a score's number, errors or usage."""
        return self._column(test)

    def keys_in_order(self) -> Iterator[tuple[int, tuple[str, int]]]:
        """Each score's position and id, by world and then by number."""
        names, world = list(self.worlds), self.world()
        by_number = sorted(range(len(self)), key=self.ids.__getitem__)
        for position in sorted(by_number, key=world.__getitem__):
            yield position, (names[world[position]], self.ids[position])

    # Totals

    def has(self, metric: str) -> bool:
        """Whether the metric applies to any of the scores."""
        return any(metric in score.metrics for score in self._distinct())

    def outcomes(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for score, times in self._counted():
            counts[score.outcome] += times
        return counts

    def accuracy(self, verdict: str) -> Split:
        by_kind: dict[bool, dict[str, tuple[int, int]]] = {True: {}, False: {}}
        for score, times in sorted(self._counted(), key=lambda pair: pair[0].id):
            if verdict in score.metrics:
                by_world, world = by_kind[score.dynamic], score.id[0]
                rows, right = by_world.get(world, (0, 0))
                by_world[world] = rows + times, right + (times if score.metrics[verdict] else 0)
        return Split(dynamic=Accuracy.of(by_kind[True]), static=Accuracy.of(by_kind[False]))

    def mean(self, metric: str, dynamic: bool) -> float | None:
        """Over the dynamic rows or the static ones. None if the metric applies to none."""
        weights = [
            (score.metrics[metric], times)
            for score, times in self._counted()
            if score.dynamic == dynamic and metric in score.metrics
        ]
        return fmean(*zip(*weights, strict=True)) if weights else None

    def _distinct(self) -> Iterator[Score]:
        for world, cluster, dynamic, outcome, values in self._results:
            # A row is static just if copying its input is right.
            metrics = {STRICT.baseline: not dynamic, **dict(values)}
            yield Score((world, 0), cluster, dynamic, metrics, outcome)

    def _counted(self) -> Iterator[tuple[Score, int]]:
        if self._counts.total() != len(self):
            self._counts = Counter(self._result_of)
        return ((score, self._counts[number]) for number, score in enumerate(self._distinct()))

    def _column(self, value: Callable[[Score], T]) -> list[T]:
        values = list(map(value, self._distinct()))
        return list(map(values.__getitem__, self._result_of))
