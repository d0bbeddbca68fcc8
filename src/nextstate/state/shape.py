"""What a state looks like: how it is read, shown, compared and answered."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct

from nextstate.files import to_json
from nextstate.state.differences import Difference
from nextstate.state.reading.attempts import Attempt, Keys
from nextstate.state.transition import Query, Row
from nextstate.state.values import AnswerForm, Object, Progress, Rules, Snapshot, State, Task

S = TypeVar("S", State, Snapshot)

ROW_FORMAT = 1
"""Written as `format` in each of our rows. The authors' rows have no such key, and count as 1."""


class Shape(ABC, Generic[S]):
    """A shape writes the five abstract methods. The others suit any whose states are `Snapshot`s.

    Of a state, other code uses only `task_text`, `progress`, `memory` and `replace`.
    """

    tasks: ClassVar[tuple[Task, ...]] = ("full", "action", "score")
    state_type: ClassVar[Any] = Snapshot

    @abstractmethod
    def differences(self, task: Task, expected: S, got: S) -> list[Difference]:
        """Where two states disagree under `strict`, in the parts that a task predicts."""

    @abstractmethod
    def keys(self, query: Query) -> Keys:
        """What marks an answer to this query in a text."""

    @abstractmethod
    def write(self, query: Query, predicted: S) -> Any:
        """A prediction in the query's answer form, ready for a JSON encoder."""

    @abstractmethod
    def take(self, query: Query, attempt: Attempt) -> S:
        """The state that an answer predicts. Raises `Unreadable` if it predicts none."""

    @abstractmethod
    def as_objects(self, state: S) -> tuple[Object, ...]:
        """A state as things with properties, from which a search tells what is new."""

    def query(self, row: Row, task: Task, answer: AnswerForm, rules: Rules | None) -> Query:
        """What a simulator is asked about a row."""
        scoring = task == "score"
        after = row.after.replace(progress=row.before.progress, memory=None) if scoring else None
        return Query(task, row.game, row.before, row.action, after, answer, rules, row.shape)

    def lines(self, state: S) -> list[str]:
        """A state for a person to read, without its task text and progress."""
        return [to_json(self.parts(state)[0]).decode()]

    def continued(self, before: S, predicted: S, written: bool) -> S:
        """A prediction, fit to go on from. Raises `ImpossibleState` if it cannot be."""
        return predicted.replace(task_text=before.task_text)

    def aligned(self, predicted: S, real: S) -> S:
        """A right prediction, with whatever no verdict asks for taken from the real state."""
        return predicted

    def parts(self, state: Any) -> tuple[Any, int]:
        """The bulk of a state, which many rows share, and a number that goes with it."""
        return state.value, 0

    def from_parts(self, bulk: bytes, number: int, task_text: str, progress: Progress) -> Any:
        """The state whose bulk is this JSON."""
        return Snapshot(msgspec.json.decode(bulk), task_text, progress)

    def store_row(self, row: Row) -> Any:
        """A row as it is stored, ready for a JSON encoder."""
        return _StoredRow(row.game, row.state_id, row.before, row.action, row.after, row.shape)

    def load_row(self, text: bytes) -> Row:
        """The row that was stored as this JSON."""
        row = msgspec.json.decode(text, type=_StoredRow)
        return Row(row.game, row.state_id, row.before, row.action, row.after, row.after, row.shape)

    def copied(self, state: S) -> S:
        """A copy that shares nothing but its memory. Fails unless the state is made of JSON."""
        copy: S = msgspec.json.decode(to_json(state.replace(memory=None)), type=self.state_type)
        return copy.replace(memory=state.memory)


class _StoredRow(Struct):
    game: str
    state_id: int
    before: Snapshot
    action: str
    after: Snapshot
    shape: str
    format: int = ROW_FORMAT
