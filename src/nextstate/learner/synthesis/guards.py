"""The tests that a table's columns allow, and the ordered guards that choose among values."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import combinations, count
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from nextstate.learner.synthesis.expressions import OPERATORS, Expr, const, negated, variables
from nextstate.learner.synthesis.operators import MISSING, equal
from nextstate.learner.synthesis.table import Column, Table, Work, flags_of, mask_of

_MOST_CONSTANTS = 16
_MOST_NUMBERS = 35
_MOST_INHERITED = 200
_MOST_TESTS_IN_A_GUARD = 4
_MOST_GUARDS = 40
_BEAM = 3
_CELLS = "cell", "shifted", "midway", "cell_with", "first_free"
_MEASURES = "count", "longest_line", "size", "row_of", "column_of"
_BITS_PER_TEST, _BITS_PER_COST = 4.0, 1.2
"""What a test takes to state. A guard must save more bits than that in naming rows' outcomes."""
_BITS_PER_ERROR = 6.0


class Test(NamedTuple):
    expr: Expr
    holds: int
    cost: float
    defined: int = -1
    """For a comparison, the rows where both sides exist."""


class Guard(NamedTuple):
    """The outcome at an index holds where all the tests do. The last guard has none."""

    tests: tuple[Expr, ...]
    outcome: int


def as_floats(values: list[Any]) -> Any:
    """NaN stands for what is no number."""
    return np.array(
        [v if type(v) in (int, float) and abs(v) < 1e100 else np.nan for v in values], float
    )


