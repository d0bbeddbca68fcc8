"""A number as a formula of others, or as a sum or a count over a list."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.guards import as_floats
from nextstate.learner.synthesis.table import Target, agree, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

FORMS = "plus", "minus", "times", "over", "rounded", "sum_of", "otherwise"

_MOST_OPERANDS, _MOST_FACTORS = 70, 24
_ROWS = 40
_NEAR = 0.00501
"""A match may be off by a rounding to cents."""


def formulas(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Each is the best for the rows that those before it get wrong."""
    table = solver.table
    operands = [c.expr for c in table.of_kind("number") if c.expr[0] != "locate"][:_MOST_OPERANDS]
    left = list(target)
    if base is not None:
        operands = [base, *(each for each in operands if each != base)]
        left = [row for row in left if table.values(base)[row] != target[row]]
    for _ in range(4):
        rows = spread(left, _ROWS)
        if len(rows) < 2 or not operands:
            return
        true = as_floats([target[row] for row in rows])
        matrix = np.array([as_floats([table.values(e)[row] for row in rows]) for e in operands])
        with np.errstate(all="ignore"):
            ranked = sorted(_matches(true, matrix, operands), key=lambda match: -match[0])
        best, fewest = None, left
        for score, formula in ranked[:6]:
            for expr in _roundings(formula) if score > max(1, len(rows) / 8) else ():
                values = table.values(expr)
                wrong = [row for row in left if not agree(values[row], target[row])]
                if len(wrong) < len(fewest):
                    best, fewest = expr, wrong
        if best is None:
            return
        yield best
        left = fewest


def _roundings(formula: Expr) -> Iterator[Expr]:
    yield formula
    yield from (("rounded", formula, const(digits)) for digits in (2, 0))


def _matches(true: Any, matrix: Any, names: list[Expr]) -> Iterator[tuple[float, Expr]]:
    """The best of each form, after the rows that it matches less a little for its size."""

    def best(results: Any, size: float, tolerance: float = _NEAR) -> tuple[float, Any]:
        hits = (np.abs(results - true) < tolerance).sum(axis=-1)
        scores = hits - 0.004 * np.indices(hits.shape).sum(axis=0)  # The cheaper operands first.
        at = np.unravel_index(scores.argmax(), scores.shape)
        return float(scores[at]) - size, at

    one, other = matrix[:, None], matrix[None]
    pairs = {"plus": one + other, "minus": one - other, "times": one * other, "over": one / other}
    for name, results in pairs.items():
        score, (i, j) = best(results, 1.2)
        yield score, (name, names[i], names[j])
    factors = matrix[:_MOST_FACTORS]
    terms = {
        "times": factors[:, None] * factors[None],
        "plus": factors[:, None] + factors[None],
        "minus": factors[:, None] - factors[None],
    }
    for inner, term in terms.items():
        starts = factors[:, None, None]
        results = {"plus": starts + term, "minus": starts - term}
        if inner != "times":
            results["times"] = starts * term
        for name, result in results.items():
            score, (i, j, k) = best(result, 3.2)
            yield score, (name, names[i], (inner, names[j], names[k]))
    for i, name in enumerate(names):
        count, step = _commonest(true - matrix[i], 6)
        if step:
            shifted = ("plus", name, const(step)) if step > 0 else ("minus", name, const(-step))
            yield count - (0.5 if abs(step) == 1 else 1.5) - 0.01 * i, shifted
        elif count:
            yield count - 0.01 * i, name
        if (ratio := _rate(true, matrix[i])) not in (0, 1):
            yield best(matrix[i, None] * ratio, 1.6 + 0.01 * i)[0], ("times", name, const(ratio))
            yield best(np.round(matrix[i, None] * ratio), 3, 1e-9)[0], ("times", name, const(ratio))
    for i, j in np.ndindex(min(len(names), 6), len(factors)):
        if (ratio := _rate(true - matrix[i], matrix[j])) not in (0, 1, -1):
            score, _ = best(matrix[i, None] + ratio * matrix[j], 3.5 + 0.01 * (i + j))
            yield score, ("plus", names[i], ("times", names[j], const(ratio)))
    for i, j in np.ndindex(min(len(names), 10), min(len(names), 10)):
        if i < j and (ratio := _rate(true, matrix[i] * matrix[j])) not in (0, 1):
            score, _ = best(matrix[i, None] * matrix[j] * ratio, 3.5)
            yield score, ("times", ("times", names[i], names[j]), const(ratio))


