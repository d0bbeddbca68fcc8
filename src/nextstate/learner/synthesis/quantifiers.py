"""Guards that ask whether any item of a list meets some tests, as a booking that overlaps does."""

from typing import TYPE_CHECKING

import numpy as np

from nextstate.learner.synthesis.expressions import Expr, all_of, negated, variables
from nextstate.learner.synthesis.table import flags_of, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_MOST_LISTS = 5
_MOST_TESTS = 4
_MOST_ROWS = 200


def witnesses(solver: "Solver", some: int, none: int) -> Expr | None:
    """A filtered list that has items in all rows of one set, and in no row of another."""
    table = solver.table
    having, lacking = spread(table.rows(some), _MOST_ROWS), spread(table.rows(none), _MOST_ROWS)
    sources = [
        column.expr
        for column in table.of_kind("list")
        if column.expr[0] in ("get", "values", "concat", "paired")
        and all(type(column.values[row]) is list and column.values[row] for row in having)
    ]
    for source in sources[:_MOST_LISTS] if len(having) >= 4 and lacking else ():
        inner = solver.loop(source, sorted(having + lacking))
        if inner and (tests := _separating(inner, having)):
            return "filtered", source, ("lambda", inner.item, all_of(tests))
    return None


def _separating(inner: "Solver", having: list[int]) -> tuple[Expr, ...]:
    """Greedily, the test that leaves each of some rows an item, and the others the fewest."""
    table = inner.table
    own = [test for test in inner.conditions.all() if inner.item[1] in variables(test.expr)]
    own.sort(key=lambda test: test.cost)
    if not own:
        return ()
    holds = np.array([flags_of(test.holds, table.size) for test in own])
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
