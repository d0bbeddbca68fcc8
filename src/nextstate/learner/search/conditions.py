"""Every test that a vocabulary allows, as a bit for each case."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from nextstate.learner.language.meanings import is_list, is_number
from nextstate.learner.language.terms import Term, constant, negated, term
from nextstate.learner.proposers.relations import inclusions, literals
from nextstate.learner.proposers.vocabulary import Vocabulary
from nextstate.learner.search.columns import Array, Columns, pack, unpack
from nextstate.learner.search.space import Candidate, Hints

MAX_CONSTANTS = 40
MAX_COMPARED = 80
NEGATION = 0.3


class TestBlock(NamedTuple):
    """Tests of one form. `build` makes a test's term, which is needed only if it is chosen."""

    bits: Array
    costs: Array
    needs: Array
    build: Callable[[int], Term]


class Conditions(NamedTuple):
    """Distinct tests and their opposites. `bits[word, test]`: a test's words are strided."""

    bits: Array
    costs: Array
    needs: Array
    build: Callable[[int], Term]


def shared_tests(table: Columns, words: Vocabulary, hints: Hints | None = None) -> TestBlock:
    """The tests that are the same for a whole row."""
    said = sorted({word for case in table.cases for gap in case.command.words for word in gap})
    tests = [Candidate(term("says", data=word), 1.5) for word in said if word[0].isalpha()]
    tests += [Candidate(test, 0.5) for test in (hints.limits + hints.tests if hints else ())]
    given = [v for v in words.values if v.term.op in ("word", "field")] if hints else []
    tests += [
        Candidate(term("listed", part.term, whole.term), part.cost + whole.cost)
        for whole in (words.values if given else ())
        if whole.term.op == "property" and any(map(is_list, table.column(whole.term)))
        for part in given
    ]
    if hints and table.cases[0].earlier:
        tests = [Candidate(term("changed"), 0.8), *inclusions(table.cases), *tests]
    spoken = [_direct(table, tests[: 4 * MAX_CONSTANTS])] if tests else []
    return _merged([*spoken, *_blocks(table, words, words)], len(table.cases))


def conditions(table: Columns, shared: TestBlock, every: Vocabulary, own: Vocabulary) -> Conditions:
    """The shared tests, spread over a table's cases, with the tests on its `own` vocabulary."""
    assert table.rows
    spread = pack(unpack(shared.bits, len(table.rows.cases))[:, table.row_of])
    blocks = [shared._replace(bits=spread), *_blocks(table, own, every)]
    bits, costs, needs, build = _merged(blocks, len(table.cases))
    count = len(costs)
    return Conditions(
        np.ascontiguousarray(np.concatenate([bits, ~bits]).T),
        np.concatenate([costs, costs + NEGATION]),
        np.concatenate([needs, needs]),
        lambda index: build(index) if index < count else negated(build(index - count)),
    )


def _merged(blocks: Sequence[TestBlock], cases: int) -> TestBlock:
    """One block, with the cheapest of tests that agree everywhere, and none that never varies."""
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


