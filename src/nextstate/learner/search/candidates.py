"""The candidate conditions and effects for a law, each with its result in every case."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from nextstate.learner.arrays import Array, first_of_each, pack, unpack
from nextstate.learner.language.changes import Example
from nextstate.learner.language.terms import (
    ABSENT,
    CREATIONS,
    PLACE,
    Slot,
    Term,
    constant,
    negated,
    old_value,
    term,
)
from nextstate.learner.search.columns import Columns, most_common
from nextstate.learner.search.space import Candidate, Goal, SearchSpace, TestBlock, Vocabulary

MAX_ROW_TESTS = 160
NEGATION_COST = 0.3
MAX_CONSTANTS = 40


class Conditions(NamedTuple):
    """Distinct tests and their negations. `bits` is indexed by [64-bit word, test]."""

    bits: Array
    costs: Array
    needs: Array
    build: Callable[[int], Term]

    def reading_only(self, permitted: int) -> "Conditions":
        """The tests whose `needs` are all permitted."""
        usable = np.flatnonzero(self.needs & ~permitted == 0)
        if len(usable) == len(self.needs):
            return self
        return Conditions(
            np.ascontiguousarray(self.bits[:, usable]),
            self.costs[usable],
            self.needs[usable],
            lambda index: self.build(int(usable[index])),
        )


def row_conditions(space: SearchSpace, table: Columns, vocabulary: Vocabulary) -> TestBlock:
    """The tests that have one result for a whole row."""
    blocks = [evaluate_tests(table, space.row_tests(table)[:MAX_ROW_TESTS])]
    for propose in space.test_proposers:
        blocks += propose(table, vocabulary, vocabulary)
    return _merged(blocks, len(table.cases))


def conditions(
    space: SearchSpace, table: Columns, shared: TestBlock, every: Vocabulary, own: Vocabulary
) -> Conditions:
    """A row's `shared` tests, repeated for each of its cases, and the tests on `own` terms."""
    assert table.rows
    repeated = pack(unpack(shared.bits, len(table.rows.cases))[:, table.row_of])
    blocks = [shared._replace(bits=repeated)]
    for propose in space.test_proposers:
        blocks += propose(table, own, every)
    bits, costs, needs, build = _merged(blocks, len(table.cases))
    count = len(costs)
    return Conditions(
        np.ascontiguousarray(np.concatenate([bits, ~bits]).T),
        np.concatenate([costs, costs + NEGATION_COST]),
        np.concatenate([needs, needs]),
        lambda index: build(index) if index < count else negated(build(index - count)),
    )


def _merged(blocks: Sequence[TestBlock], cases: int) -> TestBlock:
    """Join blocks. Drop constant tests, and keep the cheapest of those that always agree."""
    bits, costs, needs = (np.concatenate([block[i] for block in blocks]) for i in range(3))
    true = np.bitwise_count(bits).sum(axis=1)
    order = np.flatnonzero((true > 0) & (true < cases))
    order = order[np.argsort(costs[order], kind="stable")]
    keyed = np.concatenate([bits[order], needs[order, None].astype(np.uint64)], axis=1)
    kept = np.sort(order[first_of_each(keyed)])
    starts = [0, *accumulate(len(block.costs) for block in blocks)]
    builders = [block.build for block in blocks]

    def build(index: int) -> Term:
        source = bisect_right(starts, kept[index]) - 1
        return builders[source](int(kept[index]) - starts[source])

    return TestBlock(bits[kept], costs[kept], needs[kept], build)


def evaluate_tests(table: Columns, tests: Sequence[Candidate]) -> TestBlock:
    truths = np.array([table.column(test.term) for test in tests], bool)
    return as_block(tests, truths.reshape(len(tests), len(table.cases)))


def as_block(tests: Sequence[Candidate], truths: Array) -> TestBlock:
    """Some tests, with a row of truths for each."""
    costs = np.array([test.cost for test in tests], float)
    return TestBlock(pack(truths), costs, np.zeros(len(tests), np.int64), lambda at: tests[at].term)


class Effect(NamedTuple):
    """A candidate for the `then` of a rule."""

    term: Term
    cost: float
    right: Array


def effects(
    space: SearchSpace,
    slot: Slot,
    table: Columns,
    examples: Sequence[Example],
    vocabulary: Vocabulary,
) -> tuple[list[Effect], Array]:
    """The distinct candidates, cheapest first, and which cases changed.

    `examples` has the example of each of the table's cases.
    """
    new_values = [case.new.get(slot, {}).get((case.me, case.entry), UNSET) for case in table.cases]
    changed = np.array([new is not UNSET for new in new_values], bool)
    if slot == PLACE:
        found = list(_moves(table, examples, vocabulary.roles, changed))
    else:
        old = old_value(slot)
        old_values = table.column(old) if old else [UNSET] * len(new_values)
        truths = [_true_value(was, new) for was, new in zip(old_values, new_values, strict=True)]
        target = table.codebook.of(truths)
        common = [table.codebook.values[c] for c in most_common(target[changed], MAX_CONSTANTS)]
        goal = Goal(slot, table, vocabulary, truths, target, changed, common)
        found = []
        for item in _candidates(space, goal):
            codes = table.codes(item.term)
            # A rule whose value does not exist changes nothing.
            right = (codes == target) | (~changed & (codes == 0))
            found.append(Effect(item.term, item.cost, right))
    distinct: dict[bytes, Effect] = {}
    for effect in sorted(found, key=lambda effect: effect.cost):
        if (effect.right & changed).any():
            distinct.setdefault(effect.right.tobytes(), effect)
    return list(distinct.values()), changed


def _moves(
    table: Columns, examples: Sequence[Example], roles: Sequence[Candidate], changed: Array
) -> Iterator[Effect]:
    def accepts(index: int, place: int | None) -> bool:
        if place is None:
            return not changed[index]
        return examples[index].accepts(PLACE, (table.cases[index].me, None), place)

    moved = np.flatnonzero(changed).tolist()
    for role in (Candidate(term("nowhere"), 0), *roles):
        places = table.column(role.term)
        if role.term.op != "me" and any(accepts(index, places[index]) for index in moved):
            right = np.array(list(map(accepts, range(len(places)), places)), bool)
            yield Effect(role.term, role.cost, right)


def _true_value(old: object, new: object) -> object:
    if new is not UNSET:
        return new
    return ABSENT if old is UNSET else old


def _candidates(space: SearchSpace, goal: Goal) -> Iterator[Candidate]:
    for value in goal.common:
        is_simple = value is None or value is ABSENT or isinstance(value, bool)
        yield Candidate(constant(value), 0.5 if is_simple or len(goal.common) == 1 else 2)
    # A flag that happens to equal another is better expressed with a condition.
    is_flag = all(isinstance(value, bool) for value in goal.common)
    if not is_flag and goal.slot.kind not in ("tag", *CREATIONS):
        for propose in space.effect_proposers:
            yield from propose(goal)
