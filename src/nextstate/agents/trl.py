"""Episodes in the form that TRL's `environment_factory` takes. This does not import TRL.

TRL offers the model every method but `reset`, `get_reward` and those that begin with `_`. So all
else that an environment has is a property.
"""

from operator import index
from typing import Any

from nextstate.agents.episode import Episode
from nextstate.agents.tool_host import ToolHost
from nextstate.agents.tool_methods import tool_method
from nextstate.core.tools.schemas import schema_name
from nextstate.util.errors import NextstateError
from nextstate.util.generic import Closable


class ToolEnvironment:
    """One rollout's tools. A reward function can read `won`, `state`, `task` and `variant`."""

    def __init__(self, host: ToolHost, no_goal: str) -> None:
        self._host, self._no_goal = host, no_goal
        self._episode: Episode | None = None
        self._failure: Exception | None = None
        self.variant = 0

    def reset(self, /, variant: int | None = None, **row: object) -> str:
        """End the last episode, start the one that the data set's row names, and give its task."""
        self._close()
        self._raise_failure()
        if variant is None and self._host.world.varies:
            raise NextstateError(
                "The data set needs a column `variant`, so that the rollouts of a group share a "
                "task. Make it from the factory's rows()."
            )
        try:
            self.variant = 0 if variant is None else index(variant)
        except TypeError:
            raise NextstateError(f"A variant is a whole number, not {variant!r}.") from None
        self._episode = self._host.open(self.variant)
        return self._episode.task

    @property
    def task(self) -> str:
        return self._current().task

    @property
    def state(self) -> Any:
        """A copy of the database, or None if the world shows none."""
        return self._current().state

    @property
    def won(self) -> bool:
        """Whether the task is done in the state so far."""
        if self._no_goal:
            raise NextstateError(self._no_goal)
        at = self._current().at
        if not self._host.simulated:  # Rollouts take turns in it.
            self._host.real.check_won(at)
        return self._host.won(self.variant, at)

    def _current(self) -> Episode:
        self._raise_failure()
        if self._episode is None:
            raise NextstateError("No episode is open. Call reset() first.")
        return self._episode

    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        """TRL shows a tool's exception to the model and trains on. So it is kept for the reward."""
        if self._failure is None:
            episode = self._current()
            try:
                return episode.call(name, arguments)
            except Exception as error:
                self._failure = error
        return "Error: the tool is not available."

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _close(self) -> None:
        episode, self._episode = self._episode, None
        if episode is not None:
            episode.close()


def _get_reward(self: ToolEnvironment) -> float:
    """1 for a win, or else 0."""
    return float(self.won)


class EnvironmentFactory(Closable):
    """Each call gives a `ToolEnvironment`. They share one simulator, and all close with this.

    `no_goal` says why no episode can be won, if none can.
    """

    def __init__(self, host: ToolHost, *, reward: bool, no_goal: str = "") -> None:
        self._host, self._no_goal = host, no_goal
        methods = {
            _attribute(schema_name(schema)): tool_method(schema, ToolEnvironment._call)
            for schema in host.tools
        }
        if reward:
            methods["get_reward"] = _get_reward
        self._class = type("ToolEnvironment", (ToolEnvironment,), methods)

    def __call__(self) -> ToolEnvironment:
        environment: ToolEnvironment = self._class(self._host, self._no_goal)
        self._host.resources.callback(environment._close)
        return environment

    def rows(self, count: int | None = None) -> list[dict[str, Any]]:
        """A data set with a row for each variant, or for the first `count`.

        The prompts are empty, because TRL appends the task that `reset` gives.
        """
        world = self._host.world
        if count is None and not world.variants:
            raise NextstateError(f"{world.name} has endless variants. Give rows() a count.")
        variants = world.first_variants((world.variants or 0) if count is None else count)
        return [{"prompt": [{"role": "user", "content": ""}], "variant": n} for n in variants]

    def close(self) -> None:
        """End all episodes, and release the simulator and the world."""
        self._host.close()


def _attribute(name: str) -> str:
    """Where a tool's method is kept. TRL knows it by its `__name__`, which stays the tool's."""
    is_taken = name in ("get_reward", "variant") or name in vars(ToolEnvironment)
    return name if name.isidentifier() and name[0] != "_" and not is_taken else f"tool {name}"
