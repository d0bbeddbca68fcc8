"""What is learned of a step: its action, its tick and its scoring, each apart from the others."""

import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable

from msgspec import structs

from nextstate.learner.coverage import Phase
from nextstate.learner.language.changes import Example, observe_progress
from nextstate.learner.language.commands import Command
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.search.actions import ActionLearner
from nextstate.learner.search.laws import LawLearner
from nextstate.learner.search.space import SearchSpace
from nextstate.learner.views.base import Observation, View
from nextstate.util.files import to_json

_MAX_FORMS = 6


class Target(ABC):
    """One part of a model. It makes its own examples from each transition."""

    def __init__(self, view: View, space: SearchSpace, rng: random.Random) -> None:
        self._view = view
        self._seen: set[Hashable] = set()

    @abstractmethod
    def add(self, step: Observation, command: Command) -> None:
        """Keep a transition's example, unless it repeats one."""

    @abstractmethod
    def examples(self) -> list[Example]:
        """All that were kept."""

    @abstractmethod
    def revise(self, space: SearchSpace, rounds: int) -> None:
        """Fit the rules to the examples."""

    @abstractmethod
    def store(self, model: GameModel) -> GameModel:
        """Add the rules to a model."""

    def _is_new(self, key: Hashable) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


class ActionTarget(Target):
    """What each verb does."""

    def __init__(self, view: View, space: SearchSpace, rng: random.Random) -> None:
        super().__init__(view, space, rng)
        self._verbs: dict[str, ActionLearner] = defaultdict(lambda: ActionLearner(space, rng))

    def add(self, step: Observation, command: Command) -> None:
        if self._is_new(step.key):
            self._verbs[command.verb].add(self._view.example(step.before, step.acted, command))

    def examples(self) -> list[Example]:
        return [example for learner in self._verbs.values() for example in learner.examples]

    def revise(self, space: SearchSpace, rounds: int) -> None:
        learners = self._verbs.values()
        for verb, learner in self._verbs.items():
            learner.learn_effects(space.for_verb(verb), rounds)
        # If some verbs depend on objects that they do not name, the others may do so too.
        # Learning the preconditions can be what shows that, and then they are learned again.
        scenes = list(self._view.scenes.values())
        for implicit in (False, True):
            if (sum(learner.implicit_evidence for learner in learners) > 1) == implicit:
                for learner in learners:
                    learner.learn_preconditions(scenes, implicit, rounds)

    def store(self, model: GameModel) -> GameModel:
        verbs = {verb: _verb_model(self._verbs[verb]) for verb in sorted(self._verbs)}
        return structs.replace(model, verbs=verbs)


class _SharedTarget(Target):
    """A target with one set of laws for all verbs."""

    def __init__(self, view: View, space: SearchSpace, rng: random.Random) -> None:
        super().__init__(view, space, rng)
        self._learner = LawLearner(rng, of_verb=False)

    def examples(self) -> list[Example]:
        return self._learner.examples

    def revise(self, space: SearchSpace, rounds: int) -> None:
        self._learner.revise(space.for_verb(None), rounds)


class TickTarget(_SharedTarget):
    """What time does after the action."""

    def add(self, step: Observation, command: Command) -> None:
        if self._is_new((step.acted, step.after)):
            self._learner.add(self._view.example(step.acted, step.after, Command()))

    def store(self, model: GameModel) -> GameModel:
        laws, missed = self._learner.evaluate()
        ticks = len(self._learner.examples)
        return structs.replace(model, tick=laws, ticks=ticks, missed_ticks=len(missed))


class ScoreTarget(_SharedTarget):
    """The score or the reward, and the ending."""

    def add(self, step: Observation, command: Command) -> None:
        old, new = step.progress, step.next_progress
        if self._is_new((step.before, to_json(step.action), step.after, old, new)):
            case = self._view.scoring_case(step.before, command, step.scored, old)
            case.new = observe_progress(old, new)
            self._learner.add(Example(case))

    def store(self, model: GameModel) -> GameModel:
        laws, missed = self._learner.evaluate()
        counts = Counter(example.case.command.verb for example in missed)
        verbs = {
            name: structs.replace(verb, missed_scores=counts[name])
            for name, verb in model.verbs.items()
        }
        return structs.replace(model, scoring=laws, verbs=verbs)


TARGETS: dict[Phase, type[Target]] = {
    "action": ActionTarget,
    "tick": TickTarget,
    "score": ScoreTarget,
}
"""In the order of learning. A world has those whose task its format has."""


def _verb_model(learner: ActionLearner) -> VerbModel:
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
        forms=tuple(form for form, _ in forms.most_common(_MAX_FORMS)),
        words=tuple(sorted(words)),
        types=tuple(tuple(sorted(kinds)) for kinds in types.values()),
    )
