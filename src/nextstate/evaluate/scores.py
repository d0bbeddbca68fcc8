"""`Score`: the result of one row or episode. `ScoreTable`: many of them, added up."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count
from statistics import fmean
from typing import Self

from msgspec import Struct

from nextstate.evaluate.metrics import STRICT
from nextstate.models.base import Usage
from nextstate.util.generic import K

_FREE = Usage()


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
    """Scores as columns, in the order of arrival. A score takes about 25 bytes.

    Every figure of a run, a report or a comparison is computed from one of these. A metric's column
    holds NaN where the metric does not apply.
    """

    def __init__(self, scores: Iterable[Score] = ()) -> None:
        self.worlds: dict[str, int] = numbering()
        self.world = array("i")
        self.ids = array("q")
        self.cluster = array("i")
        self.dynamic = array("b")
        self.outcomes: Counter[str] = Counter()
        self.usage = _FREE
        self._metrics: dict[str, array[float]] = {}
        self._clusters: dict[Hashable, int] = numbering()
        for score in scores:
            self.add(score)

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, score: Score) -> None:
        metrics, columns = score.metrics, self._metrics
        for name in metrics:
            if name not in columns:
                precision = "f" if isinstance(metrics[name], bool) else "d"
                columns[name] = array(precision, [math.nan]) * len(self)
        for name, column in columns.items():
            column.append(metrics.get(name, math.nan))
        world, number = score.id
        self.world.append(self.worlds[world])
        self.ids.append(number)
        self.cluster.append(self._clusters[world, score.cluster])
        self.dynamic.append(score.dynamic)
        self.outcomes[score.outcome] += 1
        if score.usage != _FREE:
            self.usage += score.usage

    def has(self, metric: str) -> bool:
        """Whether the metric applies to any of the scores."""
        return metric in self._metrics

    def column(self, metric: str) -> "array[float]":
        if metric == STRICT.baseline:  # A row is static just if copying its input is right.
            return array("f", (not dynamic for dynamic in self.dynamic))
        return self._metrics.get(metric) or array("f", [math.nan]) * len(self)

    def keys_in_order(self) -> Iterator[tuple[int, tuple[str, int]]]:
        """Each score's position and id, by world and then by number."""
        names = list(self.worlds)
        by_number = sorted(range(len(self)), key=self.ids.__getitem__)
        for position in sorted(by_number, key=self.world.__getitem__):
            yield position, (names[self.world[position]], self.ids[position])

    def accuracy(self, verdict: str) -> Split:
        passed = map((1.0).__eq__, self.column(verdict))
        counts = Counter(zip(self.world, self.dynamic, passed, strict=True))

        def of_kind(dynamic: bool) -> Accuracy:
            by_world = {}
            for name, world in sorted(self.worlds.items()):
                right, wrong = counts[world, dynamic, True], counts[world, dynamic, False]
                if right or wrong:
                    by_world[name] = right + wrong, right
            return Accuracy.of(by_world)

        return Split(dynamic=of_kind(True), static=of_kind(False))

    def mean(self, metric: str, dynamic: bool) -> float | None:
        """Over the dynamic rows or the static ones. None if the metric applies to none."""
        pairs = zip(self.column(metric), self.dynamic, strict=True)
        values = array("d", (v for v, kind in pairs if kind == dynamic and not math.isnan(v)))
        return fmean(values) if values else None
