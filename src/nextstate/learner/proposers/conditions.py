"""Proposers of tests: see `TestProposer`."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from nextstate.learner.arrays import Array, is_workable, pack
from nextstate.learner.language.terms import Term, constant, term
from nextstate.learner.proposers.relations import literals
from nextstate.learner.search.candidates import as_block, evaluate_tests
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.space import Candidate, TestBlock, Vocabulary, cheapest

MAX_VALUES_TESTED = 40
MAX_COMPARED = 80


def existence(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """Some object fills a role."""
    tests = [Candidate(term("exists", role.term), role.cost + 0.7) for role in own.roles]
    yield evaluate_tests(table, tests)


def facts(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """A fact holds."""
    if table.cases and (own.roles or own is every):
        yield as_block(*literals(table, every.roles, per_object=own is not every))


def constant_tests(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """A value equals a constant, or is below a threshold."""
    for value in _unique(table, own.values):
        yield from _against_constants(table, value)


def comparisons(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """One value equals another, or is smaller."""

    def comparable(values: Sequence[Candidate]) -> list[Candidate]:
        return [
            value.costlier(2) if value.term.op in ("count", "progress") else value
            for value in _unique(table, [v for v in values if v.term.op not in ("type", "stem")])
            if not isinstance(table.codebook.values[table.codes(value.term).max()], bool)
        ]

    def numeric(values: Sequence[Candidate]) -> list[Candidate]:
        return [value for value in values if not np.isnan(table.numbers(value.term)).all()]

    left = comparable(own.values)[:MAX_COMPARED]
    right = comparable(every.values)[: 2 * MAX_COMPARED]
    if not left:
        return
    yield from _pairs(left, right, table.codes, table.codes, _equal, partial(term, "equal"), 1)
    left, right, read = numeric(left), numeric(right), table.numbers
    yield from _pairs(left, right, read, read, np.less, partial(term, "less"), 2.2)
    yield from _pairs(left, right, read, read, _at_most, partial(term, "at most"), 2.2)


def identities(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """Two roles are the same object."""
    read = table.positions
    yield from _pairs(own.roles, every.roles, read, read, _same, partial(term, "same"), 0.8)


def memberships(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """A role is in a group."""

    def singleton(role: Term) -> Array:
        return table.words([0 if at is None else 1 << at for at in table.column(role)])

    # A role's type, name and properties read better when they are tested as values.
    redundant = ("all", "typed", "called", "having", "contents")
    for roles, groups in ((own.roles, every.groups + every.filters), (every.roles, own.groups)):
        groups = [group for group in groups if group.term.op not in redundant]
        yield from _pairs(roles, groups, singleton, table.masks, _meet, partial(term, "member"), 1)


def overlaps(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """Some object is in two groups, or is in one and not in the other."""

    def both(left: Term, right: Term) -> Term:
        return term("some", term("both", left, right))

    def only(left: Term, right: Term) -> Term:
        return term("some", term("except", left, right))

    # Objects anywhere in the state often decide a score, but seldom an action or a tick.
    remote = 0.5 if table.cases and table.cases[0].earlier else 2.5
    mine = own.groups + [item.costlier(remote) for item in own.filters]
    others, masks = every.groups + every.filters, table.masks
    yield from _pairs(mine, others, masks, masks, _meet, both, 1.5)
    yield from _pairs(mine, others, masks, masks, _exceed, only, 2)
    if own is not every:
        yield from _pairs(every.filters, own.groups, masks, masks, _exceed, only, 2)


def word_tests(table: Columns) -> list[Candidate]:
    """The command has a word."""
    words = {word for case in table.cases for gap in case.command.words for word in gap}
    return [Candidate(term("says", data=word), 1.5) for word in sorted(words) if word[0].isalpha()]


def _same(left: Array, right: Array) -> Array:
    return np.asarray((left == right) & (left >= 0))


def _meet(left: Array, right: Array) -> Array:
    return np.asarray((left & right).any(axis=-1))


def _exceed(left: Array, right: Array) -> Array:
    return _meet(left, ~right)


def _equal(a: Array, b: Array) -> Array:
    # Values that are never seen to differ, such as a value and itself, say nothing.
    ever_differ = ((a != b) & (a > 0) & (b > 0)).any(axis=1, keepdims=True)
    return np.asarray((a == b) & (a > 0) & ever_differ)


def _at_most(a: Array, b: Array) -> Array:
    return np.asarray((a <= b) & (a > b).any(axis=1, keepdims=True))


def _pairs(
    left: Sequence[Candidate],
    right: Sequence[Candidate],
    read_left: Callable[[Term], Array],
    read_right: Callable[[Term], Array],
    test: Callable[[Array, Array], Array],
    build: Callable[[Term, Term], Term],
    cost: float,
) -> Iterator[TestBlock]:
    """Apply a binary test to every pair of a left and a right term."""
    if not (left and right):
        return
    columns = np.stack([read_right(item.term) for item in right])
    bits = pack(np.concatenate([test(read_left(item.term), columns) for item in left]))
    costs = np.add.outer([item.cost for item in left], [item.cost for item in right]) + cost
    needs = np.bitwise_or.outer([item.needs for item in left], [item.needs for item in right])

    def pair(index: int) -> Term:
        return build(left[index // len(right)].term, right[index % len(right)].term)

    yield TestBlock(bits, costs.ravel(), needs.ravel(), pair)


def _unique(table: Columns, values: Sequence[Candidate]) -> list[Candidate]:
    return cheapest(values, lambda value: (table.codes(value.term).tobytes(), value.needs))


def _against_constants(table: Columns, value: Candidate) -> Iterator[TestBlock]:
    column = table.codes(value.term)
    counts = np.bincount(column)
    codes = np.flatnonzero(counts[1:]) + 1
    if counts.max() == len(column) or value.term.op in ("name", "asked"):
        return
    seen = [table.codebook.values[code] for code in codes.tolist()]
    common = np.argsort(-counts[codes], kind="stable")[:MAX_VALUES_TESTED]
    # One value among many is a likelier coincidence than one among few.
    rarity = 0 if value.term.op in ("type", "verb") else 0.3 * math.log2(len(seen))
    yield TestBlock(
        pack(column == codes[common, None]),
        np.array([value.cost + _cost(seen[at]) + rarity for at in common]),
        np.full(len(common), value.needs),
        lambda index: term("equal", value.term, constant(seen[common[index]])),
    )
    numbers = sorted(filter(is_workable, seen))
    if len(numbers) > 2:
        spaced = np.linspace(0, len(numbers) - 2, 3 * MAX_VALUES_TESTED)
        gaps = np.unique(spaced.round()).astype(int)
        yield TestBlock(
            pack(table.numbers(value.term) <= np.array(numbers, float)[gaps, None]),
            np.full(len(gaps), value.cost + 2.5),
            np.full(len(gaps), value.needs),
            lambda index: _threshold(value.term, numbers[gaps[index]], numbers[gaps[index] + 1]),
        )


def _cost(value: object) -> float:
    if value is None or isinstance(value, bool):
        return 0.5 if value else 0.6
    if isinstance(value, list | tuple | dict) and value:
        return 2.0 + len(value)
    return 1.5 if isinstance(value, str) or value == 0 else 2.5


def _threshold(value: Term, low: float, high: float) -> Term:
    """A test that holds up to `low` and fails from `high`, set at the roundest number between."""
    for unit in (1000, 100, 50, 10, 5, 1):
        cut = math.ceil(low / unit) * unit
        if cut < high:
            return term("at most", value, constant(cut))
        if cut == high:
            return term("less", value, constant(cut))
    return term("at most", value, constant(low))
