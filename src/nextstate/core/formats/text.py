"""A state as the episode so far: `[{"observation"}, {"action", "observation"}, ...]`."""

import threading
from hashlib import blake2b
from typing import Any, ClassVar, NotRequired, TypedDict

from msgspec import structs

from nextstate.core.actions import action_text
from nextstate.core.answers.keys import Keys
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.core.differences import Difference, words_of
from nextstate.core.formats.base import JsonBasedFormat, json_as_objects
from nextstate.core.formats.history import recent_history
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import Json, copy_containers, encode_sorted, hash_json, plain_copy
from nextstate.core.log_line import LogLine
from nextstate.core.query import Query
from nextstate.core.state_format import LONGEST_REPLY, USUAL_DIFF, Rendering, Wording
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition

ERROR_MARK = "[error] "
"""Begins an answer that is marked as a tool's error."""

_MOST_EPISODES = 256


class Turn(TypedDict):
    """The first turn of an episode has no action.

    In a trace, `error` marks the reply as one, and `told` has the messages that followed it.
    """

    action: NotRequired[Json]
    observation: str
    error: NotRequired[bool]
    told: NotRequired[list[dict[str, str]]]


Turns = list[Turn]


def turn(action: Json, reply: str, error: bool = False) -> Turn:
    if error:
        return {"action": action, "observation": reply, "error": True}
    return {"action": action, "observation": reply}


def last_reply(turns: Turns) -> str:
    """What the world said last."""
    return turns[-1]["observation"]


def word_f1(expected: str, got: str) -> float:
    """The harmonic mean of precision and recall over words, which white space separates."""
    if expected is got:
        return 1.0
    fewer, more = sorted((words_of(expected), words_of(got)), key=len)
    return 2 * _shared(fewer, more) / (len(fewer) + len(more)) if more else 1.0


def _shared(fewer: list[str], more: list[str]) -> int:
    """How many words pair up. Two `Counter`s would take several times as long."""
    left = dict.fromkeys(fewer, 0)
    if len(left) == len(fewer):
        return len(left.keys() & more)
    for word in fewer:
        left[word] += 1
    for word in filter(left.get, more):
        left[word] -= 1
    return len(fewer) - sum(left.values())


def _same_words(one: str, other: str) -> bool:
    return one == other or words_of(one) == words_of(other)


