"""A number as a formula of others, or as a sum or a count over a list."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, combinations, product
from typing import TYPE_CHECKING

import numpy as np

from nextstate.learner.arrays import Array, as_floats, flags_of, is_workable
from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.table import Column, Table, Target
from nextstate.learner.synthesis.values import agree, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_MOST_OPERANDS, _MOST_FACTORS = 70, 24
_ROWS = 40
_NEAR = 0.00501
"""A match may be off by a rounding to cents."""

_Match = tuple[float, Expr]
"""The number of rows that a formula matches, less a little for its size, and the formula."""


def fixed_step(table: Table, target: Target, base: Expr) -> Iterator[Expr]:
    """A counter, which guards could also fit if it was seen at only a few values."""
    old = table.values(base)
    if len(target) > 2 and all(type(old[row]) is type(new) is int for row, new in target.items()):
        step, *others = {new - old[row] for row, new in target.items()}
        if step and not others:
            yield "plus" if step > 0 else "minus", base, const(abs(step))


def formulas(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    """Each formula is the best for the rows that those before it get wrong."""
    table, target = solver.table, {row: v for row, v in target.items() if is_workable(v)}
    operands = [c.expr for c in table.of_kind("number") if c.operator != "locate"]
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
            ranked = sorted(_Matcher(true, matrix, operands).matches(), key=lambda match: -match[0])
        best, fewest = None, left
        likely = [formula for score, formula in ranked[:6] if score > max(1, len(rows) / 8)]
        for expr in (expr for formula in likely for expr in _roundings(formula)):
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
    """A formula that is kept within the target's range, if the target often stops at its ends."""
    values, clamped = table.values(formula), formula
    found = [(values[r], true) for r, true in target.items() if type(values[r]) in (int, float)]
    for name, sign, extreme in ("at_least", -1, min), ("at_most", 1, max):
        limit = extreme(target.values())
        beyond = [true for value, true in found if sign * value > sign * limit + _NEAR]
        if len(beyond) > 1 and 2 * beyond.count(limit) > len(beyond):
            clamped = name, clamped, const(limit)
    if clamped != formula:
        yield clamped


class _Matcher:
    """Tries forms of formula on all operands at once. `matrix` has a line for each operand."""

    def __init__(self, true: Array, matrix: Array, operands: list[Expr]) -> None:
        self._true, self._matrix, self._operands = true, matrix, operands
        digits = next((n for n in (0, 1) if np.allclose(true, true.round(n), 0, 1e-9)), 2)
        self._rounding = 0.501 * 10.0**-digits
        """What is rounded as the target is may be off by half of its last digit."""

    def matches(self) -> Iterator[_Match]:
        return chain(self._of_two(), self._of_three(), self._shifted(), self._scaled())

    def _best(
        self, results: Array, size: float, tolerance: float = _NEAR
    ) -> tuple[float, list[Expr]]:
        """The best score in an array with an axis for each operand, and those operands."""
        hits = (np.abs(results - self._true) < tolerance).sum(axis=-1)
        scores = hits - 0.004 * np.indices(hits.shape).sum(axis=0)  # The cheaper operands first.
        best = np.unravel_index(scores.argmax(), scores.shape)
        return float(scores[best]) - size, [self._operands[at] for at in best]

    def _score(self, results: Array, size: float, tolerance: float = _NEAR) -> float:
        return int((np.abs(results - self._true) < tolerance).sum()) - size

    def _of_two(self) -> Iterator[_Match]:
        one, other = self._matrix[:_MOST_OPERANDS, None], self._matrix[None, :_MOST_OPERANDS]
        forms = {"plus": np.add, "minus": np.subtract, "times": np.multiply, "over": np.divide}
        for name, form in (forms | {"at_most": np.minimum, "at_least": np.maximum}).items():
            score, pair = self._best(form(one, other), 1.2 if name in forms else 4)
            yield score, (name, *pair)
        score, (part, whole) = self._best(100 * one / other, 3.5, self._rounding)
        yield score, ("over", ("times", const(100), part), whole)
        score, pair = self._best(np.floor(one * other / 100), 3.5)
        yield score, ("quotient", ("times", *pair), const(100))

    def _of_three(self) -> Iterator[_Match]:
        factors = self._matrix[:_MOST_FACTORS]
        forms = {"plus": np.add, "minus": np.subtract, "times": np.multiply}
        for inner, outer in product(("times", "plus", "minus"), forms):
            if (inner, outer) != ("times", "times"):
                terms = forms[inner](factors[:, None], factors[None])
                score, (start, *pair) = self._best(forms[outer](factors[:, None, None], terms), 3.2)
                yield score, (outer, start, (inner, *pair))

    def _shifted(self) -> Iterator[_Match]:
        """An operand plus a constant."""
        for i, operand in enumerate(self._operands):
            count, step = _commonest(self._true - self._matrix[i])
            if step:
                shifted = "plus" if step > 0 else "minus", operand, const(abs(step))
                yield count - (0.5 if abs(step) == 1 else 1.5) - 0.005 * i, shifted
            elif count:
                yield count - 0.005 * i, operand

    def _scaled(self) -> Iterator[_Match]:
        """The forms with a constant factor."""
        true, matrix, operands, rounding = self._true, self._matrix, self._operands, self._rounding
        for i, operand in enumerate(operands[:_MOST_OPERANDS]):
            if (ratio := _rate(true, matrix[i])) not in (0, 1):
                scaled = "times", operand, const(ratio)
                yield self._score(matrix[i] * ratio, 1.6 + 0.01 * i), scaled
                yield self._score(matrix[i] * ratio, 3, rounding), scaled
            if i < _MOST_FACTORS and (line := _line(true, matrix[i], rounding)):
                slope, offset = line
                score = self._score(matrix[i] * slope + offset, 5, rounding)
                yield score, ("plus", ("times", operand, const(slope)), const(offset))
        for i, j in np.ndindex(len(operands[:6]), len(operands[:_MOST_FACTORS])):
            if (ratio := _rate(true - matrix[i], matrix[j])) not in (0, 1, -1):
                score = self._score(matrix[i] + ratio * matrix[j], 3.5 + 0.01 * (i + j))
                yield score, ("plus", operands[i], ("times", operands[j], const(ratio)))
        for i, j in combinations(range(len(operands[:10])), 2):
            if (ratio := _rate(true, matrix[i] * matrix[j])) not in (0, 1):
                score = self._score(matrix[i] * matrix[j] * ratio, 3.5)
                yield score, ("times", ("times", operands[i], operands[j]), const(ratio))