class Tests:
    """The tests on one table, which grow with its columns."""

    def __init__(self, table: Table, outer: "Tests | None" = None) -> None:
        self._table = table
        self._by_mask: dict[int, Test] = {}
        self._numbers: dict[Column, Any] = {}
        self._codes: dict[Column, Any] = {}
        self._code_of: dict[object, int] = defaultdict(count().__next__)
        self._phrases: set[Column] = set()
        self._done: list[Column] = []
        self._defined: dict[Expr, int] = {}
        self._all = (1 << table.size) - 1
        self._outer, self.work = outer, table.work

    def all(self) -> list[Test]:
        table = self._table
        if self._outer and not self._done:
            outer, origins = self._outer, np.array(table.origins, dtype=int)
            inherited = sorted(outer.all(), key=lambda test: test.cost)
            for test in inherited[: None if "after" in table.bound else _MOST_INHERITED]:
                self._keep(test.expr, flags_of(test.holds, outer._table.size)[origins], test.cost)
        for column in sorted(table.columns[len(self._done) :], key=lambda column: column.cost):
            is_own = not (table.parent and variables(column.expr) <= table.parent.bound.keys())
            if column.kind == "number" and self._is_compared(column, is_own):
                self._numbers[column] = as_floats(column.values)
            self._note(column)
            if is_own:
                self._add_for_one(column)
            for other in self._done if column.cost < 2 or self.work.left > 0 else self._done[:20]:
                if is_own or (table.parent and variables(other.expr) - table.parent.bound.keys()):
                    self._add_for_two(column, other)
            self._done.append(column)
        return list(self._by_mask.values())

    def _is_compared(self, column: Column, is_own: bool) -> bool:
        room = _MOST_NUMBERS * (2 if is_own and self._outer else 1)
        return column.expr[0] != "locate" and (len(self._numbers) < room or column.cost <= 2)

    def _keep(self, expr: Expr, flags: Any, cost: float) -> None:
        self.work.left -= 10
        holds = mask_of(flags) if flags is not False else 0
        if holds and holds != self._all:
            known = self._by_mask.get(holds)
            if known is None or cost < known.cost:
                defined = self._where_defined(expr)
                if holds != defined:
                    self._by_mask[holds] = Test(expr, holds, cost, defined)

    def _where_defined(self, test: Expr) -> int:
        """A comparison that holds in all these rows says no more than that its sides exist."""
        if test[0] not in ("equal", "less") or "const" in (test[1][0], test[2][0]):
            return -1
        return self._defined.get(test[1], self._all) & self._defined.get(test[2], self._all)

    def _try(self, cost: float, name: str, *operands: Expr) -> None:
        self._table.work.left -= self._table.size
        flags = map(OPERATORS[name], *map(self._table.values, operands))
        self._keep((name, *operands), list(map(bool, flags)), cost)

    def _add_for_one(self, column: Column) -> None:
        expr, cost, values = column.expr, column.cost, column.values
        if column.expr[0] == "locate":
            return
        self._try(cost, "exists", expr)
        if column.kind in ("list", "object", "cell"):
            return
        plain = [
            (row, v) for row, v in enumerate(values) if type(v) in (str, int, bool, type(None))
        ]
        usual = self._table.usual(plain)
        usual += [v for v in (None, "", 0) if v in values and v not in usual]
        for value in usual:
            odd = (
                0.3
                if value in (None, "", 0) or value is True
                else (1.3 if value == 1 or len(usual) <= 5 else 2.1)
                if type(value) is int
                else 1
            )
            self._try(cost + odd, "equal", expr, const(value))
        if column.kind == "text" and 3 < len(usual) <= 8 and cost < 1.3:
            for pair in combinations(sorted(v for v in usual if type(v) is str and v), 2):
                self._try(cost + 2, "contains", const(pair), expr)
        if column in self._numbers:
            numbers = self._numbers[column]
            distinct = np.unique(numbers[~np.isnan(numbers)]).tolist()
            limits = usual if len(distinct) <= _MOST_CONSTANTS else []
            for limit in {0, *(v for v in limits if type(v) is int)}:
                odd = 0.4 if not limit else 1.2 if abs(limit) == 1 else 2
                self._keep(("less", expr, const(limit)), numbers < limit, cost + odd)
                self._keep(("less", const(limit), expr), numbers > limit, cost + odd)
        elif column.kind == "text" and column.is_about_call and expr[0] in ("get", "var"):
            texts = column.present()
            for mark in sorted({c for text in texts for c in text[:60] if not c.isalnum()})[:12]:
                self._try(cost + 3, "contains", expr, const(mark))
                if any(text.startswith(mark) for text in texts):
                    self._try(cost + 3, "starts_with", expr, const(mark))

    def _add_for_two(self, one: Column, other: Column) -> None:
        cost = max(one.cost, other.cost) + 0.4 * min(one.cost, other.cost) + 0.8
        if one in self._numbers and other in self._numbers:
            self._compare_numbers(one, other, cost)
            return
        if cost > 7 or "locate" in (one.expr[0], other.expr[0]):
            return
        if not (one.is_about_call or other.is_about_call or cost < 3):
            return
        are_cells = all(
            column.expr[:1] == ("get",) and column.expr[2][0] in _CELLS for column in (one, other)
        )
        if "cell" in (one.kind, other.kind) and one.cost + other.cost > 1.5:
            return
        if one.kind == other.kind != "flag" and not (are_cells and min(one.cost, other.cost) > 0.5):
            self._keep(("equal", one.expr, other.expr), self._equal(one, other), cost)
        if one.kind == other.kind == "text" and _is_date(one) and _is_date(other):
            self._try(cost, "less", one.expr, other.expr)
            self._try(cost, "less", other.expr, one.expr)
        for whole, part in (one, other), (other, one):
            names = []
            is_given = part in self._phrases and variables(part.expr).isdisjoint(("state", "after"))
            if (
                whole.kind == "list"
                and part.kind != "flag"
                and part.cost < 2.5
                and whole.cost + part.cost < 5
            ):
                if part.kind != "number" or (
                    part.expr[0] in ("get", "var")
                    and (
                        part.cost < 0.5
                        or "arguments" in variables(part.expr)
                        or max(part.present()) > 30
                    )
                ):
                    names.append("contains")
            elif whole.kind == "text" and is_given and whole.expr[0] in ("get", "var"):
                names += "contains", "starts_with"
            if is_given and part.cost < 1 and whole.cost < 1 and self._outer:
                names.append("mentions")
            for odd, name in enumerate(names):
                if self._ever(name, whole, part):
                    self._try(
                        cost + 0.2 + 0.3 * odd + (name == "mentions"), name, whole.expr, part.expr
                    )

    def _equal(self, one: Column, other: Column) -> Any:
        if one.kind in ("list", "object"):
            return self._ever("equal", one, other) and list(map(equal, one.values, other.values))
        return (self._codes[one] == self._codes[other]) & (self._codes[one] >= 0)

    def _note(self, column: Column) -> None:
        """Give each of its scalars a number, so that columns compare quickly."""
        self._defined[column.expr] = mask_of([value is not MISSING for value in column.values])
        numbers = self._code_of
        codes = (
            -1 if v is MISSING or type(v) in (list, dict) else numbers[type(v) is bool, v]
            for v in column.values
        )
        self._codes[column] = np.fromiter(codes, int)
        is_long = any(len(text) > 1 for text in column.present("text", 20))
        if column.kind == "text" and (is_long or not self._table.boards):
            self._phrases.add(column)

    def _ever(self, name: str, one: Column, other: Column) -> bool:
        """Whether a test holds in some rows of a sample, which is larger for simple columns."""
        left, right = one.values, other.values
        self._table.work.left -= 50
        step = max(1, len(left) // (600 if one.cost + other.cost < 2.5 else 50))
        return any(map(OPERATORS[name], left[::step], right[::step]))

    def _compare_numbers(self, one: Column, other: Column, cost: float) -> None:
        left, right = self._numbers[one], self._numbers[other]
        cost += sum(column.expr[0] in _MEASURES for column in (one, other))
        self._keep(("equal", one.expr, other.expr), left == right, cost)
        self._keep(("less", one.expr, other.expr), left < right, cost)
        self._keep(("less", other.expr, one.expr), right < left, cost)
        if cost < 5:
            for low, high, gaps in (one, other, right - left), (other, one, left - right):
                next_up = "plus", low.expr, const(1)
                self._keep(("equal", next_up, high.expr), gaps == 1, cost + 0.7)
                self._keep(("less", next_up, high.expr), gaps > 1, cost + 0.7)

    def limits(self, outcomes: list[int], rows: int) -> Iterator[Test]:
        """For numbers with many values, a round limit just beyond those of each outcome."""
        size = self._table.size
        among = flags_of(rows, size)
        for column, numbers in self._numbers.items():
            distinct = np.unique(numbers[among & ~np.isnan(numbers)])
            if len(distinct) <= _MOST_CONSTANTS:
                continue
            for outcome in outcomes[:6]:
                own = numbers[flags_of(outcome & rows, size) & ~np.isnan(numbers)]
                for sign in (1, -1) if len(own) else ():
                    edge = (sign * own).max()
                    beyond = sign * distinct[sign * distinct > edge]
                    if len(beyond) > 1:
                        limit = sign * _roundest(float(edge), float(beyond.min()))
                        pair = (const(limit), column.expr)[::sign]
                        holds = mask_of(sign * numbers > sign * limit)
                        yield Test(("less", *pair), holds, column.cost + 4)


def _is_date(column: Column) -> bool:
    return all(text[:2].isdigit() and not text.isdigit() for text in column.present(10) or ["x"])


def _roundest(low: float, high: float) -> float:
    """A number with few digits, from `low` up to but not including `high`."""
    for digits in range(-12, 12):
        for step in 10.0**-digits, 10.0**-digits / 2:
            found = round(math.ceil(low / step) * step, 12)
            if low <= found < high:
                return int(found) if found.is_integer() else found
    return low


class _Rule(NamedTuple):
    gain: float
    tests: tuple[Test, ...]
    covered: int
    outcome: int
    is_simple: bool = False
    """Whether one test takes all of its outcome's rows, and no others."""


def order_guards(tests: Tests, outcomes: list[int], rows: int) -> list[Guard]:
    """Guards that give each row an outcome that is right for it, as far as tests can tell.

    Each outcome is given as the rows that it is right on. Rows that none is right on do not count.
    """
    rows &= reduce(or_, outcomes)
    by_size = sorted(range(len(outcomes)), key=lambda at: -(outcomes[at] & rows).bit_count())
    if not rows & ~outcomes[by_size[0]]:
        return [Guard((), by_size[0])]
    found = [*tests.all(), *tests.limits(outcomes, rows)]
    literals = _distinct(
        found + [Test(negated(t.expr), ~t.holds, t.cost + 0.1, t.defined) for t in found], rows
    )
    best = _decision_list(tests.work, literals, outcomes, rows, None)
    # Rules for every outcome may chip away at one that is best left as the default.
    for default in by_size[:2]:
        if sum(len(rule.tests) for rule in best.rules) > len(outcomes) and tests.work.left > 0:
            other = _decision_list(tests.work, literals, outcomes, rows, default)
            best = min(best, other, key=lambda found: found.bits)
    rules = best.rules
    if best.wrong:  # Something is not understood, and weak rules then fit it only by chance.
        rules = [rule for rule in rules if rule.is_simple or rule.gain > _bits(rule.tests)]
    for rule in rules:
        rows &= ~rule.covered
    default = _commonest(outcomes, rows) if rows else best.default
    while rules and rules[-1].outcome == default:
        rules.pop()
    guards = [Guard(tuple(test.expr for test in rule.tests), rule.outcome) for rule in rules]
    return [*guards, Guard((), default)]


class _List(NamedTuple):
    """`bits` are those that the rules and the rows that they get `wrong` take."""

    rules: list[_Rule]
    default: int
    wrong: int
    bits: float


def _commonest(outcomes: list[int], rows: int) -> int:
    return max(range(len(outcomes)), key=lambda at: (outcomes[at] & rows).bit_count())


def _decision_list(
    work: Work, literals: list[Test], outcomes: list[int], left: int, unguarded: int | None
) -> _List:
    """Rules for any outcome but one."""
    rules: list[_Rule] = []
    wrong = 0
    guarded = [at for at in range(len(outcomes)) if at != unguarded]
    while left & ~outcomes[_commonest(outcomes, left)]:
        if len(rules) >= (_MOST_GUARDS if work.left > 0 else len(outcomes) + 2):
            break
        literals = _distinct(literals, left)
        work.left -= len(literals) * len(outcomes)
        rule = _simple_rule(literals, outcomes, guarded, left)
        if rule is None:
            work.left -= len(literals) * len(outcomes) * (10 + left.bit_length() // 100)
            found = (_best_rule(literals, outcomes, at, left) for at in guarded)
            rule = max(found, key=lambda rule: rule.gain / max(len(rule.tests), 1) ** 0.5)
        if rule.gain <= 0:
            break
        rules.append(rule)
        wrong += (rule.covered & left & ~outcomes[rule.outcome]).bit_count()
        left &= ~rule.covered
    default = _commonest(outcomes, left)
    wrong += (left & ~outcomes[default]).bit_count()
    bits = sum(_bits(rule.tests) for rule in rules) + 2 * _BITS_PER_ERROR * wrong
    return _List(rules, default, wrong, bits)


def _distinct(literals: list[Test], rows: int) -> list[Test]:
    """The cheapest of those that agree on some rows."""
    kept: dict[int, Test] = {}
    for test in literals:
        holds = test.holds & rows
        if holds and holds != rows and (holds not in kept or test.cost < kept[holds].cost):
            if test.defined & rows not in (holds, rows ^ holds):
                kept[holds] = Test(test.expr, holds, test.cost, test.defined)
    return list(kept.values())


def _bits(tests: tuple[Test, ...]) -> float:
    return sum(_BITS_PER_TEST + _BITS_PER_COST * test.cost for test in tests)


def _only(outcomes: list[int], at: int, rows: int) -> int:
    """The rows that no other outcome is right on."""
    for other, outcome in enumerate(outcomes):
        rows &= outcome if other == at else ~outcome
    return rows


def _simple_rule(
    literals: list[Test], outcomes: list[int], guarded: list[int], rows: int
) -> _Rule | None:
    """One test that takes no wrong row: the cheapest that takes all of an outcome's own rows, or
    else the best that takes many."""
    whole, partial = [], []
    for at in guarded:
        own, wrong = _only(outcomes, at, rows), rows & ~outcomes[at]
        positives, negatives = own.bit_count(), wrong.bit_count()
        for test in literals if own and wrong else ():
            if not test.holds & wrong and 4 * (good := (test.holds & own).bit_count()) >= positives:
                gain = _surprise(positives, negatives) - _surprise(positives - good, negatives)
                rule = _Rule(gain - _bits((test,)), (test,), test.holds, at)
                if good == positives and rule.gain > -3:
                    whole.append(rule._replace(gain=1, is_simple=True))
                elif rule.gain > 3 * _bits((test,)):
                    partial.append(rule)
    if whole:
        return min(whole, key=lambda rule: (rule.tests[0].cost, rule.covered.bit_count()))
    return max(partial, key=lambda rule: rule.gain / _bits(rule.tests), default=None)


def _surprise(right: int, wrong: int) -> float:
    """The bits that it takes to say which of so many rows are the right ones."""
    ways = math.lgamma(right + wrong + 1) - math.lgamma(right + 1) - math.lgamma(wrong + 1)
    return ways / math.log(2)


def _best_rule(literals: list[Test], outcomes: list[int], at: int, rows: int) -> _Rule:
    """By a beam search over conjunctions. Its gain is the bits that it saves."""
    wrong = rows & ~outcomes[at]
    right = _only(outcomes, at, rows) or rows & outcomes[at]
    positives, negatives = right.bit_count(), wrong.bit_count()
    best = _Rule(0, (), 0, at)
    if not positives:
        return best
    before = _surprise(positives, negatives)

    def gain(tests: tuple[Test, ...], covered: int) -> float:
        good, bad = (covered & right).bit_count(), (covered & wrong).bit_count()
        if good <= 2 * bad:
            return 0
        after = _surprise(good, bad) + _surprise(positives - good, negatives - bad)
        return (before - after - _BITS_PER_ERROR * bad) - _bits(tests)

    beam: list[tuple[tuple[Test, ...], int]] = [((), rows)]
    for _ in range(_MOST_TESTS_IN_A_GUARD):
        scored = []
        for tests, covered in beam:
            plus, minus = covered & right, covered & wrong
            share = math.log2(plus.bit_count() / (plus.bit_count() + minus.bit_count()))
            base = math.log2(positives / (positives + negatives))
            for test in literals:
                if good := (test.holds & plus).bit_count():
                    precision = math.log2(good / (good + (test.holds & minus).bit_count()))
                    if precision > share:
                        score = good * (precision - base) - _BITS_PER_COST * test.cost
                        scored.append((score - _bits(tests), tests, test, covered))
        scored.sort(key=lambda entry: -entry[0])
        beam = []
        for _, tests, test, covered in scored[:30]:
            longer, narrower = (*tests, test), covered & test.holds
            if (own := gain(longer, narrower)) > best.gain:
                best = _Rule(own, longer, narrower, at)
            if narrower & wrong and len(beam) < _BEAM and all(narrower != c for _, c in beam):
                beam.append((longer, narrower))
        if not beam or (best.covered & right == right and not best.covered & wrong):
            break
    for fewer in combinations(best.tests, max(len(best.tests) - 1, 1)):
        covered = rows
        for test in fewer:
            covered &= test.holds
        if (own := gain(fewer, covered)) > best.gain:
            best = _Rule(own, fewer, covered, at)
    return best
