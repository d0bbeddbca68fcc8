"""`Learner`: learns the laws of a game, or of a world of facts, from its transitions."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from itertools import chain, islice

from msgspec import structs

from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.learner.language.changes import Example, observe_progress
from nextstate.learner.language.commands import Command, Grammar
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.proposers.spaces import SPACES
from nextstate.learner.record import TrainingRecorder
from nextstate.learner.search.actions import ActionLearner
from nextstate.learner.search.laws import LawLearner
from nextstate.learner.self_check import SelfCheck
from nextstate.learner.uncertainty import hash_coverage
from nextstate.learner.views.base import LearningView, Observation
from nextstate.learner.views.registry import open_view
from nextstate.util.files import to_json
from nextstate.util.parallel import check_stop

_ROUNDS, _INTERIM_ROUNDS = 8, 2
_TYPE_ROWS = 300
_MAX_FORMS = 6


class Learner:
    """Takes rows at once or in batches. Each verb, the tick and the scoring are learned apart."""

    def __init__(self, shape: str, exclusion: Exclusion, seed: int = 0) -> None:
        view = open_view(shape, Grammar())
        assert isinstance(view, LearningView)
        self._view = view
        self._space = SPACES[shape]
        self._rng = random.Random(seed)
        self._check = SelfCheck(self._view, self._rng)
        self._recorder = TrainingRecorder(exclusion)
        self._rows: list[tuple[Observation, Collection[TaskName]]] = []
        """Each row, with the phases that may be learned from it."""
        self._converted = 0
        """How many rows have been made into examples."""
        self._clear_examples()

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, rows: Iterable[Transition]) -> None:
        rows = iter(rows)
        if not self._rows:
            first = list(islice(rows, _TYPE_ROWS))
            self._view.find_types(first)
            rows = chain(first, rows)
        for row in rows:
            check_stop()
            observation = self._view.observe(row)
            self._check.add(row, observation)
            self._rows.append((observation, self._recorder(row)))

    def learn(self, *, interim: bool = False) -> GameModel:
        """Fit the rules to all rows so far, and count how often each is right and wrong."""
        rounds, grammar = _INTERIM_ROUNDS if interim else _ROUNDS, self._view.grammar
        self._view.induce_grammar([observation for observation, _ in self._rows])
        if self._view.grammar != grammar:  # The examples hold commands that were parsed otherwise.
            self._clear_examples()
            self._converted = 0
        for observation, phases in self._rows[self._converted :]:
            check_stop()
            self._add_examples(observation, phases)
        self._converted = len(self._rows)

        learners = self._verbs.values()
        for learner in learners:
            learner.learn_effects(rounds)
        # If some verbs depend on objects that they do not name, the others may do so too.
        # Learning the preconditions can be what shows that, and then they are learned again.
        scenes = list(self._view.scenes.values())
        for implicit in (False, True):
            if (sum(learner.implicit_evidence for learner in learners) > 1) == implicit:
                for learner in learners:
                    learner.learn_preconditions(scenes, implicit, rounds)
        self._tick.revise(rounds)
        self._scoring.revise(rounds)
        return self._model()

    def _clear_examples(self) -> None:
        self._verbs = defaultdict[str, ActionLearner](lambda: ActionLearner(self._space, self._rng))
        self._tick = LawLearner(self._space, self._rng, of_verb=False)
        self._scoring = LawLearner(self._space, self._rng, of_verb=False)
        self._seen: set[Hashable] = set()

    def _add_examples(self, step: Observation, phases: Collection[TaskName]) -> None:
        view, old, new = self._view, step.progress, step.next_progress
        command = view.command(step.action, step.before)
        if self._is_new("action", step.key):
            self._verbs[command.verb].add(view.example(step.before, step.acted, command))
        if "tick" in phases and self._is_new("tick", step.acted, step.after):
            self._tick.add(view.example(step.acted, step.after, Command()))
        whole = step.before, to_json(step.action), step.after, old, new
        if "score" in phases and self._is_new("score", *whole):
            case = view.scoring_case(step.before, command, step.scored, old)
            case.new = observe_progress(old, new)
            self._scoring.add(Example(case))

    def _is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _model(self) -> GameModel:
        actions = [example for learner in self._verbs.values() for example in learner.examples]
        ticks, scores = self._tick.examples, self._scoring.examples
        tick, missed_ticks = self._tick.evaluate()
        scoring, missed_scores = self._scoring.evaluate()
        missed = Counter(example.case.command.verb for example in missed_scores)
        model = GameModel(
            self._view.grammar,
            {verb: _verb_model(self._verbs[verb], missed[verb]) for verb in sorted(self._verbs)},
            tick,
            scoring,
            rows=len(self._rows),
            ticks=len(ticks),
            missed_ticks=len(missed_ticks),
            shape=self._view.shape,
            training=self._recorder.record(),
            coverage=hash_coverage({"action": actions, "tick": ticks, "score": scores}),
        )
        model = self._view.annotate(model)
        return structs.replace(model, warnings=tuple(self._check.warnings(model)))


def _verb_model(learner: ActionLearner, missed_scores: int) -> VerbModel:
    laws, missed = learner.evaluate()
    forms: Counter[str] = Counter()
    words: set[str] = set()
    types: dict[int, set[str]] = {}
    for example in learner.examples:
        command, objects = example.case.command, example.case.scene.objects
        forms[" ".join(command.form())] += 1
        words |= command.plain_words()
        for index, at in enumerate(command.arguments):
            assert at is not None
            types.setdefault(index, set()).add(objects[at].type)
    return VerbModel(
        laws,
        rows=len(learner.examples),
        missed=len(missed),
        missed_scores=missed_scores,
        forms=tuple(form for form, _ in forms.most_common(_MAX_FORMS)),
        words=tuple(sorted(words)),
        types=tuple(tuple(sorted(kinds)) for kinds in types.values()),
    )
