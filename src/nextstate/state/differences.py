"""Exact comparison of states, naming each object and property that differs."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import UNSET, Struct

from nextstate.state.values import Object, Progress

RELATIVE_TOLERANCE = 1e-6

Kind = Literal["missing", "extra", "name", "type", "property", "contains", "progress"]


class Difference(Struct, frozen=True, omit_defaults=True):
    """One disagreement. `expected` or `got` is `UNSET` where that side lacks the property.

    `key` is the property's name, or a key of the progress, or else the same word as `kind`.
    """

    kind: Kind
    key: str
    uuid: int | None = None
    name: str = ""
    expected: Any = UNSET
    got: Any = UNSET

    def __str__(self) -> str:
        return printable(self._sentence())

    def _sentence(self) -> str:
        if self.kind == "missing":
            return f"{self.name} is missing"
        if self.kind == "extra":
            return f"{self.name} should not be there"
        place = f"{self.name}: {self.key}" if self.name else self.key
        return f"{place} is {_shown(self.got)}, should be {_shown(self.expected)}"


def printable(text: str) -> str:
    """Text with any half of a surrogate pair spelt out, as no encoding can write one."""
    return text.encode("utf-8", "backslashreplace").decode()


def same_value(left: Any, right: Any) -> bool:
    """JSON equality in which numbers agree within 1e-6 relative, and a boolean is no number."""
    if left is right:
        return True
    if isinstance(left, bool) or isinstance(right, bool):
        return False
    if isinstance(left, dict):
        return (
            isinstance(right, dict)
            and left.keys() == right.keys()
            and all(
                value is right[key] or same_value(value, right[key]) for key, value in left.items()
            )
        )
    if isinstance(left, list | tuple):
        return (
            isinstance(right, list | tuple)
            and len(left) == len(right)
            and all(map(same_value, left, right))
        )
    if left == right:
        return True
    if isinstance(left, int | float) and isinstance(right, int | float):
        try:
            return math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE)
        except OverflowError:
            return False
    return False


def object_differences(expected: Sequence[Object], got: Sequence[Object]) -> list[Difference]:
    """Differences between two lists of objects, matched by uuid. No order matters."""
    if expected is got:
        return []
    found: list[Difference] = []
    unmatched: dict[int, Object] = {}
    repeated = []
    for item in got:
        if item.uuid in unmatched:
            repeated.append(item)
        else:
            unmatched[item.uuid] = item
    for true in expected:
        other = unmatched.pop(true.uuid, None)
        if other is None:
            found.append(Difference("missing", "missing", true.uuid, true.name))
        elif other is not true:
            found.extend(_within_object(true, other))
    extras = (*unmatched.values(), *repeated)
    return found + [Difference("extra", "extra", item.uuid, item.name) for item in extras]


def progress_differences(expected: Progress, got: Progress) -> list[Difference]:
    """Differences in the score and the two flags."""
    pairs = (
        ("score", expected.score, got.score),
        ("gameOver", expected.over, got.over),
        ("gameWon", expected.won, got.won),
    )
    return [
        Difference("progress", key, expected=true, got=other)
        for key, true, other in pairs
        if not same_value(true, other)
    ]


def _within_object(true: Object, other: Object) -> Iterator[Difference]:
    if true.name != other.name:
        yield Difference("name", "name", true.uuid, true.name, true.name, other.name)
    if true.type != other.type:
        yield Difference("type", "type", true.uuid, true.name, true.type, other.type)
    if not same_value(true.properties, other.properties):
        for key in true.properties | other.properties:
            left, right = true.properties.get(key, UNSET), other.properties.get(key, UNSET)
            if not same_value(left, right):
                yield Difference("property", key, true.uuid, true.name, left, right)
    if true.contains != other.contains and sorted(true.contains) != sorted(other.contains):
        held, claimed = list(true.contains), list(other.contains)
        yield Difference("contains", "contains", true.uuid, true.name, held, claimed)


def _shown(value: Any) -> str:
    return "absent" if value is UNSET else json.dumps(value, ensure_ascii=False, default=repr)
