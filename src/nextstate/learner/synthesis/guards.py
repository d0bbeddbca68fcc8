"""Ordered guards that choose among outcomes: a decision list of the shortest description.

A guard must save more bits in naming the rows' outcomes than its tests take to state.
"""

import math
from collections.abc import Sequence
from copy import copy
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple, TypeVar

import numpy as np

from nextstate.learner.arrays import Array, first_of_each, words_of
from nextstate.learner.synthesis.conditions import Conditions, Test
from nextstate.learner.synthesis.expressions import Expr, negated
from nextstate.learner.synthesis.table import Table

_MOST_TESTS_IN_A_GUARD = 4
_MOST_GUARDS = 40
_PRICE_OF_A_GUESS, _PRICE_OF_SAFETY = 0.4, 1.3
_FEW_ROWS, _SMALL_TABLE = 12, 30
_BEAM, _TRIED = 3, 30
_BITS_PER_TEST, _BITS_PER_COST = 4.0, 1.2
_BITS_PER_ERROR = 6.0
_NEGATION_COST = 0.1

_Cost = TypeVar("_Cost", float, Array)


class Guard(NamedTuple):
    """The outcome at an index holds where all the tests do. The last guard has none."""

    tests: tuple[Expr, ...]
    outcome: int


class _Rule(NamedTuple):
    """`gain` is the bits that it saves, and `covered` the rows where its tests hold."""

    gain: float
    tests: tuple[Test, ...]
    covered: int
    outcome: int
    is_simple: bool = False
    """Whether one test takes all of its outcome's rows, and no others."""


class _DecisionList(NamedTuple):
    """`bits` are those that the rules, and the rows that they get `wrong`, take to state."""

    rules: list[_Rule]
    wrong: int
    bits: float


