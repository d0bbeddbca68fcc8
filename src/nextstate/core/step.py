"""`Step`: where a world is after an action, and what that action earned."""

from random import Random
from typing import Any, Generic, Self

from msgspec import Struct, field, structs
from typing_extensions import TypeVar

from nextstate.core.chance import step_rng
from nextstate.core.json_values import Serializable, frozen

S = TypeVar("S", default=Any)
"""The type of a state: a game's `State`, a list of facts or of turns, or any JSON."""


class Step(Serializable, Generic[S], frozen=True):
    """A state, with the reward and the ending of the step that led to it.

    `observation` is the text that came with the state, and `task_text` the episode's goal. `memory`
    is whatever the maker of this step keeps to itself. No verdict sees it, and a rollout or a plan
    hands it back unchanged. `error` marks the observation as a tool's error.
    """

    state: S
    reward: float = 0
    done: bool = False
    observation: str = ""
    memory: Any = None
    task_text: str = ""
    error: bool = False

    def __hash__(self) -> int:
        return hash((frozen(self.state), self.reward, self.done, self.memory))

    @property
    def rng(self) -> Random:
        """The seeded generator that an `Environment` draws its chance from, within `step`."""
        return step_rng()

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return structs.replace(self, **changes)

    def without_memory(self) -> Self:
        """What anyone but its maker may see."""
        return self if self.memory is None else structs.replace(self, memory=None)

    def without_observation_or_memory(self) -> Self:
        """The fields that a verdict on the state sees."""
        return structs.replace(self, observation="", memory=None)


class Progress(Struct, frozen=True):
    """The score, and whether the episode is over and won."""

    score: int | float
    over: bool = field(name="gameOver")
    won: bool = field(name="gameWon")


NO_PROGRESS = Progress(0, False, False)
