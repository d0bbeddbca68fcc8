"""What a state looks like: how it is read, shown, compared and answered."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from nextstate.core.answers.attempts import Keys
from nextstate.core.differences import Difference
from nextstate.core.transition import Query, Row
from nextstate.core.values import AnswerForm, Object, Rules, State, Step, Task
from nextstate.util.files import to_json

S = TypeVar("S", State, Step)

ROW_FORMAT = 1
"""Written as `format` in each of our rows. The authors' rows have no such key, and count as 1."""


class StateFormat(ABC, Generic[S]):
    """Of a state, other code uses only `task_text`, `progress`, `memory` and `replace`."""

    tasks: ClassVar[tuple[Task, ...]]
    answers_in_json: ClassVar[bool] = True

    @abstractmethod
    def differences(self, task: Task, expected: S, got: S) -> list[Difference]:
        """Where two states disagree under `strict`, in the parts that a task predicts."""

    @abstractmethod
    def query(self, row: Row, task: Task, answer: AnswerForm, rules: Rules | None) -> Query:
        """What a simulator is asked about a row."""

    @abstractmethod
    def given(self, query: Query) -> S:
        """The state that a query starts from, which is also what `copy` predicts."""

    @abstractmethod
    def keys(self, query: Query) -> Keys:
        """What marks an answer to this query in a text."""

    @abstractmethod
    def schema(self, query: Query) -> dict[str, Any] | None:
        """The JSON Schema of an answer, for constrained decoding. It fixes only the form."""

    @abstractmethod
    def write(self, query: Query, predicted: S) -> Any:
        """A prediction in the query's answer form, ready for a JSON encoder."""

    @abstractmethod
    def read(self, query: Query, text: str) -> S:
        """The state that a text predicts. Raises `Unreadable` if it predicts none."""

    @abstractmethod
    def as_objects(self, state: S) -> tuple[Object, ...]:
        """A state as things with properties, from which a search tells what is new."""

    @abstractmethod
    def lines(self, state: S) -> list[str]:
        """A state for a person to read, without its task text and progress."""

    @abstractmethod
    def continued(self, before: S, predicted: S, written: bool) -> S:
        """A prediction, fit to go on from. Raises `ImpossibleState` if it cannot be."""

    @abstractmethod
    def aligned(self, predicted: S, real: S) -> S:
        """A right prediction, with whatever no verdict asks for taken from the real state."""

    @abstractmethod
    def copied(self, state: S) -> S:
        """A copy that shares nothing but its memory. Fails unless it is of this shape."""

    @abstractmethod
    def private(self, query: Query) -> Query:
        """A copy, since rows share their states and one changed in place would change the truth."""

    @abstractmethod
    def store_row(self, row: Row) -> Any:
        """A row as it is stored, ready for a JSON encoder."""

    @abstractmethod
    def load_row(self, text: bytes) -> Row:
        """The row that was stored as this JSON."""

    def settled(self, query: Query, predicted: S) -> S:
        """A copy of what anyone's code predicted. Fails unless it is of this shape."""
        return self.copied(predicted)

    def spell(self, query: Query, predicted: S) -> str:
        """The text of an answer."""
        return to_json(self.write(query, predicted)).decode()

    def overlap(self, expected: S, got: S | None) -> float | None:
        """Word F1, in a shape whose answers are words. None predicts nothing."""
        return None

    def misordered(self, expected: S, got: S, found: list[Difference]) -> tuple[str, ...]:
        """If all that was `found` is the order of lists: the keys that `--unordered` would need."""
        return ()

    def still(self, state: S) -> S:
        """What follows a state if nothing happens."""
        return state

    def reward(self, before: S, after: S) -> float:
        """What a step earns."""
        return after.progress.score - self.still(before).progress.score
