"""A state as the episode so far: `[{"observation"}, {"action", "observation"}, ...]`."""

from collections import Counter
from functools import lru_cache
from hashlib import blake2b
from typing import Any, ClassVar

from nextstate.core.answers.attempts import Keys
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.core.differences import Difference
from nextstate.core.formats.base import JsonBasedFormat, json_as_objects
from nextstate.core.formats.objects.state import Object
from nextstate.core.hashing import hash_json
from nextstate.core.json_values import Json, encode_sorted
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName

_MOST_OPEN = 256


def last_reply(turns: list[dict[str, Any]]) -> str:
    """What the world said last."""
    reply: str = turns[-1]["observation"]
    return reply


def word_f1(expected: str, got: str) -> float:
    """The harmonic mean of precision and recall over words, which white space separates."""
    if expected is got:
        return 1.0
    true, other = _words(expected), _words(got)
    shared = sum([min(true[word], other[word]) for word in true.keys() & other.keys()])
    return 2 * shared / total if (total := true.total() + other.total()) else 1.0


@lru_cache(maxsize=4)
def _words(text: str) -> Counter[str]:
    return Counter(text.split())


def _alike(one: str, other: str) -> bool:
    """But for white space. Most texts that differ do so in their first words."""
    return one == other or (
        one.split(None, 3)[:3] == other.split(None, 3)[:3] and one.split() == other.split()
    )


class TextFormat(JsonBasedFormat):
    """Only the last reply is judged, and it is the whole answer in either form."""

    tasks = ("full", "action")
    answers_in_json = False
    _latest: tuple[list[Any], bytes] = [], b""
    _open: ClassVar[dict[tuple[int, str], tuple[list[Any], bytes]]] = {}
    """The same for episodes whose rows take turns, by their length and last reply."""

    def differences(self, task: TaskName, expected: Step, got: Step) -> list[Difference]:
        found = self.compare(expected.state, got.state)
        # A true reply may itself hold what looks like a model's reasoning.
        verbatim = found and got.observation and _alike(got.observation, found[0].expected)
        return [] if verbatim else found

    def compare(self, expected: Any, got: Any) -> list[Difference]:
        true, other = last_reply(expected), last_reply(got)
        return [] if _alike(true, other) else [Difference("reply", "reply", None, "", true, other)]

    def word_f1(self, expected: Step, got: Step | None) -> float:
        return word_f1(last_reply(expected.state), last_reply(got.state)) if got else 0.0

    def diff(self, before: Any, after: Any) -> dict[str, Any]:
        raise NotImplementedError("A reply has no diff.")

    def apply_diff(self, before: Any, answer: dict[str, Any]) -> Any:
        raise NotImplementedError("A reply has no diff.")

    def check_state(self, value: Any) -> Any:
        turns = value if isinstance(value, list) else ()
        if not turns or not all(
            isinstance(turn, dict) and isinstance(turn.get("observation"), str) for turn in turns
        ):
            raise ValueError(f"a state of text must be the reply, not {value!r:.60}")
        return value

    def canonical(self, value: Any) -> bytes:
        """A chain of hashes, since the rows of an episode each add a turn to the one before."""
        earlier = (len(value) - 1, value[-2]["observation"]) if len(value) > 1 else (0, "")
        known, chain = self._open.pop(earlier, self._latest)
        if value[: len(known)] != known:
            known, chain = [], b""
        for turn in value[len(known) :]:
            said = encode_sorted([turn.get("action"), turn["observation"].split()])
            chain = blake2b(chain + said, digest_size=16).digest()
        if len(self._open) > _MOST_OPEN:
            self._open.clear()
        self._latest = self._open[len(value), last_reply(value)] = [*value], chain
        return chain

    def present_key(self, state: Any) -> int:
        return hash_json(last_reply(state).split())

    def earlier_steps(self, state: Any) -> list[tuple[Json, Json]]:
        return [(state[:at], state[at].get("action")) for at in range(1, len(state))]

    def keys(self, query: Query) -> Keys:
        return Keys(())

    def schema(self, query: Query) -> None:
        return None

    def answer(self, query: Query, predicted: Step) -> str:
        return last_reply(predicted.state)

    answer_text = answer

    def parse(self, query: Query, text: str) -> Step:
        return self._replying(query, Step(None, observation=text), split_reasoning(text)[0])

    def validate(self, query: Query, predicted: Step) -> Step:
        """The reply is the `state` if that is text, or else the `observation` or the last turn."""
        reply = predicted.state
        if reply is query.state and not (predicted.observation or predicted.reward):
            return self._replying(query, predicted, last_reply(reply))
        if not isinstance(reply, str):
            told = predicted.observation or reply is None
            reply = predicted.observation if told else last_reply(self.check_state(reply))
        alone = self.copy(predicted.replace(state=[{"observation": reply}], observation=reply))
        return self._replying(query, alone, reply)

    def aligned(self, predicted: Step, real: Step) -> Step:
        return predicted

    def as_objects(self, step: Step) -> tuple[Object, ...]:
        return json_as_objects(last_reply(step.state))

    def observation(self, step: Step) -> str:
        return last_reply(step.state)

    def lines(self, step: Step) -> list[str]:
        return last_reply(step.state).splitlines()

    def _replying(self, query: Query, step: Step, reply: str) -> Step:
        turns = [*query.state, {"action": query.action, "observation": reply}]
        return step.replace(state=turns, task_text=query.task_text)
