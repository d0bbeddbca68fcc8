"""Proposals for things that move by their coordinates: the items of lists that lie in their way."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from nextstate.learner.synthesis.columns.shapes import state_path
from nextstate.learner.synthesis.expressions import STATE, Expr, const, field
from nextstate.learner.synthesis.operators import get
from nextstate.learner.synthesis.table import POSITION_SEPARATOR, Column, Proposal, Table

_SIDES = (0, 1), (1, 0), (0, -1), (-1, 0)

_Step = tuple[int, int]


class Mover(NamedTuple):
    """A part of the state with coordinates under the keys `x` and `y`.

    `headings` are any fields that say which way it steps, each with the step for each value.
    """

    expr: Expr
    x: str | int
    y: str | int
    headings: dict[Expr, dict[str, _Step]]


def find_movers(transitions: Sequence[tuple[Any, Any]]) -> list[Mover]:
    """From pairs of a state and the next: the parts that have two numbers which step by one."""
    steps: dict[tuple[Expr, Any], list[tuple[int, Any]]] = defaultdict(list)
    jumps: Counter[tuple[Expr, Any]] = Counter()
    for state, after in transitions:
        for holder, key, change, old in _changed_integers(STATE, state, after):
            if abs(change) == 1:
                steps[holder, key].append((change, old))
            else:
                jumps[holder, key] += 1
    frequent = (axis for axis, own in steps.items() if len(own) >= 10 + 10 * jumps[axis])
    two_way = [axis for axis in frequent if len({change for change, _ in steps[axis]}) == 2]
    movers = []
    for (holder, x), (other, y) in combinations(sorted(two_way, key=repr), 2):
        if holder == other:
            moves = [((change, 0), old) for change, old in steps[holder, x]]
            moves += [((0, change), old) for change, old in steps[holder, y]]
            movers.append(Mover(holder, x, y, _headings(holder, moves)))
    return movers


def _changed_integers(
    expr: Expr, old: Any, new: Any, depth: int = 2
) -> Iterator[tuple[Expr, Any, int, Any]]:
    """In objects and pairs: the holder's expression, the key, the change and the old holder."""
    if type(old) is type(new) and (type(old) is dict or (type(old) is list and len(old) == 2)):
        for key in old if type(old) is dict else range(2):
            one, other = get(old, key), get(new, key)
            if one != other and type(one) is type(other) is int:
                yield expr, key, other - one, old
            elif one != other and depth:
                yield from _changed_integers(field(expr, key), one, other, depth - 1)


def _headings(holder: Expr, moves: list[tuple[_Step, Any]]) -> dict[Expr, dict[str, _Step]]:
    headings, (_, first) = {}, moves[0]
    for key in first if type(first) is dict else ():
        ways = {(str(get(old, key)), step) for step, old in moves}
        if len(ways) == len(dict(ways)) <= len(_SIDES):
            headings[field(holder, key)] = dict(sorted(ways))
    return headings


def around_mover(table: Table, mover: Mover) -> Iterator[Proposal]:
    """Its position as a text, the places that it may step to, and the items of lists at those."""
    here = field(mover.expr, mover.x), field(mover.expr, mover.y)
    yield ("text", here[0], POSITION_SEPARATOR, here[1]), 0.3
    lists = [column for column in table.of_kind("list") if state_path(column.expr)]
    for (x, y), cost in _places(mover, here):
        yield from ((x, cost + 0.4), (y, cost + 0.4))
        yield from ((found, cost) for column in lists for found in _items_at(column, mover, x, y))


def _places(mover: Mover, here: Sequence[Expr]) -> Iterator[tuple[Sequence[Expr], float]]:
    """Its own place, and that ahead of it, or without a heading those up to two steps away."""
    yield here, 1.5
    for heading, steps in mover.headings.items():
        offsets = [const({way: step[axis] for way, step in steps.items()}) for axis in (0, 1)]
        yield [("plus", here[axis], ("get", offsets[axis], heading)) for axis in (0, 1)], 0.3
    if not mover.headings:
        for side, distance in product(_SIDES, (1, 2)):
            pairs = zip(here, side, strict=True)
            moved = [("plus", own, const(step * distance)) if step else own for own, step in pairs]
            yield moved, 0.5 * distance


def _items_at(column: Column, mover: Mover, x: Expr, y: Expr) -> Iterator[Expr]:
    """The item of a list that is at two coordinates, and its index."""
    items = [item for each in column.sample("list", 20) for item in each]
    x_key, y_key = const(mover.x), const(mover.y)

    def have_coordinates(holders: list[Any]) -> bool:
        return all(type(get(each, mover.x)) is type(get(each, mover.y)) is int for each in holders)

    if items and have_coordinates(items):
        found = "first", ("where", ("where", column.expr, x_key, x), y_key, y)
        yield from (found, ("index", column.expr, found))
    for key in items[0] if items and type(items[0]) is dict else ():
        if have_coordinates([get(item, key) for item in items]):
            position = ("items", x, y) if mover.x == 0 else ("record", x_key, x, y_key, y)
            place = "locate", column.expr, const(key), position
            yield from (place, ("get", column.expr, place))