def _commonest(values: Any, digits: int) -> tuple[int, int | float]:
    finite = np.round(values[np.isfinite(values)], digits).tolist()
    [(value, count)] = Counter(finite).most_common(1) or [(0.0, 0)]
    return count, int(value) if value.is_integer() else value


def _rate(part: Any, whole: Any) -> int | float:
    """The usual ratio, with as few digits as a rounding of the part allows."""
    ratios = part / whole
    usable = np.flatnonzero(np.isfinite(ratios) & (part != 0))
    if len(usable) < 3:
        return 0
    middle = usable[np.argsort(ratios[usable])[len(usable) // 2]]
    for digits in range(7):
        ratio = round(float(ratios[middle]), digits)
        if abs(ratio * whole[middle] - part[middle]) < _NEAR:
            return int(ratio) if ratio.is_integer() else ratio
    return round(float(ratios[middle]), 2)


def totals(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """A sum over a list, whose term is found from the rows where that has one item; or a count."""
    table = solver.table
    old = table.values(base) if base else None
    if old is not None:
        target = {r: v - old[r] for r, v in target.items() if type(old[r]) in (int, float)}
    if len(set(target.values())) < 3 or solver.loops > 1:
        return
    zero = [row for row, value in target.items() if not value]
    sources = []
    for column in table.of_kind("list"):
        sizes = {row: len(v) if type(v := column.values[row]) is list else 0 for row in target}
        if column.expr[0] != "pluck" and not any(target[row] for row in target if not sizes[row]):
            empty = sum(not sizes[row] for row in zero)
            sources.append((-empty, not column.is_about_call, len(sources), column.expr, sizes))
    for *_, source, sizes in sorted(sources)[:3]:
        inner = solver.loop(source, list(target))
        if inner is None:
            continue
        origins = inner.table.origins
        single = {at: target[row] for at, row in enumerate(origins) if sizes[row] == 1}
        terms = []
        if len(single) >= 3 and (fit := inner.solve(single)).right.bit_count() > 0.8 * len(single):
            terms.append(fit.expr)
        terms += _summed(inner, target)
        for term in terms:
            total = "sum_of", ("mapped", source, ("lambda", inner.item, term))
            yield from _roundings(total if base is None else ("plus", base, total))


def _summed(inner: "Solver", target: Target) -> list[Expr]:
    """A column, or a test that counts as 1, that adds up to most rows' target."""
    from nextstate.learner.synthesis.table import flags_of

    origins = np.array(inner.table.origins)
    rows = np.unique(origins)
    true = as_floats([target[row] for row in rows.tolist()])

    def hits(terms: Any) -> int:
        return int((np.abs(np.bincount(origins, terms)[rows] - true) < _NEAR).sum())

    options = [
        (hits(np.nan_to_num(as_floats(column.values))), column.expr)
        for column in inner.table.of_kind("number")
    ]
    if all(float(value).is_integer() and 0 <= value <= len(origins) for value in true):
        for test in inner.tests.all():
            flags = flags_of(test.holds, inner.table.size)
            options.append((hits(flags), ("cases", test.expr, const(1), const(0))))
            options.append((hits(~flags), ("cases", test.expr, const(0), const(1))))
    score, term = max(options, key=lambda option: option[0], default=(0, const(0)))
    return [term] if score > 0.8 * len(rows) else []
