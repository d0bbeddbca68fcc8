"""The order in which a world's steps were taken, by their `step` or their time."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nextstate.data.readers.values.scalars import LEAST_TIME


class RowError(ValueError):
    """What is wrong with the row at a position."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


@dataclass
class Clock:
    """Each row's `step` and time, or NaN, and the names of their `columns`.

    `matters` says whether the order of some rows decides an outcome or a history. `ends` says
    whether a row is an episode's last. `restarts` gains the rows at which the time starts again.
    """

    steps: Sequence[float]
    times: Sequence[float]
    lines: Sequence[int]
    columns: Mapping[str, str]
    matters: Callable[[list[int]], bool]
    ends: Callable[[int], bool]
    restarts: set[int]

    def ordered(self, groups: list[tuple[str | None, bool, list[int]]]) -> list[list[int]]:
        """Each name's rows in order. A `whole` name is one episode; others may hold several."""
        rising = not self.times or all(self._rises(rows) for _, _, rows in groups)
        return [self._order(name, whole, rows, rising) for name, whole, rows in groups]

    def _order(self, name: str | None, whole: bool, rows: list[int], rising: bool) -> list[int]:
        steps = self.steps
        counted = not any(math.isnan(steps[row]) for row in rows)
        if counted and name is not None:
            step, count = Counter(steps[row] for row in rows).most_common(1)[0]
            if count == 1:
                return sorted(rows, key=steps.__getitem__)
            if whole and self.matters(rows):
                first, second, *_ = (row for row in rows if steps[row] == step)
                what = f"{self.columns.get('step', 'step')} {step:g} of the episode {name!r:.80}"
                raise RowError(second, f"{what} is also on line {self.lines[first]}")
        if self._timed(rows) and not rising:
            rows = self._by_time(name, whole, rows)
        # A run's own copy has no `columns`. Its rows stay as they were first read.
        if counted and not whole and self.columns and self.matters(rows):
            self._check_steps(rows)
        return rows

    def _timed(self, rows: list[int]) -> bool:
        return bool(self.times) and not any(math.isnan(self.times[row]) for row in rows)

    def _rises(self, rows: list[int]) -> bool:
        times = self.times
        return not (self._timed(rows) and any(times[b] < times[a] for a, b in pairwise(rows)))

    def _by_time(self, name: str | None, whole: bool, rows: list[int]) -> list[int]:
        times, column = self.times, self.columns.get("time") or self.columns.get("step", "time")
        falls = [(a, b) for a, b in pairwise(rows) if times[b] < times[a]]
        backward = bool(falls) and all(times[b] <= times[a] for a, b in pairwise(rows))
        if not (whole or backward):
            start = min(times[row] for row in rows)
            if all(self.ends(a) or times[b] == start < LEAST_TIME for a, b in falls):
                self.restarts.update(b for _, b in falls)
                return rows
            if name is None or start < LEAST_TIME:
                if not self.matters(rows):
                    return rows
                raise RowError(falls[0][1], _unordered(column, "time"))
        rows = sorted(reversed(rows) if backward else rows, key=times.__getitem__)
        for a, b in pairwise(rows) if self.matters(rows) else ():
            if times[a] == times[b]:
                raise RowError(
                    max(a, b),
                    f"the rows are not in the order of `{column}`, and this one has the same as "
                    f"line {self.lines[min(a, b)]}, so either may be first. Number the steps in a "
                    "column `step`, or save the rows oldest first",
                )
        return rows

    def _check_steps(self, rows: list[int]) -> None:
        """Refuse episodes that are mixed, shuffled or backward, with nothing to tell them apart."""
        steps = self.steps
        start = min(steps[row] for row in rows)
        odd = [b for a, b in pairwise(rows) if start < steps[b] <= steps[a] and not self.ends(a)]
        if 4 * len(odd) > len(rows) - 1:
            raise RowError(odd[0], _unordered(self.columns.get("step", "step"), "step"))


def _unordered(column: str, key: str) -> str:
    return (
        f"the rows are not in the order of `{column}`, and no column says which episode each is "
        f"of. Give --columns episode=NAME, or --columns {key}=none if they are in order"
    )
