"""Learning one verb of a log: what it does where it works, and then when it works."""

import random

from msgspec import structs

from nextstate.learn.language.changes import Lesson
from nextstate.learn.language.laws import Law, Rule, decider
from nextstate.learn.language.operators import reader
from nextstate.learn.language.terms import FACTS, WORKS, Case, Slot, constant
from nextstate.learn.search.preconditions import needs
from nextstate.learn.search.prices import Hints
from nextstate.learn.search.section import ROUNDS, Section
from nextstate.learn.search.trial import Trial

_YES = constant(True)


class GatedSection(Section):
    """`implicit` says that the command's own things were not enough to tell what it does."""

    def __init__(self, dice: random.Random) -> None:
        super().__init__(True, dice)
        self.hints: Hints = Hints()
        self.implicit = False
        self._effects = Section(True, dice)
        self._gate = Law(WORKS)
        self._laws: tuple[Law, ...] = ()
        self._missed: list[Lesson] = []
        self._trials_of_gate: list[Lesson] = []

    def add(self, lesson: Lesson) -> None:
        self.lessons.append(lesson)
        if lesson.case.new:
            self._effects.add(lesson)

    def revise(self, rounds: int = ROUNDS) -> None:
        self._effects.hints = self.hints._replace(depth=2)
        self._effects.revise(rounds)
        laws, self._missed = self._effects.tested()
        self._laws = tuple(map(self._unhedged, laws, [laws] * len(laws)))
        terms = (part for law in laws for rule in law.rules for part in rule.then.walk())
        self.implicit = any(part.op == "filler" for part in terms)
        self.find_needs(rounds)

    def find_needs(self, rounds: int = ROUNDS) -> None:
        """A row in which the effects would not have shown says nothing about this."""
        working = [lesson.case for lesson in self._effects.lessons]
        still = (lesson for lesson in self.lessons if not lesson.case.new)
        failing = [lesson.case for lesson in still if not _fits(self._laws, lesson)]
        lessons = [Lesson(_marked(case, True)) for case in working]
        self._trials_of_gate = lessons + [Lesson(_marked(case, False)) for case in failing]
        if not self._laws:
            return
        depth = self.hints.depth or int(self.implicit)
        facts = any(law.slot.kind in FACTS for law in self._laws)
        rules: list[Rule] = []
        for way in needs(working, failing, depth, self._dice) if facts else [()]:
            tests = [reader(test) for test in way]
            rest = Section(True, self._dice)
            rest.hints = self.hints._replace(depth=2)
            for lesson in self._trials_of_gate:
                if all(test(lesson.case) for test in tests):
                    rest.add(lesson)
            found: tuple[Rule, ...] = ()
            if not all(lesson.case.new for lesson in rest.lessons):
                rest.revise(rounds)
                found = next((law.rules for law in rest.tested()[0]), ())
                parts = (part for rule in found for test in rule.when for part in test.walk())
                self.implicit |= any(part.op == "filler" for part in parts)
            rules += [Rule((*way, *rule.when), _YES) for rule in found or [Rule((), _YES)]]
        self._gate = Law(WORKS, tuple(rules))

    def tested(self) -> tuple[tuple[Law, ...], list[Lesson]]:
        if not self._laws:
            return (), self._effects.lessons
        gate = (trial := Trial(self._gate)).recorded(self._trials_of_gate)
        missed = {id(lesson): lesson for lesson in self._missed}
        missed |= {id(own := self._effects.lessons[at]): own for at in trial.missed}
        return (gate, *self._laws), list(missed.values())

    def _unhedged(self, law: Law, laws: tuple[Law, ...]) -> Law:
        """What is removed and added again holds, so a removal may need no condition after all."""
        for at, rule in enumerate(law.rules if law.slot.kind == "remove" else ()):
            if rule.when:
                rules = (*law.rules[:at], structs.replace(rule, when=()), *law.rules[at + 1 :])
                adding = [other for other in laws if other.slot == Slot("add", law.slot.key)]
                bolder = structs.replace(law, rules=rules)
                if adding and all(_fits([*adding, bolder], own) for own in self._effects.lessons):
                    law = bolder
        return law


def _marked(case: Case, works: bool) -> Case:
    return structs.replace(case, new={WORKS: {(None, None): True}} if works else {})


def _fits(laws: "tuple[Law, ...] | list[Law]", lesson: Lesson) -> bool:
    """Whether some laws make no change that did not happen."""
    case = structs.replace(lesson.case, new={})
    for law in laws:
        decider(law)(case, True)
    return all(
        lesson.accepts(slot, spot, value)
        or (slot.kind == "remove" and spot in case.new.get(Slot("add", slot.key), ()))
        for slot, spots in case.new.items()
        for spot, value in spots.items()
    )
