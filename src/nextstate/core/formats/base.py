"""`JsonBasedFormat`: states that are JSON values, with a reward and an ending at each step."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar
from zlib import crc32

import msgspec
from msgspec import structs

from nextstate.core.actions import action_text
from nextstate.core.answers.attempts import last_attempt
from nextstate.core.answers.keys import Keys
from nextstate.core.differences import Difference
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode_sorted, hash_bytes, plain_copy
from nextstate.core.log_line import LOG_FORMAT, LogLine, decode_line
from nextstate.core.query import Query
from nextstate.core.rules import Rules
from nextstate.core.schemas import Schema, record
from nextstate.core.state_format import LONGEST_REPLY, USUAL_DIFF, Rendering, StateFormat
from nextstate.core.step import S, Step
from nextstate.core.tasks import TASKS, AnswerForm, TaskName
from nextstate.core.tools.criteria import Criteria
from nextstate.core.transition import Transition
from nextstate.util.errors import Unreadable
from nextstate.util.files import spaced_json

_NO_OUTCOME: dict[str, object] = {"reward": 0, "done": False}


class JsonBasedFormat(StateFormat[S]):
    """The base of every format of a log or a live world. A subclass must write `check_state`.

    By default two states are compared whole, and a diff is the whole next state.
    """

    tasks: ClassVar[tuple[TaskName, ...]] = ("full", "action", "score")
    diff_schema: ClassVar[Schema] = {"state": {}}
    """Each key of a diff, with the schema of its value."""
    diff_growth: ClassVar[int] = 2
    """How many times longer than the state a diff can be."""

    @abstractmethod
    def check_state(self, value: object) -> S:
        """A JSON value as a state. Raises `ValueError` if it is none of this format."""

    def compare(self, expected: S, got: S) -> list[Difference]:
        """Where two states disagree."""
        if same_value(expected, got):
            return []
        return [Difference("value", "/", name="/", expected=expected, got=got)]

    def canonical(self, state: S) -> bytes:
        """Equal for states that differ only in a way that `compare` ignores."""
        return encode_sorted(state)

    def diff(self, before: S, after: S) -> dict[str, object]:
        """What changed, in the form of `--answer diff`."""
        return {"state": after}

    def apply_diff(self, before: S, answer: Mapping[str, object]) -> S:
        """The state that a diff leads to. Raises `Unreadable` or `ValueError`."""
        return self.check_state(plain_copy(answer.get("state", before)))

    def state_schema(self, state: S) -> Schema:
        """The schema of any state that may follow this one."""
        return {}

    def key(self, state: S) -> int:
        return hash_bytes(self.canonical(state))

    def differences(self, task: TaskName, expected: Step[S], got: Step[S]) -> list[Difference]:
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
        self, transition: Transition[S], task: TaskName, answer: AnswerForm, rules: Rules | None
    ) -> Query:
        before = transition.before
        return Query(
            task,
            transition.world,
            before.state,
            transition.action,
            transition.after.state if "next_state" in TASKS[task].given else None,
            answer,
            rules,
            transition.shape,
            before.task_text,
            before.memory,
            transition.judged_on(task),
        )

    def render(self, query: Query, history: int) -> Rendering:
        state, action = spaced_json(query.state), action_text(query.action)
        fields: dict[str, object] = {
            "game": query.game,
            "task_text": query.task_text,
            "action": action,
            "state": state,
            "state_after": spaced_json(query.after) if query.task == "score" else "",
        }
        size = len(state)
        if query.judge == "reply":
            usual = longest = 0
        elif query.answer == "state":
            usual, longest = size, 2 * size
        else:
            usual = min(size + 60, USUAL_DIFF)
            longest = min(self.diff_growth * size, 2 * size + 50_000)
        if "reply" in query.judged:  # It may list the whole state, and do so as a string.
            usual, longest = usual + USUAL_DIFF, longest + max(2 * size, LONGEST_REPLY)
        return Rendering(fields, usual, longest + 2 * len(action) + 2000)

    def given(self, query: Query) -> Step[S]:
        return Step(query.state, 0, False, "", query.memory, query.task_text)

    def answer_keys(self, query: Query) -> Keys:
        if query.judge == "reply":
            return Keys(("reply",), others={"error": False})
        if "state" not in query.judged:
            return Keys(tuple(_NO_OUTCOME), optional=True)
        marks = ("state",) if query.answer == "state" else tuple(self.diff_schema)
        if query.judge == "both":
            return Keys((*marks, "reply"), optional=True, others=_NO_OUTCOME | {"error": False})
        return Keys(marks, optional=True, others=_NO_OUTCOME)

    def schema(self, query: Query) -> Schema | None:
        fields: Schema = {}
        if "reply" in query.judged:
            fields = {"reply": {}, "error": {"type": "boolean"}}
        if "state" in query.judged:
            whole = query.answer == "state"
            fields |= {"state": self.state_schema(query.state)} if whole else self.diff_schema
        if "reward" in query.judged:
            fields |= {"reward": {"type": "number"}, "done": {"type": "boolean"}}
        return record(**fields) | {"required": [key for key in fields if key != "error"]}

    def answer(self, query: Query, predicted: Step[S]) -> object:
        judged = query.judged
        answer: dict[str, object] = {}
        if "reply" in judged:
            answer["reply"] = predicted.observation
            if predicted.error:
                answer["error"] = True
        if "state" in judged and query.answer == "state":
            answer["state"] = predicted.state
        elif "state" in judged:
            answer |= self.diff(query.state, predicted.state)
        if "reward" in judged:
            answer["reward"], answer["done"] = predicted.reward, predicted.done
        return answer

    def parse(self, query: Query, text: str) -> Step[S]:
        answer = last_attempt(text, self.answer_keys(query)).answer
        outcome = _NO_OUTCOME | answer if "reward" in query.judged else _NO_OUTCOME
        try:
            if "state" not in query.judged:
                state = query.after if query.task == "score" else query.state
            elif query.answer == "state":
                state = self.check_state(plain_copy(answer.get("state", query.state)))
            else:
                state = self.apply_diff(query.state, answer)
            reward, done = check_outcome(outcome["reward"], outcome["done"])
        except (ValueError, TypeError) as error:
            raise Unreadable(str(error)) from None
        if "reply" not in query.judged:
            return Step(state, reward, done, task_text=query.task_text)
        reply, failed = action_text(answer.get("reply", "")), answer.get("error") is True
        return Step(state, reward, done, reply, None, query.task_text, failed)

    def validate(self, query: Query, predicted: Step[S]) -> Step[S]:
        if query.task == "score":
            reward, done = check_outcome(predicted.reward, predicted.done)
            return Step(query.after, reward, done)
        valid_outcome = type(predicted.reward) is int and type(predicted.done) is bool
        if valid_outcome and predicted.state is query.state and not predicted.observation:
            return predicted
        return self.copy(predicted)

    def continued(self, before: Step[S], predicted: Step[S], from_text: bool) -> Step[S]:
        return predicted.replace(task_text=before.task_text)

    def aligned(self, predicted: Step[S], real: Step[S]) -> Step[S]:
        return predicted.replace(state=real.state)

    def copy(self, step: Step[S]) -> Step[S]:
        reply = step.observation
        if not isinstance(reply, str):
            reply = spaced_json(plain_copy(reply))
        reward, done = check_outcome(step.reward, step.done)
        value = self.check_state(plain_copy(step.state))
        return Step(value, reward, done, reply, step.memory, step.task_text, bool(step.error))

    def copy_query(self, query: Query) -> Query:
        state, action, after = plain_copy([query.state, query.action, query.after], spare=1)
        return structs.replace(query, state=state, action=action, after=after)

    def as_objects(self, step: Step[S]) -> tuple[Object, ...]:
        return json_as_objects(step.state)

    def lines(self, step: Step[S]) -> list[str]:
        if isinstance(step.state, dict):
            return [f"{key}: {spaced_json(part)}" for key, part in step.state.items()]
        return [spaced_json(step.state)]

    def store(self, transition: Transition[S]) -> LogLine:
        """A line of a log that needs no other."""
        before, after = transition.before, transition.after
        return LogLine(
            world=transition.world,
            episode=transition.episode or None,
            task=before.task_text or None,
            state=before.state,
            observation=before.observation or None,
            action=transition.action,
            next_state=after.state,
            next_observation=after.observation or None,
            reward=after.reward,
            done=after.done,
            error=after.error or None,
            log_format=LOG_FORMAT,
            shape=transition.shape,
            state_id=transition.id,
        )

    def load(self, text: bytes) -> Transition[S]:
        return self.from_line(decode_line(text))

    def from_line(self, line: LogLine) -> Transition[S]:
        """The transition of a line that has its `shape`, its `state_id` and its outcome."""
        state, next_state = self._states_in(line)
        task, reply = line.task or "", line.next_observation or ""
        before = Step(state, 0, False, line.observation or "", None, task)
        after = Step(
            next_state, line.reward or 0, bool(line.done), reply, None, task, line.error is True
        )
        episode, criteria = line.episode or "", line.criteria
        if isinstance(criteria, dict):
            criteria = msgspec.convert(criteria, Criteria)
        return Transition(
            line.world,
            line.state_id,
            before,
            line.action,
            after,
            line.shape,
            episode,
            None,
            criteria,
        )

    def _states_in(self, line: LogLine) -> tuple[S, S]:
        return line.state, line.next_state


@cache
def get_json_based_format(name: str) -> JsonBasedFormat:
    """`get_format` for the format of a log or a live world."""
    state_format = get_format(name)
    assert isinstance(state_format, JsonBasedFormat)
    return state_format


def check_outcome(reward: Any, done: Any) -> tuple[int | float, bool]:
    """A reward and an ending as Python's own types. Raises `ValueError`."""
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
