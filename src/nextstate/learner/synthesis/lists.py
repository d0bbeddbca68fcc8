"""A list as another with items added or removed, as a selection from one, or item by item."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import TYPE_CHECKING, Any

from nextstate.learner.synthesis.expressions import ARGUMENTS, NOTHING, Expr, const, variables
from nextstate.learner.synthesis.operators import MISSING, first, get, surplus, values
from nextstate.learner.synthesis.table import KINDS, Column, Target, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_LONGEST_WRITTEN = 6
_SORTABLE = {"number"}, {"text"}

_Field = str | int | None
"""A part by which an item is told from others. None is the whole item."""
_ONLY_VALUE = -1
"""The value of an object that has one key, whatever that is."""


def edits(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Items that join at either end or in order, or that leave."""
    base = base or _longest_start(solver, target) or _first_item(solver, target)
    if base is None:
        return
    held = solver.table.values(base)
    old = {row: held[row] if type(held[row]) is list else [] for row in target}
    grown = {row: new for row, new in target.items() if len(new) > len(old[row])}
    shrunk = {row: new for row, new in target.items() if len(new) < len(old[row])}
    same = {row: new for row, new in target.items() if new == old[row]}

    def mostly(rows: Target, holds: Callable[[list[Any], list[Any]], bool]) -> Target:
        found = {row: new for row, new in rows.items() if holds(old[row], new)}
        return found if 2 * len(found) > len(rows) else {}

    if rows := mostly(grown, lambda before, new: new[: len(before)] == before):
        added = {row: new[len(old[row]) :] for row, new in (rows | same).items()}
        yield "concat", base, _items(solver, added)
    if rows := mostly(grown, lambda before, new: new[len(new) - len(before) :] == before):
        added = {row: new[: len(new) - len(old[row])] for row, new in (rows | same).items()}
        yield "concat", _items(solver, added), base
    if rows := mostly(grown, lambda before, new: _is_sorted(new) and not surplus(before, new)):
        added = {row: surplus(new, old[row]) for row, new in (rows | same).items()}
        yield "ordered", ("concat", base, _items(solver, added))
    if rows := mostly(shrunk, lambda before, new: not surplus(new, before)):
        yield from (("take", base, const(-1)), ("take_last", base, const(-1)))
        gone = {row: surplus(old[row], new) for row, new in rows.items()}
        if all(len(items) == 1 for items in gone.values()):
            yield from _removals(solver, base, {row: items[0] for row, items in gone.items()})
        yield from _selected(solver, rows | same, base, None, None)


def _items(solver: "Solver", added: Target) -> Expr:
    return solver.solve(added).expr


def _removals(solver: "Solver", base: Expr, gone: Target) -> Iterator[Expr]:
    """Of one item, by its index or as the first that has a value."""
    old, rows = solver.table.values(base), spread(gone, 40)
    for column in solver.table.of_kind("number", "text", "list"):
        own = column.values
        if column.kind == "number" and all(get(old[row], own[row]) == gone[row] for row in rows):
            yield "put", base, column.expr, NOTHING
        elif all(own[row] == gone[row] for row in rows):
            yield "surplus", base, ("items", column.expr)
    yield from (("surplus", base, ("items", item)) for item in _picked(solver, gone, base, None))


def _longest_start(solver: "Solver", target: Target) -> Expr | None:
    """A column that most of the lists begin with."""
    rows = spread((row for row, new in target.items() if len(new) > 1), 30)

    def shared(column: Column) -> int:
        starts = ((column.values[row], target[row]) for row in rows)
        found = [
            old
            for old, new in starts
            if old and type(old) is list and new[: len(old)] == old != new
        ]
        return sum(map(len, found)) if 3 * len(found) > 2 * len(rows) else 0

    best = max(solver.table.of_kind("list"), key=shared, default=None)
    return best.expr if best and shared(best) else None


def _first_item(solver: "Solver", target: Target) -> Expr | None:
    """A list of one part of the state, if lists of several lengths all begin with that."""
    if all(target.values()) and len(set(map(len, target.values()))) > 2:
        for column in solver.table.of_kind("text"):
            if column.cost < 1 and all(column.values[r] == new[0] for r, new in target.items()):
                return "items", column.expr
    return None


def _is_sorted(items: list[Any]) -> bool:
    return (
        len(set(map(type, items))) == 1
        and type(items[0]) in (str, int, float)
        and items == sorted(items)
    )


