"""The episode so far for rows of text, without reading it again for each row."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nextstate.core.actions import action_text
from nextstate.core.log_line import LogLine
from nextstate.data.readers.episodes.index import EpisodeIndex

_MOST_BYTES = 50_000_000
_BYTES_A_TURN = 500

Turn = dict[str, Any]


class _Known(NamedTuple):
    """A row's history is the first `length` of `turns`, a list that its episode's rows share."""

    turns: list[Turn]
    length: int
    own: Turn


class Histories:
    """Keeps the turns of recent episodes, as rows may be asked for in any order."""

    def __init__(self) -> None:
        self._episodes: dict[tuple[EpisodeIndex, int], dict[int, _Known]] = {}
        self._size = 0

    def before(
        self, sheet: EpisodeIndex, position: int, read: Callable[[int], LogLine]
    ) -> list[Turn]:
        """The turns before a row's action. `read` gives the row at any position."""
        episode = sheet, sheet.episodes[position]
        known = self._episodes.setdefault(episode, {})
        if self._size > _MOST_BYTES:
            self._episodes, self._size = {episode: known}, 0
        missing, at = [], position
        while at >= 0 and at not in known:
            missing.append(at)
            at = sheet.before[at]
        for at in reversed(missing):
            known[at] = _following(known.get(sheet.before[at]), read(at))
            self._size += _bytes(known[at])
        if (following := sheet.after[position]) < 0 or not sheet.judged[following]:
            # Rows are mostly asked for in order, and then the episode is not needed again.
            self._size = max(0, self._size - sum(map(_bytes, self._episodes.pop(episode).values())))
        return known[position].turns[: known[position].length]


def as_text(observation: Any) -> str:
    """An observation of any kind, as text."""
    return "" if observation is None else action_text(observation)


def _bytes(known: _Known) -> int:
    return _BYTES_A_TURN + len(known.own["observation"])


def _following(earlier: _Known | None, entry: LogLine) -> _Known:
    if entry.history:
        turns = [*entry.history]
    else:
        turns, last = (earlier.turns, earlier.own) if earlier else ([], {"observation": ""})
        if entry.observation is not None:
            last = last | {"observation": as_text(entry.observation)}
        turns.append(last)
    own = {"action": entry.action, "observation": as_text(entry.next_observation)}
    return _Known(turns, len(turns), own)
