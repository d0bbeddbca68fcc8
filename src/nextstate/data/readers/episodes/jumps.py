"""Whether the states jump between some pairs of rows, as they do at a reset."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from statistics import fmean, pstdev
from typing import Literal

Pair = tuple[int, int]
"""The positions of a row and of one that may follow it."""
Features = dict[Hashable, object]
"""A state, flattened to paths and their values."""
Verdict = Literal["jump", "smooth", "unclear"]

SAMPLE_SIZE = 60
"""How many pairs of each kind are enough to compare."""
_MAX_FEATURES = 2_000


class States:
    """Compares the states of rows. `starts` are rows that are known to begin an episode."""

    def __init__(self, state_at: Callable[[int], object], starts: Sequence[int]) -> None:
        self._features = cache(lambda row: dict(islice(_leaves(state_at(row), ()), _MAX_FEATURES)))
        self._starts = starts

    def verdict(
        self,
        suspect: Sequence[Pair],
        ordinary: Sequence[Pair],
        label: Callable[[int], Hashable],
        unrelated: Sequence[Pair] = (),
    ) -> Verdict:
        """Whether the `suspect` pairs are as far apart as unrelated rows, or like `ordinary` steps.

        `label` gives a row's value in the column that raised the suspicion. Parts of the state that
        only repeat it, such as whose turn it is, are left out.
        """
        if not (suspect and ordinary):
            return "unclear"
        if self._return_to_start(suspect) >= 0.8 and self._return_to_start(ordinary) <= 0.1:
            return "jump"
        rows = sorted({row for pair in (*suspect, *ordinary, *unrelated) for row in pair})
        if not unrelated:
            rng = random.Random(0)
            unrelated = [(rng.choice(rows), rng.choice(rows)) for _ in range(SAMPLE_SIZE)]
        distance = self._distance(rows, ignored=self._determined_by(label, rows))
        steps, crossings = sorted(map(distance, ordinary)), list(map(distance, suspect))
        usual, across = fmean(steps), fmean(crossings)
        far = fmean(map(distance, unrelated))
        noise = pstdev(steps) * math.sqrt(1 / len(suspect) + 1 / len(steps))
        excess, room = across - usual, far - usual
        long_step = steps[int(0.8 * (len(steps) - 1))]
        unusual = fmean(crossing > long_step for crossing in crossings) >= 0.5
        if unusual and excess > max(3 * noise, 0.3 * room, 0.25 * usual):
            return "jump"
        if room > max(3 * noise, 0.5 * usual) and excess < 0.15 * room:
            return "smooth"
        return "unclear"

    def further_apart(self, these: Sequence[Pair], those: Sequence[Pair]) -> bool:
        """Whether the states of some pairs differ clearly more than those of others."""
        if not (these and those):
            return False
        distance = self._distance({row for pair in (*these, *those) for row in pair})
        far, near = list(map(distance, these)), list(map(distance, those))
        noise = math.sqrt(pstdev(far) ** 2 / len(far) + pstdev(near) ** 2 / len(near))
        return fmean(far) - fmean(near) > max(2 * noise, 0.25 * fmean(near))

    def often_equal(self, pairs: Sequence[Pair]) -> bool:
        """Whether many pairs have the same state twice."""
        return fmean(self._features(a) == self._features(b) for a, b in pairs) > 0.4

    def are_no_starts(self, rows: Sequence[int]) -> bool:
        """Whether most of some rows lack something that all known starts have in common."""
        if len(self._starts) < 4:
            return False
        first, *others = map(self._features, self._starts)
        common = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        unlike = [row for row in rows if not common.items() <= self._features(row).items()]
        return len(unlike) > 0.8 * len(rows)

    def _return_to_start(self, pairs: Sequence[Pair]) -> float:
        """The share of pairs that move to a state in which an episode began."""
        starts = list(map(self._features, self._starts))
        states = ((self._features(a), self._features(b)) for a, b in pairs)
        return fmean(later in starts and later != earlier for earlier, later in states)

    def _determined_by(self, label: Callable[[int], Hashable], rows: list[int]) -> set[Hashable]:
        """The paths whose value is the same in all rows of one label."""
        first: dict[Hashable, Features] = {}
        paths: set[Hashable] = set()
        varying: set[Hashable] = set()
        for row in rows:
            features = self._features(row)
            paths.update(features)
            varying.update(_differing(features, first.setdefault(label(row), features)))
        return paths - varying

    def _distance(
        self, rows: Iterable[int], ignored: Iterable[Hashable] = ()
    ) -> Callable[[Pair], float]:
        """A number counts by its range in `rows`, and any other difference as 1."""
        numbers = defaultdict(list)
        for row in rows:
            for path, value in self._features(row).items():
                if isinstance(value, float):
                    numbers[path].append(value)
        ranges = {path: max(values) - min(values) for path, values in numbers.items()}
        skipped = set(ignored)

        def distance(pair: Pair) -> float:
            one, other = map(self._features, pair)
            total = 0.0
            for path in _differing(one, other) - skipped:
                x, y = one.get(path), other.get(path)
                if isinstance(x, float) and isinstance(y, float):
                    total += abs(x - y) / ranges[path]
                else:
                    total += 1
            return round(total, 9)  # The order of a set must not decide a verdict.

        return distance


def _differing(one: Features, other: Features) -> set[Hashable]:
    return {path for path, _ in one.items() ^ other.items()}


def _leaves(value: object, path: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, object]]:
    """Facts and words count as present or absent, wherever they stand."""
    if isinstance(value, str) and " " in value:
        value = list(dict.fromkeys(value.split()))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list) and _is_set_of_texts(value):
        for item in value:
            yield (*path, item), True
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _leaves(item, (*path, number))
    elif isinstance(value, int | float) and abs(value) < 1e100:
        yield path, float(value)
    else:
        yield path, str(value)


def _is_set_of_texts(items: list[object]) -> bool:
    return all(isinstance(item, str) for item in items) and len(set(items)) == len(items)
