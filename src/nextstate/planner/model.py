"""What the planner is given, and what it gives back."""

from typing import Protocol

from nextstate.core.formats.objects.state import Object
from nextstate.core.step import Step

Route = list[tuple[str, Step]]
"""Commands, each with the state that is predicted to follow it."""


class WorldModel(Protocol):
    """All that the planner is given."""

    calls_left: int

    def objects(self, state: Step, /) -> tuple[Object, ...]:
        """A state as things with properties."""

    def commands(self, state: Step) -> list[str]:
        """What the state offers."""

    def predict(self, state: Step, command: str) -> Step | None:
        """The next state, or None if there is no usable prediction."""

    def won(self, state: Step, /) -> bool:
        """Whether a plan may end in a state."""
