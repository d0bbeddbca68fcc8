"""Learning one verb, the tick or the scoring from any number of lessons.

Laws are fitted to a few lessons and checked against all. Those that they get wrong join the few,
until none is left, so the cost of fitting does not grow with the data.
"""

import random
from collections import Counter
from collections.abc import Hashable

from msgspec import structs

from nextstate.learner.language.changes import PROGRESS_KEYS, Example
from nextstate.learner.language.laws import Law, in_order
from nextstate.learner.language.terms import BIRTHS, Slot
from nextstate.learner.search.beam import MAX_RULES
from nextstate.learner.search.evaluation import LawEvaluation
from nextstate.learner.search.fitting import Fitter
from nextstate.learner.search.space import Hints

ROUNDS = 8
FIRST_OF_EACH_KIND = 10
FIRST_AT_RANDOM = 25
COUNTEREXAMPLES = 16
MAX_WORKING = 600
MAX_SLOTS = 200
FEW_RULES = 10
MAX_HOPELESS = 2
"""A verb of a log is given up when more of its laws than this have found no pattern."""


class LawLearner:
    """The lessons of one phase or verb, and the laws learned from them so far."""

    def __init__(self, commanded: bool, rng: random.Random) -> None:
        self.examples: list[Example] = []
        self.hints: Hints | None = None
        """Only a world of `Step`s has them."""
        self._commanded = commanded
        self._rng = rng
        self._evaluations: dict[Slot, LawEvaluation] = {}
        self._working: dict[int, Example] = {}
        self._kinds: Counter[Hashable] = Counter()
        self._seeded = 0

    def add(self, example: Example) -> None:
        """Take in a lesson, to be learned from at the next `revise`."""
        self.examples.append(example)
        for slot in example.case.new:
            if slot not in self._evaluations and len(self._evaluations) < MAX_SLOTS:
                self._evaluations[slot] = LawEvaluation(Law(slot))

    def revise(self, rounds: int = ROUNDS) -> None:
        """Mend the laws that some lesson contradicts."""
        for _ in range(rounds):
            broken = [
                slot for slot, evaluation in self._evaluations.items() if self._refute(evaluation)
            ]
            if not broken:
                return
            self._seed()
            laws = {slot: evaluation.law for slot, evaluation in self._evaluations.items()}
            # Laws that read each other may have taken the effect for the cause.
            read = {slot for other in broken for slot in laws[other].needs()}
            broken += [
                slot
                for slot, law in laws.items()
                if slot not in broken
                and slot.born is None
                and (law.needs() & set(broken) or (slot in read and slot.kind == "progress"))
            ]
            fitting = Fitter(list(self._working.values()), self._commanded, self.hints)
            apart = self.hints and self._commanded
            for some in ([slot] for slot in self._by_count(broken)) if apart else [broken]:
                for slot, law in fitting.refit(some, laws).items():
                    self._evaluations[slot] = LawEvaluation(law, frozenset(self._working))
                if apart and sum(map(self._is_hopeless, self._evaluations.values())) > MAX_HOPELESS:
                    return

    def tested(self) -> tuple[tuple[Law, ...], list[Example]]:
        """The laws in order, with each rule's record, and the lessons with an unforeseen change."""
        laws, missed = [], set()
        for evaluation in self._evaluations.values():
            law = evaluation.recorded(self.examples)
            while any(rule.right <= rule.wrong for rule in law.rules):
                rules = tuple(rule for rule in law.rules if rule.right > rule.wrong)
                evaluation = LawEvaluation(structs.replace(law, rules=rules))
                law = evaluation.recorded(self.examples)
            laws += [law] if law.rules else []
            missed.update(evaluation.missed)
        return in_order(sorted(laws, key=_rank)), [self.examples[index] for index in missed]

    def _refute(self, evaluation: LawEvaluation) -> bool:
        """Add lessons that a law gets wrong to the working ones. Were there any?"""
        if evaluation.fitted and len(self._working) >= MAX_WORKING:
            return False
        if self.hints and self._is_hopeless(evaluation):
            return False
        wrong = evaluation.failures(self.examples, COUNTEREXAMPLES)[:COUNTEREXAMPLES]
        self._working |= {index: self.examples[index] for index in wrong}
        return bool(wrong)

    def _by_count(self, slots: list[Slot]) -> list[Slot]:
        counts = Counter(slot for example in self._working.values() for slot in example.case.new)
        return sorted(slots, key=lambda slot: -counts[slot])

    def _is_hopeless(self, evaluation: LawEvaluation) -> bool:
        """Whether a law only lists its lessons, rule by rule. More of them would not help."""
        rules = len(evaluation.law.rules)
        if rules <= FEW_RULES:
            return False
        changes = sum(
            evaluation.law.slot in self.examples[index].case.new for index in evaluation.fitted
        )
        return rules >= MAX_RULES or changes < 3 * rules

    def _seed(self) -> None:
        """Make sure that the working lessons show every kind of change, and ordinary play."""
        fresh = list(range(self._seeded, len(self.examples)))
        self._seeded = len(self.examples)
        self._rng.shuffle(fresh)
        for number, index in enumerate(fresh):
            kind = frozenset(self.examples[index].case.new)
            self._kinds[kind] += 1
            rare = self._kinds[kind] <= FIRST_OF_EACH_KIND
            if (rare or number < FIRST_AT_RANDOM) and len(self._working) < MAX_WORKING // 2:
                self._working[index] = self.examples[index]


def _rank(law: Law) -> int:
    if law.slot.kind == "progress":
        return PROGRESS_KEYS.index(law.slot.key)
    return 2 if law.slot.born is not None else int(law.slot.kind in BIRTHS)
