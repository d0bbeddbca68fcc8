"""Columns that lie inside an object, such as `truncated` in `info`, or TorchRL's `next`."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from nextstate.data.readers.columns import called, names_in
from nextstate.data.readers.values.cells import nested_value

_HOLDERS = ("info", "infos", "meta", "metadata", "next")
_OUTCOMES = ("reward", "done", "terminated", "truncated")
_BOUNDS = ("episode", "run", "session", "done", "terminated", "truncated", "last", "first")


def holders(sample: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> list[str]:
    """The keys of such objects. A log whose rows have their own outcomes needs none."""
    names = names_in(sample)
    if any(columns.get(k) in names or called(k, names) for k in ("next_state", "next_observation")):
        return []
    unread = [name for name in _HOLDERS if name in names and name not in columns.values()]
    return [n for n in unread if any(isinstance(nested_value(row.get(n)), dict) for row in sample)]


def named_paths(sample: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> list[str]:
    """The values of `--columns` that name a key of an object, as `info.won` does."""
    names = names_in(sample)
    return [path for path in columns.values() if path not in names and path.split(".")[0] in names]


def lifted(record: dict[str, Any], names: Sequence[str], paths: Sequence[str]) -> dict[str, Any]:
    """A copy with what the objects under `names` say of the episode, and of what followed."""
    record = copy(record)
    for path in paths:
        name, _, key = path.partition(".")
        if isinstance(inner := nested_value(record.get(name)), dict) and key in inner:
            record[path] = inner[key]
    for name in names:
        if not isinstance(inner := nested_value(record.get(name)), dict):
            continue
        if name == "next":
            record.update({k if k in _OUTCOMES else f"next_{k}": v for k, v in inner.items()})
        else:
            keys = (key for kind in _BOUNDS for key in called(kind, inner))
            record.update({f"{name}.{k}": inner[k] for k in keys if not isinstance(inner[k], dict)})
    return record
