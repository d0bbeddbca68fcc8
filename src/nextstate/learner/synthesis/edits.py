"""A target as another object, list or board with some of its parts changed, added or removed."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nextstate.learner.synthesis.expressions import Expr, const, variables
from nextstate.learner.synthesis.operators import MISSING, cells, get, put
from nextstate.learner.synthesis.table import Column, Target, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_MOST_KEYS = 14
_FEW_KEYS = 5

_Changes = dict[int, set[Any]]
"""The keys at which each row's target differs from its base."""


def of_parts(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    if base is None:
        return
    old = solver.table.values(base)
    target = {row: new for row, new in target.items() if _has_same_frame(old[row], new)}
    if all(old[row] == new for row, new in target.items()):
        return
    yield from _down_a_tree(solver, target, base)
    changes = {row: _changed_keys(old[row], new) for row, new in target.items()}
    yield from _by_keys(solver, target, base, changes, ("keys", base), "text", "number")


def of_board(solver: "Solver", target: Target, base: Expr) -> Iterator[Expr]:
    old, width = solver.table.values(base), solver.table.boards[base]
    changes = {
        row: {at for at in cells(new, width) or () if get(new, at) != get(old[row], at)}
        for row, new in target.items()
    }
    if any(changes.values()):
        yield from _by_keys(solver, target, base, changes, ("cells", base, const(width)), "cell")
    yield from of_parts(solver, target, base) if width > 0 and type(old[0]) is list else ()


def _has_same_frame(old: Any, new: Any) -> bool:
    return type(old) is type(new) and (type(old) is dict or len(old) == len(new))


def _changed_keys(old: Any, new: Any) -> set[Any]:
    if type(old) is dict:
        return {key for key in old | new if old.get(key, MISSING) != new.get(key, MISSING)}
    return {at for at, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]}


def _down_a_tree(solver: "Solver", target: Target, base: Expr) -> Iterator[Expr]:
    """Where all changes lie in the node that a list of names leads to."""
    old = solver.table.values(base)
    for column in solver.table.of_kind("object"):
        if column.expr[0] != "get" or solver.table.values(column.expr[1]) != old:
            continue
        paths = solver.table.values(column.expr[2])
        if any(type(path) is list for path in paths):
            rows = [row for row in spread(target, 60) if old[row] != target[row]]
            inside = sum(put(old[r], paths[r], get(target[r], paths[r])) == target[r] for r in rows)
            if inside > 0.8 * len(rows):
                yield _put(solver, target, base, base, column.expr[2])
                return


def _put(solver: "Solver", target: Target, base: Expr, onto: Expr, key: Expr) -> Expr:
    """`onto`, with the part of the base at a key changed as in the target."""
    keys, old = solver.table.values(key), solver.table.values(base)
    parts = {
        row: get(new, keys[row])
        for row, new in target.items()
        if keys[row] is not MISSING
        and (type(new) is dict or get(old[row], keys[row]) is not MISSING)
    }
    return "put", onto, key, solver.solve(parts, ("get", base, key)).expr


def _by_keys(
    solver: "Solver", target: Target, base: Expr, changes: _Changes, every: Expr, *kinds: str
) -> Iterator[Expr]:
    """Keys that between them name all the changes, or else a loop over `every` key."""
    is_object = isinstance(next(iter(target.values())), dict)
    is_map = is_object and solver.enumerator.fields(list(target.items())) is None
    keys, left = _cover(solver, changes, kinds, is_object, is_map)
    if is_map and left and _note_new_key(solver, target, base):
        keys, left = _cover(solver, changes, kinds, is_object, is_map)
    if left or (len(keys) > _FEW_KEYS and not all(key[0] == "const" for key, _ in keys)):
        with_lists = _cover(solver, changes, (*kinds, "list"), is_object, is_map)
        keys, left = min((keys, left), with_lists, key=lambda cover: (cover[1], len(cover[0])))
    total = sum(map(len, changes.values()))
    is_fixed = all(key[0] == "const" for key, _ in keys)

    def by_cover() -> Iterator[Expr]:
        edited = base
        for key, is_list in keys:
            if is_list:
                edited = _put_each(solver, target, base, edited, key) or edited
            else:
                edited = _put(solver, target, base, edited, key)
        yield edited

    def by_loop() -> Iterator[Expr]:
        if looped := _put_each(solver, target, base, base, every):
            yield looped

    if is_object and is_fixed and not is_map:
        yield from by_cover()  # The fields of a record have nothing in common.
    elif left <= 0.02 * total and len(keys) <= _FEW_KEYS and not is_fixed:
        yield from by_cover()
        yield from by_loop()
    else:
        yield from by_loop()
        if left <= 0.3 * total:
            yield from by_cover()


