"""Small helpers for the values that the search handles."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from nextstate.core.equality import same_value
from nextstate.core.json_values import nested
from nextstate.util.generic import T

KINDS = {
    bool: "flag",
    int: "number",
    float: "number",
    str: "text",
    list: "list",
    dict: "object",
    tuple: "cell",
}
_LARGEST_CONSTANT = 100


def agree(one: object, other: object) -> bool:
    """Equality, but for rounding errors and the white space in a text of several lines."""
    if one == other:
        return (type(one) is bool) == (type(other) is bool)
    if type(one) is str:
        return type(other) is str and "\n" in other and one.split() == other.split()
    return same_value(one, other)


def as_list(value: object) -> list[Any]:
    """What is no list has no items."""
    return value if type(value) is list else []


def is_small(value: object) -> bool:
    """Whether a value has few enough parts to be a constant."""
    return not [*islice(nested(value), _LARGEST_CONSTANT, _LARGEST_CONSTANT + 1)]


def is_fixed_number(values: list[Any]) -> bool:
    """Whether many values are all the same integer."""
    return len(values) > 30 and type(values[0]) is int and values.count(values[0]) == len(values)


def spread(items: Iterable[T], most: int) -> list[T]:
    """An evenly spaced sample."""
    listed = list(items)
    if len(listed) <= most:
        return listed
    return [listed[n * len(listed) // most] for n in range(most)]
