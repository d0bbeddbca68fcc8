"""A world's state, as immutable values that are cheap to copy, hash and compare."""

from collections.abc import Hashable
from typing import Any, Literal, Self, get_args

import msgspec
from msgspec import Struct, field, structs

from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

Task = Literal["full", "action", "tick", "score"]
"""Which function is predicted: the paper's F, F_act, F_env or F_R."""
AnswerForm = Literal["state", "diff"]

TASKS: tuple[Task, ...] = get_args(Task)
ANSWER_FORMS: tuple[AnswerForm, ...] = get_args(AnswerForm)

MAX_DEPTH = 32
"""How deeply the value of a property may nest."""


class JsonValue(Struct, frozen=True):
    """A value that converts to and from JSON."""

    def to_json(self) -> str:
        """One line of JSON."""
        return to_json(self).decode()

    @classmethod
    def from_json(cls, data: str | bytes | dict[str, Any]) -> Self:
        """The value that `to_json` wrote, from that text or from the dict that it holds."""
        try:
            text = to_json(data) if isinstance(data, dict) else data
            return cls._decode(text.encode() if isinstance(text, str) else text)
        except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
            raise NextstateError(f"This is not the JSON of a {cls.__name__}: {error}.") from None

    @classmethod
    def _decode(cls, text: bytes) -> Self:
        return msgspec.json.decode(text, type=cls)


class Object(JsonValue, frozen=True):
    """One thing in the world. `properties` holds JSON values and must never be changed in place."""

    name: str
    uuid: int
    type: str
    properties: dict[str, Any]
    contains: tuple[str, ...]

    def __hash__(self) -> int:
        return hash((self.name, self.uuid, self.contains, frozen(self.properties)))

    def with_properties(self, **changes: Any) -> "Object":
        """A copy with some properties set."""
        return structs.replace(self, properties={**self.properties, **changes})


class Progress(Struct, frozen=True):
    """The score, and whether the game is over and won."""

    score: int | float
    over: bool = field(name="gameOver")
    won: bool = field(name="gameWon")


NO_PROGRESS = Progress(0, False, False)


class State(JsonValue, frozen=True):
    """Everything that decides what happens next.

    `memory` is whatever the maker of this state keeps to itself. No verdict sees it, and a rollout
    or a plan hands it back unchanged. It must be hashable.
    """

    objects: tuple[Object, ...]
    next_uuid: int = 0
    task_text: str = ""
    progress: Progress = NO_PROGRESS
    memory: Any = None

    def replace(self, **changes: Any) -> "State":
        """A copy with some fields changed."""
        if "objects" in changes:
            changes["objects"] = tuple(changes["objects"])
        return structs.replace(self, **changes)


class Step(JsonValue, frozen=True):
    """A state of a log or a live world, with the reward and the ending of the step that led to it.

    `state` is a JSON value, and `observation` the text that came with it. `memory` and `task_text`
    are as in `State`.
    """

    state: Any
    reward: float = 0
    done: bool = False
    observation: str = ""
    memory: Any = None
    task_text: str = ""

    def __hash__(self) -> int:
        return hash((frozen(self.state), self.reward, self.done, self.memory))

    @property
    def progress(self) -> Progress:
        """The score is that of the one step."""
        return Progress(self.reward, self.done, self.done and self.reward > 0)

    def replace(self, **changes: Any) -> "Step":
        """A copy with some fields changed."""
        return structs.replace(self, **changes)


AnyState = State | Step


class Rules(Struct, frozen=True):
    """A game's rules in prose. Those of any other world are one text, under `actions`."""

    objects: str = ""
    actions: str = ""
    scoring: str = ""

    def __str__(self) -> str:
        if not (self.objects or self.scoring):
            return self.actions
        return f"Objects\n{self.objects}\n\nActions\n{self.actions}\n\nScoring\n{self.scoring}"


def frozen(value: Any) -> Hashable:
    """A hashable stand-in for a JSON value, equal where the values are equal."""
    if isinstance(value, dict):
        try:
            return frozenset(value.items())
        except TypeError:
            return frozenset((key, frozen(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    hashable: Hashable = value
    return hashable


def too_deep(value: Any, levels: int = MAX_DEPTH) -> bool:
    """Whether a JSON value nests more than `levels` deep."""
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(too_deep(item, levels - 1) for item in items)
