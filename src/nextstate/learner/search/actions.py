"""Learning one verb of a log: what it does where it works, and then when it works."""

import random
from collections.abc import Iterable, Sequence

from msgspec import structs

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law, Rule, compile_law
from nextstate.learner.language.operators import compile_term
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import WORKS, Case, Slot, Term, constant
from nextstate.learner.proposers.preconditions import Needs, deleted, forbidden
from nextstate.learner.search.evaluation import LawEvaluation
from nextstate.learner.search.laws import ROUNDS, LawLearner
from nextstate.learner.search.space import Hints

_YES = constant(True)
_RARE = 100


class GatedSection(LawLearner):
    """`implicit` counts the signs that a command's own things are not all that it is about.

    An effect on another thing is two. A condition on one may be a coincidence, and is one.
    """

    def __init__(self, rng: random.Random) -> None:
        super().__init__(True, rng)
        self.hints: Hints = Hints()
        self.implicit = 0
        self._effects = LawLearner(True, rng)
        self._gate = Law(WORKS)
        self._laws: tuple[Law, ...] = ()
        self._missed: list[Example] = []
        self._odd: list[Example] = []
        self._tries: list[Example] = []

    def add(self, example: Example) -> None:
        self.examples.append(example)
        if example.case.new:
            self._effects.add(example)

    def revise(self, rounds: int = ROUNDS) -> None:
        self._effects.hints = self.hints._replace(depth=2)
        self._effects.revise(rounds)
        laws, self._missed = self._effects.tested()
        if odd := self._flukes(laws):
            self._odd += odd
            usual = [own for own in self._effects.examples if not any(own is each for each in odd)]
            self._effects = self._section(usual, rounds)
            laws, self._missed = self._effects.tested()
        self._laws = tuple(self._unhedged(law, laws) for law in laws)
        self.implicit = 2 * _determines(rule.then for law in laws for rule in law.rules)

    def find_gate(self, scenes: Sequence[Scene], implicit: bool, rounds: int = ROUNDS) -> None:
        """`scenes` are the world's. Rows in which no effect would have shown say nothing here."""
        if not self._laws:
            return
        working = [example.case for example in self._effects.examples]
        still = (example for example in self.examples if not example.case.new)
        failing = [example.case for example in still if not _fits(self._laws, example)]
        self._tries = [_marked(case, True) for case in working]
        self._tries += [_marked(case, False) for case in failing]
        if working[0].scene.relational:
            removed = deleted(self._laws, working)
            ways = Needs(working, scenes if implicit else (), self._rng).ways(failing)
            ways = [tuple(dict.fromkeys((*way, *removed))) for way in ways]
            ways = [(*way, *self._forbidden(way, working, scenes)) for way in ways]
        else:
            ways = [_limits(self.hints.limits, working, failing)]
        rules: list[Rule] = []
        for way in ways:
            tests = list(map(compile_term, way))
            rest = [own for own in self._tries if all(test(own.case) for test in tests)]
            found: tuple[Rule, ...] = ()
            if not all(example.case.new for example in rest):
                found = next((law.rules for law in self._section(rest, rounds).tested()[0]), ())
                found = tuple(rule for rule in found if not _is_fluke(rule, len(working)))
                self.implicit = self.implicit or _determines(t for rule in found for t in rule.when)
            rules += [Rule((*way, *rule.when), _YES) for rule in found or [Rule((), _YES)]]
        self._gate = Law(WORKS, tuple(rules))

    def tested(self) -> tuple[tuple[Law, ...], list[Example]]:
        if not self._laws:
            return (), self._effects.examples
        gate = (evaluation := LawEvaluation(self._gate)).recorded(self._tries)
        missed = {id(example): example for example in (*self._missed, *self._odd)}
        missed |= {id(own := self._effects.examples[at]): own for at in evaluation.missed}
        return (gate, *self._laws), list(missed.values())

    def _forbidden(
        self, way: tuple[Term, ...], working: list[Case], scenes: Sequence[Scene]
    ) -> list[Term]:
        tests = list(map(compile_term, way))

        def passes(case: Case) -> bool:
            return all(test(case) for test in tests)

        def shows(case: Case) -> bool:
            return passes(case) and not _fits(self._laws, Example(case))

        return forbidden(list(filter(passes, working)), shows, scenes, self._rng)

    def _section(self, examples: Iterable[Example], rounds: int) -> LawLearner:
        section = LawLearner(True, self._rng)
        section.hints = self.hints._replace(depth=2)
        for example in examples:
            section.add(example)
        section.revise(rounds)
        return section

    def _flukes(self, laws: Sequence[Law]) -> list[Example]:
        """The very few rows, if any, that need rules of their own. They may be slips of the log."""
        examples, odd = self._effects.examples, set[int]()
        for law in laws:
            rules = tuple(rule for rule in law.rules if not _is_fluke(rule, len(examples)))
            if rules != law.rules:
                odd.update(LawEvaluation(structs.replace(law, rules=rules)).failures(examples))
        return [examples[at] for at in sorted(odd)] if len(odd) * _RARE <= 2 * len(examples) else []

    def _unhedged(self, law: Law, laws: tuple[Law, ...]) -> Law:
        """What is removed and added again holds, so a removal may need no condition after all."""
        for at, rule in enumerate(law.rules if law.slot.kind == "remove" else ()):
            if rule.when:
                rules = (*law.rules[:at], structs.replace(rule, when=()), *law.rules[at + 1 :])
                adding = [other for other in laws if other.slot == Slot("add", law.slot.key)]
                bolder = structs.replace(law, rules=rules)
                if adding and all(_fits([*adding, bolder], own) for own in self._effects.examples):
                    law = bolder
        return law


def _limits(limits: Sequence[Term], working: list[Case], failing: list[Case]) -> tuple[Term, ...]:
    """Those that failures show. Then also the other edges, but for a mere greatest value seen."""
    kept = [test for test in limits if all(map(compile_term(test), working))]
    shown = [test for test in kept if not all(map(compile_term(test), failing))]
    return tuple(t for t in kept if t in shown or (shown and t.terms[-1].op != "constant"))


def _is_fluke(rule: Rule, rows: int) -> bool:
    return rule.right == 1 and rows >= _RARE


def _determines(terms: Iterable[Term]) -> bool:
    return any(part.op == "filler" for whole in terms for part in whole.walk())


def _marked(case: Case, works: bool) -> Example:
    return Example(structs.replace(case, new={WORKS: {(None, None): True}} if works else {}))


def _fits(laws: Sequence[Law], example: Example) -> bool:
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
