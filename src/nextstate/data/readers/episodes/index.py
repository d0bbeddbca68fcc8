"""One world's rows of a log, in a few bytes each: where they lie, and which follows which."""

import math
from array import array
from collections.abc import Callable, Iterator, Mapping

from nextstate.core.json_values import encode
from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.data.readers.episodes.facts_guess import FactsGuess
from nextstate.data.readers.episodes.linking import Linker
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


class EpisodeIndex(RowSummaries):
    """`add` takes each row of a world, and `link` then joins them into episodes."""

    def __init__(self) -> None:
        super().__init__()
        self.offsets = array("q")
        self.marked = False
        """Whether any row has a time, a group or a truncation."""
        self.has_tasks = False
        self._stated_shape: str | None = None
        self._facts = FactsGuess()
        self._cut_and_done = self._cut_alone = False
        self._numbers: dict[str, int] = {}
        self._last = LogLine()
        self._last_name: str | None = None

    def add(self, entry: LogLine, line: int, offset: int) -> None:
        """Note the next row, and take from it what it repeats of the last."""
        last, self._last = self._last, entry
        if entry.goes_on:
            entry.state, entry.observation = last.next_state, last.next_observation
        flags = _flags(entry, last)
        self.flags.append(flags)
        if self._facts.possible:
            self._facts.add(entry.next_state)
            if not flags & JOINS:
                self._facts.add(entry.state)
        if entry.time_order is not None or entry.cut_off or entry.episode_group:
            self._note_marks(entry)
        if entry.log_format is not None:
            self._note_own_keys(entry)
        step = entry.step
        if step is None or (entry.time_order is not None and step >= MIN_TIMESTAMP):
            step = math.nan
        self.episodes.append(self._episode_number(entry, step))
        self.steps.append(step)
        self.offsets.append(offset)
        self.lines.append(line)
        entry.log_format, entry.goes_on = LOG_FORMAT, None
        if flags & JOINS:  # By `==`, which takes 1 for true, and keys in any order.
            start = encode((entry.state, entry.observation))
            if start == encode((last.next_state, last.next_observation)):
                entry.state, entry.observation, entry.goes_on = None, None, True

    def guess(self) -> str:
        """The shape, by all the states."""
        if self._stated_shape:
            return self._stated_shape
        if not any(flags & (STATE | NEXT_STATE) for flags in set(self.flags)):
            return "text"
        return "facts" if self._facts.are_facts() else "json"

    def lists_of_text(self) -> bool:
        """Whether the states could be sets of facts."""
        return self._facts.all_text()

    @property
    def done_counts_truncation(self) -> bool:
        """Whether `done` was written as `terminated or truncated`."""
        return self._cut_and_done and not self._cut_alone

    def has_all_outcomes(self) -> bool:
        """Whether no row needs any other."""
        complete = all(own & NEXT_STATE for own in set(self.flags))
        return complete and self.shape != "text" and not self.has_tasks

    def link(self, shape: str, entry: Callable[[int], LogLine], columns: Mapping[str, str]) -> None:
        """Once all rows are there, join each to its neighbours, and see which can be judged.

        `columns` are those of a user's log. A run's own copy has none.
        """
        self.shape = shape
        self.has_tasks = any(flags & NEW_TASK for flags in set(self.flags))
        self._numbers.clear()
        Linker(self, entry, columns).run()

    def name(self, episode: int) -> str:
        """What an episode is called."""
        return self.names[episode] if episode >= 0 else f"from row {~episode}"

    def paths(self) -> Iterator[list[int]]:
        """The runs of rows in which each begins where the one before it ended."""
        for position, earlier in enumerate(self.before):
            if earlier >= 0:
                continue
            path = []
            while position >= 0 and self.judged[position]:
                path.append(position)
                position = self.after[position]
            if path:
                yield path

    def _episode_number(self, entry: LogLine, step: float) -> int:
        """The position of the row's episode or group in `names`, or -1."""
        name = entry.episode or entry.episode_group
        last_name, self._last_name = self._last_name, name
        if name == last_name and self.episodes:
            if step <= self.steps[-1]:
                self.in_order = False
            return self.episodes[-1]
        if name is None:
            if self.names:
                self.in_order = False
            return -1
        number = self._numbers.setdefault(name, len(self.names))
        if number < len(self.names):
            self.in_order = False
        else:
            self.names.append(name)
            if entry.episode is None:
                self.groups.add(number)
        return number

    def _note_marks(self, entry: LogLine) -> None:
        self.marked = True
        if entry.cut_off:
            self.flags[-1] |= DONE
            self._cut_and_done |= entry.done is True
            self._cut_alone |= entry.done is not True
        if entry.time_order is not None:
            times = self.times
            times.extend([math.nan] * (len(self.flags) - 1 - len(times)))
            if times and entry.time_order < times[-1]:
                self.in_order = False
            times.append(entry.time_order)

    def _note_own_keys(self, entry: LogLine) -> None:
        position = len(self.offsets)
        self.recorded = True
        if isinstance(entry.shape, str):
            if self._stated_shape not in (None, entry.shape):
                raise ValueError(f"the shape is {entry.shape}, and was {self._stated_shape} before")
            self._stated_shape = entry.shape
        if entry.state_id is not None:
            if type(entry.state_id) is not int or len(self.ids) != position:
                raise ValueError("`state_id` must be a whole number in every row, or in none")
            if (first := self.ids.setdefault(entry.state_id, position)) != position:
                raise ValueError(f"row {entry.state_id} is also on line {self.lines[first]}")


def _flags(entry: LogLine, last: LogLine) -> int:
    if entry.state is None:
        flags = JOINS if entry.observation == last.next_observation else 0
    else:
        flags = STATE | JOINS if entry.state == last.next_state else STATE
    if entry.action is not None:
        flags |= ACTION
    if entry.next_state is not None:
        flags |= NEXT_STATE
    if entry.observation is not None:
        flags |= OBSERVATION
    if entry.next_observation is not None:
        flags |= NEXT_OBSERVATION
    if entry.done is True:
        flags |= DONE
    if entry.task is not None and entry.task != last.task:
        flags |= NEW_TASK
    return flags
