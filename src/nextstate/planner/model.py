"""What the planner is given, and what it gives back."""

from typing import Protocol

from nextstate.core.values import AnyState, Object

Route = list[tuple[str, AnyState]]
"""Commands, each with the state that is predicted to follow it."""


class WorldModel(Protocol):
    """All that the planner is given."""

    calls_left: int

    def objects(self, state: AnyState, /) -> tuple[Object, ...]:
        """A state as things with properties."""

    def commands(self, state: AnyState) -> list[str]:
        """What the state offers."""

    def predict(self, state: AnyState, command: str) -> AnyState | None:
        """The next state, or None if there is no usable prediction."""

    def won(self, state: AnyState, /) -> bool:
        """Whether a plan may end in a state."""
