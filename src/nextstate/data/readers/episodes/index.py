"""One world's rows of a log, in a few bytes each: where they lie, and how they join up."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise
from typing import Any

from nextstate.core.formats.facts import look_like_facts
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode
from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.core.step import Step
from nextstate.data.readers.episodes.ordering import Clock, RowError
from nextstate.data.readers.values.scalars import LEAST_TIME

ACTION, STATE, NEXT_STATE, SEEN, REPLY, DONE, NEW_TASK, JOINS = (1 << bit for bit in range(8))
"""What a row has. `JOINS` says that it begins just as the world's row before it ended."""

_FACTS_HELD = 50_000


class EpisodeIndex:
    """Rows go by their position in the world. `before` and `after` link those of an episode.

    An episode is an index of `names`, or else the complement of its first row's position. A name
    may also be that of a group of episodes, whose first one it then stands for.
    `broken` holds the rows that don't begin where the step before them ended.
    """

    def __init__(self) -> None:
        self.offsets, self.lines = array("q"), array("q")
        self.episodes, self.before, self.after = array("i"), array("i"), array("i")
        self.flags, self.judged = bytearray(), bytearray()
        self.names: list[str] = []
        self.ids: dict[int, int] = {}
        """The position of each `state_id`, where rows bring their own."""
        self.broken: list[int] = []
        self.stated_shape: str | None = None
        self.shape = ""
        self.has_tasks = False
        self.marked = False
        """Whether any row has a time, a group or a truncation."""
        self._steps, self._times = array("d"), array("d")
        self._groups: set[int] = set()
        self._restarts: set[int] = set()
        self._cut_and_done = self._cut_alone = self._recorded = False
        self._last_name: str | None = None
        self._numbers: dict[str, int] = {}
        self._last = LogLine()
        self._tidy = self._facts = True
        self._items: set[Any] = set()

    def add(self, entry: LogLine, line: int, offset: int) -> None:
        """Note the next row, and take from it what it repeats of the last."""
        last, self._last = self._last, entry
        if entry.goes_on:
            entry.state, entry.observation = last.next_state, last.next_observation
        state, following = entry.state, entry.next_state
        if state is None:
            flags = JOINS * (entry.observation == last.next_observation)
        else:
            flags = STATE | JOINS if state == last.next_state else STATE
        if self._facts:
            self._note_items(following, None if flags & JOINS else state)
        self.flags.append(
            flags
            | (entry.action is not None)
            | (following is not None and NEXT_STATE)
            | (entry.observation is not None and SEEN)
            | (entry.next_observation is not None and REPLY)
            | (entry.done is True and DONE)
            | (entry.task is not None and entry.task != last.task and NEW_TASK)
        )
        step, name = entry.step, entry.episode or entry.episode_group
        if entry.time_order is not None or entry.cut_off or entry.episode_group:
            self._note_marks(entry)
        if step is None or (entry.time_order is not None and step >= LEAST_TIME):
            step = math.nan
        if name == self._last_name and self.episodes:
            number = self.episodes[-1]
            if step <= self._steps[-1]:
                self._tidy = False
        elif name is None:
            number = -1
            self._tidy &= not self.names
        elif (number := self._numbers.setdefault(name, len(self.names))) < len(self.names):
            self._tidy = False
        else:
            self.names.append(name)
            if entry.episode is None:
                self._groups.add(number)
        self._last_name = name
        if entry.log_format is not None:
            self._note_ours(entry)
        self.episodes.append(number)
        self._steps.append(step)
        self.offsets.append(offset)
        self.lines.append(line)
        entry.log_format, entry.goes_on = LOG_FORMAT, None
        # `==` takes 1 for true, and keys in any order.
        if flags & JOINS and encode((state, entry.observation)) == encode(
            (last.next_state, last.next_observation)
        ):
            entry.state, entry.observation, entry.goes_on = None, None, True

    def guess(self) -> str:
        """The shape, by all the states."""
        if self.stated_shape:
            return self.stated_shape
        if not any(flags & (STATE | NEXT_STATE) for flags in set(self.flags)):
            return "text"
        return "facts" if self.lists_of_text() and look_like_facts(self._items) else "json"

    def lists_of_text(self) -> bool:
        """Whether the states could be sets of facts."""
        return self._facts and all(type(item) is str for item in self._items)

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
        self.shape, size, text = shape, len(self.flags), shape == "text"
        flags, episodes, steps = self.flags, self.episodes, self._steps
        self._numbers.clear()
        self.has_tasks = any(own & NEW_TASK for own in set(flags))
        self.before, self.after = array("i", [-1]) * size, array("i", [-1]) * size
        given, outcome = (SEEN, REPLY) if text else (STATE, NEXT_STATE)
        order = range(size) if self._tidy else self._in_order(text, columns)
        counts = not all(outcome & own and given & own for own in set(flags)) and self._counts(
            order
        )
        if columns and size > 1 and not flags[order[0]] & ACTION and not flags[order[1]] & outcome:
            raise RowError(
                order[0],
                "the first row has no `action`. Each row must hold an action and what came before "
                "it. If yours hold what came after, move each action up a row",
            )
        previous, previous_own, groups, restarts = -1, -2, self._groups, self._restarts
        for b in order:
            a, previous, own = previous, b, episodes[b]
            unnamed, same, previous_own = own < 0 or own in groups, own == previous_own, own
            if own < 0 or (unnamed and same):
                episodes[b] = ~b
            if not same:
                continue
            was, now, gap = flags[a], flags[b], steps[b] - steps[a]
            over = gap <= 0 or now & NEW_TASK or not was & ACTION or (was & DONE and now & ACTION)
            if unnamed and (over or b in restarts):
                continue
            joins = (now & JOINS and b == a + 1) or self._agree(a, b, entry)
            if unnamed:
                if not joins:
                    continue
                episodes[b] = episodes[a]
            if not was & ACTION:
                raise RowError(a, "the row has no `action`, and is not the last of its episode")
            if was & DONE and now & ACTION and not was & outcome:  # What follows may be a reset.
                continue
            skips = counts and gap > 1 and not (was & outcome and now & given)
            # Rows with ids may be a sample, and `data record --exclude` leaves steps out.
            left_out = self.ids or (self._recorded and gap > 1 and was & outcome and not text)
            if (skips or not joins) and not left_out:
                self.broken.append(b)
            if not skips and (joins or (text and not self.ids)):
                self.after[a], self.before[b] = b, a
        self.judged = flags.translate(bytes(_complete(n, outcome) for n in range(256)))
        self._fill_in(given, outcome)

    def name(self, episode: int) -> str:
        """What an episode is called."""
        return self.names[episode] if episode >= 0 else f"from row {~episode}"

    def paths(self) -> Iterator[list[int]]:
        """The runs of rows in which each begins where the one before it ended."""
        for position, earlier in enumerate(self.before):
            path = []
            while earlier < 0 <= position and self.judged[position]:
                path.append(position)
                position = self.after[position]
            if path:
                yield path

    def _counts(self, order: Sequence[int]) -> bool:
        """Whether `step` counts steps, so that a gap in it is a missing row. A time does not."""
        steps, episodes = self._steps, self.episodes
        if self.names:
            pairs = ((steps[a], steps[b]) for a, b in pairwise(order) if episodes[a] == episodes[b])
        else:
            pairs = (pair for pair in pairwise(sorted({s for s in steps if not math.isnan(s)})))
        ones = Counter(b - a == 1 for a, b in pairs if a < b < LEAST_TIME)
        return 0 < ones[True] >= ones[False]

    def _fill_in(self, given: int, outcome: int) -> None:
        flags = self.flags
        for lacking in {n for n in set(flags) if not n & STATE} if given == STATE else ():
            raise RowError(flags.index(lacking), "the row has no `state`, though others have one")
        for position in (at for at, whole in enumerate(self.judged) if not whole):
            own, following = flags[position], self.after[position]
            if not own & ACTION and own & outcome:
                raise RowError(position, "the row has no `action`")
            if following >= 0 and not flags[following] & given:
                raise RowError(position, "the row has no `next_observation`")
            self.judged[position] = following >= 0

    def _in_order(self, text: bool, columns: Mapping[str, str]) -> Sequence[int]:
        """By episode or group, and within each by step or time."""
        flags, episodes = self.flags, self.episodes
        if self._times:
            self._times.extend([math.nan] * (len(flags) - len(self._times)))

        def matters(rows: list[int]) -> bool:
            return not self.ids and (text or not all(flags[row] & NEXT_STATE for row in rows))

        def ends(row: int) -> bool:
            return bool(flags[row] & DONE or not flags[row] & ACTION)

        by_episode = sorted(range(len(flags)), key=episodes.__getitem__)
        groups = [
            (self.names[n] if n >= 0 else None, n >= 0 and n not in self._groups, list(rows))
            for n, rows in groupby(by_episode, episodes.__getitem__)
        ]
        clock = Clock(self._steps, self._times, self.lines, columns, matters, ends, self._restarts)
        return array("i", chain.from_iterable(clock.ordered(groups)))

    def _note_marks(self, entry: LogLine) -> None:
        self.marked = True
        if entry.cut_off:
            self.flags[-1] |= DONE
            self._cut_and_done |= entry.done is True
            self._cut_alone |= entry.done is not True
        if entry.time_order is not None:
            times = self._times
            times.extend([math.nan] * (len(self.flags) - 1 - len(times)))
            self._tidy &= not (times and entry.time_order < times[-1])
            times.append(entry.time_order)

    def _agree(self, a: int, b: int, entry: Callable[[int], LogLine]) -> bool:
        """Whether one row may begin where another ended."""
        was, now = self.flags[a], self.flags[b]
        if was & NEXT_STATE and now & STATE:
            compare = get_format("json" if self.shape == "text" else self.shape).differences
            return not compare("action", Step(entry(a).next_state), Step(entry(b).state))
        if self.shape == "text" and was & REPLY and now & SEEN:
            return str(entry(a).next_observation).split() == str(entry(b).observation).split()
        return True

    def _note_items(self, *states: Any) -> None:
        for state in states:
            if type(state) is list:
                try:
                    self._items.update(state)
                except TypeError:
                    self._facts = False
            elif state is not None:
                self._facts = False
        if len(self._items) > _FACTS_HELD:
            self._facts = self.lists_of_text()
            self._items = set(sorted(self._items)[::10] if self._facts else ())

    def _note_ours(self, entry: LogLine) -> None:
        position, self._recorded = len(self.offsets), True
        if isinstance(entry.shape, str):
            if self.stated_shape not in (None, entry.shape):
                raise ValueError(f"the shape is {entry.shape}, and was {self.stated_shape} before")
            self.stated_shape = entry.shape
        if entry.state_id is not None:
            if type(entry.state_id) is not int or len(self.ids) != position:
                raise ValueError("`state_id` must be a whole number in every row, or in none")
            if (first := self.ids.setdefault(entry.state_id, position)) != position:
                raise ValueError(f"row {entry.state_id} is also on line {self.lines[first]}")


def _complete(flags: int, outcome: int) -> bool:
    return bool(flags & ACTION and flags & outcome)
