"""Put a world's rows in the order of their steps, and join each to the next of its episode."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from nextstate.core.formats.registry import get_format
from nextstate.core.log_line import LogLine
from nextstate.core.step import Step
from nextstate.data.readers.episodes.index import (
    ACTION,
    DONE,
    JOINS,
    NEW_TASK,
    NEXT_OBSERVATION,
    NEXT_STATE,
    OBSERVATION,
    STATE,
    EpisodeIndex,
    RowError,
)
from nextstate.data.readers.values.scalars import MIN_TIMESTAMP
from nextstate.util.generic import grouped


class Linker:
    """Fills in the links of `rows`, whose lines `read` gives by position. Raises `RowError`.

    `columns` are those of a user's log. A run's own copy has none.
    """

    def __init__(
        self, rows: EpisodeIndex, read: Callable[[int], LogLine], columns: Mapping[str, str]
    ) -> None:
        self._rows, self._read, self._columns = rows, read, columns
        self._is_text = rows.is_text
        self._given = OBSERVATION if self._is_text else STATE
        self._outcome = NEXT_OBSERVATION if self._is_text else NEXT_STATE
        self._sorter = _Sorter(rows, columns)
        self._order = self._sorter.order()
        needs_neighbours = not rows.all_have(self._given | self._outcome)
        self._gaps_matter = needs_neighbours and _steps_count_by_one(rows, self._order)

    def run(self) -> None:
        """Link the rows, number the episodes that have no name, and see which rows are judged."""
        rows, episodes = self._rows, self._rows.episodes
        rows.has_tasks = rows.any_has(NEW_TASK)
        rows.numbers.clear()
        self._check_first_action()
        rows.before = array("i", [-1]) * len(episodes)
        rows.after = array("i", [-1]) * len(episodes)
        previous, previous_number = -1, None
        for row in self._order:
            number = episodes[row]
            if number != previous_number:
                if number < 0:
                    episodes[row] = ~row
            elif number >= 0 and number not in rows.groups:
                self._link(previous, row, self._joins(previous, row))
            elif self._begins_episode(previous, row) or not self._joins(previous, row):
                episodes[row] = ~row
            else:
                episodes[row] = episodes[previous]
                self._link(previous, row, joins=True)
            previous, previous_number = row, number
        self._mark_judged()

    def _check_first_action(self) -> None:
        flags, order = self._rows.flags, self._order
        if not self._columns or len(order) < 2:
            return
        if not flags[order[0]] & ACTION and not flags[order[1]] & self._outcome:
            raise RowError(
                order[0],
                "the first row has no `action`. Each row must hold an action and what came before "
                "it. If yours hold what came after, move each action up a row",
            )

    def _begins_episode(self, previous: int, row: int) -> bool:
        """For rows whose episode has no name."""
        rows = self._rows
        was, now = rows.flags[previous], rows.flags[row]
        ended = not was & ACTION or (was & DONE and now & ACTION)
        restarts = rows.steps[row] <= rows.steps[previous] or row in self._sorter.restarts
        return bool(ended or restarts or now & NEW_TASK)

    def _joins(self, previous: int, row: int) -> bool:
        """Whether a row may begin where another ended."""
        was, now = self._rows.flags[previous], self._rows.flags[row]
        if now & JOINS and row == previous + 1:
            return True
        read = self._read
        if was & NEXT_STATE and now & STATE:
            state_format = get_format("json" if self._is_text else self._rows.shape)
            end, start = Step(read(previous).next_state), Step(read(row).state)
            return not state_format.differences("action", end, start)
        if self._is_text and was & NEXT_OBSERVATION and now & OBSERVATION:
            reply, seen = str(read(previous).next_observation), str(read(row).observation)
            return reply.split() == seen.split()
        return True

    def _link(self, previous: int, row: int, joins: bool) -> None:
        rows = self._rows
        was, now = rows.flags[previous], rows.flags[row]
        has_outcome = was & self._outcome
        if not was & ACTION:
            raise RowError(previous, "the row has no `action`, and is not the last of its episode")
        if was & DONE and now & ACTION and not has_outcome:  # What follows may be a reset.
            return
        gap = rows.steps[row] - rows.steps[previous] > 1
        skips = gap and self._gaps_matter and not (has_outcome and now & self._given)
        if skips or not joins:
            # Rows with ids may be a sample, and `data record --exclude` leaves steps out.
            excluded = rows.recorded and gap and has_outcome and not self._is_text
            if not (rows.ids or excluded):
                rows.broken.append(row)
        if not skips and (joins or (self._is_text and not rows.ids)):
            rows.after[previous], rows.before[row] = row, previous

    def _mark_judged(self) -> None:
        rows, flags = self._rows, self._rows.flags
        stateless = [flags.index(own) for own in set(flags) if not own & STATE]
        if stateless and not self._is_text:
            raise RowError(min(stateless), "the row has no `state`, though others have one")
        complete = ACTION | self._outcome
        rows.judged = flags.translate(bytes(own & complete == complete for own in range(256)))
        for row, judged in enumerate(rows.judged):
            if judged:
                continue
            following = rows.after[row]
            if flags[row] & self._outcome:
                raise RowError(row, "the row has no `action`")
            if following >= 0 and not flags[following] & self._given:
                raise RowError(row, "the row has no `next_observation`")
            rows.judged[row] = following >= 0


def _steps_count_by_one(rows: EpisodeIndex, order: Sequence[int]) -> bool:
    """Whether a gap in `step` is a missing row. In a time, it is not."""
    steps, episodes = rows.steps, rows.episodes
    if rows.names:
        pairs = ((steps[a], steps[b]) for a, b in pairwise(order) if episodes[a] == episodes[b])
    else:
        pairs = (pair for pair in pairwise(sorted({s for s in steps if not math.isnan(s)})))
    by_one = Counter(b - a == 1 for a, b in pairs if a < b < MIN_TIMESTAMP)
    return by_one[True] > 0 and by_one[True] >= by_one[False]


class _Sorter:
    """Raises `RowError` where the order is unclear and matters."""

    def __init__(self, rows: EpisodeIndex, columns: Mapping[str, str]) -> None:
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
        groups = grouped(range(len(episodes)), episodes.__getitem__)
        time_falls = any(self._falls(rows) for rows in groups.values() if self._timed(rows))
        order = array("i")
        for number, rows in sorted(groups.items()):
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
        return self._rows.is_text or not all(flags[row] & NEXT_STATE for row in rows)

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
