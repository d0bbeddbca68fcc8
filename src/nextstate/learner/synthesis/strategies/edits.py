"""A target as another object, list or board with some of its parts changed, added or removed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from nextstate.learner.synthesis.columns import boards
from nextstate.learner.synthesis.columns.shapes import MOST_FIELDS, record_fields
from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.operators import MISSING, cells, get, put
from nextstate.learner.synthesis.table import Column, Table, Target
from nextstate.learner.synthesis.values import spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_MOST_INDEXES, _FEW_KEYS = 14, 5
_CELL_COLUMNS = 120

_Keys = dict[int, set[Any]]
"""The keys at which each row's target differs from its base."""


class _Changes(NamedTuple):
    keys: _Keys
    is_object: bool
    is_map: bool


class _Key(NamedTuple):
    """A key, or a list of keys. `hits` are the changes that it names, as `(row, key)`."""

    expr: Expr
    is_list: bool
    hits: set[tuple[int, Any]]
    penalty: float


class _Cover(NamedTuple):
    """Keys, and about how many changes they leave."""

    keys: list[_Key]
    left: int

    @property
    def is_fixed(self) -> bool:
        return all(key.expr[0] == "const" for key in self.keys)


def of_parts(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    if base is None:
        return
    old = solver.table.values(base)
    target = {row: new for row, new in target.items() if _is_editable(old[row], new)}
    if all(old[row] == new for row, new in target.items()):
        return
    if path := _path_to_changes(solver.table, target, base):
        yield _put(solver, target, base, base, path)
    keys = {row: _changed_keys(old[row], new) for row, new in target.items()}
    yield from _by_keys(solver, target, base, keys, ("keys", base), "text", "number")


def of_board(solver: "Solver", target: Target, base: Expr) -> Iterator[Expr]:
    old, width = solver.table.values(base), solver.table.boards[base].width
    keys = {r: boards.changed_cells(old[r], new, cells(new, width)) for r, new in target.items()}
    if any(keys.values()):
        yield from _by_keys(solver, target, base, keys, ("cells", base, const(width)), "cell")
    if width > 0 and type(old[0]) is list:
        yield from of_parts(solver, target, base)


def _is_editable(old: Any, new: Any) -> bool:
    """Whether two values are objects, or lists of one length."""
    are_lists = type(old) is type(new) is list
    return len(old) == len(new) if are_lists else type(old) is type(new) is dict


def _changed_keys(old: Any, new: Any) -> set[Any]:
    if type(old) is dict:
        return {key for key in old | new if old.get(key, MISSING) != new.get(key, MISSING)}
    return {at for at, item in enumerate(new) if item != old[at]}


def _path_to_changes(table: Table, target: Target, base: Expr) -> Expr | None:
    """A list of keys that leads down a tree, to a node that holds all the changes."""
    old = table.values(base)
    rows = [row for row in spread(target, 60) if old[row] != target[row]]
    for column in table.of_kind("object"):
        if column.operator != "get" or table.values(column.expr[1]) != old:
            continue
        path: Expr = column.expr[2]
        keys = table.values(path)
        if list in map(type, keys):
            inside = sum(put(old[r], keys[r], get(target[r], keys[r])) == target[r] for r in rows)
            if inside > 0.8 * len(rows):
                return path
    return None


def _by_keys(
    solver: "Solver", target: Target, base: Expr, keys: _Keys, every: Expr, *kinds: str
) -> Iterator[Expr]:
    """Edits at keys of some kinds that between them name the changes, or a loop over `every`."""
    table, is_object = solver.table, isinstance(next(iter(target.values())), dict)
    is_map = is_object and record_fields(table, list(target.items())) is None
    changes = _Changes(keys, is_object, is_map)
    cover = _cover(table, changes, kinds)
    if is_map and cover.left and (new_keys := _new_keys(target, table.values(base))):
        solver.note(solver.solve(new_keys).expr)
        cover = _cover(table, changes, kinds)
    if cover.left or (len(cover.keys) > _FEW_KEYS and not cover.is_fixed):
        with_lists = _cover(table, changes, (*kinds, "list"))
        cover = min(cover, with_lists, key=lambda each: (each.left, len(each.keys)))
    total = sum(map(len, keys.values()))
    is_record = is_object and not is_map and cover.is_fixed
    is_good = cover.left <= 0.02 * total and len(cover.keys) <= _FEW_KEYS and not cover.is_fixed
    if is_record or is_good:
        yield _put_all(solver, target, base, cover)
    if is_record:  # Its fields have nothing in common that a loop could use.
        return
    if looped := _put_each(solver, target, base, base, every):
        yield looped
    if not is_good and cover.left <= 0.3 * total:
        yield _put_all(solver, target, base, cover)


def _new_keys(target: Target, old: list[Any]) -> Target:
    """For the rows that add one entry to a map, its key."""
    added = {row: new.keys() - old[row].keys() for row, new in target.items()}
    return {row: own.pop() for row, own in added.items() if len(own) == 1}


def _put_all(solver: "Solver", target: Target, base: Expr, cover: _Cover) -> Expr:
    edited = base
    for key in cover.keys:
        edit = _put_each if key.is_list else _put
        edited = edit(solver, target, base, edited, key.expr) or edited
    return edited


def _put(solver: "Solver", target: Target, base: Expr, onto: Expr, key: Expr) -> Expr:
    """`onto`, with the part of the base at a key changed as in the target."""
    keys, old = solver.table.values(key), solver.table.values(base)
    parts = {
        row: get(new, keys[row])
        for row, new in target.items()
        if keys[row] is not MISSING
        if type(new) is dict or get(old[row], keys[row]) is not MISSING
    }
    return "put", onto, key, solver.solve(parts, ("get", base, key)).expr


def _put_each(solver: "Solver", target: Target, base: Expr, onto: Expr, keys: Expr) -> Expr | None:
    inner = solver.loop(keys, list(target))
    if inner is None:
        return None
    if base in solver.table.boards and keys[0] == "cells":
        inner.enumerator.grow(boards.around_cell(inner.table, base, inner.item), _CELL_COLUMNS)
    places = zip(inner.table.origins, inner.table.values(inner.item), strict=True)
    parts = {at: get(target[row], key) for at, (row, key) in enumerate(places)}
    value = inner.solve(parts, ("get", base, inner.item)).expr
    return "put_each", onto, keys, inner.function(value)


def _cover(table: Table, changes: _Changes, kinds: tuple[str, ...]) -> _Cover:
    """Greedily. Columns are judged on a sample of the rows, and constants on all."""
    rows = set(spread((row for row, own in changes.keys.items() if own), 400))
    everywhere = [(row, key) for row, own in changes.keys.items() for key in own]
    left = {(row, key) for row, key in everywhere if row in rows}
    options = list(_column_keys(table.of_kind(*kinds), rows, left, changes.is_object))
    if "cell" not in kinds and not changes.is_map:
        for key in _fixed_keys(table, everywhere, changes.is_object):
            options.append(_Key(const(key), False, {p for p in everywhere if p[1] == key}, 0))
            left |= options[-1].hits

    def gain(option: _Key) -> float:
        hits = option.hits & left
        sampled = sum(row in rows for row, _ in hits)
        return sampled + 0.001 * (len(hits) - sampled) - option.penalty

    chosen: list[_Key] = []
    total, most = len(left), MOST_FIELDS if changes.is_object else _MOST_INDEXES
    while left and options and len(chosen) < most:
        best = max(options, key=gain)
        if left.isdisjoint(best.hits):
            break
        options.remove(best)
        chosen.append(best)
        left -= best.hits
        if best.expr[0] != "const":  # It stands for the rows that were not sampled too.
            named = table.values(best.expr)
            left = {(row, key) for row, key in left if str(key) not in map(str, _keys(named[row]))}
    return _Cover(chosen, len(left) * len(everywhere) // max(total, 1))


def _column_keys(
    columns: list[Column], rows: set[int], changed: set[tuple[int, Any]], is_object: bool
) -> Iterator[_Key]:
    for column in columns:
        is_list = column.kind == "list"
        if is_list and (column.operator == "cells" or not column.is_about_call):
            continue
        held = ((row, key) for row in rows for key in _keys(column.values[row]))
        named = {(r, str(k) if is_object else k) for r, k in held if type(k) in (str, int, tuple)}
        if hits := named & changed:
            penalty = (0.3 if is_list else 0.02) * (len(named) - len(hits))
            yield _Key(column.expr, is_list, hits, penalty + 0.1 * column.cost)


def _fixed_keys(table: Table, changed: list[tuple[int, Any]], is_object: bool) -> list[Any]:
    """Keys that change in many episodes, and fields that seldom change but most states have."""
    keys = table.recurring(changed)
    seldom = {key for _, key in changed}.difference(keys) if is_object else set()
    return keys + sorted(seldom & table.vocabulary.fields)


def _keys(value: Any) -> list[Any]:
    return value if type(value) is list else [value]