def item_by_item(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Short lists of a usual length."""
    if base is not None and not any(
        _is_replaced(solver.table.values(base)[r], v) for r, v in target.items()
    ):
        return
    lengths = Counter(len(new) for new in target.values() if new)
    for length, count in lengths.most_common(2):
        if length <= _LONGEST_WRITTEN and 2 * count >= lengths.total():
            rows = {row: new for row, new in target.items() if len(new) == length}
            places = ({row: new[at] for row, new in rows.items()} for at in range(length))
            yield "items", *(solver.solve(place).expr for place in places)


def _is_replaced(old: Any, new: list[Any]) -> bool:
    return type(old) is not list or not any(item in old for item in new)


def selections(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Some items of another list, perhaps in another order, and each perhaps made into another."""
    lengths = {len(new) for new in target.values() if new}
    if not lengths:
        return
    if base is not None and not any(
        _is_replaced(solver.table.values(base)[r], v) for r, v in target.items() if v
    ):
        return
    if lengths == {1} and all(target.values()):
        yield from item_by_item(solver, target, base)
    rows = spread((row for row, new in target.items() if new), 40)
    sources = _sources(solver, target, rows)
    for source, own, _ in sources:
        if own is None:
            yield from _whole(solver, source, target, rows)
    for source, own, theirs in sources[: 1 if lengths == {1} else 3]:
        yield from _selected(solver, target, source, own, theirs)
    for column in solver.table.of_kind("list") if len(lengths) > 1 else ():
        if all(
            type(column.values[r]) is list and len(column.values[r]) == len(target[r]) for r in rows
        ):
            yield from _each(solver, target, column.expr)
            break


def picks(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """A field of the first or the last item of a list that meets some tests."""
    rows = spread(target, 40)
    if base is not None or len({repr(target[row]) for row in rows}) < max(3, len(rows) / 4):
        return
    lists = {row: [value] for row, value in target.items()}
    sources = [found for found in _sources(solver, lists, rows) if found[1] is None]
    for source, _, field in sources[:2]:
        yield from _picked(solver, target, source, field)


def _picked(solver: "Solver", target: Target, source: Expr, field: _Field) -> Iterator[Expr]:
    inner = solver.loop(source, list(target))
    if inner is None:
        return
    marks = _marks(inner.table.values(inner.item), field)
    origins = list(enumerate(inner.table.origins))
    for end, order in ("first", origins), ("last", origins[::-1]):
        kept, found = {}, set()
        for at, row in order:
            if row not in found:
                kept[at] = marks[at] == target[row]
            if kept.get(at):
                found.add(row)
        if found and not all(kept.values()):
            item = end, ("filtered", source, ("lambda", inner.item, inner.solve(kept).expr))
            if field == _ONLY_VALUE:
                yield "first", ("values", item)
            else:
                yield item if field is None else ("get", item, const(field))


def _whole(solver: "Solver", source: Expr, target: Target, rows: list[int]) -> Iterator[Expr]:
    yield from ((name, source) for name in ("ordered", "reverse", "distinct"))
    for column in _limits(solver, target, rows):
        yield from ((name, source, column) for name in ("take", "take_last"))
    given = [c.expr for c in solver.table.of_kind("number") if c.expr[:2] == ("get", ARGUMENTS)]
    for start, stop in permutations(given[:3], 2):
        ends = stop, ("plus", stop, const(1)), ("plus", start, stop)
        yield from (("span", source, start, end) for end in ends)


def _limits(solver: "Solver", target: Target, rows: list[int]) -> Iterator[Expr]:
    """Arguments, or else a number, that the lists are never longer than and often as long as."""
    lengths = Counter(len(target[row]) for row in rows)
    longest = max(lengths, default=0)
    for column in solver.table.of_kind("number"):
        if column.expr[:2] == ("get", ARGUMENTS):
            pairs = [(len(target[r]), v) for r in rows if type(v := column.values[r]) is int]
            reached = sum(length == limit for length, limit in pairs)
            if all(length <= limit for length, limit in pairs) and 5 * reached > len(pairs):
                absent = [len(target[row]) for row in target if column.values[row] is MISSING]
                most = max(absent, default=0)
                default = const(most if 8 * absent.count(most) > len(absent) else max(most, 10))
                yield ("otherwise", column.expr, default) if absent else column.expr
    if longest > 1 and 3 * lengths[longest] > len(rows):
        yield const(longest)


def _fields(lists: Sequence[Any]) -> list[_Field]:
    items = [item for each in lists if type(each) is list for item in each[:3]]
    keys = [key for item in items if type(item) is dict for key in item]
    if len(keys) == len(items) and len(set(keys)) > 8:
        return [None, _ONLY_VALUE]
    indexes = [0, 1] if items and all(type(item) is list for item in items) else []
    return [None, *list(dict.fromkeys(keys))[:12], *indexes]


def _marks(items: Any, field: _Field) -> list[Any]:
    if type(items) is not list:
        return []
    if field == _ONLY_VALUE:
        return [first(values(item)) for item in items]
    return items if field is None else [get(item, field) for item in items]


def _sources(
    solver: "Solver", target: Target, rows: list[int]
) -> list[tuple[Expr, _Field, _Field]]:
    """Lists that hold the target's items, each with the field of either side that shows it."""
    found = []
    wanted = {
        own: [_marks(target[row], own) for row in rows]
        for own in _fields([target[r] for r in rows])
    }
    variety = {
        own: len({repr(mark) for marks in lists for mark in marks}) for own, lists in wanted.items()
    }
    best_fields = sorted(wanted, key=lambda own: (own is not None, -variety[own]))[:4]
    for column in solver.table.of_kind("list"):
        if column.expr[0] == "pluck":
            continue
        held = [column.values[row] for row in rows]
        matches = []
        for theirs in _fields(held):
            solver.table.work.spend(5 * len(rows) * len(best_fields))
            marks = [_marks(items, theirs) for items in held]
            for own in best_fields:
                pairs = list(zip(wanted[own], marks, strict=True))
                inside = sum(MISSING not in a and all(x in b for x in a) for a, b in pairs)
                if inside >= 0.9 * len(rows):
                    in_order = sum(_places(b, a, in_order=True) is not None for a, b in pairs)
                    score = (
                        inside + 0.5 * in_order + variety[own] * len(rows) / max(variety.values())
                    )
                    matches.append((score, own, theirs))
        if matches:
            score, own, theirs = max(matches, key=lambda match: match[0])
            size = sum(len(items) for items in held if type(items) is list) / len(rows)
            found.append((-score + 0.02 * size + 0.05 * column.cost, column.expr, own, theirs))
    return [entry[1:] for entry in sorted(found, key=lambda entry: entry[0])]


def _places(marks: list[Any], wanted: list[Any], in_order: bool) -> list[int] | None:
    """Where each of some marks is among others, if they all are."""
    places: list[int] = []
    for mark in wanted:
        start = places[-1] + 1 if in_order and places else 0
        free = (at for at in range(start, len(marks)) if marks[at] == mark and at not in places)
        if (at := next(free, None)) is None:
            return None
        places.append(at)
    return places


def _selected(
    solver: "Solver", target: Target, source: Expr, own: _Field, theirs: _Field
) -> Iterator[Expr]:
    held, places = solver.table.values(source), {}
    for row, new in target.items():
        marks, wanted = _marks(held[row], theirs), _marks(new, own)
        found = _places(marks, wanted, in_order=True) or _places(marks, wanted, in_order=False)
        if found is not None:
            places[row] = found
    inner = solver.loop(source, list(places))
    if inner is None:
        return
    starts: dict[int, int] = {}
    for at, row in enumerate(inner.table.origins):
        starts.setdefault(row, at)
    chosen = {row: [start + at for at in places[row]] for row, start in starts.items()}
    made = {
        at: item for row, ats in chosen.items() for at, item in zip(ats, target[row], strict=True)
    }
    limit = next(_limits(solver, target, [row for row in chosen if target[row]]), None)
    is_full = {row: limit and solver.table.values(limit)[row] == len(target[row]) for row in chosen}
    kept = {
        at: at in made
        for at, row in enumerate(inner.table.origins)
        if at in made or not is_full[row]
    }
    expr = source
    if not all(kept.values()):
        expr = "filtered", expr, ("lambda", inner.item, inner.solve(kept).expr)
    if any(ats != sorted(ats) for ats in chosen.values()):
        expr = _in_order(inner, expr, [ats for ats in chosen.values() if len(ats) > 1])
    for cut in ("take", "take_last") if limit else ("",):
        part = (cut, expr, limit) if cut else expr
        item = inner.solve(made).expr if made else inner.item
        yield part if item == inner.item else ("mapped", part, ("lambda", inner.item, item))


def _in_order(inner: "Solver", source: Expr, orders: list[list[int]]) -> Expr:
    """Sorted by whatever puts the most of some rows' items in their order."""
    best = sum(ats == sorted(ats, reverse=True) for ats in orders), ("reverse", source)
    for column in inner.table.of_kind("number", "text"):
        if inner.item[1] in variables(column.expr):
            keys = column.values
            kinds = ({KINDS.get(type(keys[at])) for at in ats} for ats in orders)
            usable = [ats for ats, own in zip(orders, kinds, strict=True) if own in _SORTABLE]
            for down in False, True:
                right = sum(
                    ats == sorted(sorted(ats), key=keys.__getitem__, reverse=down) for ats in usable
                )
                if right > best[0]:
                    best = (
                        right,
                        ("ordered", source, ("lambda", inner.item, column.expr), const(down)),
                    )
    return best[1]


def _each(solver: "Solver", target: Target, source: Expr) -> Iterator[Expr]:
    """An item for each of another list's."""
    held = solver.table.values(source)
    rows = [
        row for row, new in target.items() if type(held[row]) is list and len(held[row]) == len(new)
    ]
    if inner := solver.loop(source, rows):
        taken: dict[int, int] = defaultdict(int)
        made = {}
        for at, row in enumerate(inner.table.origins):
            made[at] = target[row][taken[row]]
            taken[row] += 1
        yield "mapped", source, ("lambda", inner.item, inner.solve(made).expr)
