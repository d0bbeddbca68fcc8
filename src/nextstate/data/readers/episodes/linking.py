"""Join each row of a world to the next one of its episode."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from nextstate.core.formats.registry import get_format
from nextstate.core.log_line import LogLine
from nextstate.core.step import Step
from nextstate.data.readers.episodes.ordering import RowError, Sorter
from nextstate.data.readers.episodes.summaries import (
    ACTION,
    DONE,
    JOINS,
    NEW_TASK,
    NEXT_OBSERVATION,
    NEXT_STATE,
    OBSERVATION,
    STATE,
    RowSummaries,
)
from nextstate.data.readers.values.scalars import MIN_TIMESTAMP


class Linker:
    """Fills in the links of `rows`, whose lines `read` gives by position. Raises `RowError`."""

    def __init__(
        self, rows: RowSummaries, read: Callable[[int], LogLine], columns: Mapping[str, str]
    ) -> None:
        self._rows, self._read, self._columns = rows, read, columns
        self._is_text = rows.shape == "text"
        self._given = OBSERVATION if self._is_text else STATE
        self._outcome = NEXT_OBSERVATION if self._is_text else NEXT_STATE
        self._sorter = Sorter(rows, columns)
        self._order = self._sorter.order()
        both = self._given | self._outcome
        needs_neighbours = any(flags & both != both for flags in set(rows.flags))
        self._gaps_matter = needs_neighbours and _steps_count_by_one(rows, self._order)

    def run(self) -> None:
        """Link the rows, number the episodes that have no name, and see which rows are judged."""
        rows, episodes = self._rows, self._rows.episodes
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


def _steps_count_by_one(rows: RowSummaries, order: Sequence[int]) -> bool:
    """Whether a gap in `step` is a missing row. In a time, it is not."""
    steps, episodes = rows.steps, rows.episodes
    if rows.names:
        pairs = ((steps[a], steps[b]) for a, b in pairwise(order) if episodes[a] == episodes[b])
    else:
        pairs = (pair for pair in pairwise(sorted({s for s in steps if not math.isnan(s)})))
    by_one = Counter(b - a == 1 for a, b in pairs if a < b < MIN_TIMESTAMP)
    return by_one[True] > 0 and by_one[True] >= by_one[False]
