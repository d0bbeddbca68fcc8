"""Signs that a log's next row does not show a step's outcome, in columns that are not read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nextstate.data.logs.columns import NONE, called, flag, word
from nextstate.data.logs.scalars import Times, as_name, is_blank
from nextstate.state.plain.entries import LogLine

_ID = re.compile(r"(?:(?i:(?:\A|[\W_])(?:id|uuid|uid|key|seed))|[a-z]I[dD])\Z")
_OF_A_STEP = re.compile(r"action|state|step|obs|tool|call|score|reward|return|total")
_ORDER = re.compile(r"unnamed0|indexlevel0|index|idx|id|row|rowid|n|order|frame|tick|date")


@dataclass
class _Watch:
    """A column's values, and the first line at which one changed within a supposed episode."""

    seen: set[str | None] = field(default_factory=set)
    runs: int = 0
    line: int = 0


class Doubts:
    """For a log without outcomes of its own. `unread` are the columns that nothing else reads."""

    def __init__(self, unread: Sequence[str], read: set[str], given: Mapping[str, str]) -> None:
        self._given = given
        self._orders: list[Times] = []
        self._ids: dict[str, _Watch] = {}
        if not {"step", "time"} & {*read, *given}:
            times = [*called("step", unread), *called("time", unread)]
            self._orders = [Times(n, ()) for n in unread if n in times or _ORDER.fullmatch(word(n))]
        if "episode" not in {*read, *given}:
            bounded = {"step", "done", "truncated"} & read
            self._ids = {
                name: _Watch()
                for name in unread
                if not _OF_A_STEP.search(word(name)) and (_ID.search(name) or not bounded)
            }
        self._rows = 0
        self._last: tuple[LogLine, Mapping[str, Any]] | None = None

    def __bool__(self) -> bool:
        return bool(self._orders or self._ids)

    def add(self, line: int, entry: LogLine, row: Mapping[str, Any]) -> None:
        """Raises `ValueError` if the row seems to be older than the one before it."""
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


def _falls(read: Times, earlier: Any, later: Any) -> bool:
    try:
        return not (is_blank(earlier) or is_blank(later)) and read(later) < read(earlier)
    except ValueError:
        return False
