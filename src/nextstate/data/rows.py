"""Files of rows: one transition a line of JSON."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Protocol, TypeGuard

import msgspec
from msgspec import Struct

from nextstate.bytesized32.engine.world import CONTAINER
from nextstate.bytesized32.games.registry import builtin_names
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.wire import WireRow, from_wire
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Serializable
from nextstate.core.rules import Rules
from nextstate.core.transition import Transition, load_transition
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, read_records, to_json
from nextstate.util.terminal import tell

_PADDED = (
    "every object has the same properties, some of them null, as when `datasets`, Arrow or Parquet "
    "has filled in those that an object lacks. That changes the truth, and real nulls can no "
    "longer be told from the filling. Use the original file, or turn each object's `properties` "
    "into JSON text (json.dumps) before it goes through such a tool"
)


class CarriedRules(Struct, frozen=True):
    """What a row from `load_rows` has beside its transition."""

    rules: Rules | None = None
    rules_source: str = ""


class PublicRow(Protocol):
    """What this layer needs of a `Row`."""

    @property
    def rules(self) -> Rules | None: ...

    @property
    def rules_source(self) -> str: ...

    def transition(self) -> Transition: ...


def rows_in_memory(items: Iterable[object]) -> Iterator[tuple[int, Transition, CarriedRules]]:
    """`Row`s, transitions, or dicts as in a file of rows, each after its number from 1."""
    for number, item in enumerate(items, 1):
        try:
            row, carried = _in_memory(item)
        except NextstateError as error:
            raise NextstateError(f"Item {number} of the rows: {error}") from None
        yield number, row, carried


def _in_memory(item: object) -> tuple[Transition, CarriedRules]:
    if isinstance(item, Transition):
        return item, CarriedRules()
    if _is_public(item):
        return item.transition(), CarriedRules(item.rules, item.rules_source)
    if not isinstance(item, dict):
        raise NextstateError(f"It is a {type(item).__name__}, not a Row or a dict.")
    try:
        text = to_json(item)
        row, carried = load_transition(text), msgspec.json.decode(text, type=CarriedRules)
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise NextstateError(f"This is not the JSON of a Row: {error}.") from None
    if _looks_padded(row.format.as_objects(row.before)) and _cannot_be_real(row):
        raise NextstateError(f"{_PADDED}.")
    return row, carried


def is_row(item: object) -> bool:
    """Whether an item is a public `Row`, or a `Transition`."""
    return isinstance(item, Transition) or _is_public(item)


def _is_public(item: object) -> TypeGuard[PublicRow]:
    return isinstance(item, Serializable) and hasattr(item, "transition")


def read_wire_rows(
    path: Path, texts: Iterable[tuple[int, str]] | None = None, warnings: list[str] | None = None
) -> Iterator[tuple[int, WireRow, Transition]]:
    """Stream (line number, the row as stored, the row), for callers that copy or locate rows."""
    warned = False
    for line, wire in read_records(path, WireRow, texts=texts):
        try:
            row = from_wire(wire)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise bad_json(path, line, error) from None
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


def read_stored_rows(path: Path) -> Iterator[tuple[int, Transition]]:
    """A run's own rows with their lines. They are what was asked, even if padded with nulls."""
    for line, text in read_records(path, msgspec.Raw):
        try:
            yield line, get_format("objects").load(bytes(text))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise bad_json(path, line, error) from None


def _looks_padded(objects: tuple[Object, ...]) -> bool:
    if len(objects) < 2:
        return False
    keys = objects[0].properties.keys()
    for item in objects:
        if item.properties.keys() != keys:
            return False
    return any(None in item.properties.values() for item in objects)


def _cannot_be_real(row: Transition) -> bool:
    """A world that we don't know may well give all its objects one set of properties."""
    return row.world in _our_games() or any(
        item.properties.get(key, "") is None
        for item in row.before.state.objects
        for key in CONTAINER
    )


_our_games = cache(builtin_names)
