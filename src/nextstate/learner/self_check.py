"""Warnings that a model is not exact on its own training rows."""

import random
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from nextstate.core.actions import verb_of
from nextstate.core.differences import Difference
from nextstate.core.formats.registry import unordered_keys
from nextstate.core.json_values import encode
from nextstate.core.step import Progress
from nextstate.core.transition import Transition
from nextstate.learner.forecast import Predictor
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
            yield conflict_warning(len(self._conflicts))
        predictor = LawPredictor(model)
        wrong = [row for row in self._sample if _misses_state(predictor, row)]
        share = f"{len(wrong):,} of {len(self._sample):,} sampled training rows"
        yield from error_warning(predictor, wrong, share)


def conflict_warning(inputs: int) -> str:
    return (
        f"Inputs with more than one outcome: {inputs:,}. The world is random or its states are "
        "incomplete, and these rules do not cover that."
    )


def error_warning(predictor: Predictor, wrong: Sequence[Transition], share: str) -> Iterator[str]:
    """Names the actions and the parts of the state that some wrong rows have most often."""
    found = [(row, own) for row in wrong if (own := _differences(predictor, row))]
    if not found:
        return
    verbs = Counter(verb_of(row.action) for row, _ in found)
    keys = Counter(key for _, own in found for key in {difference.key for difference in own})
    worst_verbs = ", ".join(verb for verb, _ in verbs.most_common(3))
    worst_keys = ", ".join(sorted(keys, key=lambda key: (-keys[key], key))[:3])
    warning = (
        f"The rules are wrong on {share}, mostly after {worst_verbs} and in {worst_keys}. That may "
        "be random, depend on what the state leaves out, or be beyond the rule language."
    )
    in_lists = sum(count for key, count in keys.items() if re.match(r"/[^*]+/\*", key))
    if 2 * in_lists > keys.total() and not unordered_keys([wrong[0].shape]):
        warning += " If a list has no order, give --unordered."
    yield warning


def _misses_state(predictor: Predictor, row: Transition) -> bool:
    """Laws give no replies, so those do not count."""
    predicted = predictor.predict(row.query(), with_uncertainty=False).state
    return bool(row.format.differences("full", row.after, predicted))


def _differences(predictor: Predictor, row: Transition) -> list[Difference]:
    """With chance, those of the nearest outcome."""
    predicted = predictor.predict(row.query(), with_uncertainty=False).state
    steps = [step for _, step in predicted] if type(predicted) is list else [predicted]
    return min((row.differences("full", step) for step in steps), key=len)
