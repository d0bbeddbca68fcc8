"""Finding the list that a target's items come from, by a part that identifies each."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from nextstate.learner.synthesis.expressions import Expr, field
from nextstate.learner.synthesis.operators import MISSING, first, get, values
from nextstate.learner.synthesis.table import Table, Target
from nextstate.learner.synthesis.values import as_list

Part = str | int | None
"""A key or an index in an item. None is the whole item."""
_ONLY_VALUE = -1
"""The value of an object that has one key, whatever that is."""


class Source(NamedTuple):
    """A list whose items have in one `part` what the target's have in their `target_part`."""

    expr: Expr
    part: Part = None
    target_part: Part = None


def find_sources(table: Table, target: Target, rows: list[int]) -> list[Source]:
    """The lists that hold the target's items in some rows, the likeliest first."""
    lists = [target[row] for row in rows]
    wanted = {part: [part_of_each(items, part) for items in lists] for part in _parts(lists)}
    variety = {part: len({repr(v) for own in wanted[part] for v in own}) for part in wanted}
    target_parts = sorted(wanted, key=lambda part: (part is not None, -variety[part]))[:4]
    bonus = {part: variety[part] * len(rows) / max(variety.values()) for part in target_parts}
    found = []
    for column in (column for column in table.of_kind("list") if column.operator != "pluck"):
        held, matches = [column.items(row) for row in rows], []
        for part in _parts(held):
            table.work.spend(5 * len(rows) * len(target_parts))
            offered = [part_of_each(items, part) for items in held]
            for own in target_parts:
                if score := _match(wanted[own], offered):
                    matches.append((score + bonus[own], Source(column.expr, part, own)))
        if matches:
            score, source = max(matches, key=lambda match: match[0])
            length = sum(map(len, held)) / len(rows)
            found.append((-score + 0.02 * length + 0.05 * column.cost, source))
    return [source for _, source in sorted(found, key=lambda pair: pair[0])]


def _match(wanted: list[list[Any]], offered: list[list[Any]]) -> float:
    """The rows where all wanted values are offered, and more if in order. 0 if under 90%."""
    pairs = list(zip(wanted, offered, strict=True))
    inside = sum(MISSING not in own and all(v in other for v in own) for own, other in pairs)
    if inside < 0.9 * len(pairs):
        return 0
    return inside + 0.5 * sum(indexes(*pair, in_order=True) is not None for pair in pairs)


def _parts(lists: Iterable[list[Any]]) -> list[Part]:
    """Those that may identify the items of some lists."""
    items = [item for each in lists for item in each[:3]]
    keys = [key for item in items if type(item) is dict for key in item]
    if len(keys) == len(items) and len(set(keys)) > 8:
        return [None, _ONLY_VALUE]
    of_pairs = [0, 1] if set(map(type, items)) == {list} else []
    return [None, *list(dict.fromkeys(keys))[:12], *of_pairs]


def part_of_each(items: Any, part: Part) -> list[Any]:
    if part is None:
        return as_list(items)
    return [first(values(i)) if part == _ONLY_VALUE else get(i, part) for i in as_list(items)]


def part_of(item: Expr, part: Part) -> Expr:
    if part is None:
        return item
    return ("first", ("values", item)) if part == _ONLY_VALUE else field(item, part)


def indexes(wanted: list[Any], among: list[Any], in_order: bool) -> list[int] | None:
    """Where each of some values is among others, if they all are."""
    found: list[int] = []
    for value in wanted:
        start = found[-1] + 1 if in_order and found else 0
        free = (at for at in range(start, len(among)) if among[at] == value and at not in found)
        if (at := next(free, None)) is None:
            return None
        found.append(at)
    return found
