"""Signs that a log's next row does not show a step's outcome, in columns that are not read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from nextstate.core.log_line import LogLine
from nextstate.data.readers.columns import NONE, called, flag, word
from nextstate.data.readers.values.cells import nested_value
from nextstate.data.readers.values.scalars import LEAST_TIME, Times, as_name, is_blank

_ID = re.compile(r"(?:(?i:(?:\A|[\W_])(?:id|uuid|uid|key|seed))|[a-z]I[dD])\Z")
_OF_A_STEP = re.compile(r"action|state|step|obs|tool|call|score|reward|return|total")
_ORDER = re.compile(
    r"unnamed0|indexlevel0|index|idx|id|row|rowid|[in]|order|frame|tick|date|iter(ation)?"
    r"|(global|total|env|num)(time)?steps?"
)
_OF_TIME = re.compile(r"time|date|clock|\Ats|(ts|at)\Z")
_ENDING = re.compile(
    r"(is|was|has|not|episode|game)?(done|end(ed)?|finish(ed)?|completed?|over|stop(ped)?|success"
    r"|solved|won|win|lost|failed|dead|alive|reset|start|continues?|cont|masks?|discounts?"
    r"|terminal|timeouts?|steptype|status|event|outcome|(end|stop|done|termination)reason)"
)


@dataclass
class _Watch:
    """A column's values, and the first line at which one changed within a supposed episode."""

    seen: set[str | None] = field(default_factory=set)
    runs: int = 0
    line: int = 0


class Doubts:
    """For a log without outcomes of its own. `unread` are the columns that nothing else reads."""

    def __init__(
        self,
        sample: Sequence[Mapping[str, Any]],
        unread: Sequence[str],
        read: set[str],
        given: Mapping[str, str],
    ) -> None:
        self._given = given
        self._orders: list[Times] = []
        self._ids: dict[str, _Watch] = {}
        self._endings: list[str] = []
        if not {"step", "time"} & {*read, *given}:
            times = [*called("step", unread), *called("time", unread)]
            for name in unread:
                values = [row[name] for row in sample if not is_blank(row.get(name))]
                if name in times or _ORDER.fullmatch(word(name)) or _are_times(name, values):
                    self._orders.append(Times(name, values))
        if "episode" not in {*read, *given}:
            bounded = {"step", "truncated"} & read
            if not (bounded or "done" in {*read, *given}):
                self._endings = [name for name in unread if _ENDING.fullmatch(word(name))]
            for name in unread:
                if _OF_A_STEP.search(word(name)) or _ENDING.fullmatch(word(name)):
                    continue
                nested = any(isinstance(nested_value(r.get(name)), dict | list) for r in sample)
                if _ID.search(name) or not (bounded or (nested and "done" in read)):
                    self._ids[name] = _Watch()
        self._rows = 0
        self._last: tuple[LogLine, Mapping[str, Any]] | None = None

    def __bool__(self) -> bool:
        return bool(self._orders or self._ids or self._endings)

    def add(self, line: int, entry: LogLine, row: Mapping[str, Any]) -> None:
        """Raises `ValueError` if the row may be older than the last, or follow an ending."""
        last, earlier = self._last or (LogLine(), {})
        self._last, self._rows = (entry, row), self._rows + 1
        joined = _follows(last, entry)
        for read in self._orders if joined else ():
            if _falls(read, earlier.get(read.column), row.get(read.column)):
                raise ValueError(
                    f"`{read.column}` falls here, so the row may not show the outcome of the one "
                    "above it. If that column orders the steps, give "
                    f"{self._flag('step', read.column)}. If the rows are in order, give "
                    f"{self._flag('step', NONE)}"
                )
        for name in self._endings if joined else ():
            if as_name(row.get(name)) != as_name(earlier.get(name)):
                raise ValueError(
                    f"`{name}` changes here, and may mark where episodes end or begin, so a reset "
                    "could be taken for an outcome. If it is true at an episode's last step, give "
                    f"{self._flag('done', name)}; if it marks them otherwise, add a column "
                    f"`episode`. If the log is one episode, give {self._flag('episode', NONE)}"
                )
        for name, watch in list(self._ids.items()):
            value = as_name(row.get(name))
            if self._rows == 1 or value != as_name(earlier.get(name)):
                if value in watch.seen and not _ID.search(name):
                    del self._ids[name]  # Such values come and go within an episode.
                watch.seen.add(value)
                watch.runs += 1
                watch.line = watch.line or (line if joined else 0)

    def episode_column(self) -> tuple[int, str] | None:
        """Once all rows are there: a line at which another episode may begin, and why."""
        for name, watch in self._ids.items():
            if watch.line and 2 * len(watch.seen) <= self._rows:
                return watch.line, (
                    f"`{name}` changes here, so the row may begin another episode, and not show "
                    f"the outcome of the one above it. If so, give {self._flag('episode', name)}"
                    f". If not, give {self._flag('episode', NONE)}"
                )
        return None

    def _flag(self, key: str, name: str) -> str:
        return flag({**self._given, key: name})


def _follows(last: LogLine, entry: LogLine) -> bool:
    """Whether a row would be taken for the outcome of the one before it."""
    if last.action is None or last.done or last.cut_off or entry.task not in (None, last.task):
        return False
    if last.step is not None and entry.step is not None and entry.step <= last.step:
        return False
    places = {(each.world, each.episode, each.episode_group) for each in (last, entry)}
    return len(places) == 1


def _are_times(name: str, values: Sequence[Any]) -> bool:
    """Dates under any name, or numbers as large as times under a name that suggests one."""
    read = Times(name, values)
    dated = all(isinstance(value, date) or ":" in str(value) for value in values)
    try:
        fits = bool(values) and all(read(value) >= LEAST_TIME for value in values)
    except ValueError:
        return False
    return fits and (dated or bool(_OF_TIME.search(word(name))))


def _falls(read: Times, earlier: Any, later: Any) -> bool:
    try:
        return not (is_blank(earlier) or is_blank(later)) and read(later) < read(earlier)
    except ValueError:
        return False
