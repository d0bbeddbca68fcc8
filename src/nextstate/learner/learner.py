"""`Learner`: learns the rules of one world from its transitions."""

import random
from collections.abc import Callable, Collection, Iterable
from itertools import chain, islice

from msgspec import structs

from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.transition import Transition
from nextstate.learner.coverage import Phase, hash_coverage
from nextstate.learner.language.commands import Grammar
from nextstate.learner.model import GameModel
from nextstate.learner.registry import get_space, get_view
from nextstate.learner.search.laws import ROUNDS
from nextstate.learner.self_check import SelfCheck
from nextstate.learner.targets import TARGETS, Target
from nextstate.learner.views.base import Observation
from nextstate.util.parallel import check_stop

_LAYOUT_ROWS = 300

Phases = Callable[[Transition], Collection[TaskName]]
"""Says which phases of a row may be learned from."""


class Learner:
    """Takes rows at once or in batches, and gives the best model so far."""

    def __init__(self, shape: str = "objects", seed: int = 0) -> None:
        self._view = get_view(shape)(shape, Grammar())
        self._space = get_space(shape)
        self._rng = random.Random(seed)
        self._check = SelfCheck(self._view, self._rng)
        self._rows: list[tuple[Observation, Collection[TaskName]]] = []
        self._targets = self._new_targets()
        self._converted = 0
        """How many rows the targets have been given."""

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, rows: Iterable[Transition], phases: Phases = lambda _: TASKS) -> None:
        """Keep rows, to be learned from at the next `revise`."""
        rows = iter(rows)
        if not self._rows:
            first = list(islice(rows, _LAYOUT_ROWS))
            self._view.find_layout(first)
            rows = chain(first, rows)
        for row in rows:
            check_stop()
            observation = self._view.observe(row)
            self._check.add(row, observation)
            self._rows.append((observation, phases(row)))

    def revise(self, rounds: int = ROUNDS) -> None:
        """Fit the rules to all rows so far."""
        grammar = self._view.grammar
        self._view.induce_grammar([observation for observation, _ in self._rows])
        if self._view.grammar != grammar:  # The examples hold commands that were parsed otherwise.
            self._targets, self._converted = self._new_targets(), 0
        for observation, phases in self._rows[self._converted :]:
            check_stop()
            command = self._view.command(observation.action, observation.before)
            for phase, target in self._targets.items():
                if phase == "action" or phase in phases:
                    target.add(observation, command)
        self._converted = len(self._rows)
        space = self._space.adapted(self._targets["action"].examples())
        for target in self._targets.values():
            target.revise(space, rounds)

    def model(self) -> GameModel:
        """The rules so far, each with how often it is right and wrong on the rows."""
        examples = {phase: target.examples() for phase, target in self._targets.items()}
        model = GameModel(
            self._view.grammar,
            rows=len(self._rows),
            shape=self._view.shape,
            coverage=hash_coverage(examples),
        )
        for target in self._targets.values():
            model = target.store(model)
        model = self._view.annotate(model)
        return structs.replace(model, warnings=tuple(self._check.warnings(model)))

    def _new_targets(self) -> dict[Phase, Target]:
        tasks = get_format(self._view.shape).tasks
        return {
            phase: target(self._view, self._space, self._rng)
            for phase, target in TARGETS.items()
            if phase in tasks
        }
