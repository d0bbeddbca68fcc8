"""Warnings that a model is not exact on its own training rows."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode
from nextstate.core.step import Progress
from nextstate.core.transition import Transition
from nextstate.learner.language.commands import Command
from nextstate.learner.language.terms import Changes
from nextstate.learner.model import GameModel
from nextstate.learner.predictor import LawPredictor
from nextstate.learner.views.base import LearningView, Observation


class SelfCheck:
    """Keeps a uniform sample of the rows, and counts the inputs that had several outcomes."""

    def __init__(self, view: LearningView, rng: random.Random) -> None:
        self._view, self._rng = view, rng
        self._count = 0
        self._sample: list[Transition] = []
        self._outcomes: dict[Hashable, tuple[Changes, Progress]] = {}
        self._conflicts: set[Hashable] = set()

    def add(self, row: Transition, step: Observation) -> None:
        """Note a training row."""
        size = self._view.checked_rows
        if not size:
            return
        if len(self._sample) < size:
            self._sample.append(row)
        elif (place := self._rng.randrange(self._count)) < size:
            self._sample[place] = row
        self._count += 1

        given = step.before, encode(step.action)
        changes = self._view.example(step.before, step.after, Command()).case.new
        outcome = changes, step.next_progress
        if self._outcomes.setdefault(given, outcome) != outcome:
            self._conflicts.add(given)

    def warnings(self, model: GameModel) -> Iterator[str]:
        """Why the model is not exact, if it is not."""
        if self._conflicts:
            yield (
                f"Inputs with more than one outcome: {len(self._conflicts):,}. The world is random "
                "or its states are incomplete, and the learner knows neither chance nor memory."
            )
        predictor = LawPredictor(model)
        verbs: Counter[str] = Counter()
        keys: Counter[str] = Counter()
        for row in self._sample:
            predicted = predictor.predict(row.query(), with_uncertainty=False).state
            if differences := get_format(model.shape).differences("full", row.after, predicted):
                verbs[verb_of(row.action)] += 1
                keys.update({difference.key for difference in differences})
        if not verbs:
            return
        worst_verbs = ", ".join(verb for verb, _ in verbs.most_common(3))
        worst_keys = ", ".join(sorted(keys, key=lambda key: (-keys[key], key))[:3])
        yield (
            f"The rules are wrong on {verbs.total():,} of {len(self._sample):,} sampled training "
            f"rows, mostly after {worst_verbs} and in {worst_keys}. That may be random, depend on "
            "what the state leaves out, or be beyond the rule language."
        )
