"""Checking a law against lessons."""

import math
import random
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import structs

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law, Rule, compile_law
from nextstate.learner.language.terms import Slot


class LawEvaluation:
    """A law's record on the lessons, brought up to date only as far as is needed."""

    def __init__(self, law: Law, fitted: Collection[int] = ()) -> None:
        self.law = law
        self.fitted = fitted
        """The lessons that the law was fitted to: fitting it to them again would not help."""
        self.record: Counter[tuple[int, bool]] = Counter()
        self.missed: list[int] = []
        """Lessons with a change that no rule foresaw."""
        self._wrong: list[int] = []
        self._pending: list[int] = []
        self._known = 0

    def failures(self, examples: Sequence[Example], enough: float = math.inf) -> list[int]:
        """Lessons that the law gets wrong and was not fitted to, until there are enough."""
        if self._known < len(examples):
            self._pending += range(self._known, len(examples))
            self._known = len(examples)
            random.Random(len(examples)).shuffle(self._pending)
        slot, decide = self.law.slot, compile_law(self.law) if self.law.rules else None
        while self._pending and len(self._wrong) < enough:
            example = examples[index := self._pending.pop()]
            unforeseen, right = set(example.case.new.get(slot, ())), True
            for location, rule, value in decide(example.case, False) if decide else ():
                accepted = example.accepts(slot, location, value)
                self.record[rule, accepted] += 1
                unforeseen.discard(location)
                right = right and accepted
            if unforeseen:
                self.missed.append(index)
            if (unforeseen or not right) and index not in self.fitted:
                self._wrong.append(index)
        return self._wrong

    def counted(self, examples: Sequence[Example]) -> Law:
        """The law, with how often each rule is right and wrong on all the lessons."""
        self.failures(examples)
        rules = (
            Rule(rule.when, rule.then, self.record[index, True], self.record[index, False])
            for index, rule in enumerate(self.law.rules)
        )
        return structs.replace(self.law, rules=tuple(rules))


def is_consistent(laws: Sequence[Law], example: Example) -> bool:
    """Whether some laws make no change that did not happen."""
    case = structs.replace(example.case, new={})
    for law in laws:
        compile_law(law)(case, True)
    return all(
        example.accepts(slot, location, value)
        or (slot.kind == "remove" and location in case.new.get(Slot("add", slot.key), ()))
        for slot, locations in case.new.items()
        for location, value in locations.items()
    )
