"""The tests that held on all of a rule's rows. Where one fails, the rule is not to be trusted."""

import math

from nextstate.learner.synthesis.expressions import (
    Expr,
    negated,
    parts,
    value_of,
    variables,
)
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.program import Rule
from nextstate.learner.synthesis.solver import Solver

_LOOKUPS = "get", "first", "last", "largest", "smallest", "key_of", "number", "minute_number"
_MOST_TESTS = 6
_MOST_COST = 1.7
_LEAST_BITS = 12
"""How surprising it must be that a test holds on all the rows."""


def expectations(solver: Solver, rule: Rule, rows: int) -> tuple[Expr, ...]:
    """That the look-ups of its outcome find something, and simple tests that never failed."""
    return (*_found_lookups(solver, rule, rows), *_invariants(solver, rule, rows))


def preconditions(solver: Solver, rule: Rule, rows: int) -> tuple[Expr, ...]:
    """That a field which a rule sets has the one word that it had in all of its rows.

    A planner would exploit such a gap, so where no reply says why an action fails, it is a guard.
    """
    changed = set(rule.outcome_expressions())
    fields = (t for t in _invariants(solver, rule, rows) if t[0] == "equal" and t[1] in changed)
    return tuple(t for t in fields if t[2][0] == "const" and type(value_of(t[2])) is str)


def _found_lookups(solver: Solver, rule: Rule, rows: int) -> list[Expr]:
    table, numbers = solver.table, solver.table.rows(rows)
    used = dict.fromkeys(part for expr in rule.outcome_expressions() for part in parts(expr))
    lookups = (e for e in used if e[0] in _LOOKUPS and variables(e) <= table.bound.keys())
    found = [e for e in lookups if all(table.values(e)[row] is not MISSING for row in numbers)]
    holders = {expr[1] for expr in found}
    return [("exists", expr) for expr in found if expr not in holders]


def _invariants(solver: Solver, rule: Rule, rows: int) -> list[Expr]:
    if not rule.when:  # Its rows are whatever the other rules leave.
        return []
    table, found = solver.table, []
    for test in solver.conditions.all():
        for expr, holds in (test.expr, test.holds), (negated(test.expr), ~test.holds):
            if test.cost <= _MOST_COST and not rows & ~holds and expr not in rule.when:
                share = (holds & table.every_row).bit_count() / table.size
                if -rows.bit_count() * math.log2(share) >= _LEAST_BITS:
                    found.append((test.cost, expr))
    return [expr for _, expr in sorted(found, key=lambda pair: pair[0])[:_MOST_TESTS]]