class Literals:
    """Tests and their negations, the cheapest first, as a matrix of bits."""

    def __init__(self, tests: Sequence[Test], table: Table) -> None:
        self.work = table.work
        self._tests, self._size = tests, table.size
        self.work.spend(2 * len(tests))
        costs = np.array([test.cost for test in tests], float)
        costs = np.concatenate([costs, costs + _NEGATION_COST])
        self._numbers = np.argsort(costs, kind="stable")
        self.costs = costs[self._numbers]
        holds = words_of([test.holds for test in tests], self._size)
        self._holds = np.concatenate([holds, ~holds])[self._numbers]
        self._defined = words_of([test.defined for test in tests], self._size)

    def __getitem__(self, at: int) -> Test:
        is_negated, number = divmod(int(self._numbers[at]), len(self._tests))
        test = self._tests[number]
        if is_negated:
            return Test(negated(test.expr), ~test.holds, test.cost + _NEGATION_COST)
        return test

    def counts(self, rows: int) -> Array:
        """For each, how many of some rows it holds in."""
        self.work.spend(50 + self._holds.size // 100)
        held = np.bitwise_count(self._holds & words_of([rows], self._size))
        return np.asarray(held.sum(axis=1, dtype=int))

    def among(self, rows: int) -> "Literals":
        """Those that tell some rows apart, and only the cheapest of any that agree on them."""
        self.work.spend(len(self.costs) + self._holds.size // 20)
        every = words_of([rows], self._size)
        holds = self._holds & every
        defined = self._defined[self._numbers % max(1, len(self._tests))] & every
        is_useful = np.ones(len(holds), bool)
        for useless in 0, every, defined, defined ^ every:
            is_useful &= (holds != useless).any(axis=1)
        kept = np.flatnonzero(is_useful)[first_of_each(holds[is_useful])]
        fewer = copy(self)
        fewer._numbers, fewer._holds = self._numbers[kept], holds[kept]
        fewer.costs = self.costs[kept]
        return fewer


def order_guards(
    conditions: Conditions, outcomes: list[int], rows: int, idle: int | None = None
) -> tuple[list[Guard], int]:
    """Guards that give each row an outcome that is right for it, and the rows where they don't.

    Each outcome is given as the rows that it is right on. Rows that none is right on do not count.
    `idle` is the outcome that changes nothing, which is the safer one for a case never seen.
    """
    rows &= reduce(or_, outcomes)
    by_size = sorted(range(len(outcomes)), key=lambda at: -(outcomes[at] & rows).bit_count())
    if not rows & ~outcomes[by_size[0]]:
        return [Guard((), by_size[0])], 0
    literals = Literals(conditions.suited_to(outcomes, rows), conditions.table)
    best = _decision_list(literals, outcomes, rows, None)
    # Rules for every outcome may chip away at one that is best left as the default.
    for default in by_size[:2]:
        tests = sum(len(rule.tests) for rule in best.rules)
        if tests > len(outcomes) and literals.work.is_within_budget:
            other = _decision_list(literals, outcomes, rows, default, exact=default == idle)
            is_safer = default == idle and not other.wrong
            if other.bits < best.bits * (_PRICE_OF_SAFETY if is_safer else 1):
                best = other
            if is_safer and best is other:
                break
    return _as_guards(best, outcomes, rows)


def _as_guards(found: _DecisionList, outcomes: list[int], rows: int) -> tuple[list[Guard], int]:
    rules = found.rules
    if found.wrong:  # Something is not understood, and weak rules then fit it only by chance.
        rules = [rule for rule in rules if rule.is_simple or rule.gain > _bits(rule.tests)]
    wrong = 0
    for rule in rules:
        wrong |= rows & rule.covered & ~outcomes[rule.outcome]
        rows &= ~rule.covered
    default = _commonest(outcomes, rows)
    while rules and rules[-1].outcome == default:
        rules.pop()
    guards = [Guard(tuple(test.expr for test in rule.tests), rule.outcome) for rule in rules]
    return [*guards, Guard((), default)], wrong | rows & ~outcomes[default]


def _commonest(outcomes: list[int], rows: int) -> int:
    return max(range(len(outcomes)), key=lambda at: (outcomes[at] & rows).bit_count())


def _decision_list(
    literals: Literals, outcomes: list[int], left: int, unguarded: int | None, exact: bool = False
) -> _DecisionList:
    """Greedily, rules for the rows that are left. None is for the `unguarded` outcome.

    With `exact`, no rule may take a wrong row.
    """
    rules: list[_Rule] = []
    wrong = 0
    guarded = [at for at in range(len(outcomes)) if at != unguarded]
    least = 1 if left.bit_count() <= _SMALL_TABLE else 2
    while left & ~outcomes[_commonest(outcomes, left)] and len(rules) < _MOST_GUARDS:
        literals = literals.among(left)
        rule = _simple_rule(literals, outcomes, guarded, left)
        if rule is None and not literals.work.is_exhausted:
            found = (_best_rule(literals, outcomes, at, left, exact) for at in guarded)
            rule = max(found, key=lambda rule: rule.gain / max(len(rule.tests), 1) ** 0.5)
        if rule is None or rule.gain <= 0:
            rule, least = _guess(literals, outcomes, left, least), 1
        if rule is None or rule.gain <= 0:
            break
        rules.append(rule)
        wrong += (rule.covered & left & ~outcomes[rule.outcome]).bit_count()
        left &= ~rule.covered
    wrong += (left & ~outcomes[_commonest(outcomes, left)]).bit_count()
    bits = sum(_bits(rule.tests) for rule in rules) + 2 * _BITS_PER_ERROR * wrong
    return _DecisionList(rules, wrong, bits)


def bits_of(cost: _Cost) -> _Cost:
    """What it takes to state a test of some cost, or each of an array's."""
    return _BITS_PER_TEST + _BITS_PER_COST * cost


def _bits(tests: tuple[Test, ...]) -> float:
    return sum(bits_of(test.cost) for test in tests)


def _log_binomial(right: int, wrong: int) -> float:
    """The bits that it takes to say which of so many rows are the right ones."""
    ways = math.lgamma(right + wrong + 1) - math.lgamma(right + 1) - math.lgamma(wrong + 1)
    return ways / math.log(2)


def _exclusive_rows(outcomes: list[int], at: int, rows: int) -> int:
    """The rows that no other outcome is right on."""
    for other, outcome in enumerate(outcomes):
        rows &= outcome if other == at else ~outcome
    return rows


def _simple_rule(
    literals: Literals, outcomes: list[int], guarded: list[int], rows: int
) -> _Rule | None:
    """A rule of one test that takes no wrong row.

    It is the cheapest that takes all of an outcome's own rows, or else the best that takes many.
    """
    whole, partial = [], []
    for at in guarded:
        own, wrong = _exclusive_rows(outcomes, at, rows), rows & ~outcomes[at]
        positives, negatives = own.bit_count(), wrong.bit_count()
        if not (own and wrong):
            continue
        taken = literals.counts(own)
        for number in np.flatnonzero((literals.counts(wrong) == 0) & (4 * taken >= positives)):
            test, good = literals[int(number)], int(taken[number])
            saved = _log_binomial(positives, negatives) - _log_binomial(positives - good, negatives)
            bits = _bits((test,))
            is_only_clue = rows.bit_count() <= _FEW_ROWS and test.cost < 3
            if good == positives and (saved > bits - 3 or is_only_clue):
                whole.append(_Rule(1, (test,), test.holds & rows, at, is_simple=True))
            elif saved > 4 * bits:
                partial.append(_Rule(saved - bits, (test,), test.holds & rows, at))
    if whole:
        return min(whole, key=lambda rule: (rule.tests[0].cost, rule.covered.bit_count()))
    return max(partial, key=lambda rule: rule.gain / _bits(rule.tests), default=None)


def _guess(literals: Literals, outcomes: list[int], rows: int, least: int) -> _Rule | None:
    """A few rows cannot pay for their tests. Cheap ones that fit are better than a known error.

    The rule must take at `least` so many of those rows, so that it is not about one slip in a log.
    """
    unexplained = rows & ~outcomes[_commonest(outcomes, rows)]
    if unexplained.bit_count() > _FEW_ROWS or literals.work.is_exhausted:
        return None
    guesses = [
        rule
        for at, outcome in enumerate(outcomes)
        if outcome & unexplained
        if (rule := _best_rule(literals, outcomes, at, rows, True, _PRICE_OF_A_GUESS)).tests
        if (rule.covered & unexplained).bit_count() >= least
        if all(test.cost < 2 for test in rule.tests)
    ]
    return max(guesses, key=lambda rule: rule.gain, default=None)


def _best_rule(
    literals: Literals, outcomes: list[int], at: int, rows: int, exact: bool, price: float = 1
) -> _Rule:
    """The rule for an outcome that saves the most bits, by a beam search over conjunctions."""
    wrong = rows & ~outcomes[at]
    right = _exclusive_rows(outcomes, at, rows) or rows & outcomes[at]
    positives, negatives = right.bit_count(), wrong.bit_count()

    def rule_of(tests: tuple[Test, ...]) -> _Rule:
        covered = reduce(and_, (test.holds for test in tests), rows)
        good, bad = (covered & right).bit_count(), (covered & wrong).bit_count()
        after = _log_binomial(good, bad) + _log_binomial(positives - good, negatives - bad)
        saved = _log_binomial(positives, negatives) - after - _BITS_PER_ERROR * bad
        gain = saved - price * _bits(tests)
        is_allowed = not bad if exact else good > 2 * bad
        return _Rule(gain if is_allowed else 0, tests, covered, at)

    best = _Rule(0, (), 0, at)
    beam = [_Rule(0, (), rows, at)] if positives else []
    while beam and (right & ~best.covered or wrong & best.covered):
        longer = [found for rule in beam for found in _narrowings(literals, rule, right, wrong)]
        longer.sort(key=lambda found: -found[0])
        beam = []
        for rule in (rule_of(tests) for _, tests in longer[:_TRIED]):
            best = max(best, rule, key=lambda rule: rule.gain)
            can_narrow = rule.covered & wrong and len(rule.tests) < _MOST_TESTS_IN_A_GUARD
            if can_narrow and len(beam) < _BEAM and all(rule.covered != b.covered for b in beam):
                beam.append(rule)
    shorter = map(rule_of, combinations(best.tests, max(len(best.tests) - 1, 1)))
    return max([best, *shorter], key=lambda rule: rule.gain)


def _narrowings(
    literals: Literals, rule: _Rule, right: int, wrong: int
) -> list[tuple[float, tuple[Test, ...]]]:
    """The ways to make a rule more precise by one more test, each after its information gain."""
    literals.work.spend(300 + len(literals.costs) // 10)

    def precision(good: Array | int, bad: Array | int) -> Array:
        return np.asarray(np.log2(np.maximum(good, 1e-9) / np.maximum(good + bad, 1)))

    positive, negative = rule.covered & right, rule.covered & wrong
    good = literals.counts(positive)
    precisions = precision(good, literals.counts(negative))
    gains = good * (precisions - precision(right.bit_count(), wrong.bit_count()))
    scores = gains - _BITS_PER_COST * literals.costs - _bits(rule.tests)
    better = np.flatnonzero(precisions > precision(positive.bit_count(), negative.bit_count()))
    best = better[np.argsort(-scores[better], kind="stable")[:_TRIED]]
    return [(float(scores[at]), (*rule.tests, literals[at])) for at in best]
