"""Guards that ask whether any item of a list meets some tests, as a booking that overlaps does."""

import numpy as np

from nextstate.learner.arrays import flags_of
from nextstate.learner.synthesis.expressions import Expr, all_of, negated, variables
from nextstate.learner.synthesis.solver import Solver
from nextstate.learner.synthesis.values import spread

_MOST_LISTS = 5
_MOST_TESTS = 4
_LEAST_ROWS, _MOST_ROWS = 4, 200


def separating_filter(solver: Solver, some: int, none: int) -> Expr | None:
    """A filtered list that has items in all rows of one set, and in no row of another."""
    table = solver.table
    having, lacking = spread(table.rows(some), _MOST_ROWS), spread(table.rows(none), _MOST_ROWS)
    if len(having) < _LEAST_ROWS or not lacking:
        return None
    held = (c for c in table.of_kind("list") if c.operator in ("get", "values", "concat", "paired"))
    sources = [column.expr for column in held if all(map(column.items, having))]
    for source in sources[:_MOST_LISTS]:
        inner = solver.loop(source, sorted(having + lacking))
        if inner and (tests := _item_tests(inner, having)):
            return "filtered", source, inner.function(all_of(tests))
    return None


def _item_tests(inner: Solver, having: list[int]) -> tuple[Expr, ...]:
    """Tests that an item of each of some rows passes, and none of the others. Chosen greedily."""
    table = inner.table
    own = [test for test in inner.conditions.all() if inner.item[1] in variables(test.expr)]
    own.sort(key=lambda test: test.cost)
    if not own:
        return ()
    holds = np.array([flags_of(test.holds, table.size) for test in own])
    # Each test is followed by its negation.
    holds = np.stack([holds, ~holds], axis=1).reshape(-1, table.size)
    rows, starts = np.unique(table.origins, return_index=True)
    wanted = np.isin(rows, having)
    is_other = ~np.isin(table.origins, having)
    kept, chosen = np.ones(table.size, dtype=bool), []
    for _ in range(_MOST_TESTS):
        table.work.spend(holds.size // 100)
        left = holds & kept
        is_sound = np.logical_or.reduceat(left, starts, axis=1)[:, wanted].all(axis=1)
        others = np.where(is_sound, left[:, is_other].sum(axis=1), table.size + 1)
        best = int(others.argmin())
        if others[best] >= kept[is_other].sum():
            break
        test, kept = own[best // 2].expr, left[best]
        chosen.append(negated(test) if best % 2 else test)
        if not others[best]:
            return tuple(chosen)
    return ()
