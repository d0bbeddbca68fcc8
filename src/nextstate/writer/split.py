"""Splitting a world's rows into those that a program is made from, and those held out."""

import random
from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from nextstate.core.actions import verb_of
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset
from nextstate.data.exclusion import Exclusion
from nextstate.learner.record import TrainingRecord, TrainingRecorder
from nextstate.util.errors import NextstateError
from nextstate.util.generic import grouped, in_turn

MOST_READ = 20_000
MOST_TRAINING = 2000
MOST_HELD_OUT = 1000
ONE_IN = 4


class TrainingSplit(NamedTuple):
    """No two rows have the same input. The first rows of `training` differ the most in kind."""

    training: list[Transition]
    held_out: list[Transition]

    def examples(self, count: int) -> list[Transition]:
        """Varied training rows. Nothing changes in a quarter of them, if there are such rows."""
        rows = grouped(self.training, Transition.dynamic)
        dynamic = rows.get(True, [])
        static = rows.get(False, [])[: max(count // 4, count - len(dynamic))]
        return dynamic[: count - len(static)] + static

    def record(self, source: str) -> TrainingRecord:
        """So that a run can tell when it judges the program on the same inputs."""
        recorder = TrainingRecorder(Exclusion())
        for row in self.training:
            recorder(row)
        return structs.replace(recorder.record(), source=source)


def split_rows(dataset: Dataset, game: str, excluded: Exclusion, seed: int) -> TrainingSplit:
    """Each kind of step is held out in proportion, so the figure is of the world's own mix."""
    rng = random.Random(f"{seed} {game}")
    numbers = sorted(dataset.rows.ids(game))
    distinct: dict[int, dict[Hashable, Transition]] = {}
    for number in sorted(rng.sample(numbers, min(len(numbers), MOST_READ))):
        row = dataset.rows[game, number]
        if key := excluded.allowed(row).get("action"):
            goal = row.before.task_text, row.format.progress(row.before)
            distinct.setdefault(key, {}).setdefault(goal, row)
    if len(distinct) < ONE_IN:
        raise NextstateError(
            f"{game} has too few different steps to hold any out: {len(distinct)}, and at least "
            f"{ONE_IN} are needed."
        )
    # Rows that differ only in their task or progress stay on one side.
    steps = rng.sample([list(by_goal.values()) for by_goal in distinct.values()], len(distinct))
    steps = [
        step for alike in grouped(steps, lambda rows: _kind(rows[0])).values() for step in alike
    ]
    first = rng.randrange(ONE_IN)
    held_out = [row for step in steps[first::ONE_IN] for row in step]
    del steps[first::ONE_IN]
    kinds = sorted(grouped(chain(*steps), _kind).values(), key=len, reverse=True)
    verbs = grouped(kinds, lambda alike: verb_of(alike[0].action)).values()
    training = list(in_turn(map(in_turn, verbs)))[:MOST_TRAINING]
    return TrainingSplit(training, rng.sample(held_out, min(len(held_out), MOST_HELD_OUT)))


def _kind(row: Transition) -> Hashable:
    changes = row.format.differences("full", row.before, row.after)
    score = row.format.progress(row.after).score
    earned = score if score % 1 == 0 else None
    return verb_of(row.action), frozenset(change.key for change in changes), earned
