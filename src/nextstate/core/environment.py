"""A live world, as users and our own adapters write it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from nextstate.core.rules import Rules
from nextstate.core.step import Step


class Environment(ABC):
    """A world whose states are JSON values. A subclass writes `start`, `commands` and `step`.

    `name` is by default the class's. `shape` is facts, json or text, and by default is guessed from
    the first state; a text world gives `Step(None, observation=...)`. Lists under the `unordered`
    keys have no order. `rules` describes the world to a model. `variants` is how many there are,
    if there is an end to them. `source` is any text that the world was made from: with other
    text, it is another world. So it is with another `settings` dict, if it has one.

    A world with `tools`, a list of schemas, needs no `commands`. Its `step` gets a call as
    `{"name", "arguments"}`, and gives the reply as `observation`. It is `disposable` if no call
    outlasts its episode, so that any may be made. It `overlaps` if it keeps nothing in `self`.
    """

    name: str = ""
    shape: str | None = None
    unordered: Sequence[str] = ()
    rules: str | Rules | None = ""
    variants: int | None = None
    source: str = ""
    tools: Sequence[Any] = ()
    disposable: bool = False
    overlaps: bool = False

    @abstractmethod
    def start(self, variant: int) -> Step:
        """The start of an episode. Its `task_text`, if it has one, holds for the whole episode."""

    def commands(self, at: Step) -> Sequence[Any]:
        """The actions to choose from, whether or not they will work.

        The state may be a simulator's, so `at.memory` is None here.
        """
        return []

    @abstractmethod
    def step(self, at: Step, command: Any) -> Step:
        """Where an action leads. `at` must stay as it is, since a search comes back to it.

        Whatever the state does not show goes in `memory`, which no simulator sees. It is None if
        the state comes from a log or from a simulator. Chance is drawn from `at.rng`.
        """

    def won(self, at: Step) -> bool:
        """Whether a plan has reached its goal, by what a simulator predicts and the task's text."""
        return at.done and at.reward > 0

    def likely(self, at: Step) -> Sequence[Any]:
        """Actions that should work here. They spare random play from trying thousands.

        No planner sees them.
        """
        return []

    def solution(self, variant: int) -> Sequence[Any]:
        """Actions that win from the start, if any are known."""
        return []

    def close(self) -> None:  # noqa: B027
        """Release connections, processes and files. It is called when a command's work ends."""
