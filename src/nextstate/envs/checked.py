"""Any `Environment` as a `World`, with all that it returns checked."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from threading import RLock
from typing import Any, Self

from nextstate.core.actions import action_text
from nextstate.core.environment import Environment
from nextstate.core.formats.facts import look_like_facts
from nextstate.core.formats.registry import get_format, kind_of, shape_name
from nextstate.core.json_values import encode, plain_copy
from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.envs import loading
from nextstate.envs.commands import CommandTable, may_be_json
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError, failure_in
from nextstate.util.generic import T

_MOST_OPENINGS = 10_000


class Sealed:
    """A handle that cannot be compared, so that a search tells positions apart by their states."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sealed)

    def __hash__(self) -> int:
        return 0

    def __deepcopy__(self, _: object) -> Self:
        return self


class _Unshown(Sealed):
    """The whole `Step` of a world that has states, where only its text is judged."""


class CheckedWorld(World):
    """Checks and copies each step that the environment gives.

    `shape` and `unordered` override the environment's. `spec` opens it in another process.
    `undeclared_keys` are those of `unordered` that the environment does not name itself.
    `learned_unordered` are those that a simulator was made with, which need not occur here.
    """

    def __init__(
        self,
        environment: Environment,
        shape: str | None = None,
        unordered: Iterable[str] | None = None,
        spec: str = "",
        learned_unordered: Iterable[str] = (),
    ) -> None:
        self.environment, self.spec, self.lock = environment, spec, RLock()
        self.name = str(environment.name or type(environment).__name__.lower())
        self.rules = Rules(actions=str(environment.rules)) if environment.rules else None
        self.source, self.variants = environment.source, environment.variants
        if not (self.variants is None or (isinstance(self.variants, int) and self.variants > 0)):
            raise NextstateError(f"{self.name}: `variants` must be None or a number above 0.")
        first = self._stepping("start", environment.start, 0)
        own = _keys(environment.unordered)
        keys = own if unordered is None else _keys(unordered)
        kind = shape or environment.shape or _guess(first.state)
        self.shape = shape_name(kind, {*keys, *learned_unordered})
        self.undeclared_keys = keys - own
        if self.undeclared_keys and kind_of(self.shape) != "json":
            raise NextstateError(
                f"--unordered names keys of JSON states, and {self.name} is read as {self.shape}. "
                "Leave it out."
            )
        if shape and self.shape != "text" and first.state is None:
            raise NextstateError(f"{self.name} has only text, so its shape cannot be {shape}.")
        self._hides = self.shape == "text" and first.state is not None
        self._openings: dict[str, Step] = {}
        self._table, self.portable = CommandTable(), bool(spec)
        self.commands(self.start(0))

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"lock": None}
        if self.spec:  # Listed actions may be of classes that only the reopened module has.
            state |= {"environment": None, "_table": CommandTable(self._table.has_json)}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=RLock())
        if self.spec:
            self.environment = loading.reload(self.spec, self.source)

    def start(self, variant: int) -> Step:
        if (most := self.variants) is not None and variant >= most:
            raise NextstateError(f"{self.name} has no variant {variant}, only 0 to {most - 1}.")
        first = self._stepping("start", self.environment.start, variant).replace(reward=0)
        position = self._position(first, [], {})
        if self._hides:
            if len(self._openings) > _MOST_OPENINGS:
                self._openings.clear()
            self._openings[first.observation] = position.memory.content
        return position

    def commands(self, position: Step) -> list[str]:
        return self._texts("commands", self.environment.commands, self._shown(position))

    def likely(self, position: Step) -> list[str]:
        return self._texts("likely", self.environment.likely, self._shown(position))

    def action(self, command: str) -> Any:
        return self._table.value(command)

    def command(self, position: Step, action: Any) -> str:
        text = action_text(action)
        if self._table.command(action) is None and may_be_json(text):
            self._list(position)
        return self._table.command(action) or text

    def step(self, position: Step, command: str) -> Step:
        if self._table.has_json and self._table.lacks(command):
            self._list(position)
        after = self._step(self._own(position), command).replace(task_text=position.task_text)
        return self._position(after, position.state, {"action": self.action(command)})

    def first_working(self, position: Step, commands: Iterable[str]) -> str | None:
        """Most change nothing, and their states are neither copied nor checked."""
        at, idle = self._own(position), set()
        if self.shape == "text" and not self._hides:
            return next(iter(commands), None)
        before = plain_copy(at.state)
        compared: Any = get_format("json" if self._hides else self.shape)
        for command in commands:
            after = self._step(at, command)
            try:
                if after.done:
                    return command
                if (text := encode(after.state)) not in idle:
                    if compared.compare(before, compared.check_state(plain_copy(after.state))):
                        return command
                    idle.add(text)
            except (TypeError, ValueError, RecursionError):  # The step itself will say why.
                return command
        return None

    def won(self, state: Step) -> bool:
        if self._hides:
            return super().won(state)
        shown = state.replace(observation="", memory=None)
        return bool(self._calling("won", self.environment.won, shown))

    def solution(self, variant: int) -> list[str]:
        return self._texts("solution", self.environment.solution, variant)

    def _list(self, position: Step) -> None:
        """Learn the actions of a position that was reached without listing them."""
        with suppress(WorldError):
            self.commands(position)

    def _own(self, position: Step) -> Step:
        """What the environment steps from."""
        at, handle = position, position.memory
        if isinstance(handle, _Unshown):
            at, handle = handle.content, handle.content.memory
        elif self._hides:
            raise WorldError(f"{self.name} cannot step from its text alone")
        memory = handle.content if isinstance(handle, Sealed) else handle
        own: Step = at.replace(state=plain_copy(at.state), observation="", memory=memory)
        return own

    def _shown(self, position: Step) -> Step:
        """What it lists commands for. A simulator's text has those of the episode's start."""
        at = position
        if isinstance(position.memory, _Unshown):
            at = position.memory.content
        elif self._hides and not (at := self._openings.get(at.state[0]["observation"])):  # type: ignore[assignment]
            raise WorldError(f"no episode of {self.name} starts with this text")
        return at.replace(state=plain_copy(at.state), observation="", memory=None)

    def _step(self, at: Step, command: str) -> Step:
        what = f"the step {command!r:.80}"
        return self._stepping(what, self.environment.step, at, self._table.action(command))

    def _position(self, step: Step, turns: Any, turn: dict[str, Any]) -> Step:
        try:
            handle = _comparable(step.memory)
            if self._hides:
                handle = _Unshown(step.replace(state=plain_copy(step.state), observation=""))
            if self.shape == "text":
                step = step.replace(state=[*turns, turn | {"observation": step.observation}])
            if not isinstance(step.task_text, str):
                raise ValueError(f"`task_text` must be text, not {step.task_text!r:.40}")
            return self.format.copy(step).replace(memory=handle)
        except (TypeError, ValueError) as error:
            raise WorldError(f"{self.name} gives a state that cannot be used: {error}.") from None

    def _texts(self, what: str, method: Callable[[Any], Sequence[Any]], given: Any) -> list[str]:
        found = self._calling(what, method, given)
        try:
            if isinstance(found, str):
                raise TypeError("it is one text")
            # A set's order differs between processes, and seeded play must not.
            actions = sorted(found, key=repr) if isinstance(found, set | frozenset) else list(found)
            with self.lock:
                return self._table.add(actions)
        except (TypeError, ValueError) as error:
            raise WorldError(
                f"{self.name}: `{what}` must give a list of actions: {error}."
            ) from None

    def _stepping(self, what: str, method: Callable[..., Step], *arguments: Any) -> Step:
        step = self._calling(what, method, *arguments)
        if not isinstance(step, Step):
            kind = type(step).__name__
            raise NextstateError(f"{self.name} returned {kind} for {what}, not a nextstate.Step.")
        return step

    def _calling(self, what: str, method: Callable[..., T], *arguments: Any) -> T:
        try:
            with self.lock:
                return method(*arguments)
        except NextstateError:
            raise
        except Exception as error:
            raise WorldError(failure_in(f"{self.name} failed in {what}", error)) from error


def _keys(names: Iterable[str]) -> set[str]:
    return set(names.split(",") if isinstance(names, str) else names) - {""}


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
