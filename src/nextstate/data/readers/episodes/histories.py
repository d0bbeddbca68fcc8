"""The episode so far for rows of text, without reading it again for each row."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nextstate.core.actions import action_text
from nextstate.core.json_values import Json
from nextstate.core.log_line import LogLine
from nextstate.data.readers.episodes.index import EpisodeIndex

_MAX_BYTES = 50_000_000
_BYTES_PER_TURN = 500

Turn = dict[str, Any]


class _History(NamedTuple):
    """A row's history is the first `length` of `turns`, a list that its episode's rows share."""

    turns: list[Turn]
    length: int
    own: Turn


class Histories:
    """Keeps the turns of recent episodes, as rows may be asked for in any order."""

    def __init__(self) -> None:
        self._episodes: dict[tuple[EpisodeIndex, int], dict[int, _History]] = {}
        self._size = 0

    def before(
        self, index: EpisodeIndex, position: int, read: Callable[[int], LogLine]
    ) -> list[Turn]:
        """The turns before a row's action. `read` gives the row at any position."""
        episode = index, index.episodes[position]
        known = self._episodes.setdefault(episode, {})
        if self._size > _MAX_BYTES:
            self._episodes = {episode: known}
            self._size = 0
        missing, at = [], position
        while at >= 0 and at not in known:
            missing.append(at)
            at = index.before[at]
        for at in reversed(missing):
            known[at] = _extended(known.get(index.before[at]), read(at))
            self._size += _bytes(known[at])
        if (following := index.after[position]) < 0 or not index.judged[following]:
            # Rows are mostly asked for in order, and then the episode is not needed again.
            self._size = max(0, self._size - sum(map(_bytes, self._episodes.pop(episode).values())))
        return known[position].turns[: known[position].length]


def as_text(observation: Json) -> str:
    """An observation of any kind, as text."""
    return "" if observation is None else action_text(observation)


def _bytes(known: _History) -> int:
    return _BYTES_PER_TURN + len(known.own["observation"])


def _extended(earlier: _History | None, entry: LogLine) -> _History:
    if entry.history:
        turns = [*entry.history]
    else:
        turns = earlier.turns if earlier else []
        last = earlier.own if earlier else {"observation": ""}
        if entry.observation is not None:
            last = last | {"observation": as_text(entry.observation)}
        turns.append(last)
    own = {"action": entry.action, "observation": as_text(entry.next_observation)}
    return _History(turns, len(turns), own)
