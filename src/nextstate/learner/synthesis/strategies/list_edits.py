"""A list as another with items added or removed."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from nextstate.learner.synthesis.expressions import NOTHING, Expr, const
from nextstate.learner.synthesis.operators import get, surplus
from nextstate.learner.synthesis.strategies.selections import picked, selected
from nextstate.learner.synthesis.strategies.sources import Source
from nextstate.learner.synthesis.table import Column, Table, Target
from nextstate.learner.synthesis.values import as_list, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver


def edits(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Items that join at either end or in order, or that leave."""
    base = base or _longest_start(solver.table, target) or _first_item(solver.table, target)
    if base is None:
        return
    held = solver.table.values(base)
    old = {row: as_list(held[row]) for row in target}
    grown = {row: new for row, new in target.items() if len(new) > len(old[row])}
    shrunk = {row: new for row, new in target.items() if len(new) < len(old[row])}
    same = {row: new for row, new in target.items() if new == old[row]}

    def mostly(rows: Target, holds: Callable[[list[Any], list[Any]], bool]) -> Target:
        found = {row: new for row, new in rows.items() if holds(old[row], new)}
        return found if 2 * len(found) > len(rows) else {}

    if rows := mostly(grown, lambda before, new: new[: len(before)] == before):
        added = {row: new[len(old[row]) :] for row, new in (rows | same).items()}
        yield "concat", base, solver.solve(added).expr
    if rows := mostly(grown, lambda before, new: new[len(new) - len(before) :] == before):
        added = {row: new[: len(new) - len(old[row])] for row, new in (rows | same).items()}
        yield "concat", solver.solve(added).expr, base
    if rows := mostly(grown, lambda before, new: _is_sorted(new) and not surplus(before, new)):
        added = {row: surplus(new, old[row]) for row, new in (rows | same).items()}
        yield "ordered", ("concat", base, solver.solve(added).expr)
    if rows := mostly(shrunk, lambda before, new: not surplus(new, before)):
        yield from (("take", base, const(-1)), ("take_last", base, const(-1)))
        gone = {row: surplus(old[row], new) for row, new in rows.items()}
        if all(len(items) == 1 for items in gone.values()):
            yield from _removals(solver, base, {row: items[0] for row, items in gone.items()})
        yield from selected(solver, rows | same, Source(base), may_cut=False)


def _removals(solver: "Solver", base: Expr, gone: Target) -> Iterator[Expr]:
    """Of one item, by its index, its value, or a test."""
    old, rows = solver.table.values(base), spread(gone, 40)
    for column in solver.table.of_kind("number", "text", "list"):
        own = column.values
        if column.kind == "number" and all(get(old[row], own[row]) == gone[row] for row in rows):
            yield "put", base, column.expr, NOTHING
        elif all(own[row] == gone[row] for row in rows):
            yield "surplus", base, ("items", column.expr)
    yield from (("surplus", base, ("items", item)) for item in picked(solver, gone, Source(base)))


def _longest_start(table: Table, target: Target) -> Expr | None:
    """A column that most of the lists begin with."""
    rows = spread((row for row, new in target.items() if len(new) > 1), 30)

    def shared(column: Column) -> int:
        pairs = ((column.items(row), target[row]) for row in rows)
        starts = [old for old, new in pairs if old and new[: len(old)] == old != new]
        return sum(map(len, starts)) if 3 * len(starts) > 2 * len(rows) else 0

    best = max(table.of_kind("list"), key=shared, default=None)
    return best.expr if best and shared(best) else None


def _first_item(table: Table, target: Target) -> Expr | None:
    """A list of one part of the state, if lists of several lengths all begin with that."""
    if all(target.values()) and len(set(map(len, target.values()))) > 2:
        for column in table.of_kind("text"):
            if column.cost < 1 and all(column.values[r] == new[0] for r, new in target.items()):
                return "items", column.expr
    return None


def _is_sorted(items: list[Any]) -> bool:
    return set(map(type, items)) in ({str}, {int}, {float}) and items == sorted(items)
