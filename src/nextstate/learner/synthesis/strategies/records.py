"""An object field by field or entry by entry, and any value from a fixed look-up table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from nextstate.learner.synthesis.columns.shapes import record_fields
from nextstate.learner.synthesis.expressions import ARGUMENTS, Expr, const, record_of
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.table import Column, Table, Target
from nextstate.learner.synthesis.values import is_small, spread
from nextstate.learner.synthesis.vocabulary import LEAST_EPISODES

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver


def records(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """For the rows where the base is no object."""
    if base is not None:
        old = solver.table.values(base)
        target = {row: new for row, new in target.items() if type(old[row]) is not dict}
    if not target:
        return
    if similar := _similar_object(solver.table, target):
        yield solver.solve(target, similar).expr
    fields = record_fields(solver.table, list(target.items()))
    if fields is None:
        pairs = {row: [[*pair] for pair in each.items()] for row, each in target.items()}
        yield "from_pairs", solver.solve(pairs).expr
        return
    parts = {key: {row: each.get(key, MISSING) for row, each in target.items()} for key in fields}
    # Lists first, as a count or a sum may be of one of them.
    order = sorted(fields, key=lambda key: list not in map(type, parts[key].values()))
    solved = {key: solver.solve(parts[key]).expr for key in order}
    yield record_of((key, solved[key]) for key in fields)


def _similar_object(table: Table, target: Target) -> Expr | None:
    """The column that has most of the target's entries, and not many others."""
    rows = spread(target, 30)

    def shared(column: Column) -> int:
        return sum(
            sum(old.get(key, MISSING) == part for key, part in new.items())
            for old, new in ((column.values[row], target[row]) for row in rows)
            if type(old) is dict and 2 * len(old.keys() - new.keys()) < len(old)
        )

    best = max(table.of_kind("object"), key=shared, default=None)
    total = sum(len(target[row]) for row in rows)
    return best.expr if best and best.expr != ARGUMENTS and 2 * shared(best) > total else None


def named_places(table: Table, target: Target) -> Iterator[Expr]:
    """A fixed word for each of a few places, as for stops that no state shows."""
    if all(type(word) is str and word not in table.vocabulary.names for word in target.values()):
        for column in (column for column in table.columns if column.is_place):
            pairs = {(column.values[row], word) for row, word in target.items()}
            if 1 < len(pairs) == len(dict(pairs)) <= len(target) / 2:
                words = ((place, const(word)) for place, word in sorted(pairs, key=str))
                yield "get", record_of(words), column.expr


def look_up_tables(table: Table, target: Target) -> Iterator[Expr]:
    """A fixed table by one argument, whose every entry recurs from episode to episode."""
    if table.least_episodes < LEAST_EPISODES or not table.vocabulary.has_state:
        return  # In a trace, it would be a copy of the hidden database.
    values = {row: const(value) for row, value in target.items() if is_small(value)}
    for column in (c for c in table.of_kind("text", "number")[:12] if c.is_about_call):
        keys = column.values
        pairs = {row: (keys[row], v) for row, v in values.items() if type(keys[row]) in (str, int)}
        recurring = table.recurring(pairs.items())
        entries = dict(recurring)
        hits = sum(entries.get(key) == value for key, value in pairs.values())
        is_fixed = len(recurring) == len(entries) > 3 and hits > 0.6 * len(target)
        if is_fixed and not any(map(table.may_be_private, [*entries, *entries.values()])):
            fixed = record_of((key, entries[key]) for key in sorted(entries, key=str))
            yield "get", fixed, column.expr
