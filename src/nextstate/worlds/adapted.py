"""Any `Environment` as a `Reality`, with all that it returns checked."""

from collections.abc import Callable, Hashable
from typing import Any

import msgspec

from nextstate.errors import NextstateError, WorldError, failure_in
from nextstate.generic import T
from nextstate.state.actions import action_text
from nextstate.state.plain.facts import look_like_facts
from nextstate.state.plain.json_values import plain_copy
from nextstate.state.shapes import get_shape, shape_name
from nextstate.state.values import Rules, Step
from nextstate.worlds.environment import Environment
from nextstate.worlds.reality import Position, Reality


class Sealed:
    """A handle that cannot be compared, so that a search tells positions apart by their states."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sealed)

    def __hash__(self) -> int:
        return 0


class AdaptedWorld(Reality):
    """A position's state is a `Step` without its observation and memory."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.name = environment.name or type(environment).__name__.lower()
        self.rules = Rules(actions=environment.rules) if environment.rules else None
        self.source = environment.source
        first = self._stepping("start", environment.start, 0)
        self.shape = shape_name(environment.shape or _guess(first.state), environment.unordered)
        offered = self._calling("commands", environment.commands, first.replace(memory=None))
        self._in_json = not all(isinstance(command, str) for command in offered)

    @property
    def varies(self) -> bool:
        return self.environment.variants != 1

    def start(self, variant: int) -> Position:
        if (most := self.environment.variants) is not None and variant >= most:
            raise NextstateError(f"{self.name} has no variant {variant}, only 0 to {most - 1}.")
        first = self._stepping("start", self.environment.start, variant)
        turns = [{"observation": first.observation}] if self.shape == "text" else first.state
        return self._position(first.replace(state=turns, reward=0))

    def commands(self, position: Position) -> list[str]:
        offered = self._calling("commands", self.environment.commands, position.state)
        return list(map(action_text, offered))

    def action(self, command: str) -> Any:
        try:
            return msgspec.json.decode(command) if self._in_json else command
        except msgspec.DecodeError:
            return command

    def step(self, position: Position, command: str) -> Position:
        before, handle, action = position.state, position.handle, self.action(command)
        memory = handle.content if isinstance(handle, Sealed) else handle
        at = before.replace(state=plain_copy(before.state), memory=memory)
        after = self._stepping(f"the step {command!r:.80}", self.environment.step, at, action)
        turn = {"action": action, "observation": after.observation}
        value = [*before.state, turn] if self.shape == "text" else after.state
        return self._position(after.replace(state=value, task_text=before.task_text))

    def won(self, state: Any) -> bool:
        return bool(self._calling("won", self.environment.won, state.replace(memory=None)))

    def solution(self, variant: int) -> list[str]:
        return list(map(action_text, self._calling("solution", self.environment.solution, variant)))

    def _position(self, step: Step) -> Position:
        try:
            state = get_shape(self.shape).copied(step).replace(observation="", memory=None)
        except (TypeError, ValueError) as error:
            raise WorldError(f"{self.name} gives a state that cannot be used: {error}.") from None
        return Position(state, _comparable(step.memory), step.observation)

    def _stepping(self, what: str, method: Callable[..., Step], *arguments: Any) -> Step:
        step = self._calling(what, method, *arguments)
        if not isinstance(step, Step):
            kind = type(step).__name__
            raise NextstateError(f"{self.name} returned {kind} for {what}, not a nextstate.Step.")
        return step

    def _calling(self, what: str, method: Callable[..., T], *arguments: Any) -> T:
        try:
            return method(*arguments)
        except NextstateError:
            raise
        except Exception as error:
            raise WorldError(failure_in(f"{self.name} failed in {what}", error)) from error


def _guess(state: Any) -> str:
    if state is None:
        return "text"
    is_list = isinstance(state, list | tuple | set | frozenset)
    return "facts" if is_list and look_like_facts(state) else "json"


def _comparable(memory: Any) -> Hashable:
    if memory is None or isinstance(memory, str | int | float | tuple | frozenset):
        try:
            hash(memory)
        except TypeError:
            return Sealed(memory)
        return memory
    return Sealed(memory)
