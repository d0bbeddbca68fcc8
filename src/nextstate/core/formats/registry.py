"""The table of state formats. A format's name is its `shape`."""

from collections.abc import Iterable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nextstate.util.errors import unknown

if TYPE_CHECKING:
    from nextstate.core.state_format import StateFormat

FORMATS = {
    "objects": "nextstate.core.formats.objects.format:ObjectsFormat",
    "facts": "nextstate.core.formats.facts:FactsFormat",
    "json": "nextstate.core.formats.json:JsonFormat",
    "text": "nextstate.core.formats.text:TextFormat",
}
PLAIN = tuple(name for name in FORMATS if name != "objects")
"""The formats of logs and live worlds, which `--shape` can name."""


@cache
def get_format(name: str) -> "StateFormat":
    """A format by the name that rows, queries and worlds carry. `json:A,B` has unordered keys."""
    kind, _, keys = name.partition(":")
    if kind not in FORMATS or (keys and kind != "json"):
        raise unknown("shape", name, FORMATS)
    state_format: StateFormat = resolve_name(FORMATS[kind])(*filter(None, keys.split(",")))
    return state_format


def kind_of(name: str) -> str:
    """A shape's name without its unordered keys."""
    return name.partition(":")[0]


def unordered_keys(names: Iterable[str]) -> tuple[str, ...]:
    """The unordered keys of some shapes."""
    keys = {key for name in names for key in name.partition(":")[2].split(",")}
    return tuple(sorted(keys - {""}))


def shape_name(kind: str, unordered: Iterable[str] = ()) -> str:
    """What `--shape` and `--unordered` name. Only in JSON can order matter."""
    kind, _, own = kind.lower().partition(":")
    if kind not in PLAIN:
        raise unknown("shape", kind, PLAIN)
    keys = sorted({*unordered, *own.split(",")} - {""})
    return f"json:{','.join(keys)}" if keys and kind == "json" else kind
