"""The rows of any source, one at a time, for commands that need only a single pass."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nextstate.data.dataset import Data, check_present, load_dataset, locate
from nextstate.data.rows import read_wire_rows
from nextstate.state.transition import Row
from nextstate.worlds.registry import plain_names


class Found(NamedTuple):
    """A row, its file and line, and whether it lies on a path through the official layout."""

    row: Row
    place: str
    official: bool


def stream_rows(data: Data, games: Sequence[Any] | None = None) -> Iterator[Found]:
    """It is an error if there are no rows, or none of a game."""
    if data == "builtin" or not isinstance(data, str | Path):
        dataset = load_dataset(data, games)
        return (
            Found(row, dataset.name, False) for row in dataset.rows if row.game in dataset.games
        )
    return _file_rows(locate(data)[0], None if games is None else plain_names(games))


def _file_rows(path: Path, wanted: Sequence[str] | None) -> Iterator[Found]:
    present = set()
    for line, wire, row in read_wire_rows(path):
        present.add(row.game)
        if wanted is None or row.game in wanted:
            yield Found(row, f"{path}, line {line}", not wire.variant and wire.history is None)
    check_present(path, wanted or (), present)
