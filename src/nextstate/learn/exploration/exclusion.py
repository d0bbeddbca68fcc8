"""Keeping the inputs that will be evaluated out of training."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from nextstate.learn.language.record import TrainingRecord, packed
from nextstate.learn.view.inputs import command, content, inputs
from nextstate.state.transition import Row
from nextstate.state.values import Task
from nextstate.worlds.reality import Reality


class Exclusion:
    """The inputs of each task in one world, and the first states of variants to stay unseen.

    The task text, the progress, the next uuid and every order are ignored, so that an input is left
    out even if it is worded or listed differently.
    """

    def __init__(self, rows: Iterable[Row] = (), shape: str | None = None) -> None:
        self._shape = shape
        self._inputs: defaultdict[Task, set[int]] = defaultdict(set)
        self._starts: set[int] = set()
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        """Keep this row's inputs out."""
        self._shape = self._shape or row.shape
        for phase, key in inputs(row, self._shape).items():
            self._inputs[phase].add(key)

    def add_variants(self, world: Reality, variants: Iterable[int]) -> None:
        """Keep out every variant that is laid out as one of these, as other numbers can be."""
        self._starts.update(content(world.start(n).state, world.shape) for n in variants)

    def variants(self, world: Reality, count: int) -> list[int]:
        """Those of the first `count` variants that may be explored; all, if none would be left."""
        every = list(world.first_variants(count))
        if not self._starts:
            return every
        starts = (content(world.start(n).state, world.shape) for n in every)
        return [n for n, key in zip(every, starts, strict=True) if key not in self._starts] or every

    def holds(self, state: Any, action: Any) -> bool:
        """Whether nothing may be learned from this step."""
        keys = self._inputs.get("action")
        return bool(keys and command(content(state, self._shape or "objects"), action) in keys)

    def allowed(self, row: Row) -> dict[Task, int]:
        """The phases of a row that may be learned from, each with the hash of its input."""
        return {phase: key for phase, key in inputs(row).items() if key not in self._inputs[phase]}


class Intake:
    """Says which phases of each row a learner may take, and keeps the record of those."""

    def __init__(self, exclusion: Exclusion) -> None:
        self._exclusion, self._shape = exclusion, "objects"
        self._states: set[int] = set()
        self._inputs: defaultdict[Task, set[int]] = defaultdict(set)

    def __call__(self, row: Row) -> tuple[Task, ...]:
        self._shape, allowed = row.shape, self._exclusion.allowed(row)
        self._states.add(content(row.before, row.shape))
        for phase, key in allowed.items():
            self._inputs[phase].add(key)
        # In a log, the score's input is the action's and more.
        return tuple(allowed) if row.shape == "objects" else ("action", "score")

    def record(self) -> TrainingRecord:
        """Of all rows so far."""
        hashes = {phase: packed(keys) for phase, keys in sorted(self._inputs.items())}
        return TrainingRecord(self._shape, states=packed(self._states), inputs=hashes)
