"""Learning one verb, the tick or the scoring from any number of lessons.

Laws are fitted to a few lessons and checked against all. Those that they get wrong join the few,
until none is left, so the cost of fitting does not grow with the data.
"""

import math
import random
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from msgspec import structs

from nextstate.learn.changes import PROGRESS_KEYS, Lesson
from nextstate.learn.fitting import Fitting
from nextstate.learn.laws import Law, Rule, decider, in_order
from nextstate.learn.terms import Slot

ROUNDS = 8
FIRST_OF_EACH_KIND = 10
FIRST_AT_RANDOM = 25
COUNTEREXAMPLES = 16
MAX_WORKING = 600
MAX_SLOTS = 200


class _Trial:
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

    def failures(self, lessons: Sequence[Lesson], dice: random.Random, enough: float) -> list[int]:
        """Lessons that the law gets wrong and was not fitted to, until there are enough."""
        if self._known < len(lessons):
            self._pending += range(self._known, len(lessons))
            self._known = len(lessons)
            dice.shuffle(self._pending)
        slot, decide = self.law.slot, decider(self.law) if self.law.rules else None
        while self._pending and len(self._wrong) < enough:
            lesson = lessons[index := self._pending.pop()]
            unforeseen, right = set(lesson.case.new.get(slot, ())), True
            for spot, rule, value in decide(lesson.case, False) if decide else ():
                accepted = lesson.accepts(slot, spot, value)
                self.record[rule, accepted] += 1
                unforeseen.discard(spot)
                right = right and accepted
            if unforeseen:
                self.missed.append(index)
            if (unforeseen or not right) and index not in self.fitted:
                self._wrong.append(index)
        return self._wrong


class Section:
    """The lessons of one phase or verb, and the laws learned from them so far."""

    def __init__(self, commanded: bool, dice: random.Random) -> None:
        self.lessons: list[Lesson] = []
        self._commanded = commanded
        self._dice = dice
        self._trials: dict[Slot, _Trial] = {}
        self._working: dict[int, Lesson] = {}
        self._kinds: Counter[Hashable] = Counter()
        self._seeded = 0

    def add(self, lesson: Lesson) -> None:
        """Take in a lesson, to be learned from at the next `revise`."""
        self.lessons.append(lesson)
        for slot in lesson.case.new:
            if slot not in self._trials and len(self._trials) < MAX_SLOTS:
                self._trials[slot] = _Trial(Law(slot))

    def revise(self, rounds: int = ROUNDS) -> None:
        """Mend the laws that some lesson contradicts."""
        for _ in range(rounds):
            broken = [slot for slot, trial in self._trials.items() if self._refute(trial)]
            if not broken:
                return
            self._seed()
            laws = {slot: trial.law for slot, trial in self._trials.items()}
            # Laws that read each other may have taken the effect for the cause.
            read = {slot for other in broken for slot in laws[other].needs()}
            broken += [
                slot
                for slot, law in laws.items()
                if slot not in broken
                and slot.born is None
                and (law.needs() & set(broken) or (slot in read and slot.kind == "progress"))
            ]
            fitting = Fitting(list(self._working.values()), self._commanded)
            for slot, law in fitting.refit(broken, laws).items():
                self._trials[slot] = _Trial(law, frozenset(self._working))

    def tested(self) -> tuple[tuple[Law, ...], list[Lesson]]:
        """The laws in order, with each rule's record, and the lessons with an unforeseen change."""
        laws, missed = [], set()
        for trial in self._trials.values():
            while True:
                trial.failures(self.lessons, self._dice, math.inf)
                rules = tuple(
                    Rule(
                        rule.when, rule.then, trial.record[index, True], trial.record[index, False]
                    )
                    for index, rule in enumerate(trial.law.rules)
                    if trial.record[index, True] > trial.record[index, False]
                )
                law = structs.replace(trial.law, rules=rules)
                if len(rules) == len(trial.law.rules):
                    break
                trial = _Trial(law)
            laws += [law] if rules else []
            missed.update(trial.missed)
        return in_order(sorted(laws, key=_rank)), [self.lessons[index] for index in missed]

    def _refute(self, trial: _Trial) -> bool:
        """Add lessons that a law gets wrong to the working ones. Were there any?"""
        if trial.fitted and len(self._working) >= MAX_WORKING:
            return False
        wrong = trial.failures(self.lessons, self._dice, COUNTEREXAMPLES)[:COUNTEREXAMPLES]
        self._working |= {index: self.lessons[index] for index in wrong}
        return bool(wrong)

    def _seed(self) -> None:
        """Make sure that the working lessons show every kind of change, and ordinary play."""
        fresh = list(range(self._seeded, len(self.lessons)))
        self._seeded = len(self.lessons)
        self._dice.shuffle(fresh)
        for number, index in enumerate(fresh):
            kind = frozenset(self.lessons[index].case.new)
            self._kinds[kind] += 1
            rare = self._kinds[kind] <= FIRST_OF_EACH_KIND
            if (rare or number < FIRST_AT_RANDOM) and len(self._working) < MAX_WORKING // 2:
                self._working[index] = self.lessons[index]


def _rank(law: Law) -> int:
    if law.slot.kind == "progress":
        return PROGRESS_KEYS.index(law.slot.key)
    return 2 if law.slot.born is not None else int(law.slot.kind == "birth")
