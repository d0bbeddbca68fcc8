"""Putting a row together from its own line of a log and those around it."""

from array import array
from collections import defaultdict
from typing import IO, Any

import msgspec
from msgspec import Struct

from nextstate.core.actions import action_text
from nextstate.core.formats.base import get_json_based_format
from nextstate.core.formats.text import Turn, turn
from nextstate.core.json_values import Json
from nextstate.core.log_line import LogLine, decode_line
from nextstate.core.transition import Transition
from nextstate.data.readers.episodes.index import EpisodeIndex

_TEXTS = str, type(None)
_MAX_BYTES = 50_000_000
_BYTES_PER_TURN = 500


class RowReader:
    """Reads one world's rows, by their position in its `index`, from a file of `LogLine`s."""

    def __init__(self, file: IO[bytes], histories: "Histories") -> None:
        self.index = EpisodeIndex()
        self._file, self._histories = file, histories
        self._latest: tuple[int, object, object] = -1, None, None
        """The position of the entry that was read last, and its next state and observation."""
        self._task_rows: array[int] | None = None
        """For each row, the earlier row in which to look for its task, or -1."""

    def row(self, position: int, row_id: int) -> Transition:
        """A row that can be judged, once the index is linked."""
        index, entry = self.index, self.entry(position)
        entry.shape, entry.state_id = index.shape, row_id
        entry.episode = entry.episode or index.name(index.episodes[position])
        if index.is_text:
            self._add_history(position, entry)
        elif entry.next_state is None:
            following = self.entry(index.after[position])
            entry.next_state = following.state
            entry.next_observation = entry.next_observation or following.observation
        if not (type(entry.observation) in _TEXTS and type(entry.next_observation) in _TEXTS):
            entry.observation = _as_text(entry.observation)
            entry.next_observation = _as_text(entry.next_observation)
        if entry.task is None and index.before[position] >= 0 and index.has_tasks:
            entry.task = self._task(position)
        if entry.cut_off and index.done_counts_truncation:
            entry.done = False  # No simulator can know of a time limit.
        return get_json_based_format(entry.shape).from_line(entry)

    def exchange(self, position: int) -> "Exchange":
        """A row's action and reply. It is quicker than `row`, as no state is built."""
        self._file.seek(self.index.offsets[position])
        line = _decode_exchange(self._file.readline())
        if line.next_observation is None and (following := self.index.after[position]) >= 0:
            line.next_observation = self.entry(following).observation
        line.next_observation = _as_text(line.next_observation)
        return line

    def entry(self, position: int) -> LogLine:
        """A line, with what it left out as a repeat of the line before."""
        entry = self._line(position)
        if entry.goes_on and position:
            latest, entry.state, entry.observation = self._latest
            if latest != position - 1:
                previous = self._line(position - 1)
                entry.state, entry.observation = previous.next_state, previous.next_observation
        self._latest = position, entry.next_state, entry.next_observation
        return entry

    def _line(self, position: int) -> LogLine:
        self._file.seek(self.index.offsets[position])
        return decode_line(self._file.readline())

    def _task(self, position: int) -> str | None:
        """A task that is written once holds for the rest of its episode."""
        if self._task_rows is None:
            self._task_rows = array("i", self.index.before)
        passed, task = [position], None
        earlier = self._task_rows[position]
        while earlier >= 0 and not (task := self._line(earlier).task):
            passed.append(earlier)
            earlier = self._task_rows[earlier]
        for each in passed:
            self._task_rows[each] = earlier
        return str(task) if task else None

    def _add_history(self, position: int, entry: LogLine) -> None:
        """Give a row of text its reply, and the episode so far."""
        if entry.next_observation is None:
            entry.next_observation = self.entry(self.index.after[position]).observation
        if entry.history:
            return
        entry.history = self._histories.before(self, position, entry)
        entry.observation = entry.history[-1]["observation"]


class Exchange(Struct, gc=False):
    """Some keys of a `LogLine`."""

    action: Json = None
    next_observation: Any = None
    error: object = None
    told: list[dict[str, str]] | None = None
    task: object = None
    observation: object = None


_decode_exchange = msgspec.json.Decoder(Exchange).decode


class _History(Struct, gc=False):
    """A row's history is the first `length` of `turns`, a list that its episode's rows share."""

    turns: list[Turn]
    length: int
    own: Turn


class Histories:
    """Keeps the turns of recent episodes, as rows may be asked for in any order."""

    def __init__(self) -> None:
        self._episodes: dict[tuple[RowReader, int], dict[int, _History]] = defaultdict(dict)
        self._size = 0
        """About how many bytes have been added since the episodes were last dropped."""

    def before(self, rows: RowReader, position: int, entry: LogLine) -> list[Turn]:
        """The turns before the action of the `entry` at a position."""
        index = rows.index
        episode = rows, index.episodes[position]
        known = self._episodes[episode]
        if self._size > _MAX_BYTES:
            self._episodes, self._size = defaultdict(dict, {episode: known}), 0
        missing, at = [], position
        while at >= 0 and at not in known:
            missing.append(at)
            at = index.before[at]
        history = known.get(at)
        for at in reversed(missing):
            history = known[at] = _extended(history, entry if at == position else rows.entry(at))
            self._size += _BYTES_PER_TURN + len(history.own["observation"])
        if (following := index.after[position]) < 0 or not index.judged[following]:
            del self._episodes[episode]  # Rows are mostly asked for in order.
        return known[position].turns[: known[position].length]


def _as_text(observation: Json) -> str:
    return "" if observation is None else action_text(observation)


def _extended(earlier: _History | None, entry: LogLine) -> _History:
    if entry.history:
        turns = [*entry.history]
    else:
        turns = earlier.turns if earlier else []
        last: Turn = earlier.own if earlier else {"observation": ""}
        if entry.observation is not None and entry.observation != last["observation"]:
            last = last | {"observation": _as_text(entry.observation)}
        turns.append(last | {"told": entry.told} if entry.told else last)
    own = turn(entry.action, _as_text(entry.next_observation), entry.error is True)
    return _History(turns, len(turns), own)