def _note_new_key(solver: "Solver", target: Target, base: Expr) -> bool:
    """Where rows add one entry to a map, make a column of its key."""
    old = solver.table.values(base)
    added = {row: new.keys() - old[row].keys() for row, new in target.items()}
    keys = {row: min(own) for row, own in added.items() if len(own) == 1}
    if not keys:
        return False
    solver.note(solver.solve(keys).expr)
    return True


def _put_each(solver: "Solver", target: Target, base: Expr, onto: Expr, keys: Expr) -> Expr | None:
    inner = solver.loop(keys, list(target))
    if inner is None:
        return None
    if (width := solver.table.boards.get(base)) is not None and keys[0] == "cells":
        inner.enumerator.grow(list(solver.table.boards.around(inner, base, width)), 120)
    places = zip(inner.table.origins, inner.table.values(inner.item), strict=True)
    parts = {at: get(target[row], key) for at, (row, key) in enumerate(places)}
    value = inner.solve(parts, ("get", base, inner.item)).expr
    return "put_each", onto, keys, ("lambda", inner.item, value)


def _cover(
    solver: "Solver", changes: _Changes, kinds: tuple[str, ...], is_object: bool, is_map: bool
) -> tuple[list[tuple[Expr, bool]], int]:
    """Greedily: keys, each with whether it is a list of them, and how many changes they leave."""
    table = solver.table
    rows = spread((row for row, own in changes.items() if own), 400)
    changed = {(row, key) for row in rows for key in changes[row]}

    def named(column: Column) -> set[tuple[int, Any]]:
        found = set()
        for row in rows:
            value = column.values[row]
            for key in value if type(value) is list else [value]:
                if type(key) in (str, int, tuple):
                    found.add((row, str(key) if is_object else key))
        return found

    options: list[tuple[Expr, bool, set[tuple[int, Any]], float]] = []
    for column in table.of_kind(*kinds):
        is_list = column.kind == "list"
        if is_list and (column.expr[0] == "cells" or variables(column.expr) == {"state"}):
            continue
        if hits := (own := named(column)) & changed:
            penalty = 0.3 * (len(own) - len(hits)) if is_list else 0.02 * (len(own) - len(hits))
            options.append((column.expr, is_list, hits, penalty + 0.1 * column.cost))
    if "cell" not in kinds and not is_map:
        everywhere = [(row, key) for row, own in changes.items() for key in own]
        changed.update(everywhere)
        fields = table.recurring(everywhere)
        if is_object:  # A field that seldom changes is no id, if all the objects have it.
            held = Counter(key for _, key in everywhere)
            fields += [
                key for key in sorted(held) if key not in fields and key in table.field_names
            ]
        for key in fields:
            options.append((const(key), False, {pair for pair in everywhere if pair[1] == key}, 0))
        sampled = set(rows)
        changed = {pair for pair in changed if pair[0] in sampled or pair[1] in fields}
    keys: list[tuple[Expr, bool]] = []
    total = len(changed)
    while changed and options and len(keys) < (40 if is_object else _MOST_KEYS):
        best = max(options, key=lambda option: _gain(option[2] & changed, rows) - option[3])
        options.remove(best)
        if not best[2] & changed:
            break
        keys.append(best[:2])
        changed -= best[2]
        if best[0][0] != "const":  # It stands for the rows that were not sampled too.
            values = table.values(best[0])
            changed = {(r, k) for r, k in changed if not _names(values[r], k)}
    return keys, len(changed) * sum(map(len, changes.values())) // max(total, 1)


def _gain(hits: set[tuple[int, Any]], rows: list[int]) -> float:
    sampled = set(rows)
    return sum(1 if row in sampled else 0.001 for row, _ in hits)


def _names(value: Any, key: Any) -> bool:
    return any(str(own) == str(key) for own in (value if type(value) is list else [value]))
