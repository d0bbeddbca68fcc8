"""Learning one verb, the tick or the scoring from any number of lessons.

Laws are fitted to a few lessons and checked against all. Those that they get wrong join the few,
until none is left, so the cost of fitting does not grow with the data.
"""

import random
from collections import Counter
from collections.abc import Hashable

from msgspec import structs

from nextstate.learn.language.changes import PROGRESS_KEYS, Lesson
from nextstate.learn.language.laws import Law, in_order
from nextstate.learn.language.terms import BIRTHS, Slot
from nextstate.learn.search.fitting import Fitting
from nextstate.learn.search.prices import Hints
from nextstate.learn.search.trial import Trial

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
        self.hints: Hints | None = None
        """Only a world of `Step`s has them."""
        self._commanded = commanded
        self._dice = dice
        self._trials: dict[Slot, Trial] = {}
        self._working: dict[int, Lesson] = {}
        self._kinds: Counter[Hashable] = Counter()
        self._seeded = 0

    def add(self, lesson: Lesson) -> None:
        """Take in a lesson, to be learned from at the next `revise`."""
        self.lessons.append(lesson)
        for slot in lesson.case.new:
            if slot not in self._trials and len(self._trials) < MAX_SLOTS:
                self._trials[slot] = Trial(Law(slot))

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
            fitting = Fitting(list(self._working.values()), self._commanded, self.hints)
            for slot, law in fitting.refit(broken, laws).items():
                self._trials[slot] = Trial(law, frozenset(self._working))

    def tested(self) -> tuple[tuple[Law, ...], list[Lesson]]:
        """The laws in order, with each rule's record, and the lessons with an unforeseen change."""
        laws, missed = [], set()
        for trial in self._trials.values():
            law = trial.recorded(self.lessons)
            while any(rule.right <= rule.wrong for rule in law.rules):
                rules = tuple(rule for rule in law.rules if rule.right > rule.wrong)
                trial = Trial(structs.replace(law, rules=rules))
                law = trial.recorded(self.lessons)
            laws += [law] if law.rules else []
            missed.update(trial.missed)
        return in_order(sorted(laws, key=_rank)), [self.lessons[index] for index in missed]

    def _refute(self, trial: Trial) -> bool:
        """Add lessons that a law gets wrong to the working ones. Were there any?"""
        if trial.fitted and len(self._working) >= MAX_WORKING:
            return False
        wrong = trial.failures(self.lessons, COUNTEREXAMPLES)[:COUNTEREXAMPLES]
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
    return 2 if law.slot.born is not None else int(law.slot.kind in BIRTHS)
