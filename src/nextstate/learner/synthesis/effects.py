"""An expression for the next state as statements, which are easier to read.

A path is the expressions for the keys that lead to a part of the state.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from nextstate.learner.synthesis.expressions import NOTHING, STATE, Expr

Path = tuple[Expr, ...]


class Assign(NamedTuple):
    """A `value` of NOTHING deletes."""

    path: Path
    value: Expr


class Append(NamedTuple):
    path: Path
    items: Expr


class ForEach(NamedTuple):
    item: Expr
    keys: Expr
    body: "list[Effect]"


class If(NamedTuple):
    branches: "list[tuple[Expr, list[Effect]]]"
    default: "list[Effect]"


Effect = Assign | Append | ForEach | If


def place_at(path: Path) -> Expr:
    return reduce(lambda holder, key: ("get", holder, key), path, STATE)


def effects_of(value: Expr, path: Path = ()) -> list[Effect]:
    """The statements that turn the part of the state at a path into a value."""
    place = place_at(path)
    if value == place:
        return []
    match value:
        case "cases", *branches, default:
            pairs = zip(branches[::2], branches[1::2], strict=True)
            guarded = [(test, effects_of(own, path)) for test, own in pairs]
            return [If(guarded, effects_of(default, path))]
        case "put", onto, key, part if _edited(onto) == place:
            return effects_of(onto, path) + effects_of(part, (*path, key))
        case "put_each", onto, keys, ("lambda", item, part) if _edited(onto) == place:
            return [*effects_of(onto, path), ForEach(item, keys, effects_of(part, (*path, item)))]
        case "concat", start, items if start == place:
            return [Append(path, items)]
    return [Assign(path, value)]


def _edited(value: Expr) -> Expr:
    return _edited(value[1]) if value[0] in ("put", "put_each") else value


def expressions_in(effects: Sequence[Effect]) -> Iterator[Expr]:
    for effect in effects:
        match effect:
            case If(branches, default):
                for test, body in branches:
                    yield from (test, *expressions_in(body))
                yield from expressions_in(default)
            case ForEach(_, keys, body):
                yield from (keys, *expressions_in(body))
            case Assign(path, value) if value == NOTHING:
                yield place_at(path)
            case Assign(path, value) | Append(path, value):
                yield from (place_at(path), value)
