"""Checking laws against examples."""

import math
import random
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import structs

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law, Rule, compile_law
from nextstate.learner.language.terms import Slot


class LawEvaluation:
    """A law's results on a growing list of examples, computed only as far as is needed."""

    def __init__(self, law: Law, fitted: Collection[int] = ()) -> None:
        self.law = law
        self.fitted = fitted
        """The examples that the law was fitted to: fitting it to them again would not help."""
        self._counts: Counter[tuple[int, bool]] = Counter()
        self.missed: list[int] = []
        """Examples with a change that no rule predicted."""
        self._wrong: list[int] = []
        self._pending: list[int] = []
        self._known = 0

    def failures(self, examples: Sequence[Example], enough: float = math.inf) -> list[int]:
        """The examples that the law gets wrong and was not fitted to. Stops at `enough` of them."""
        if self._known < len(examples):
            self._pending += range(self._known, len(examples))
            self._known = len(examples)
            random.Random(len(examples)).shuffle(self._pending)
        slot, decide = self.law.slot, compile_law(self.law)
        while self._pending and len(self._wrong) < enough:
            index = self._pending.pop()
            example = examples[index]
            unpredicted = set(example.case.new.get(slot, ()))
            right = True
            decisions = decide(example.case, False) if self.law.rules else []
            for location, rule, value in decisions:
                accepted = example.accepts(slot, location, value)
                self._counts[rule, accepted] += 1
                unpredicted.discard(location)
                right = right and accepted
            if unpredicted:
                self.missed.append(index)
            if (unpredicted or not right) and index not in self.fitted:
                self._wrong.append(index)
        return self._wrong

    def counted(self, examples: Sequence[Example]) -> Law:
        """The law, with how often each rule is right and wrong on all the examples."""
        self.failures(examples)
        rules = (
            Rule(rule.when, rule.then, self._counts[index, True], self._counts[index, False])
            for index, rule in enumerate(self.law.rules)
        )
        return structs.replace(self.law, rules=tuple(rules))


def is_consistent(laws: Sequence[Law], example: Example) -> bool:
    """Whether some laws make no change that did not happen in an example."""
    case = structs.replace(example.case, new={})
    for law in laws:
        compile_law(law)(case, True)
    return all(
        example.accepts(slot, location, value)
        or (slot.kind == "remove" and location in case.new.get(Slot("add", slot.key), ()))
        for slot, locations in case.new.items()
        for location, value in locations.items()
    )
