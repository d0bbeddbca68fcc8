"""`Reading`: what reading a log found out about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nextstate.core.log_line import LogLine
from nextstate.data.readers.episodes.index import EpisodeIndex
from nextstate.data.readers.episodes.unread import UnreadColumns


@dataclass
class Reading:
    """Filled in while a log is read."""

    given: Mapping[str, str] = field(default_factory=dict)
    """`--columns`."""
    columns: dict[str, str] = field(default_factory=dict)
    """The column of each of our keys that the log has."""
    markers: set[str] = field(default_factory=set)
    """Which of `episode`, `group`, `step`, `time` and `done` the columns give."""
    implied: set[str] = field(default_factory=set)
    """Those of `episode`, `step` and `done` that were found under another name."""
    unread: UnreadColumns | None = None
    """Kept only where outcomes are taken from the following rows."""
    warnings: list[str] = field(default_factory=list)

    def check_links(self, world: str, index: EpisodeIndex, read: Callable[[int], LogLine]) -> None:
        """Raises `RowError` if a row that is taken for an outcome may not be one."""
        if self.unread is None or max(index.after) < 0:
            return
        columns = self.unread.of(world)
        if index.in_order and not columns:
            return
        from nextstate.data.readers.episodes.ambiguity import AmbiguityCheck  # NumPy loads slowly.
        from nextstate.data.readers.episodes.links import Links

        def state_at(position: int) -> object:
            entry = read(position)
            return entry.observation if entry.state is None else entry.state

        links = Links(index.before, index.after)
        AmbiguityCheck(links, state_at, self.markers, self.given).run(columns)
