"""`LawLearner`: counterexample-guided learning of a law for each slot that changes.

Laws are fitted to a small working set and checked against all examples. Those that they get wrong
join the working set, until none is left. So the cost of fitting does not grow with the data.
"""

import random
from collections import Counter
from collections.abc import Mapping

from msgspec import structs

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law, in_order
from nextstate.learner.language.terms import CREATIONS, PROGRESS_KEYS, Slot
from nextstate.learner.search.beam import MAX_RULES
from nextstate.learner.search.evaluation import LawEvaluation
from nextstate.learner.search.fitting import Fitter
from nextstate.learner.search.space import SearchSpace

FIRST_OF_EACH_KIND = 10
FIRST_AT_RANDOM = 25
COUNTEREXAMPLES = 16
MAX_WORKING = 600
MAX_SLOTS = 200
FEW_RULES = 10
MAX_MEMORISING = 2
"""With `stops_early`, a verb is given up when more of its laws than this only memorise."""


class LawLearner:
    """Learns the laws of one verb, of the tick or of the scoring."""

    def __init__(self, space: SearchSpace, rng: random.Random, *, of_verb: bool) -> None:
        self.examples: list[Example] = []
        self._of_verb = of_verb
        self._space, self._rng = space, rng
        self._evaluations: dict[Slot, LawEvaluation] = {}
        self._working: dict[int, Example] = {}
        self._kinds: Counter[frozenset[Slot]] = Counter()
        self._sampled = 0

    def add(self, example: Example) -> None:
        """Keep an example, to be learned from at the next `revise`."""
        self.examples.append(example)
        for slot in example.case.new:
            if slot not in self._evaluations and len(self._evaluations) < MAX_SLOTS:
                self._evaluations[slot] = LawEvaluation(Law(slot))

    def revise(self, rounds: int) -> None:
        """Refit the laws that some example contradicts."""
        for _ in range(rounds):
            broken = [
                slot
                for slot, evaluation in self._evaluations.items()
                if not (self._space.stops_early and self._memorises(evaluation))
                and self._add_counterexamples(evaluation)
            ]
            if not broken:
                return
            self._sample_new_examples()
            laws = {slot: evaluation.law for slot, evaluation in self._evaluations.items()}
            broken += _dependent(broken, laws)
            fitter = Fitter(self._space, list(self._working.values()), self._of_verb)
            # A verb's laws do not read each other, so they can be fitted one at a time.
            if self._space.stops_early and self._of_verb:
                counts = Counter(slot for each in self._working.values() for slot in each.case.new)
                for slot in sorted(broken, key=lambda slot: -counts[slot]):
                    self._keep(fitter.refit([slot], laws))
                    if sum(map(self._memorises, self._evaluations.values())) > MAX_MEMORISING:
                        return
            else:
                self._keep(fitter.refit(broken, laws))

    def evaluate(self) -> tuple[tuple[Law, ...], list[Example]]:
        """The laws in order, and the examples with a change that no rule predicts.

        Each rule has its counts of right and wrong. One that is not mostly right is dropped.
        """
        laws, missed = [], set()
        for evaluation in self._evaluations.values():
            law = evaluation.counted(self.examples)
            while any(rule.right <= rule.wrong for rule in law.rules):
                rules = tuple(rule for rule in law.rules if rule.right > rule.wrong)
                evaluation = LawEvaluation(structs.replace(law, rules=rules))
                law = evaluation.counted(self.examples)
            if law.rules:
                laws.append(law)
            missed.update(evaluation.missed)
        return in_order(sorted(laws, key=_rank)), [self.examples[index] for index in missed]

    def _add_counterexamples(self, evaluation: LawEvaluation) -> bool:
        """Add examples that a law gets wrong to the working set, and say whether there were any."""
        if evaluation.fitted and len(self._working) >= MAX_WORKING:
            return False

        wrong = evaluation.failures(self.examples, COUNTEREXAMPLES)[:COUNTEREXAMPLES]
        self._working |= {index: self.examples[index] for index in wrong}
        return bool(wrong)

    def _keep(self, laws: Mapping[Slot, Law]) -> None:
        for slot, law in laws.items():
            self._evaluations[slot] = LawEvaluation(law, frozenset(self._working))

    def _memorises(self, evaluation: LawEvaluation) -> bool:
        """Whether a law has a rule for every few changes, so that more examples would not help."""
        rules = len(evaluation.law.rules)
        if rules <= FEW_RULES:
            return False
        changes = sum(
            evaluation.law.slot in self.examples[index].case.new for index in evaluation.fitted
        )
        return rules >= MAX_RULES or changes < 3 * rules

    def _sample_new_examples(self) -> None:
        """Add examples of every kind of change to the working set, and some at random."""
        fresh = list(range(self._sampled, len(self.examples)))
        self._sampled = len(self.examples)
        self._rng.shuffle(fresh)
        for number, index in enumerate(fresh):
            kind = frozenset(self.examples[index].case.new)
            self._kinds[kind] += 1
            rare = self._kinds[kind] <= FIRST_OF_EACH_KIND
            if (rare or number < FIRST_AT_RANDOM) and len(self._working) < MAX_WORKING // 2:
                self._working[index] = self.examples[index]


def _dependent(broken: list[Slot], laws: Mapping[Slot, Law]) -> list[Slot]:
    """Other slots to refit, since laws that read each other may have swapped cause and effect."""
    read = {slot for other in broken for slot in laws[other].needs()}
    return [
        slot
        for slot, law in laws.items()
        if slot not in broken
        and slot.born is None
        and (law.needs() & set(broken) or (slot in read and slot.kind == "progress"))
    ]


def _rank(law: Law) -> int:
    """The order of laws: objects are created before their parts are set."""
    if law.slot.kind == "progress":
        return PROGRESS_KEYS.index(law.slot.key)
    if law.slot.born is not None:
        return 2
    return 1 if law.slot.kind in CREATIONS else 0
