"""The defaults of arguments that calls may leave out."""

from collections import Counter
from collections.abc import Iterator

from nextstate.learner.synthesis import expressions
from nextstate.learner.synthesis.expressions import ARGUMENTS, Expr, const, is_field, is_path
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.table import Fit, Table, Target
from nextstate.learner.synthesis.values import KINDS, agree, spread

_ROWS_TRIED = 12
_ROUND_NUMBERS = 0, 1, 2, 3, 5, 10, 20, 50, 100


def with_defaults(table: Table, fit: Fit, target: Target) -> Iterator[tuple[Expr, Expr]]:
    """Mend an expression that is wrong where arguments are absent, by one default after another.

    Yields the mended expression, and the argument with its default.
    """
    expr, right = fit.expr, set(table.rows(fit.right))
    fields = filter(is_field, expressions.parts(expr))
    for argument in dict.fromkeys(each for each in fields if each[1] == ARGUMENTS):
        values = table.values(argument)
        absent = [row for row in target if values[row] is MISSING]
        rows = spread((row for row in absent if row not in right), _ROWS_TRIED)
        if len(rows) < 2:
            continue
        best, most = None, 1
        for default in _candidates(table, argument):
            filled = "otherwise", argument, default
            results = table.evaluate_on(expressions.substituted(expr, argument, filled), rows)
            hits = sum(map(agree, results, (target[row] for row in rows)))
            table.spend_on(expr, 10 * _ROWS_TRIED)
            if hits > most:
                best, most = filled, hits
        if best:
            expr = expressions.substituted(expr, argument, best)
            yield expr, best


def _candidates(table: Table, argument: Expr) -> Iterator[Expr]:
    """Constants that the argument often is, round numbers, and simple parts of the state."""
    values = [(r, v) for r, v in enumerate(table.values(argument)) if type(v) in (str, int, bool)]
    if not values:
        return
    [(kind, _)] = Counter(KINDS[type(value)] for _, value in values).most_common(1)
    numbers = _ROUND_NUMBERS if kind == "number" else ()
    yield from dict.fromkeys(map(const, [*table.constants(values)[:10], *numbers]))
    fields = (c for c in table.of_kind(kind) if is_path(c.expr) and not c.is_about_call)
    yield from [column.expr for column in fields][:8]
