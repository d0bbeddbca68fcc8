"""Learning one game from rows: its commands, then each verb, the tick and the scoring apart."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, NamedTuple

from msgspec import structs

from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.objects.tree import ImpossibleState
from nextstate.core.step import Progress
from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.transition import Transition
from nextstate.learner.coverage import Phase, precedents
from nextstate.learner.language.changes import Example, observe_changes, observe_progress
from nextstate.learner.language.commands import Command, Grammar, induce_grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.predictor import scoring_case
from nextstate.learner.search.laws import ROUNDS, LawLearner
from nextstate.learner.uncertainty import plain_words
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json
from nextstate.util.parallel import check_stop

GRAMMAR_SAMPLE = 3000
MAX_FORMS = 6


Phases = Callable[[Transition], Collection[TaskName]]
"""Which phases of a row may be learned from."""


class Observed(NamedTuple):
    """A row, as scenes."""

    action: Any
    before: Scene
    acted: Scene
    after: Scene
    progress: Progress
    outcome: Progress
    phases: Collection[TaskName]


class Learner:
    """Takes in rows of one game, at once or a few at a time, and gives the best model so far."""

    _taught: int
    """How many of the rows have been made into lessons."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = random.Random(seed)
        self._rows: list[Observed] = []
        self._objects: dict[bytes, Object] = {}
        self._scenes: dict[Hashable, Scene] = {}
        self._recent: dict[tuple[int, str], tuple[State, Scene]] = {}
        self._begin(Grammar())

    def add(self, rows: Iterable[Transition], phases: Phases = lambda _: TASKS) -> None:
        """Take in some phases of each row, to be learned from at the next `revise`."""
        for row in rows:
            check_stop()
            try:
                steps = row.before, row.truth("action"), row.after
                before, acted, after = (self._scene(step.state) for step in steps)
            except ImpossibleState as error:
                raise NextstateError(f"In row {row.id} of {row.world}: {error}.") from None
            progress = row.before.state.progress, row.after.state.progress
            self._rows.append(Observed(row.action, before, acted, after, *progress, phases(row)))

    def __len__(self) -> int:
        return len(self._rows)

    def revise(self, rounds: int = ROUNDS) -> None:
        """Bring the rules into line with all rows so far."""
        self._catch_up()
        for section in (*self._verbs.values(), self._tick, self._scoring):
            section.revise(rounds)

    def _catch_up(self) -> None:
        grammar = self._induce_grammar()
        if grammar != self._grammar:
            self._begin(grammar)
        for step in self._rows[self._taught :]:
            check_stop()
            self._teach(step)
        self._taught = len(self._rows)

    def model(self) -> GameModel:
        """The rules, each with its record on the rows."""
        tick, missed_ticks = self._tick.tested()
        scoring, missed_scores = self._scoring.tested()
        by_verb = Counter(example.case.command.verb for example in missed_scores)
        return GameModel(
            self._grammar,
            {
                verb: structs.replace(_verb_model(self._verbs[verb]), missed_scores=by_verb[verb])
                for verb in sorted(self._verbs)
            },
            tick,
            scoring,
            tuple(sorted({item.type for item in self._objects.values()})),
            rows=len(self._rows),
            ticks=len(self._tick.examples),
            missed_ticks=len(missed_ticks),
            precedents=self._precedents(),
        )

    def _precedents(self) -> bytes:
        sections: list[tuple[Phase, LawLearner]] = [("tick", self._tick), ("score", self._scoring)]
        sections += [("action", section) for section in self._verbs.values()]
        return precedents((p, [example.case for example in own.examples]) for p, own in sections)

    def _begin(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._verbs: dict[str, LawLearner] = {}
        self._tick, self._scoring = LawLearner(False, self._rng), LawLearner(False, self._rng)
        self._seen: set[Hashable] = set()
        self._taught = 0

    def _scene(self, state: State) -> Scene:
        """Equal states share one scene, and equal objects are one: both save much time."""
        key = (id(state.objects), state.task_text)
        if key not in self._recent:
            if len(self._recent) > 16:
                self._recent.clear()
            objects = tuple(self._objects.setdefault(to_json(o), o) for o in state.objects)
            content = (state.task_text, *map(id, objects))
            if content not in self._scenes:
                self._scenes[content] = Scene(objects, state.task_text)
            self._recent[key] = (state, self._scenes[content])
        return self._recent[key][1]

    def _induce_grammar(self) -> Grammar:
        distinct = list({step.action: step for step in self._rows}.values())
        activity: Counter[str] = Counter()
        for step in self._rows[:: 1 + len(self._rows) // GRAMMAR_SAMPLE]:
            unchanged = set(map(id, step.before.objects))
            for item in step.acted.objects:
                activity[item.type] += id(item) not in unchanged
        sample = distinct[:: 1 + len(distinct) // GRAMMAR_SAMPLE]
        return induce_grammar([(step.action, step.before) for step in sample], activity)

    def _teach(self, step: Observed) -> None:
        action, before, acted, after, progress, outcome, phases = step
        command = self._grammar.parse(action, before)
        if self._is_new(before, action, acted):
            if command.verb not in self._verbs:
                self._verbs[command.verb] = LawLearner(True, self._rng)
            self._verbs[command.verb].add(observe_changes(before, acted, command))
        if "tick" in phases and self._is_new(acted, after):
            self._tick.add(observe_changes(acted, after, Command()))
        if "score" in phases and self._is_new(before, action, after, progress, outcome):
            case = scoring_case(before, command, after, progress)
            case.new = observe_progress(progress, outcome)
            self._scoring.add(Example(case))

    def _is_new(self, *key: Hashable) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new


def _verb_model(section: LawLearner) -> VerbModel:
    laws, missed = section.tested()
    forms: Counter[str] = Counter()
    words: set[str] = set()
    types: dict[int, set[str]] = {}
    for example in section.examples:
        command, objects = example.case.command, example.case.scene.objects
        forms[" ".join(command.shape())] += 1
        words |= plain_words(command)
        for index, at in enumerate(command.arguments):
            assert at is not None
            types.setdefault(index, set()).add(objects[at].type)
    return VerbModel(
        laws,
        len(section.examples),
        len(missed),
        forms=tuple(form for form, _ in forms.most_common(MAX_FORMS)),
        words=tuple(sorted(words)),
        types=tuple(tuple(sorted(kinds)) for kinds in types.values()),
    )
