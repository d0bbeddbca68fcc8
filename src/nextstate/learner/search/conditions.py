"""The candidate conditions for a law, each as a bit for every case."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nextstate.learner.language.terms import Term, negated
from nextstate.learner.search.columns import Array, Columns, pack, unpack
from nextstate.learner.search.space import Candidate, SearchSpace, TestBlock, Vocabulary

MAX_ROW_TESTS = 160
NEGATION_COST = 0.3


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
    blocks = [evaluate_tests(table, space.row_tests(table, vocabulary)[:MAX_ROW_TESTS])]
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
    keys = np.ascontiguousarray(keyed).view(f"V{keyed.shape[1] * 8}").ravel().tolist()
    kept = np.sort(list(dict(zip(keys[::-1], order[::-1].tolist(), strict=True)).values()))
    kept = kept.astype(np.intp)
    starts = [0, *accumulate(len(block.costs) for block in blocks)]
    builders = [block.build for block in blocks]

    def build(index: int) -> Term:
        source = bisect_right(starts, kept[index]) - 1
        return builders[source](int(kept[index]) - starts[source])

    return TestBlock(bits[kept], costs[kept], needs[kept], build)


def evaluate_tests(table: Columns, tests: Sequence[Candidate]) -> TestBlock:
    """Evaluate tests one by one."""
    truths = np.array([table.column(test.term) for test in tests], bool)
    return TestBlock(
        pack(truths.reshape(len(tests), len(table.cases))),
        np.array([test.cost for test in tests], float),
        np.zeros(len(tests), np.int64),
        lambda index: tests[index].term,
    )
