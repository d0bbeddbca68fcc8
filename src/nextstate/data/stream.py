"""The rows of any source, one at a time, for commands that need only a single pass."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nextstate.data.dataset import load_dataset, locate
from nextstate.data.rows import read_wire_rows
from nextstate.errors import NextstateError, unknown
from nextstate.games.registry import plain_names
from nextstate.state.transition import Row


class Found(NamedTuple):
    """A row, its file and line, and whether it lies on a path through the official layout."""

    row: Row
    place: str
    official: bool


def stream_rows(data: str, games: Sequence[str] | None = None) -> Iterator[Found]:
    """The rows of what `--data` can name. It is an error if there are none, or none of a game."""
    if data == "builtin":
        return (Found(row, data, False) for row in load_dataset(data, games).rows)
    wanted = None if games is None else plain_names(games)
    return _file_rows(locate(data)[0], wanted)


def _file_rows(path: Path, wanted: Sequence[str] | None) -> Iterator[Found]:
    present = set()
    for line, wire, row in read_wire_rows(path):
        present.add(row.game)
        if wanted is None or row.game in wanted:
            yield Found(row, f"{path}, line {line}", not wire.variant and wire.history is None)
    if not present:
        raise NextstateError(f"{path} holds no rows.")
    for game in wanted or ():
        if game not in present:
            raise NextstateError(f"{path}: {unknown('game', game, sorted(present))}")
