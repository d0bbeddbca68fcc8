"""Things that move by their coordinates, and the items of lists that lie in their way."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

from nextstate.learner.synthesis.boards import state_path
from nextstate.learner.synthesis.expressions import STATE, Expr, const, field
from nextstate.learner.synthesis.operators import get
from nextstate.learner.synthesis.table import Column, Table

_SIDES = (0, 1), (1, 0), (0, -1), (-1, 0)

_Proposal = tuple[Expr, float]


def places(table: Table, headings: "Headings") -> Iterator[_Proposal]:
    """For a mover with two coordinates, the item of each list that is beside it or ahead of it."""
    for (mover, x, y), steps in headings.items():
        here = field(mover, x), field(mover, y)
        yield ("text", here[0], const(","), here[1]), 0.3
        ends: list[tuple[Expr, Expr, float]] = [(*here, 1.5)]
        for heading, offsets in steps:
            tables = [
                const({str(key): step[axis] for key, step in offsets.items()}) for axis in (0, 1)
            ]
            ahead = [
                ("plus", own, ("get", fixed, heading))
                for own, fixed in zip(here, tables, strict=True)
            ]
            ends.append((ahead[0], ahead[1], 0.3))
        for (dx, dy), times in product(_SIDES, (1, 2)) if not steps else ():
            moved = [
                ("plus", own, const(d * times)) if d else own
                for own, d in zip(here, (dx, dy), strict=True)
            ]
            ends.append((moved[0], moved[1], 0.5 * times))
        for one, other, cost in ends:
            yield from ((one, cost + 0.4), (other, cost + 0.4))
            for column in table.of_kind("list"):
                if state_path(column.expr):
                    yield from ((found, cost) for found in _items_at(column, (x, y), one, other))


def _items_at(column: Column, axes: tuple[Any, Any], one: Expr, other: Expr) -> Iterator[Expr]:
    """The item of a list that is at two coordinates, and its index."""
    items = [item for each in column.present("list", 20) for item in each]
    x, y = axes

    def have_axes(holders: list[Any]) -> bool:
        return all(type(get(each, x)) is type(get(each, y)) is int for each in holders)

    if items and have_axes(items):
        found = "first", ("where", ("where", column.expr, const(x), one), const(y), other)
        yield from (found, ("index", column.expr, found))
    for key in items[0] if items and type(items[0]) is dict else ():
        if have_axes([get(item, key) for item in items]):
            pair = ("items", one, other) if x == 0 else ("record", const(x), one, const(y), other)
            place = "locate", column.expr, const(key), pair
            yield from (place, ("get", column.expr, place))


Headings = dict[tuple[Expr, Any, Any], list[tuple[Expr, dict[Any, tuple[int, int]]]]]
"""For each mover and its two keys, any field that says which way it steps, with those steps."""


def find_movers(pairs: Sequence[tuple[Any, Any]]) -> Headings:
    """The parts of some states, each with its next, that have two numbers which step by one."""
    steps: dict[tuple[Expr, Any], list[tuple[int, Any]]] = defaultdict(list)
    jumps: Counter[tuple[Expr, Any]] = Counter()

    def visit(expr: Expr, old: Any, new: Any, depth: int) -> None:
        if type(old) is type(new) and (type(old) is dict or (type(old) is list and len(old) == 2)):
            keys = [
                k for k in (old if type(old) is dict else range(2)) if get(old, k) != get(new, k)
            ]
            for key in keys:
                one, other = get(old, key), get(new, key)
                if type(one) is type(other) is int and abs(one - other) == 1:
                    steps[expr, key].append((other - one, old))
                elif type(one) is type(other) is int:
                    jumps[expr, key] += 1
                elif depth < 2:
                    visit(field(expr, key), one, other, depth + 1)

    for old, new in pairs:
        visit(STATE, old, new, 0)
    both_ways = [
        key
        for key, own in steps.items()
        if len(own) >= 10 + 10 * jumps[key] and len({d for d, _ in own}) == 2
    ]
    found: Headings = {}
    for (mover, x), (same, y) in combinations(sorted(both_ways, key=repr), 2):
        if mover == same:
            moves = [((d, 0), old) for d, old in steps[mover, x]] + [
                ((0, d), old) for d, old in steps[mover, y]
            ]
            found[mover, x, y] = []
            for key in moves[0][1] if type(moves[0][1]) is dict else ():
                ways = {(str(get(old, key)), step) for step, old in moves}
                if len(ways) == len(dict(ways)) <= len(_SIDES):
                    found[mover, x, y].append((field(mover, key), dict(sorted(ways))))
    return found