class TextFormat(JsonBasedFormat[Turns]):
    """Only the last reply is judged, and it is the whole answer in either form."""

    tasks = ("full", "action")
    answers_in_json = has_state = False
    wording = Wording(template="text", shows_history=True)
    _last_chain: tuple[Turns, bytes] = [], b""
    """The state that `canonical` last hashed, with its hash."""
    _chains: ClassVar[dict[tuple[int, str], tuple[Turns, bytes]]] = {}
    """The same for episodes whose rows are interleaved, by their length and last reply."""
    _copied: ClassVar[threading.local] = threading.local()
    """Has the `turns` that `copy_query` last gave in each thread."""

    def differences(self, task: TaskName, expected: Step, got: Step) -> list[Difference]:
        found = self.compare(expected.state, got.state)
        # A true reply may itself hold what looks like a model's reasoning.
        verbatim = found and got.observation and _same_words(got.observation, found[0].expected)
        return [] if verbatim else found

    def compare(self, expected: Turns, got: Turns) -> list[Difference]:
        true, other = last_reply(expected), last_reply(got)
        if _same_words(true, other):
            return []
        return [Difference("reply", "reply", None, "", true, other)]

    def word_f1(self, expected: Step, got: Step | None) -> float:
        return word_f1(last_reply(expected.state), last_reply(got.state)) if got else 0.0

    def check_state(self, value: Any) -> Turns:
        turns: Turns = value if isinstance(value, list) else []
        if not turns or not all(
            isinstance(turn, dict) and isinstance(turn.get("observation"), str) for turn in turns
        ):
            raise ValueError(f"a state of text must be the reply, not {value!r:.60}")
        return turns

    def canonical(self, state: Turns) -> bytes:
        """A chain of hashes, since the rows of an episode each add a turn to the one before."""
        earlier = (len(state) - 1, state[-2]["observation"]) if len(state) > 1 else (0, "")
        known, chain = self._chains.pop(earlier, self._last_chain)
        if state[: len(known)] != known:
            known, chain = [], b""
        for turn in state[len(known) :]:
            words = encode_sorted([turn.get("action"), turn["observation"].split()])
            if "told" in turn:
                words += encode_sorted(turn["told"])
            chain = blake2b(chain + words, digest_size=16).digest()
        if len(self._chains) > _MOST_EPISODES:
            self._chains.clear()
        self._last_chain = self._chains[len(state), last_reply(state)] = [*state], chain
        return chain

    def present_key(self, state: Turns) -> int:
        return hash_json(last_reply(state).split())

    def earlier_steps(self, state: Turns) -> list[tuple[Turns, Json]]:
        return [(state[:at], state[at].get("action")) for at in range(1, len(state))]

    def render(self, query: Query, history: int) -> Rendering:
        shown = recent_history(query.state, history)
        told = (message["content"] for turn in shown.turns for message in turn.told)
        fields: dict[str, object] = {
            "game": query.game,
            "task_text": query.task_text,
            "task_is_told": any(query.task_text in message for message in told),
            "action": action_text(query.action),
            "system": shown.system,
            "turns": [structs.asdict(turn) for turn in shown.turns],
            "left_out": shown.left_out,
        }
        longest = max(len(turn.observation) for turn in shown.turns)
        return Rendering(fields, USUAL_DIFF, max(2 * longest, LONGEST_REPLY))

    def answer_keys(self, query: Query) -> Keys:
        return Keys(())

    def schema(self, query: Query) -> None:
        return None

    def answer(self, query: Query, predicted: Step) -> str:
        reply = last_reply(predicted.state)
        return ERROR_MARK + reply if predicted.error and query.judge == "reply" else reply

    answer_text = answer

    def parse(self, query: Query, text: str) -> Step:
        reply = split_reasoning(text)[0]
        failed = query.judge == "reply" and reply.lstrip().startswith(ERROR_MARK)
        if failed:
            reply = reply.lstrip().removeprefix(ERROR_MARK)
        return self._with_reply(query, Step(None, observation=text, error=failed), reply)

    def validate(self, query: Query, predicted: Step) -> Step:
        """The reply is the `state` if that is text, or else the `observation` or the last turn."""
        reply = predicted.state
        if reply is query.state and not (predicted.observation or predicted.reward):
            return self._with_reply(query, predicted, last_reply(reply))
        if not isinstance(reply, str):
            if predicted.observation != "" or reply is None:
                reply = action_text(predicted.observation)
            else:
                reply = last_reply(self.check_state(reply))
        checked = self.copy(predicted.replace(state=[{"observation": reply}], observation=reply))
        return self._with_reply(query, checked, reply)

    def copy_query(self, query: Query) -> Query:
        """An episode's rows share the copies of its earlier turns, unless someone changed those."""
        turns = getattr(self._copied, "turns", [])[:-1]
        if turns != query.state[: len(turns)]:
            turns = []
        turns += copy_containers(query.state[len(turns) :])
        self._copied.turns = turns
        return query.replace(state=[*turns], action=plain_copy(query.action))

    def told(self, predicted: Step, real: Step) -> Step:
        if messages := real.state[-1].get("told"):
            *earlier, last = predicted.state
            predicted = predicted.replace(state=[*earlier, last | {"told": messages}])
        return super().told(predicted, real)

    def aligned(self, predicted: Step, real: Step) -> Step:
        if _same_words(last_reply(predicted.state), last_reply(real.state)):
            return predicted
        return predicted.replace(state=[*predicted.state[:-1], real.state[-1]])

    def as_objects(self, step: Step) -> tuple[Object, ...]:
        return json_as_objects(last_reply(step.state))

    def observation(self, step: Step) -> str:
        return last_reply(step.state)

    def lines(self, step: Step) -> list[str]:
        return last_reply(step.state).splitlines()

    def store(self, transition: Transition[Turns]) -> LogLine:
        line = super().store(transition)
        line.state = line.next_state = None
        line.history = transition.before.state
        line.observation = last_reply(transition.before.state)
        line.next_observation = last_reply(transition.after.state)
        return line

    def _states_in(self, line: LogLine) -> tuple[Turns, Turns]:
        turns: Turns = line.history or [{"observation": line.observation or ""}]
        return turns, [*turns, turn(line.action, line.next_observation or "", line.error is True)]

    def _with_reply(self, query: Query, step: Step, reply: str) -> Step:
        turns = [*query.state, turn(query.action, reply, step.error)]
        return structs.replace(step, state=turns, task_text=query.task_text)
