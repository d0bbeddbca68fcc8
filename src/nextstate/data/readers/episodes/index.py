"""One world's rows of a log, in a few bytes each: where they lie, and which follows which."""

import math
from array import array
from collections.abc import Iterable, Iterator
from itertools import compress
from operator import neg, xor
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from nextstate.core.formats.facts import look_like_facts
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode
from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.core.tools.criteria import Criteria
from nextstate.data.readers.values.scalars import MIN_TIMESTAMP

ACTION, STATE, NEXT_STATE, OBSERVATION, NEXT_OBSERVATION, DONE, NEW_TASK, JOINS = (
    1 << bit for bit in range(8)
)
"""What a row has. `JOINS` says that it begins just as the world's row before it ended."""
_MAX_FACTS = 50_000
_MAX_INPUTS = 200_000


class RowError(ValueError):
    """What is wrong with the row at a position."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


class _Message(Struct):
    role: str
    content: str


class _Turn(Struct):
    observation: str
    told: list[_Message] = []


class _OwnKeys(Struct, gc=False):
    """The types of the keys that nextstate writes, as someone may have edited its lines."""

    state_id: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None
    history: Annotated[list[_Turn], Meta(min_length=1)] | None
    episode_group: str | None
    time_order: float | None
    told: list[_Message] | None
    criteria: Criteria | None


class EpisodeIndex:
    """Arrays with an item for each row, by its position. `add` fills them, and `Linker` links."""

    def __init__(self) -> None:
        self.shape = ""
        self.is_text = False
        """Whether the shape has no state, so that rows are judged on their observations."""
        self.flags = bytearray()
        self.lines, self.offsets = array("q"), array("q")
        self.steps = array("d")
        """NaN for a row that has none."""
        self.times = array("d")
        """The same, but it ends at the last row that has one."""
        self.episodes = array("i")
        """A position in `names`, or for an unnamed episode the complement of its first row's."""
        self.names: list[str] = []
        self.groups: set[int] = set()
        """The `names` that are of a group of episodes, and then stand for its first one."""
        self.ids: dict[int, int] = {}
        """The position of each `state_id`, where rows bring their own."""
        self.in_order = True
        """Whether each episode's rows stand together, oldest first."""
        self.recorded = False
        """Whether nextstate wrote the rows."""

        self.before, self.after = array("i"), array("i")
        """Once linked, a row's neighbours in its episode, or -1."""
        self.judged = bytearray()
        """Once linked, whether a row has an action and an outcome."""
        self.broken: list[int] = []
        """The rows that don't begin where the step before them ended."""

        self.marked = False
        """Whether any row has a time, a group or a truncation."""
        self.has_tasks = False
        self._stated_shape: str | None = None
        self.facts = ListItems()
        self._cut_and_done = self._cut_alone = False
        self.numbers: dict[str, int] = {}
        """Until linked, the position of each name in `names`."""
        self._last = LogLine()
        self._last_name: str | None = None
        self._last_next_state = b"null"
        self._states, self._actions, self._outcomes = array("q"), array("q"), array("q")
        """Hashes of each row's parts, as they are written."""

    def add(self, entry: LogLine, line: int, offset: int) -> bytes:
        """Note the next row. Returns its JSON, without what it repeats of the last."""
        last, self._last = self._last, entry
        if entry.goes_on:
            entry.state, entry.observation = last.next_state, last.next_observation
        flags = _flags(entry, last)
        self.flags.append(flags)
        if self.facts.possible:
            self.facts.add(entry.next_state)
            if not flags & JOINS:
                self.facts.add(entry.state)
        if entry.log_format is not None:
            self._note_own_keys(entry)
        if entry.time_order is not None or entry.cut_off or entry.episode_group:
            self._note_marks(entry)
        step = entry.step
        if step is None or (entry.time_order is not None and step >= MIN_TIMESTAMP):
            step = math.nan
        self.episodes.append(self._episode_number(entry, step))
        self.steps.append(step)
        self.offsets.append(offset)
        self.lines.append(line)
        entry.log_format, entry.goes_on = LOG_FORMAT, None
        state, next_state = encode(entry.state), encode(entry.next_state)
        if flags & STATE:
            self._states.append(hash(state))
            self._actions.append(hash(encode(entry.action)))
            rest = encode((entry.reward, entry.done, entry.next_observation))
            self._outcomes.append(hash((next_state, rest)))
        # `JOINS` goes by `==`, which takes 1 for true, and keys in any order.
        if flags & JOINS and state == self._last_next_state:
            seen, said = entry.observation, last.next_observation
            if seen == said and (type(seen) is str or encode(seen) == encode(said)):
                entry.state, entry.observation, entry.goes_on = None, None, True
        self._last_next_state = next_state
        return encode(entry)

    def set_shape(self, shape: str) -> None:
        self.shape, self.is_text = shape, not get_format(shape).has_state

    def may_conflict(self) -> bool:
        """Once linked: whether inputs that are written alike have outcomes that are not."""
        outcomes: Iterable[int] = self._outcomes
        if not self.all_have(NEXT_STATE):
            following = (self._states[at] if at >= 0 else 0 for at in self.after)
            outcomes = map(xor, outcomes, following)
        seen: dict[int, int] = {}
        rows = zip(map(xor, self._states, map(neg, self._actions)), outcomes, strict=True)
        for key, outcome in compress(rows, self.judged):
            look_up = seen.setdefault if len(seen) < _MAX_INPUTS else seen.get
            if look_up(key, outcome) != outcome:
                return True
        return False

    def guess(self) -> str:
        """The shape, by all the states."""
        if self._stated_shape:
            return self._stated_shape
        if not self.any_has(STATE | NEXT_STATE):
            return "text"
        return "facts" if self.facts.all_text() and look_like_facts(self.facts.items) else "json"

    @property
    def done_counts_truncation(self) -> bool:
        """Whether `done` was written as `terminated or truncated`."""
        return self._cut_and_done and not self._cut_alone

    def all_have(self, flags: int) -> bool:
        return all(own & flags == flags for own in set(self.flags))

    def any_has(self, flags: int) -> bool:
        return any(own & flags for own in set(self.flags))

    def has_replies(self) -> bool:
        """Whether rows with states have a text after their action, or the rows after them do."""
        return any(
            own & NEXT_OBSERVATION or own & (OBSERVATION | NEXT_STATE) == OBSERVATION
            for own in set(self.flags)
        )

    def has_all_outcomes(self) -> bool:
        """Whether no row needs any other."""
        return self.all_have(NEXT_STATE) and not self.is_text and not self.has_tasks

    def name(self, episode: int) -> str:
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
        number = self.numbers.setdefault(name, len(self.names))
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
        msgspec.convert(entry, _OwnKeys, from_attributes=True)
        position = len(self.offsets)
        self.recorded = True
        if isinstance(entry.shape, str):
            if self._stated_shape not in (None, entry.shape):
                raise ValueError(f"the shape is {entry.shape}, and was {self._stated_shape} before")
            self._stated_shape = entry.shape
        if entry.state_id is not None:
            if len(self.ids) != position:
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


class ListItems:
    """Collects the items of states, for as long as they all are lists."""

    def __init__(self) -> None:
        self.possible = True
        self.items: set[str] = set()

    def add(self, state: object) -> None:
        """Note a state, or nothing for None."""
        if type(state) is list:
            try:
                self.items.update(state)
            except TypeError:
                self.possible = False
        elif state is not None:
            self.possible = False
        if len(self.items) > _MAX_FACTS:
            self.possible = self.all_text()
            self.items = set(sorted(self.items)[::10]) if self.possible else set()

    def all_text(self) -> bool:
        """Whether every state is a list of strings."""
        return self.possible and all(type(item) is str for item in self.items)
