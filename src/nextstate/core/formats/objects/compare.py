"""Exact comparison of lists of objects, naming each object and property that differs."""

from collections.abc import Iterator, Sequence

from msgspec import UNSET

from nextstate.core.differences import Difference
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.state import Object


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
