"""`ActionLearner`: learns one verb's effects, and then its preconditions."""

import random
from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec import structs

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law, Rule
from nextstate.learner.language.operators import compile_conjunction
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import WORKS, Case, Slot, Term, constant
from nextstate.learner.search.evaluation import LawEvaluation, is_consistent
from nextstate.learner.search.laws import LawLearner
from nextstate.learner.search.space import Attempts, SearchSpace

_TRUE = constant(True)
_MIN_EXAMPLES_FOR_OUTLIERS = 100
_MAX_OUTLIER_PERCENT = 2


class ActionLearner:
    """With a `precondition_proposer`, effects are learned from the examples that change something.

    Without one they are learned from all examples, and there is nothing else to learn.
    """

    def __init__(self, space: SearchSpace, rng: random.Random) -> None:
        self.examples: list[Example] = []
        self.implicit_evidence = 0
        """That the verb depends on an unnamed object: 2 if it changes one, 1 if it tests one."""
        self._space, self._rng = space, rng
        self._effect_learner = LawLearner(space, rng, of_verb=True)
        self._effects: tuple[Law, ...] = ()
        self._precondition = Law(WORKS)
        self._missed: list[Example] = []
        self._outliers: list[Example] = []
        self._attempts: list[Example] = []

    def add(self, example: Example) -> None:
        self.examples.append(example)
        if example.case.new or not self._space.precondition_proposer:
            self._effect_learner.add(example)

    def learn_effects(self, rounds: int) -> None:
        self._effect_learner.revise(rounds)
        if not self._space.precondition_proposer:
            return
        laws, self._missed = self._effect_learner.evaluate()
        examples = self._effect_learner.examples
        if outliers := _outliers(laws, examples):
            self._outliers += [examples[at] for at in sorted(outliers)]
            usual = [example for at, example in enumerate(examples) if at not in outliers]
            self._effect_learner = self._learned_from(usual, rounds)
            laws, self._missed = self._effect_learner.evaluate()
        self._effects = tuple(self._simplify_removals(law, laws) for law in laws)
        changes_unnamed = _has_filler(rule.then for law in laws for rule in law.rules)
        self.implicit_evidence = 2 if changes_unnamed else 0

    def learn_preconditions(self, scenes: Sequence[Scene], implicit: bool, rounds: int) -> None:
        """Fit when the verb works. A failure counts only if the effects would have shown."""
        propose = self._space.precondition_proposer
        if not (propose and self._effects):
            return
        successes = [example.case for example in self._effect_learner.examples]
        failures = [
            example.case
            for example in self.examples
            if not example.case.new and not is_consistent(self._effects, example)
        ]
        self._attempts = [_labelled(case, works=True) for case in successes]
        self._attempts += [_labelled(case, works=False) for case in failures]
        attempts = Attempts(self._effects, successes, failures, scenes, implicit, self._rng)
        rules = []
        for way in propose(attempts):
            for extra in self._extra_conditions(way, len(successes), rounds):
                rules.append(Rule((*way, *extra), _TRUE))
        self._precondition = Law(WORKS, tuple(rules))

    def evaluate(self) -> tuple[tuple[Law, ...], list[Example]]:
        """As `LawLearner.evaluate`. Any precondition is the first law."""
        if not self._space.precondition_proposer:
            return self._effect_learner.evaluate()
        successes = self._effect_learner.examples
        if not self._effects:
            return (), successes
        evaluation = LawEvaluation(self._precondition)
        precondition = evaluation.counted(self._attempts)
        missed = [*self._missed, *self._outliers, *(successes[at] for at in evaluation.missed)]
        distinct = {id(example): example for example in missed}
        return (precondition, *self._effects), list(distinct.values())

    def _extra_conditions(
        self, way: tuple[Term, ...], successes: int, rounds: int
    ) -> list[tuple[Term, ...]]:
        """Alternative conjunctions that tell the successes from the failures that `way` lets in."""
        passes = compile_conjunction(way)
        admitted = [attempt for attempt in self._attempts if passes(attempt.case)]
        if all(attempt.case.new for attempt in admitted):
            return [()]
        laws, _ = self._learned_from(admitted, rounds).evaluate()
        found = [r.when for law in laws for r in law.rules if not _is_one_off(r, successes)]
        if not self.implicit_evidence and _has_filler(chain(*found)):
            self.implicit_evidence = 1
        return found or [()]

    def _learned_from(self, examples: Iterable[Example], rounds: int) -> LawLearner:
        learner = LawLearner(self._space, self._rng, of_verb=True)
        for example in examples:
            learner.add(example)
        learner.revise(rounds)
        return learner

    def _simplify_removals(self, law: Law, laws: Sequence[Law]) -> Law:
        """Drop the conditions of a removal, if the fact is added again wherever they fail."""
        additions = [other for other in laws if other.slot == Slot("add", law.slot.key)]
        if law.slot.kind != "remove" or not additions:
            return law
        for at, rule in enumerate(law.rules):
            if rule.when:
                simpler = law.with_rule(at, structs.replace(rule, when=()))
                examples = self._effect_learner.examples
                if all(is_consistent([*additions, simpler], example) for example in examples):
                    law = simpler
        return law


def _outliers(laws: Sequence[Law], examples: Sequence[Example]) -> set[int]:
    """The examples that need rules of their own, if they are very few. They may be log errors."""
    found: set[int] = set()
    for law in laws:
        rules = tuple(rule for rule in law.rules if not _is_one_off(rule, len(examples)))
        if rules != law.rules:
            found.update(LawEvaluation(structs.replace(law, rules=rules)).failures(examples))
    return found if 100 * len(found) <= _MAX_OUTLIER_PERCENT * len(examples) else set()


def _is_one_off(rule: Rule, examples: int) -> bool:
    return rule.right == 1 and examples >= _MIN_EXAMPLES_FOR_OUTLIERS


def _has_filler(terms: Iterable[Term]) -> bool:
    """Whether a term finds an object through a relation."""
    return any(part.op == "filler" for whole in terms for part in whole.walk())


def _labelled(case: Case, works: bool) -> Example:
    return Example(structs.replace(case, new={WORKS: {(None, None): True}} if works else {}))
