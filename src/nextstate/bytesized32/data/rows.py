"""Reading games' rows in the authors' format, and noticing those that were padded with nulls."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from nextstate.bytesized32.data.store import ObjectStore, store_rows
from nextstate.bytesized32.engine.world import CONTAINER
from nextstate.bytesized32.games.registry import builtin_names
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.wire import WireRow, from_wire
from nextstate.core.transition import Transition
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, read_records
from nextstate.util.terminal import tell

_PADDED = (
    "every object has the same properties, some of them null, as when `datasets`, Arrow or Parquet "
    "has filled in those that an object lacks. That changes the truth, and real nulls can no "
    "longer be told from the filling. Use the original file, or turn each object's `properties` "
    "into JSON text (json.dumps) before it goes through such a tool"
)


def read_wire_rows(
    path: Path, texts: Iterable[tuple[int, str]] | None = None, warnings: list[str] | None = None
) -> Iterator[tuple[int, WireRow, Transition]]:
    """Stream (line number, the row as stored, the row), for callers that copy or locate rows."""
    warned = False
    for line, wire, row in _decoded(path, texts):
        if _looks_padded(row.before.state.objects):
            if _cannot_be_real(row):
                raise bad_json(path, line, _PADDED)
            if not warned:
                warning = f"Unless {row.world} is really so: {bad_json(path, line, _PADDED)}"
                tell(f"Warning: {warning}")
                if warnings is not None:
                    warnings.append(warning)
            warned = True
        yield line, wire, row


def open_saved_rows(path: Path) -> ObjectStore:
    """A run's own rows. They are what was asked, even if padded with nulls."""
    return store_rows(((line, row) for line, _, row in _decoded(path)), path)


def refuse_padded(row: Transition) -> None:
    """Refuse a row that was certainly padded."""
    if _looks_padded(row.format.as_objects(row.before)) and _cannot_be_real(row):
        raise NextstateError(f"{_PADDED}.")


def _decoded(
    path: Path, texts: Iterable[tuple[int, str]] | None = None
) -> Iterator[tuple[int, WireRow, Transition]]:
    for line, wire in read_records(path, WireRow, texts=texts):
        try:
            yield line, wire, from_wire(wire)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise bad_json(path, line, error) from None


def _looks_padded(objects: tuple[Object, ...]) -> bool:
    if len(objects) < 2:
        return False
    keys = objects[0].properties.keys()
    same_keys = all(item.properties.keys() == keys for item in objects)
    return same_keys and any(None in item.properties.values() for item in objects)


def _cannot_be_real(row: Transition) -> bool:
    """A world that we don't know may well give all its objects one set of properties."""
    return row.world in builtin_names() or any(
        item.properties.get(key, "") is None
        for item in row.before.state.objects
        for key in CONTAINER
    )