def _blocks(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    """Tests that involve at least one term of `own`. `every` includes `own`."""
    yield _direct(
        table, [Candidate(term("exists", role.term), role.cost + 0.7) for role in own.roles]
    )
    if table.cases and table.cases[0].scene.relational and (own.roles or own is every):
        facts, truths = literals(table, every.roles, per_object=own is not every)
        costs = np.array([fact.cost for fact in facts], float)
        yield TestBlock(
            pack(truths), costs, np.zeros(len(facts), np.int64), lambda at: facts[at].term
        )
    for value in _unique(table, own.values):
        yield from _against_constants(table, value)
    yield from _comparisons(table, own, every)

    def pairs(left: list[Candidate], right: list[Candidate], *rest: Any) -> Iterator[TestBlock]:
        return _pairs(left, right, *rest) if left and right else iter(())

    def singleton(role: Term) -> Array:
        return table.words([0 if at is None else 1 << at for at in table.column(role)])

    def same(left: Array, right: Array) -> Array:
        return np.asarray((left == right) & (left >= 0))

    def meet(left: Array, right: Array) -> Array:
        return np.asarray((left & right).any(axis=-1))

    def exceed(left: Array, right: Array) -> Array:
        return meet(left, ~right)

    def some(op: str) -> Callable[[Term, Term], Term]:
        return lambda left, right: term("some", term(op, left, right))

    where, masks = table.positions, table.masks
    yield from pairs(own.roles, every.roles, where, where, same, partial(term, "same"), 0.8)
    # A role's type, name and properties are tested as values, which is plainer than as groups.
    plain = ("all", "typed", "called", "having", "contents")
    for roles, groups in ((own.roles, every.groups + every.filters), (every.roles, own.groups)):
        groups = [group for group in groups if group.term.op not in plain]
        yield from pairs(roles, groups, singleton, masks, meet, partial(term, "member"), 1)
    # What is true of anything anywhere often decides a score, but seldom an action or a tick.
    remote = 0.5 if table.cases and table.cases[0].earlier else 2.5
    mine = own.groups + [item._replace(cost=item.cost + remote) for item in own.filters]
    others = every.groups + every.filters
    yield from pairs(mine, others, masks, masks, meet, some("both"), 1.5)
    yield from pairs(mine, others, masks, masks, exceed, some("except"), 2)
    if own is not every:
        yield from pairs(every.filters, own.groups, masks, masks, exceed, some("except"), 2)


def _direct(table: Columns, tests: Sequence[Candidate]) -> TestBlock:
    truths = np.array([table.column(test.term) for test in tests], bool)
    return TestBlock(
        pack(truths.reshape(len(tests), len(table.cases))),
        np.array([test.cost for test in tests], float),
        np.zeros(len(tests), np.int64),
        lambda index: tests[index].term,
    )


def _pairs(
    left: Sequence[Candidate],
    right: Sequence[Candidate],
    read_left: Callable[[Term], Array],
    read_right: Callable[[Term], Array],
    test: Callable[[Array, Array], Array],
    build: Callable[[Term, Term], Term],
    cost: float,
) -> Iterator[TestBlock]:
    columns = np.stack([read_right(item.term) for item in right])
    bits = pack(np.concatenate([test(read_left(item.term), columns) for item in left]))
    costs = np.add.outer([item.cost for item in left], [item.cost for item in right]) + cost
    needs = np.bitwise_or.outer([item.needs for item in left], [item.needs for item in right])
    yield TestBlock(
        bits,
        costs.ravel(),
        needs.ravel(),
        lambda index: build(left[index // len(right)].term, right[index % len(right)].term),
    )


def _unique(table: Columns, values: Sequence[Candidate]) -> list[Candidate]:
    found: dict[tuple[bytes, int], Candidate] = {}
    for value in sorted(values, key=lambda value: value.cost):
        found.setdefault((table.codes(value.term).tobytes(), value.needs), value)
    return list(found.values())


def _against_constants(table: Columns, value: Candidate) -> Iterator[TestBlock]:
    column = table.codes(value.term)
    counts = np.bincount(column)
    codes = np.flatnonzero(counts[1:]) + 1
    if counts.max() == len(column) or value.term.op in ("name", "asked"):
        return
    seen = [table.codebook.values[code] for code in codes.tolist()]
    common = np.argsort(-counts[codes], kind="stable")[:MAX_CONSTANTS]
    # One value among many is a likelier coincidence than one among few.
    rarity = 0.3 * math.log2(len(seen)) * (value.term.op not in ("type", "verb"))
    yield TestBlock(
        pack(column == codes[common, None]),
        np.array([value.cost + _cost(seen[at]) + rarity for at in common]),
        np.full(len(common), value.needs),
        lambda index: term("equal", value.term, constant(seen[common[index]])),
    )
    numbers = sorted(number for number in seen if is_number(number) and abs(number) < 1e100)
    if len(numbers) > 2:
        gaps = np.unique(np.linspace(0, len(numbers) - 2, 3 * MAX_CONSTANTS).round()).astype(int)
        yield TestBlock(
            pack(table.numbers(value.term) <= np.array(numbers, float)[gaps, None]),
            np.full(len(gaps), value.cost + 2.5),
            np.full(len(gaps), value.needs),
            lambda index: _threshold(value.term, numbers[gaps[index]], numbers[gaps[index] + 1]),
        )


def _cost(value: Any) -> float:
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


def _comparisons(table: Columns, own: Vocabulary, every: Vocabulary) -> Iterator[TestBlock]:
    def comparable(values: Sequence[Candidate]) -> list[Candidate]:
        return [
            value._replace(cost=value.cost + 2 * (value.term.op in ("count", "progress")))
            for value in _unique(table, [v for v in values if v.term.op not in ("type", "stem")])
            if not isinstance(table.codebook.values[table.codes(value.term).max()], bool)
        ]

    def numeric(values: Sequence[Candidate]) -> list[Candidate]:
        return [value for value in values if not np.isnan(table.numbers(value.term)).all()]

    left = comparable(own.values)[:MAX_COMPARED]
    right = comparable(every.values)[: 2 * MAX_COMPARED]
    if not left:
        return

    def equal(a: Array, b: Array) -> Array:
        agree = (a == b) & (a > 0)
        # Values that are never seen to differ, such as a value and itself, say nothing.
        return np.asarray(agree & ((a != b) & (a > 0) & (b > 0)).any(axis=1, keepdims=True))

    def at_most(a: Array, b: Array) -> Array:
        return np.asarray((a <= b) & (a > b).any(axis=1, keepdims=True))

    yield from _pairs(left, right, table.codes, table.codes, equal, partial(term, "equal"), 1)
    left, right, read = numeric(left), numeric(right), table.numbers
    if left and right:
        for op, test in (("less", np.less), ("at most", at_most)):
            yield from _pairs(left, right, read, read, test, partial(term, op), 2.2)
