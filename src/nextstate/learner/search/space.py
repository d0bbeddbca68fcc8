"""`SearchSpace`: the interface between the search and the ways of proposing rules.

Every candidate has a cost, its description length. Of rules that explain the same changes, the
search keeps the cheapest, so the costs are the prior.
"""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import ClassVar, NamedTuple, Self

from nextstate.learner.arrays import Array
from nextstate.learner.language.laws import Law
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case, Slot, Term
from nextstate.learner.search.columns import Columns
from nextstate.util.generic import grouped


class Candidate(NamedTuple):
    """A term with its cost."""

    term: Term
    cost: float
    needs: int = 0
    """The slots whose new values it reads, as bits: see `need_bit`."""

    def costlier(self, extra: float) -> Self:
        return self._replace(cost=self.cost + extra)


def cheapest(items: Iterable[Candidate], key: Callable[[Candidate], Hashable]) -> list[Candidate]:
    """One for each key, the cheapest first."""
    return [alike[0] for alike in grouped(sorted(items, key=attrgetter("cost")), key).values()]


def need_bit(readable: Sequence[Slot], slot: Slot, of_holder: bool = False) -> int:
    """The bit for reading a slot's new value.

    Reading it `of_holder` has its own bit, since that is allowed even in the slot's own law.
    """
    return 1 << (2 * readable.index(slot) + of_holder)


class Vocabulary(NamedTuple):
    """The terms that conditions and effects are built from."""

    roles: list[Candidate]
    """Terms for one object, such as "the first argument" or "its holder"."""
    values: list[Candidate]
    groups: list[Candidate]
    """Sets of objects relative to a role, such as "its contents"."""
    filters: list[Candidate]
    """Sets of objects anywhere in the state, such as "those of type T"."""


class Goal(NamedTuple):
    """A slot whose value a term is to give, in each case of a table."""

    slot: Slot
    table: Columns
    vocabulary: Vocabulary
    truths: list[object]
    """The true value in each case."""
    codes: Array
    """The same, as the table's codes."""
    changed: Array
    """Whether that value is a change."""
    common: list[object]
    """The most common values that it changes to."""


class TestBlock(NamedTuple):
    """Some tests, with a bit for each case. `build` makes a test's term, once it is chosen."""

    bits: Array
    costs: Array
    needs: Array
    build: Callable[[int], Term]


class Attempts(NamedTuple):
    """The evidence for a verb's preconditions."""

    effects: Sequence[Law]
    successes: list[Case]
    failures: list[Case]
    scenes: Sequence[Scene]
    """All scenes of the world."""
    implicit: bool
    """Whether a precondition may be about an object that the command does not name."""
    rng: random.Random


EffectProposer = Callable[[Goal], Iterable[Candidate]]
"""Proposes terms for a slot's new value. The search checks each against the cases."""

TestProposer = Callable[[Columns, Vocabulary, Vocabulary], Iterable[TestBlock]]
"""Given a table, some `own` terms and `every` term, proposes tests that use one of `own`."""

PreconditionProposer = Callable[[Attempts], list[tuple[Term, ...]]]
"""Proposes conjunctions of which each success meets one. The search adds what they leave open."""


class SearchSpace(ABC):
    """The rules that are considered for one state format."""

    effect_proposers: ClassVar[tuple[EffectProposer, ...]]
    test_proposers: ClassVar[tuple[TestProposer, ...]]
    precondition_proposer: PreconditionProposer | None = None
    """With it, one law says when a verb works. Otherwise each effect has its own conditions."""
    max_cases: ClassVar[float] = math.inf
    """A larger table of (example, object) cases is subsampled."""
    stops_early: ClassVar[bool] = False
    """Whether to give up on laws that only memorise their examples."""
    shares_laws: ClassVar[bool] = False
    """Whether worlds that are learned together borrow laws from each other: see `pooling`."""

    @abstractmethod
    def row_vocabulary(self, table: Columns, readable: Sequence[Slot]) -> Vocabulary:
        """Terms with one value for a whole row. They may read the new values of `readable`."""

    @abstractmethod
    def object_vocabulary(
        self, table: Columns, slot: Slot, shared: Vocabulary, readable: Sequence[Slot]
    ) -> Vocabulary:
        """Terms that depend on the object or the entry that a law is applied to."""

    @abstractmethod
    def row_tests(self, table: Columns) -> list[Candidate]:
        """Tests on a whole row, besides those of `test_proposers`."""
