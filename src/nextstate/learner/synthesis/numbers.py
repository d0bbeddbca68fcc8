"""A number as a formula of others, or as a sum or a count over a list."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.table import Table, Target, agree, as_floats, flags_of, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

FORMS = "plus", "minus", "times", "over", "rounded", "sum_of", "quotient", "at_most", "at_least"

_MOST_OPERANDS, _MOST_FACTORS = 70, 24
_ROWS = 40
_NEAR = 0.00501
"""A match may be off by a rounding to cents."""


def formulas(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Each is the best for the rows that those before it get wrong."""
    table = solver.table
    operands = [c.expr for c in table.of_kind("number") if c.expr[0] != "locate"]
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
        table.work.spend(15_000 + len(rows) * min(len(operands), _MOST_OPERANDS) * 30)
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
        yield from _clamped(table, best, target)
        left = fewest


def _roundings(formula: Expr) -> Iterator[Expr]:
    yield formula
    yield from (("rounded", formula, const(digits)) for digits in (2, 1, 0))


def _clamped(table: Table, formula: Expr, target: Target) -> Iterator[Expr]:
    """Kept within the target's range, if it passes that and the target often is at its ends."""
    values, clamped = table.values(formula), formula
    found = [
        (values[row], true) for row, true in target.items() if type(values[row]) in (int, float)
    ]
    for name, sign, extreme in ("at_least", -1, min), ("at_most", 1, max):
        limit = extreme(target.values())
        beyond = [true for value, true in found if sign * value > sign * limit + _NEAR]
        if len(beyond) > 1 and 2 * beyond.count(limit) > len(beyond):
            clamped = name, clamped, const(limit)
    if clamped != formula:
        yield clamped


def _matches(true: Any, matrix: Any, names: list[Expr]) -> Iterator[tuple[float, Expr]]:
    """The best of each form, after the rows that it matches less a little for its size."""

    def best(results: Any, size: float, tolerance: float = _NEAR) -> tuple[float, Any]:
        hits = (np.abs(results - true) < tolerance).sum(axis=-1)
        scores = hits - 0.004 * np.indices(hits.shape).sum(axis=0)  # The cheaper operands first.
        at = np.unravel_index(scores.argmax(), scores.shape)
        return float(scores[at]) - size, at

    one, other = matrix[:_MOST_OPERANDS, None], matrix[None, :_MOST_OPERANDS]
    pairs = {"plus": one + other, "minus": one - other, "times": one * other, "over": one / other}
    pairs |= {"at_most": np.minimum(one, other), "at_least": np.maximum(one, other)}
    for name, results in pairs.items():
        score, (i, j) = best(results, 4 if name.startswith("at_") else 1.2)
        yield score, (name, names[i], names[j])
    # What is rounded to so many digits is off by up to half of the last.
    digits = next((n for n in (0, 1) if np.allclose(true, true.round(n), 0, 1e-9)), 2)
    rounding = 0.501 * 10.0**-digits
    score, (i, j) = best(100 * one / other, 3.5, rounding)
    yield score, ("over", ("times", const(100), names[i]), names[j])
    score, (i, j) = best(np.floor(one * other / 100), 3.5)
    yield score, ("quotient", ("times", names[i], names[j]), const(100))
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
            yield count - (0.5 if abs(step) == 1 else 1.5) - 0.005 * i, shifted
        elif count:
            yield count - 0.005 * i, name
    for i, name in enumerate(names[:_MOST_OPERANDS]):
        if (ratio := _rate(true, matrix[i])) not in (0, 1):
            yield best(matrix[i, None] * ratio, 1.6 + 0.01 * i)[0], ("times", name, const(ratio))
            yield best(matrix[i, None] * ratio, 3, rounding)[0], ("times", name, const(ratio))
        if i < _MOST_FACTORS and (line := _line(true, matrix[i], rounding)):
            slope, offset = line
            score, _ = best(matrix[i, None] * slope + offset, 5, rounding)
            yield score, ("plus", ("times", name, const(slope)), const(offset))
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


def _line(true: Any, given: Any, rounding: float) -> tuple[float, float] | None:
    """The slope and offset of a line through most points, as for a change of unit."""
    usable = np.isfinite(given) & np.isfinite(true)
    xs, first = np.unique(given[usable], return_index=True)
    ys = true[usable][first]
    if len(xs) < 6:
        return None
    low, high = np.triu_indices(len(xs), 1)
    slopes = (ys[high] - ys[low]) / (xs[high] - xs[low])
    offsets = ys[low] - slopes * xs[low]
    near = np.abs(slopes[:, None] * xs + offsets[:, None] - ys) < 2 * rounding
    on = near[np.where(slopes != 0, near.sum(axis=1), 0).argmax()]
    if len(set(ys[on].tolist())) < 6:
        return None
    fitted = np.polyfit(xs[on], ys[on], 1)[0]
    for most in 1, 10, 100, 10_000:
        slope = float(Fraction(fitted).limit_denominator(most))
        middle = float(np.mean(ys[on] - slope * xs[on]))
        for offset in round(middle), slope * round(middle / (slope or 1)), round(middle, 2):
            if (np.abs(slope * xs[on] + offset - ys[on]) < rounding).all():
                return slope, offset
    return None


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
        for test in inner.conditions.all():
            flags = flags_of(test.holds, inner.table.size)
            options.append((hits(flags), ("cases", test.expr, const(1), const(0))))
            options.append((hits(~flags), ("cases", test.expr, const(0), const(1))))
    score, term = max(options, key=lambda option: option[0], default=(0, const(0)))
    return [term] if score > 0.8 * len(rows) else []
