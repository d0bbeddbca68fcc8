"""What the planner is given, and what it gives back."""

from typing import Protocol

from nextstate.core.formats.objects.state import Object
from nextstate.core.step import Step

Route = list[tuple[str, Step]]
"""Commands, each with the state that is predicted to follow it."""


class WorldModel(Protocol):
    """All that the planner is given."""

    calls_left: int
    search: str
    """The key in `SEARCHES` of the search that suits its states."""

    def objects(self, state: Step, /) -> tuple[Object, ...]:
        """A state as things with properties."""

    def commands(self, state: Step) -> list[str]:
        """The actions on offer, as text: the searches learn from their words."""

    def predict(self, state: Step, command: str) -> Step | None:
        """The next state, or None if there is no usable prediction."""

    def won(self, state: Step, /) -> bool:
        """Whether a plan may end in a state."""
