"""What facts, JSON and text share: a reward and an ending at each step, and `{"state": ...}`."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import msgspec
from msgspec import structs

from nextstate.core.answers.attempts import Keys, last_attempt
from nextstate.core.differences import Difference
from nextstate.core.equality import same_value
from nextstate.core.json_values import plain_copy
from nextstate.core.log_line import LogLine, entry_of, row_of
from nextstate.core.schemas import record
from nextstate.core.state_format import StateFormat
from nextstate.core.transition import Query, Row
from nextstate.core.values import AnswerForm, Rules, Step, Task
from nextstate.util.errors import Unreadable

_NOTHING_EARNED = {"reward": 0, "done": False}


class JsonBasedFormat(StateFormat[Step]):
    """A subclass compares two values, and writes and applies the difference between them."""

    tasks: ClassVar[tuple[Task, ...]] = ("full", "action", "score")
    diff_schema: ClassVar[dict[str, Any]] = {}
    """Each key of a diff, with the schema of its value."""

    @abstractmethod
    def compare(self, expected: Any, got: Any) -> list[Difference]:
        """Where two values disagree."""

    @abstractmethod
    def diff(self, before: Any, after: Any) -> dict[str, Any]:
        """What changed, in the form of `--answer diff`."""

    @abstractmethod
    def patched(self, before: Any, answer: dict[str, Any]) -> Any:
        """The value that a diff leads to. Raises `Unreadable`."""

    @abstractmethod
    def checked(self, value: Any) -> Any:
        """A JSON value as a state. Raises `ValueError` if it is none of this shape."""

    @abstractmethod
    def canonical(self, value: Any) -> bytes:
        """Equal for values that differ only in spelling, or in an order that does not count."""

    def state_schema(self, value: Any) -> dict[str, Any]:
        """The schema of any state that may follow this one."""
        return {}

    def differences(self, task: Task, expected: Step, got: Step) -> list[Difference]:
        same = task == "score" or expected.state is got.state
        found = [] if same else self.compare(expected.state, got.state)
        if task != "action":
            if expected.reward != got.reward and not same_value(expected.reward, got.reward):
                found.append(
                    Difference("progress", "reward", None, "", expected.reward, got.reward)
                )
            if expected.done != got.done:
                found.append(Difference("progress", "done", None, "", expected.done, got.done))
        return found

    def query(self, row: Row, task: Task, answer: AnswerForm, rules: Rules | None) -> Query:
        at, after = row.before, row.after.state if task == "score" else None
        return Query(
            task, row.game, at.state, row.action, after, answer, rules, row.shape,
            at.task_text, at.memory,
        )  # fmt: skip

    def given(self, query: Query) -> Step:
        return Step(query.state, 0, False, "", query.memory, query.task_text)

    def still(self, state: Step) -> Step:
        return state.replace(**_NOTHING_EARNED) if state.reward or state.done else state

    def keys(self, query: Query) -> Keys:
        if query.task == "score":
            return Keys(tuple(_NOTHING_EARNED), optional=True)
        marks = ("state",) if query.answer == "state" else tuple(self.diff_schema)
        return Keys(marks, optional=True, others=_NOTHING_EARNED)

    def schema(self, query: Query) -> dict[str, Any] | None:
        fields: dict[str, Any] = {}
        if query.task != "score":
            whole = query.answer == "state"
            fields |= {"state": self.state_schema(query.state)} if whole else self.diff_schema
        if query.task != "action":
            fields |= {"reward": {"type": "number"}, "done": {"type": "boolean"}}
        return record(**fields)

    def write(self, query: Query, predicted: Step) -> Any:
        if query.task == "score":
            answer = {}
        elif query.answer == "state":
            answer = {"state": predicted.state}
        else:
            answer = self.diff(query.state, predicted.state)
        if query.task != "action":
            answer["reward"], answer["done"] = predicted.reward, predicted.done
        return answer

    def read(self, query: Query, text: str) -> Step:
        answer = last_attempt(text, self.keys(query)).answer
        given = _NOTHING_EARNED | ({} if query.task == "action" else answer)
        try:
            if query.task == "score":
                value = query.after
            elif query.answer == "state":
                value = self.checked(plain_copy(answer.get("state", query.state)))
            else:
                value = self.patched(query.state, answer)
            return Step(value, *earned(given["reward"], given["done"]), task_text=query.task_text)
        except (ValueError, TypeError) as error:
            raise Unreadable(str(error)) from None

    def settled(self, query: Query, predicted: Step) -> Step:
        if query.task == "score":
            return Step(query.after, *earned(predicted.reward, predicted.done))
        plain = type(predicted.reward) is int and type(predicted.done) is bool
        if plain and predicted.state is query.state:
            return predicted
        return self.copied(predicted)

    def continued(self, before: Step, predicted: Step, written: bool) -> Step:
        same = predicted.task_text == before.task_text
        return predicted if same else predicted.replace(task_text=before.task_text)

    def aligned(self, predicted: Step, real: Step) -> Step:
        return predicted.replace(state=real.state)

    def copied(self, state: Step) -> Step:
        if not isinstance(state.observation, str):
            raise ValueError(f"`observation` must be text, not {state.observation!r:.40}")
        reward, done = earned(state.reward, state.done)
        value = self.checked(plain_copy(state.state))
        return Step(value, reward, done, state.observation, state.memory, state.task_text)

    def private(self, query: Query) -> Query:
        state, action, after = plain_copy([query.state, query.action, query.after], spare=1)
        return structs.replace(query, state=state, action=action, after=after)

    def store_row(self, row: Row) -> LogLine:
        return entry_of(row)

    def load_row(self, text: bytes) -> Row:
        return row_of(msgspec.json.decode(text, type=LogLine))


def earned(reward: Any, done: Any) -> tuple[int | float, bool]:
    """Both, checked. Raises `ValueError`."""
    if type(reward) not in (int, float) or type(done) is not bool:  # NumPy has its own.
        reward, done = (v.item() if hasattr(v, "item") else v for v in (reward, done))
    if type(reward) not in (int, float) or not abs(reward) < math.inf:
        raise ValueError(f"`reward` must be a finite number, not {reward!r:.40}")
    if type(done) is not bool:
        raise ValueError(f"`done` must be true or false, not {done!r:.40}")
    return reward, done
