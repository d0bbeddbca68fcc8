"""Columns that lie inside an object, such as `truncated` in `info`, or TorchRL's `next`."""

from copy import copy

from nextstate.data.readers.names import columns_for
from nextstate.data.readers.records import RecordStream, Row, column_names
from nextstate.data.readers.values.cells import nested_value

_OBJECTS = ("info", "infos", "meta", "metadata", "next")
_OUTCOMES = ("reward", "done", "terminated", "truncated")
_MARKERS = ("episode", "run", "session", "done", "terminated", "truncated", "last", "first")


def lift(stream: RecordStream) -> RecordStream:
    """Copy out what usual objects say of episodes and outcomes, and what `--columns` names."""
    names = column_names(stream.sample)
    objects = _usual_objects(stream, names)
    paths = [p for p in stream.given.values() if p not in names and p.split(".")[0] in names]
    if not (objects or paths):
        return stream

    def lifted(record: Row, _: int) -> list[Row]:
        row = copy(record)
        for path in paths:
            name, key = path.split(".", 1)
            if key in (inner := _object(record, name)):
                row[path] = inner[key]
        for name in objects:
            row.update(_usual_columns(name, _object(record, name)))
        return [row]

    return stream.flat_map(lifted)


def _usual_objects(stream: RecordStream, names: list[str]) -> list[str]:
    """A log whose rows have their own outcomes needs none."""
    for key in ("next_state", "next_observation"):
        if stream.given.get(key) in names or columns_for(key, names):
            return []
    return [
        name
        for name in _OBJECTS
        if name not in stream.given.values()
        and any(isinstance(nested_value(row.get(name)), dict) for row in stream.sample)
    ]


def _usual_columns(name: str, inner: Row) -> Row:
    if name == "next":
        return {key if key in _OUTCOMES else f"next_{key}": value for key, value in inner.items()}
    keys = (key for kind in _MARKERS for key in columns_for(kind, inner))
    return {f"{name}.{key}": inner[key] for key in keys if not isinstance(inner[key], dict)}


def _object(record: Row, name: str) -> Row:
    inner = nested_value(record.get(name))
    return inner if isinstance(inner, dict) else {}
