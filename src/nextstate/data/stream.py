"""The rows of any source, one at a time, for commands that need only a single pass."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from nextstate.core.transition import Transition
from nextstate.data.dataset import check_present, load_dataset
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.source import Data, Source
from nextstate.envs.registry import plain_names


class Found(NamedTuple):
    """A row, its file and line, and whether it lies on a path through the official layout."""

    row: Transition
    place: str
    official: bool


def stream_rows(
    data: Data | Source, games: Sequence[Any] | None = None, layout: Layout = AS_IT_IS
) -> Iterator[Found]:
    """It is an error if there are no rows, or none of a game."""
    if isinstance(data, str) and data == "builtin":
        dataset = load_dataset(data, games, layout=layout)
        return (Found(row, dataset.name, False) for row in dataset.rows)
    source = data if isinstance(data, Source) else Source(data, layout)
    return _source_rows(source, None if games is None else plain_names(games))


def _source_rows(source: Source, wanted: Sequence[str] | None) -> Iterator[Found]:
    present, log = set(), source.log
    rows = ((log.line(r.world, r.id), False, r) for r in log) if log else source.rows()
    for line, official, row in rows:
        present.add(row.world)
        if wanted is None or row.world in wanted:
            yield Found(row, f"{source.path}, line {line}", official)
    check_present(source.path, wanted or (), present)
