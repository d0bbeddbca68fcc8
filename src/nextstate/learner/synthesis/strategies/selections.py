"""A list as a selection from another or item by item, and a value as one item of a list."""

from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from typing import TYPE_CHECKING

from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.strategies import sources
from nextstate.learner.synthesis.strategies.sources import Source, part_of_each
from nextstate.learner.synthesis.table import Column, Table, Target
from nextstate.learner.synthesis.values import KINDS, as_list, spread
from nextstate.util.generic import grouped

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_LONGEST_WRITTEN = 6
_USUAL_LIMIT = 10
_ROWS = 40
_SORTABLE = {"number"}, {"text"}


def item_by_item(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Short lists of a usual length."""
    if _only_edits(solver.table, target, base):
        return
    lengths = Counter(len(new) for new in target.values() if new)
    for length, count in lengths.most_common(2):
        if length <= _LONGEST_WRITTEN and 2 * count >= lengths.total():
            rows = {row: new for row, new in target.items() if len(new) == length}
            items = ({row: new[at] for row, new in rows.items()} for at in range(length))
            yield "items", *(solver.solve(item).expr for item in items)


def _only_edits(table: Table, target: Target, base: Expr | None) -> bool:
    """Whether each list keeps some item of the base."""
    if base is None:
        return False
    old = table.values(base)
    return all(any(item in as_list(old[row]) for item in new) for row, new in target.items())


def selections(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Some items of another list, perhaps in another order, and each perhaps made into another."""
    table, filled = solver.table, {row: new for row, new in target.items() if new}
    if not filled or _only_edits(table, filled, base):
        return
    lengths, rows = set(map(len, filled.values())), spread(filled, _ROWS)
    if lengths == {1} and len(filled) == len(target):
        yield from item_by_item(solver, target, base)
    found = sources.find_sources(table, target, rows)
    for source in found:
        if source.target_part is None:
            yield from _rearranged(table, source.expr, target, rows)
    for source in found[: 1 if lengths == {1} else 3]:
        yield from selected(solver, target, source)
    if len(lengths) > 1:
        for column in table.of_kind("list"):
            if all(len(column.items(row)) == len(target[row]) for row in rows):
                yield from _mapped(solver, target, column)
                break


def _rearranged(table: Table, source: Expr, target: Target, rows: list[int]) -> Iterator[Expr]:
    """The orders and slices of a list that need no loop."""
    yield from ((name, source) for name in ("ordered", "reverse", "distinct"))
    for limit in _limits(table, target, rows):
        yield from ((name, source, limit) for name in ("take", "take_last"))
    given = [column.expr for column in table.of_kind("number") if column.is_argument]
    for start, stop in permutations(given[:3], 2):
        ends = stop, ("plus", stop, const(1)), ("plus", start, stop)
        yield from (("span", source, start, end) for end in ends)


def _limits(table: Table, target: Target, rows: list[int]) -> Iterator[Expr]:
    """Arguments, or else a number, that the lists are never longer than and often as long as."""
    for column in (column for column in table.of_kind("number") if column.is_argument):
        limits = column.values
        spare = [limits[row] - len(target[row]) for row in rows if type(limits[row]) is int]
        if spare and min(spare) == 0 and 5 * spare.count(0) > len(spare):
            absent = [len(new) for row, new in target.items() if limits[row] is MISSING]
            yield ("otherwise", column.expr, _default_limit(absent)) if absent else column.expr
    lengths = Counter(len(target[row]) for row in rows)
    longest = max(lengths, default=0)
    if longest > 1 and 3 * lengths[longest] > len(rows):
        yield const(longest)


def _default_limit(lengths: list[int]) -> Expr:
    longest = max(lengths)
    is_often_reached = 8 * lengths.count(longest) > len(lengths)
    return const(longest if is_often_reached else max(longest, _USUAL_LIMIT))


def selected(
    solver: "Solver", target: Target, source: Source, *, may_cut: bool = True
) -> Iterator[Expr]:
    """A source that is filtered, sorted, cut short and mapped, each as far as is needed."""
    table, indexes = solver.table, _indexes(solver.table, target, source)
    inner = solver.loop(source.expr, list(indexes))
    if inner is None:
        return
    # From here on, an item is its row in the inner table.
    items = grouped(range(inner.table.size), inner.table.origins.__getitem__)
    chosen = {row: [own[at] for at in indexes[row]] for row, own in items.items()}
    made = {at: item for row in chosen for at, item in zip(chosen[row], target[row], strict=True)}
    limits = _limits(table, target, [row for row in chosen if target[row]])
    limit = next(limits, None) if may_cut else None
    full = {row for row in chosen if limit and table.values(limit)[row] == len(target[row])}
    # An item that a full list lacks may have passed the filter.
    kept = {at: at in made for row in items for at in items[row] if at in made or row not in full}
    expr = source.expr
    if not all(kept.values()):
        expr = "filtered", expr, inner.function(inner.solve(kept).expr)
    if any(order != sorted(order) for order in chosen.values()):
        expr = _in_order(inner, expr, [order for order in chosen.values() if len(order) > 1])
    for cut in [("take", expr, limit), ("take_last", expr, limit)] if limit else [expr]:
        item = inner.solve(made).expr if made else inner.item
        yield cut if item == inner.item else ("mapped", cut, inner.function(item))


def _indexes(table: Table, target: Target, source: Source) -> dict[int, list[int]]:
    """Where the source has each of the target's items, for the rows where it has them all."""
    held, found = table.values(source.expr), {}
    for row, new in target.items():
        pair = part_of_each(new, source.target_part), part_of_each(held[row], source.part)
        own = sources.indexes(*pair, in_order=True) or sources.indexes(*pair, in_order=False)
        if own is not None:
            found[row] = own
    return found


def _in_order(inner: "Solver", source: Expr, orders: list[list[int]]) -> Expr:
    """Reversed, or sorted by whatever puts the most rows' items in their order."""
    best: Expr = "reverse", source
    most = sum(order == sorted(order, reverse=True) for order in orders)
    for column in inner.table.of_kind("number", "text"):
        if inner.item[1] not in column.variables:
            continue
        key = column.values.__getitem__
        usable = [o for o in orders if {KINDS.get(type(key(at))) for at in o} in _SORTABLE]
        for down in False, True:
            right = sum(order == sorted(sorted(order), key=key, reverse=down) for order in usable)
            if right > most:
                best, most = ("ordered", source, inner.function(column.expr), const(down)), right
    return best


def _mapped(solver: "Solver", target: Target, source: Column) -> Iterator[Expr]:
    """An item for each of another list's."""
    held = source.values
    rows = [r for r, new in target.items() if type(held[r]) is list and len(held[r]) == len(new)]
    if inner := solver.loop(source.expr, rows):
        made = [item for row in dict.fromkeys(inner.table.origins) for item in target[row]]
        yield "mapped", source.expr, inner.function(inner.solve(dict(enumerate(made))).expr)


def picks(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """For varied values: a part of the first or the last item of a list that meets some tests."""
    rows = spread(target, _ROWS)
    if base is not None or len({repr(target[row]) for row in rows}) < max(3, len(rows) / 4):
        return
    found = sources.find_sources(solver.table, {row: [target[row]] for row in rows}, rows)
    for source in [source for source in found if source.target_part is None][:2]:
        yield from picked(solver, target, source)


def picked(solver: "Solver", target: Target, source: Source) -> Iterator[Expr]:
    inner = solver.loop(source.expr, list(target))
    if inner is None:
        return
    parts = part_of_each(inner.table.values(inner.item), source.part)
    origins = list(enumerate(inner.table.origins))
    for end, order in ("first", origins), ("last", origins[::-1]):
        # Nothing is known of the items beyond the one that is picked.
        kept, found = {}, set()
        for at, row in order:
            if row not in found:
                kept[at] = parts[at] == target[row]
            if kept.get(at):
                found.add(row)
        if found and not all(kept.values()):
            matching = "filtered", source.expr, inner.function(inner.solve(kept).expr)
            yield sources.part_of((end, matching), source.part)
