"""Dividing rows into a test part and a training part, and counting what the two share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from nextstate.core.transition import Transition
from nextstate.data.inputs import action_key
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.files import replacing_together
from nextstate.util.parallel import check_stop

PER_VERB = 5
"""The most dynamic rows, and the most static ones, that the paper takes of one verb of a game."""

Part = Literal["test", "train"]
Advance = Callable[[int], None]


@dataclass(frozen=True)
class SplitOptions:
    """How to draw the test part, and what to keep out of the training part.

    `disjoint` drops rows with the state and action of a test row, or with its change under another
    action. `unseen_states` drops every row whose action or tick starts from a state that a test
    row's action or tick starts from.
    """

    per_verb: int = PER_VERB
    seed: int = 0
    disjoint: bool = False
    unseen_states: bool = False
    test_share: float | None = None


class SplitResult(Result, frozen=True):
    """Counts of rows. The `seen` ones count test rows whose input is also a training row's."""

    rows: int
    test: int
    train: int
    dropped: int
    seen_inputs: int
    seen_tick_inputs: int | None
    test_file: str
    train_file: str
    seen_changes: int = 0
    """Other test rows, whose change a training row makes by another command."""

    def blocks(self) -> Iterator[str]:
        yield f"Wrote {self.test:,} rows to {self.test_file}."
        yield f"Wrote {self.train:,} rows to {self.train_file}."
        if self.dropped:
            yield f"Dropped {self.dropped:,} training rows."
        seen = f"Test rows whose input is also a training row's: {self.seen_inputs:,}"
        if self.seen_tick_inputs is None:
            yield f"{seen} (see --disjoint)."
        else:
            yield (
                f"{seen} for full, action and score (see --disjoint), "
                f"{self.seen_tick_inputs:,} for tick (see --unseen-states)."
            )
        yield (
            "Other test rows whose change a training row makes by another action: "
            f"{self.seen_changes:,}."
        )


class Sampler(ABC):
    """A way to draw the test part. It keeps some groups of rows together, such as episodes."""

    nothing_left: ClassVar[str]
    """The error if every other group is dropped."""

    @abstractmethod
    def draw(self, advance: Advance) -> Iterable[Transition]:
        """Choose the test rows."""

    @abstractmethod
    def lines(self, admit: Callable[[Iterable[Transition]], bool]) -> Iterator[tuple[Part, bytes]]:
        """Each line to write. A group that was not drawn is training data if `admit` takes it."""


def split(
    sampler: Sampler, test: Path, train: Path, options: SplitOptions, advance: Advance
) -> SplitResult:
    """Copy each row to one of two files, unless it is dropped."""
    overlap = _Overlap(sampler, options, advance)
    with replacing_together(test, train) as (test_file, train_file):
        for part, line in sampler.lines(overlap.admit):
            check_stop()
            (test_file if part == "test" else train_file).write(line)
        if overlap.dropped and not overlap.kept:
            raise NextstateError(sampler.nothing_left)
    return overlap.result(test, train)


_Key = Hashable | None


class _Keys(NamedTuple):
    """Of one row, within its world. Not every row has a tick, or makes a change."""

    state: _Key
    input: _Key
    tick: _Key
    change: _Key


class _Overlap:
    """Holds the keys of the test rows, and notes which of them the training rows have."""

    def __init__(self, sampler: Sampler, options: SplitOptions, advance: Advance) -> None:
        self._options, self._advance = options, advance
        self._test = Counter(self._keys(row, tested=True) for row in sampler.draw(advance))
        self._tested = {key for keys in self._test for key in keys if key}
        self._seen: set[_Key] = set()
        self.kept = self.dropped = 0

    def admit(self, rows: Iterable[Transition]) -> bool:
        """Whether a group of rows may be trained on."""
        group = []
        for row in rows:
            check_stop()
            self._advance(1)
            group.append(self._keys(row, tested=False))
        if any(map(self._leaks, group)):
            self.dropped += len(group)
            return False
        self.kept += len(group)
        for keys in group:
            self._seen |= self._tested & {keys.input, keys.change, keys.tick}
        return True

    def result(self, test: Path, train: Path) -> SplitResult:
        inputs = changes = ticks = 0
        for keys, count in self._test.items():
            if keys.input in self._seen:
                inputs += count
            elif keys.change in self._seen:
                changes += count
            if keys.tick in self._seen:
                ticks += count
        return SplitResult(
            rows=self._test.total() + self.kept + self.dropped,
            test=self._test.total(),
            train=self.kept,
            dropped=self.dropped,
            seen_inputs=inputs,
            seen_tick_inputs=ticks if any(keys.tick for keys in self._test) else None,
            test_file=str(test),
            train_file=str(train),
            seen_changes=changes,
        )

    def _keys(self, row: Transition, *, tested: bool) -> _Keys:
        world, key = row.world, row.format.key
        state = key(row.before.state)
        tick = (world, key(row.given("tick").state)) if "tick" in row.format.tasks else None
        if not (tested or (world, state) in self._tested):  # It can share nothing but its tick.
            return _Keys((world, state), None, tick, None)
        after = key(row.after.state)
        change = None if after == state else (world, state, after)
        return _Keys((world, state), (world, action_key(state, row.action)), tick, change)

    def _leaks(self, keys: _Keys) -> bool:
        if self._options.disjoint and self._tested & {keys.input, keys.change}:
            return True
        return self._options.unseen_states and bool(self._tested & {keys.state, keys.tick})
