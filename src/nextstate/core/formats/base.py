"""What facts, JSON and text share: a reward and an ending at each step, and `{"state": ...}`."""

import math
from abc import abstractmethod
from typing import Any, ClassVar
from zlib import crc32

import msgspec
from msgspec import structs

from nextstate.core.answers.attempts import Keys, last_attempt
from nextstate.core.differences import Difference
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.state import Object
from nextstate.core.hashing import hash_bytes
from nextstate.core.json_values import Json, plain_copy
from nextstate.core.log_line import LogLine, entry_of, row_of
from nextstate.core.query import Query
from nextstate.core.rules import Rules
from nextstate.core.schemas import record
from nextstate.core.state_format import StateFormat
from nextstate.core.step import Step
from nextstate.core.tasks import TASKS, AnswerForm, TaskName
from nextstate.core.transition import Transition
from nextstate.util.errors import Unreadable

_NOTHING_EARNED = {"reward": 0, "done": False}


class JsonBasedFormat(StateFormat[Any]):
    """A subclass compares two values, and writes and applies the difference between them."""

    tasks: ClassVar[tuple[TaskName, ...]] = ("full", "action", "score")
    diff_schema: ClassVar[dict[str, Any]] = {}
    """Each key of a diff, with the schema of its value."""

    @abstractmethod
    def compare(self, expected: Any, got: Any) -> list[Difference]:
        """Where two values disagree."""

    @abstractmethod
    def diff(self, before: Any, after: Any) -> dict[str, Any]:
        """What changed, in the form of `--answer diff`."""

    @abstractmethod
    def apply_diff(self, before: Any, answer: dict[str, Any]) -> Any:
        """The value that a diff leads to. Raises `Unreadable`."""

    @abstractmethod
    def check_state(self, value: Any) -> Any:
        """A JSON value as a state. Raises `ValueError` if it is none of this shape."""

    @abstractmethod
    def canonical(self, value: Any) -> bytes:
        """Equal for values that differ only in spelling, or in an order that does not count."""

    def state_schema(self, value: Any) -> dict[str, Any]:
        """The schema of any state that may follow this one."""
        return {}

    def key(self, state: Json) -> int:
        return hash_bytes(self.canonical(state))

    def differences(self, task: TaskName, expected: Step, got: Step) -> list[Difference]:
        judged = TASKS[task].judged
        same = "state" not in judged or expected.state is got.state
        found = [] if same else self.compare(expected.state, got.state)
        if "reward" in judged:
            if expected.reward != got.reward and not same_value(expected.reward, got.reward):
                found.append(
                    Difference("progress", "reward", None, "", expected.reward, got.reward)
                )
            if expected.done != got.done:
                found.append(Difference("progress", "done", None, "", expected.done, got.done))
        return found

    def query(
        self, transition: Transition, task: TaskName, answer: AnswerForm, rules: Rules | None
    ) -> Query:
        at = transition.before
        after = transition.after.state if "next_state" in TASKS[task].given else None
        return Query(
            task, transition.world, at.state, transition.action, after, answer, rules,
            transition.shape, at.task_text, at.memory,
        )  # fmt: skip

    def given(self, query: Query) -> Step:
        return Step(query.state, 0, False, "", query.memory, query.task_text)

    def keys(self, query: Query) -> Keys:
        if "state" not in query.judged:
            return Keys(tuple(_NOTHING_EARNED), optional=True)
        marks = ("state",) if query.answer == "state" else tuple(self.diff_schema)
        return Keys(marks, optional=True, others=_NOTHING_EARNED)

    def schema(self, query: Query) -> dict[str, Any] | None:
        fields: dict[str, Any] = {}
        if "state" in query.judged:
            whole = query.answer == "state"
            fields |= {"state": self.state_schema(query.state)} if whole else self.diff_schema
        if "reward" in query.judged:
            fields |= {"reward": {"type": "number"}, "done": {"type": "boolean"}}
        return record(**fields)

    def answer(self, query: Query, predicted: Step) -> Any:
        if "state" not in query.judged:
            answer = {}
        elif query.answer == "state":
            answer = {"state": predicted.state}
        else:
            answer = self.diff(query.state, predicted.state)
        if "reward" in query.judged:
            answer["reward"], answer["done"] = predicted.reward, predicted.done
        return answer

    def parse(self, query: Query, text: str) -> Step:
        answer = last_attempt(text, self.keys(query)).answer
        given = _NOTHING_EARNED | (answer if "reward" in query.judged else {})
        try:
            if "state" not in query.judged:
                value = query.after
            elif query.answer == "state":
                value = self.check_state(plain_copy(answer.get("state", query.state)))
            else:
                value = self.apply_diff(query.state, answer)
            return Step(
                value, *check_outcome(given["reward"], given["done"]), task_text=query.task_text
            )
        except (ValueError, TypeError) as error:
            raise Unreadable(str(error)) from None

    def validate(self, query: Query, predicted: Step) -> Step:
        if "state" not in query.judged:
            return Step(query.after, *check_outcome(predicted.reward, predicted.done))
        plain = type(predicted.reward) is int and type(predicted.done) is bool
        if plain and predicted.state is query.state:
            return predicted
        return self.copy(predicted)

    def continued(self, before: Step, predicted: Step, from_text: bool) -> Step:
        same = predicted.task_text == before.task_text
        return predicted if same else predicted.replace(task_text=before.task_text)

    def aligned(self, predicted: Step, real: Step) -> Step:
        return predicted.replace(state=real.state)

    def copy(self, step: Step) -> Step:
        if not isinstance(step.observation, str):
            raise ValueError(f"`observation` must be text, not {step.observation!r:.40}")
        reward, done = check_outcome(step.reward, step.done)
        value = self.check_state(plain_copy(step.state))
        return Step(value, reward, done, step.observation, step.memory, step.task_text)

    def copy_query(self, query: Query) -> Query:
        state, action, after = plain_copy([query.state, query.action, query.after], spare=1)
        return structs.replace(query, state=state, action=action, after=after)

    def store(self, transition: Transition) -> LogLine:
        return entry_of(transition)

    def load(self, text: bytes) -> Transition:
        return row_of(msgspec.json.decode(text, type=LogLine))


def check_outcome(reward: Any, done: Any) -> tuple[int | float, bool]:
    """Both, checked. Raises `ValueError`."""
    if type(reward) not in (int, float) or type(done) is not bool:  # NumPy has its own.
        reward, done = (v.item() if hasattr(v, "item") else v for v in (reward, done))
    if type(reward) not in (int, float) or not abs(reward) < math.inf:
        raise ValueError(f"`reward` must be a finite number, not {reward!r:.40}")
    if type(done) is not bool:
        raise ValueError(f"`done` must be true or false, not {done!r:.40}")
    return reward, done


def json_as_objects(value: object) -> tuple[Object, ...]:
    """An object for each key at the top of a JSON value."""
    parts = value if isinstance(value, dict) else {"": value}
    return tuple(named_object(key, {"value": part}) for key, part in parts.items())


def named_object(name: str, properties: dict[str, object]) -> Object:
    """An object whose type and uuid follow from its name."""
    return Object(name, crc32(name.encode()), name, properties, ())
