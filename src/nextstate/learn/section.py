"""Learning one verb, the tick or the scoring from any number of lessons.

Laws are fitted to a few lessons and checked against all. Those that they get wrong join the few,
until none is left, so the cost of fitting does not grow with the data.
"""

import random
from collections import Counter
from collections.abc import Hashable

from msgspec import structs

from nextstate.learn.changes import PROGRESS_KEYS, Lesson
from nextstate.learn.fitting import Fitting
from nextstate.learn.laws import Law, decider, in_order
from nextstate.learn.terms import Slot

ROUNDS = 8
FIRST_OF_EACH_KIND = 10
FIRST_AT_RANDOM = 25
COUNTEREXAMPLES = 16
MAX_WORKING = 600
MAX_SLOTS = 200


class Section:
    """The lessons of one phase or verb, and the laws learned from them so far."""

    def __init__(self, commanded: bool, dice: random.Random) -> None:
        self.lessons: list[Lesson] = []
        self._commanded = commanded
        self._dice = dice
        self._laws: dict[Slot, Law] = {}
        self._working: dict[int, Lesson] = {}
        self._kinds: Counter[Hashable] = Counter()
        self._seeded = 0
        self._fitted: dict[Slot, frozenset[int]] = {}
        """The lessons that each law was fitted to: fitting it to them again would not help."""
        self._slots: dict[Slot, None] = {}
        self._checked: dict[Slot, int] = {}
        """How many of the lessons each law has been checked against."""

    def laws(self) -> tuple[Law, ...]:
        """The laws, in the order in which they are applied."""

        def rank(slot: Slot) -> int:
            if slot.kind == "progress":
                return PROGRESS_KEYS.index(slot.key)
            return 2 if slot.born is not None else 1 if slot.kind == "birth" else 0

        slots = sorted((slot for slot in self._slots if slot in self._laws), key=rank)
        return in_order([self._laws[slot] for slot in slots if self._laws[slot].rules])

    def add(self, lesson: Lesson) -> None:
        """Take in a lesson, to be learned from at the next `revise`."""
        self.lessons.append(lesson)
        for slot in lesson.case.new:
            if len(self._slots) < MAX_SLOTS:
                self._slots.setdefault(slot)

    def revise(self, rounds: int = ROUNDS) -> None:
        """Mend the laws that some lesson contradicts."""
        for _ in range(rounds):
            broken = [slot for slot in self._slots if self._find_counterexamples(slot)]
            if not broken:
                return
            self._seed()
            # A law that reads a broken one may have taken the effect for the cause.
            broken += [
                slot
                for slot, law in self._laws.items()
                if slot not in broken and slot.born is None and law.needs() & set(broken)
            ]
            fitting = Fitting(list(self._working.values()), self._commanded)
            for slot, law in fitting.refit(broken, self._laws).items():
                self._fitted[slot] = frozenset(self._working)
                if law != self._laws.get(slot):
                    self._laws[slot], self._checked[slot] = law, 0

    def tested(self) -> tuple[tuple[Law, ...], list[Lesson]]:
        """The laws with each rule's record, and the lessons with a change that no rule foresaw."""
        laws, missed = [], {}
        for slot in self._slots:
            law = self._laws.get(slot, Law(slot))
            while True:
                record: Counter[tuple[int, bool]] = Counter()
                unforeseen = []
                for lesson in self.lessons:
                    decisions = decider(law)(lesson.case, False)
                    for spot, rule, value in decisions:
                        record[rule, lesson.accepts(slot, spot, value)] += 1
                    if lesson.case.new.get(slot, {}).keys() - {spot for spot, _, _ in decisions}:
                        unforeseen.append(lesson)
                rules = tuple(
                    structs.replace(rule, right=record[index, True], wrong=record[index, False])
                    for index, rule in enumerate(law.rules)
                    if record[index, True] > record[index, False]
                )
                settled, law = len(rules) == len(law.rules), structs.replace(law, rules=rules)
                if settled:
                    break
            laws.append(law)
            missed |= {id(lesson): lesson for lesson in unforeseen}
        self._laws = {law.slot: law for law in laws}
        return self.laws(), list(missed.values())

    def _seed(self) -> None:
        """Make sure that the working lessons show every kind of change, and ordinary play."""
        fresh = list(range(self._seeded, len(self.lessons)))
        self._seeded = len(self.lessons)
        self._dice.shuffle(fresh)
        for number, index in enumerate(fresh):
            lesson = self.lessons[index]
            kind = frozenset(lesson.case.new)
            self._kinds[kind] += 1
            rare = self._kinds[kind] <= FIRST_OF_EACH_KIND
            if (rare or number < FIRST_AT_RANDOM) and len(self._working) < MAX_WORKING // 2:
                self._working[index] = lesson

    def _find_counterexamples(self, slot: Slot) -> bool:
        """Add lessons that a slot's law gets wrong to the working ones. Were there any?"""
        law = self._laws.get(slot, Law(slot))
        order = list(range(self._checked.get(slot, 0), len(self.lessons)))
        self._checked[slot] = len(self.lessons)
        self._dice.shuffle(order)
        decide, found = decider(law), 0
        for index in order:
            lesson = self.lessons[index]
            if index in self._fitted.get(slot, ()):
                continue
            decisions = decide(lesson.case, False) if law.rules else []
            changes = lesson.case.new.get(slot)
            if (changes and changes.keys() - {spot for spot, _, _ in decisions}) or not all(
                lesson.accepts(slot, spot, value) for spot, _, value in decisions
            ):
                if len(self._working) >= MAX_WORKING and slot in self._laws:
                    break
                self._working[index] = lesson
                found += 1
                if found == COUNTEREXAMPLES:
                    break
        return found > 0
