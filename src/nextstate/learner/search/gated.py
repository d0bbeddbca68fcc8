"""Learning one verb of a log: what it does where it works, and then when it works."""

import random
from collections.abc import Iterable, Sequence

from msgspec import structs

from nextstate.learner.language.changes import Lesson
from nextstate.learner.language.laws import Law, Rule, decider
from nextstate.learner.language.operators import reader
from nextstate.learner.language.terms import WORKS, Case, Slot, Term, constant
from nextstate.learner.search.preconditions import Needs, deleted, forbidden
from nextstate.learner.search.prices import Hints
from nextstate.learner.search.section import ROUNDS, Section
from nextstate.learner.search.trial import Trial
from nextstate.learner.view.scene import Scene

_YES = constant(True)
_RARE = 100


class GatedSection(Section):
    """`implicit` counts the signs that a command's own things are not all that it is about.

    An effect on another thing is two. A condition on one may be a coincidence, and is one.
    """

    def __init__(self, dice: random.Random) -> None:
        super().__init__(True, dice)
        self.hints: Hints = Hints()
        self.implicit = 0
        self._effects = Section(True, dice)
        self._gate = Law(WORKS)
        self._laws: tuple[Law, ...] = ()
        self._missed: list[Lesson] = []
        self._odd: list[Lesson] = []
        self._tries: list[Lesson] = []

    def add(self, lesson: Lesson) -> None:
        self.lessons.append(lesson)
        if lesson.case.new:
            self._effects.add(lesson)

    def revise(self, rounds: int = ROUNDS) -> None:
        self._effects.hints = self.hints._replace(depth=2)
        self._effects.revise(rounds)
        laws, self._missed = self._effects.tested()
        if odd := self._flukes(laws):
            self._odd += odd
            usual = [own for own in self._effects.lessons if not any(own is each for each in odd)]
            self._effects = self._section(usual, rounds)
            laws, self._missed = self._effects.tested()
        self._laws = tuple(self._unhedged(law, laws) for law in laws)
        self.implicit = 2 * _determines(rule.then for law in laws for rule in law.rules)

    def find_gate(self, scenes: Sequence[Scene], implicit: bool, rounds: int = ROUNDS) -> None:
        """`scenes` are the world's. Rows in which no effect would have shown say nothing here."""
        if not self._laws:
            return
        working = [lesson.case for lesson in self._effects.lessons]
        still = (lesson for lesson in self.lessons if not lesson.case.new)
        failing = [lesson.case for lesson in still if not _fits(self._laws, lesson)]
        self._tries = [_marked(case, True) for case in working]
        self._tries += [_marked(case, False) for case in failing]
        if working[0].scene.relational:
            removed = deleted(self._laws, working)
            ways = Needs(working, scenes if implicit else (), self._dice).ways(failing)
            ways = [tuple(dict.fromkeys((*way, *removed))) for way in ways]
            ways = [(*way, *self._forbidden(way, working, scenes)) for way in ways]
        else:
            ways = [_limits(self.hints.limits, working, failing)]
        rules: list[Rule] = []
        for way in ways:
            tests = list(map(reader, way))
            rest = [own for own in self._tries if all(test(own.case) for test in tests)]
            found: tuple[Rule, ...] = ()
            if not all(lesson.case.new for lesson in rest):
                found = next((law.rules for law in self._section(rest, rounds).tested()[0]), ())
                found = tuple(rule for rule in found if not _is_fluke(rule, len(working)))
                self.implicit = self.implicit or _determines(t for rule in found for t in rule.when)
            rules += [Rule((*way, *rule.when), _YES) for rule in found or [Rule((), _YES)]]
        self._gate = Law(WORKS, tuple(rules))

    def tested(self) -> tuple[tuple[Law, ...], list[Lesson]]:
        if not self._laws:
            return (), self._effects.lessons
        gate = (trial := Trial(self._gate)).recorded(self._tries)
        missed = {id(lesson): lesson for lesson in (*self._missed, *self._odd)}
        missed |= {id(own := self._effects.lessons[at]): own for at in trial.missed}
        return (gate, *self._laws), list(missed.values())

    def _forbidden(
        self, way: tuple[Term, ...], working: list[Case], scenes: Sequence[Scene]
    ) -> list[Term]:
        tests = list(map(reader, way))

        def passes(case: Case) -> bool:
            return all(test(case) for test in tests)

        def shows(case: Case) -> bool:
            return passes(case) and not _fits(self._laws, Lesson(case))

        return forbidden(list(filter(passes, working)), shows, scenes, self._dice)

    def _section(self, lessons: Iterable[Lesson], rounds: int) -> Section:
        section = Section(True, self._dice)
        section.hints = self.hints._replace(depth=2)
        for lesson in lessons:
            section.add(lesson)
        section.revise(rounds)
        return section

    def _flukes(self, laws: Sequence[Law]) -> list[Lesson]:
        """The very few rows, if any, that need rules of their own. They may be slips of the log."""
        lessons, odd = self._effects.lessons, set[int]()
        for law in laws:
            rules = tuple(rule for rule in law.rules if not _is_fluke(rule, len(lessons)))
            if rules != law.rules:
                odd.update(Trial(structs.replace(law, rules=rules)).failures(lessons))
        return [lessons[at] for at in sorted(odd)] if len(odd) * _RARE <= 2 * len(lessons) else []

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


def _limits(limits: Sequence[Term], working: list[Case], failing: list[Case]) -> tuple[Term, ...]:
    """Those that failures show. Then also the other edges, but for a mere greatest value seen."""
    kept = [test for test in limits if all(map(reader(test), working))]
    shown = [test for test in kept if not all(map(reader(test), failing))]
    return tuple(t for t in kept if t in shown or (shown and t.terms[-1].op != "constant"))


def _is_fluke(rule: Rule, rows: int) -> bool:
    return rule.right == 1 and rows >= _RARE


def _determines(terms: Iterable[Term]) -> bool:
    return any(part.op == "filler" for whole in terms for part in whole.walk())


def _marked(case: Case, works: bool) -> Lesson:
    return Lesson(structs.replace(case, new={WORKS: {(None, None): True}} if works else {}))


def _fits(laws: Sequence[Law], lesson: Lesson) -> bool:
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
