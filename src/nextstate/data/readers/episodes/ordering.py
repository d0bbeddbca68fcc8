"""The order in which a world's steps were taken, by their `step` or their time."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from nextstate.data.readers.episodes.summaries import ACTION, DONE, NEXT_STATE, RowSummaries
from nextstate.data.readers.values.scalars import MIN_TIMESTAMP


class RowError(ValueError):
    """What is wrong with the row at a position."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


class Sorter:
    """Raises `RowError` where the order is unclear and matters. `columns` are a user's log's."""

    def __init__(self, rows: RowSummaries, columns: Mapping[str, str]) -> None:
        self._rows, self._columns = rows, columns
        self.restarts: set[int] = set()
        """The rows at which the time starts again."""

    def order(self) -> Sequence[int]:
        """All the rows, by episode or group, and within each by step or time."""
        episodes, times = self._rows.episodes, self._rows.times
        if self._rows.in_order:
            return range(len(episodes))
        if times:
            times.extend([math.nan] * (len(episodes) - len(times)))
        by_episode = sorted(range(len(episodes)), key=episodes.__getitem__)
        groups = {number: list(rows) for number, rows in groupby(by_episode, episodes.__getitem__)}
        time_falls = any(self._falls(rows) for rows in groups.values() if self._timed(rows))
        order = array("i")
        for number, rows in groups.items():
            order.extend(self._sorted(number, rows, time_falls))
        return order

    def _sorted(self, number: int, rows: list[int], time_falls: bool) -> list[int]:
        steps = self._rows.steps
        named = number >= 0
        is_episode = named and number not in self._rows.groups
        counted = not any(math.isnan(steps[row]) for row in rows)
        if counted and named:
            step, count = Counter(steps[row] for row in rows).most_common(1)[0]
            if count == 1:
                return sorted(rows, key=steps.__getitem__)
            if is_episode and self._order_matters(rows):
                first, second, *_ = (row for row in rows if steps[row] == step)
                raise RowError(
                    second,
                    f"{self._columns.get('step', 'step')} {step:g} of the episode "
                    f"{self._rows.names[number]!r:.80} is also on line {self._rows.lines[first]}",
                )
        if time_falls and self._timed(rows):
            rows = self._by_time(rows, named, is_episode)
        # A run's own copy has no `columns`. Its rows stay as they were first read.
        if counted and not is_episode and self._columns and self._order_matters(rows):
            self._check_steps(rows)
        return rows

    def _order_matters(self, rows: list[int]) -> bool:
        """Whether it decides an outcome or a history."""
        if self._rows.ids:
            return False
        flags = self._rows.flags
        return self._rows.shape == "text" or not all(flags[row] & NEXT_STATE for row in rows)

    def _is_last(self, row: int) -> bool:
        flags = self._rows.flags[row]
        return bool(flags & DONE or not flags & ACTION)

    def _timed(self, rows: list[int]) -> bool:
        times = self._rows.times
        return bool(times) and not any(math.isnan(times[row]) for row in rows)

    def _falls(self, rows: list[int]) -> list[tuple[int, int]]:
        times = self._rows.times
        return [(a, b) for a, b in pairwise(rows) if times[b] < times[a]]

    def _by_time(self, rows: list[int], named: bool, is_episode: bool) -> list[int]:
        times, falls = self._rows.times, self._falls(rows)
        column = self._columns.get("time") or self._columns.get("step", "time")
        backward = bool(falls) and all(times[b] <= times[a] for a, b in pairwise(rows))
        if not (is_episode or backward):
            start = min(times[row] for row in rows)
            if all(self._is_last(a) or times[b] == start < MIN_TIMESTAMP for a, b in falls):
                self.restarts.update(b for _, b in falls)
                return rows
            if not named or start < MIN_TIMESTAMP:
                if not self._order_matters(rows):
                    return rows
                raise RowError(falls[0][1], _unordered(column, "time"))
        rows = sorted(reversed(rows) if backward else rows, key=times.__getitem__)
        if not self._order_matters(rows):
            return rows
        for a, b in pairwise(rows):
            if times[a] == times[b]:
                raise RowError(
                    max(a, b),
                    f"the rows are not in the order of `{column}`, and this one has the same as "
                    f"line {self._rows.lines[min(a, b)]}, so either may be first. Number the steps "
                    "in a column `step`, or save the rows oldest first",
                )
        return rows

    def _check_steps(self, rows: list[int]) -> None:
        """Refuse episodes that are mixed, shuffled or backward, with nothing to tell them apart."""
        steps = self._rows.steps
        start = min(steps[row] for row in rows)
        odd = [
            b for a, b in pairwise(rows) if start < steps[b] <= steps[a] and not self._is_last(a)
        ]
        if 4 * len(odd) > len(rows) - 1:
            raise RowError(odd[0], _unordered(self._columns.get("step", "step"), "step"))


def _unordered(column: str, key: str) -> str:
    return (
        f"the rows are not in the order of `{column}`, and no column says which episode each is "
        f"of. Give --columns episode=NAME, or --columns {key}=none if they are in order"
    )
