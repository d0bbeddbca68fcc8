"""`Episode`: one agent's calls to tools, in a simulator or in the real world."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

from nextstate.core.actions import action_text
from nextstate.core.chance import Chance
from nextstate.core.json_values import Json, encode, plain_copy
from nextstate.core.step import Step
from nextstate.core.tools.arguments import argument_fault
from nextstate.core.tools.replies import is_error
from nextstate.core.tools.schemas import Schema, schema_name
from nextstate.core.transition import Transition
from nextstate.envs.world import World
from nextstate.simulators.environment import SimulatedEnvironment, UnusablePrediction
from nextstate.util.errors import NextstateError, UserCodeError, WorldError
from nextstate.util.generic import Closable

if TYPE_CHECKING:
    from nextstate.agents.tool_host import ToolHost

MOST_CALL_BYTES = 1_000_000

OnStep = Callable[[Transition], None]


class ToolReply(NamedTuple):
    """`error` is whether it is one, by its mark or by the usual signs."""

    text: str
    error: bool


class Episode(Closable):
    """It has a `task`, `tools` in OpenAI's form, `call`, and the `state` so far.

    `on_step` is given each call that reached the world, with its outcome. `failure` says why the
    real world could not go on, if it could not. The `seed` and a call's number decide its chance.
    """

    def __init__(
        self,
        host: "ToolHost",
        start: Step,
        seed: str,
        on_step: OnStep | None = None,
        max_call_bytes: int = MOST_CALL_BYTES,
    ) -> None:
        self.task, self.failure = start.task_text, ""
        self.at = start
        """The last step, with its memory."""
        self.resources = ExitStack()
        """What closes with it."""
        self._host, self._world, self._on_step = host, host.world, on_step
        self._max_call_bytes, self._seed, self._steps = max_call_bytes, seed, 0
        self._schemas = {schema_name(schema): schema for schema in host.tools}
        self._lock, self._is_open = threading.Lock(), True

    @property
    def tools(self) -> list[Schema]:
        return deepcopy([*self._schemas.values()])

    @property
    def state(self) -> Any:
        """A copy of the database, or None if the world shows none."""
        return plain_copy(self.at.state) if self._world.format.has_state else None

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> str:
        """A tool's reply. A bad call gets an error as its reply, and changes nothing."""
        return self.reply(name, arguments).text

    def reply(
        self, name: object, arguments: object, is_awaited: Callable[[], bool] = lambda: True
    ) -> ToolReply:
        """Raises `WorldError` if the real world fails, and `Stopped` at a model's cap.

        A simulator's step is kept only if it `is_awaited` when it comes.
        """
        with self._lock:
            if not self._is_open:
                raise NextstateError("The episode is closed.")
            if self.failure:
                raise WorldError(self.failure)
            if not isinstance(name, str) or name not in self._schemas:
                return error_reply(f"unknown tool {name!r:.100}")
            if self.at.done:
                return error_reply("the episode is over")
            try:
                checked = _checked_arguments(arguments, self._max_call_bytes)
            except ValueError as error:
                return error_reply(str(error))
            with Chance(f"{self._seed} {self._steps}"):
                return self._take(name, checked, is_awaited)

    def close(self) -> None:
        with self._lock, self.resources:
            if self._is_open:
                self._is_open = False
                self._world.release(self.at)

    def _take(
        self, name: str, arguments: dict[str, Json], is_awaited: Callable[[], bool]
    ) -> ToolReply:
        host, world, before = self._host, self._world, self.at
        action: Json = {"name": name, "arguments": arguments}
        if host.calls_as_text:
            action = action_text(action)
        if host.simulated:
            fault = argument_fault(self._schemas[name], arguments)
            with host.slots:
                after = _simulated(host.simulated, before, action, fault, host.warn)
            if not is_awaited():
                return error_reply("the call was given up")
        else:
            try:
                after = world.step(before, action)
            except WorldError as error:
                self.failure = str(error)
                raise
        self.at = after
        self._steps += 1
        if self._on_step:
            self._on_step(
                Transition(
                    world.name, 0, before, action, after, world.shape, criteria=world.criteria
                )
            )
        return _reply_of(world, after)


def _checked_arguments(arguments: object, most_bytes: int) -> dict[str, Json]:
    """A copy. Raises `ValueError` for what no tool can be sent."""
    if not isinstance(arguments, Mapping | None):
        raise ValueError("the arguments must be an object")
    try:
        copy: dict[str, Json] = plain_copy(dict(arguments or {}), spare=2)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"the arguments are not JSON that can be sent: {error}") from None
    if len(encode(copy)) > most_bytes:
        raise ValueError(f"a call's arguments may have at most {most_bytes:,} bytes")
    return copy


def _simulated(
    world: SimulatedEnvironment,
    at: Step,
    action: Json,
    fault: str | None,
    warn: Callable[[str], None],
) -> Step:
    """A call with a `fault` in its arguments must fail, in the simulator's words if it has any."""
    try:
        after = world.predict(at, action).step
        if not fault or _reply_of(world, after).error:
            return after
    except (UnusablePrediction, UserCodeError) as error:
        if not fault:
            warn(str(error))
            fault = "the simulator failed on this call"
    text = error_reply(fault).text
    failed = Step(at.state, observation=text, memory=at.memory, task_text=at.task_text, error=True)
    return world.format.validate(world.query(at, action), failed)


def _reply_of(world: World, step: Step) -> ToolReply:
    text = world.format.observation(step)
    return ToolReply(
        text, step.error or is_error(text, world.judging.errors if world.judging else "")
    )


def error_reply(reason: str) -> ToolReply:
    return ToolReply(f"Error: {reason}.", True)


class AgentView:
    """An episode as an agent gets it: without its state."""

    def __init__(self, episode: Episode) -> None:
        self.task, self.tools, self.call = episode.task, episode.tools, episode.call