def _commonest(values: Array) -> tuple[int, int | float]:
    """How often the commonest value occurs, and that value."""
    finite = np.round(values[np.isfinite(values)], 6).tolist()
    [(value, count)] = Counter(finite).most_common(1) or [(0.0, 0)]
    return count, int(value) if value.is_integer() else value


def _rate(part: Array, whole: Array) -> int | float:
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


def _line(true: Array, given: Array, rounding: float) -> tuple[float, float] | None:
    """The slope and offset of a line through most points, as for a change of unit."""
    usable = np.isfinite(given) & np.isfinite(true)
    xs, first = np.unique(given[usable], return_index=True)
    ys = true[usable][first]
    if len(xs) < 6 or np.diff(xs).min() < 1e-100:  # The fit would overflow.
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
    old = solver.table.values(base) if base else [0] * solver.table.size
    target = {r: v - old[r] for r, v in target.items() if is_workable(v) and is_workable(old[r])}
    if len(set(target.values())) < 3 or solver.loops > 1:
        return
    for source in _lists_to_sum(solver.table, target)[:3]:
        inner = solver.loop(source.expr, list(target))
        if inner is None:
            continue
        origins = enumerate(inner.table.origins)
        single = {at: target[row] for at, row in origins if len(source.items(row)) == 1}
        terms = []
        if len(single) >= 3 and (fit := inner.solve(single)).right.bit_count() > 0.8 * len(single):
            terms.append(fit.expr)
        for term in terms + _summed(inner, target):
            total = "sum_of", ("mapped", source.expr, inner.function(term))
            yield from _roundings(total if base is None else ("plus", base, total))


def _lists_to_sum(table: Table, target: Target) -> list[Column]:
    """Those that are empty only where the target is 0, and first those that most often are."""
    empty_rows = {}
    for column in table.of_kind("list"):
        empty = [row for row in target if not column.items(row)]
        if column.operator != "pluck" and not any(target[row] for row in empty):
            empty_rows[column] = len(empty)
    return sorted(empty_rows, key=lambda column: (-empty_rows[column], not column.is_about_call))


def _summed(inner: "Solver", target: Target) -> list[Expr]:
    """A column, or a test that counts as 1, that adds up to most rows' target."""
    origins = np.array(inner.table.origins)
    rows = np.unique(origins)
    true = as_floats([target[row] for row in rows.tolist()])

    def hits(terms: Array) -> int:
        return int((np.abs(np.bincount(origins, terms)[rows] - true) < _NEAR).sum())

    columns = inner.table.of_kind("number")
    options = [(hits(np.nan_to_num(as_floats(c.values))), c.expr) for c in columns]
    if all(float(value).is_integer() and 0 <= value <= len(origins) for value in true):
        for test in inner.conditions.all():
            flags = flags_of(test.holds, inner.table.size)
            options.append((hits(flags), ("cases", test.expr, const(1), const(0))))
            options.append((hits(~flags), ("cases", test.expr, const(0), const(1))))
    score, term = max(options, key=lambda option: option[0], default=(0, const(0)))
    return [term] if score > 0.8 * len(rows) else []
