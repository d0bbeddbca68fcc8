"""Any `Environment` as a `World`, with all that it returns checked."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from threading import RLock

from msgspec import UNSET, UnsetType

from nextstate.core.environment import Environment
from nextstate.core.formats.base import JsonBasedFormat
from nextstate.core.json_values import Json, encode, plain_copy
from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.envs import lifetime, loading
from nextstate.envs.listed_actions import ListedActions
from nextstate.envs.memory import Opaque, comparable
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError, failure_in
from nextstate.util.generic import T


def name_of(environment: Environment) -> str:
    """Its own name, or else that of its class."""
    return str(environment.name or type(environment).__name__.lower())


def call(name: str, what: str, method: Callable[..., T], *arguments: object) -> T:
    """Call a method of the environment `name`, and report its failure as a `WorldError`."""
    try:
        return method(*arguments)
    except NextstateError:
        raise
    except Exception as error:
        raise WorldError(failure_in(f"{name} failed in {what}", error)) from error


def call_for_step(name: str, what: str, method: Callable[..., object], *arguments: object) -> Step:
    """The same, for a method that must return a `Step`."""
    step = call(name, what, method, *arguments)
    if not isinstance(step, Step):
        kind = type(step).__name__
        raise NextstateError(f"{name} returned {kind} for {what}, not a nextstate.Step.")
    return step


class CheckedWorld(World):
    """Checks and copies each step that the environment gives. `spec` opens it in another process.

    `undeclared_keys` are those of `--unordered` that the environment does not name itself.
    """

    def __init__(
        self, environment: Environment, shape: str, undeclared_keys: set[str], spec: str = ""
    ) -> None:
        self.environment, self.shape, self.spec = environment, shape, spec
        self.undeclared_keys = undeclared_keys
        self.name = name_of(environment)
        self.rules = Rules(actions=str(environment.rules)) if environment.rules else None
        self.source, self.variants = environment.source, environment.variants
        self.portable = bool(spec)
        self._lock = RLock()
        self._listed = ListedActions()
        self.commands(self.start(0))

    def __getstate__(self) -> dict[str, object]:
        state = vars(self) | {"_lock": None}
        if self.spec:  # Listed actions may be of classes that only the reopened module has.
            state |= {"environment": None, "_listed": ListedActions(self._listed.has_json)}
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=RLock())
        if self.spec:
            self.environment = loading.reload(self.spec, self.source)

    @property
    def lock(self) -> AbstractContextManager[object]:
        return self._lock

    @property
    def format(self) -> JsonBasedFormat:
        found = super().format
        assert isinstance(found, JsonBasedFormat)
        return found

    def start(self, variant: int) -> Step:
        if (most := self.variants) is not None and variant >= most:
            raise NextstateError(f"{self.name} has no variant {variant}, only 0 to {most - 1}.")
        with self._lock:
            first = call_for_step(self.name, "start", self.environment.start, variant)
        return self._checked(first.replace(reward=0), None, None)

    def commands(self, at: Step) -> Sequence[Json]:
        return self._actions("commands", self.environment.commands, self._to_list_for(at))

    def likely(self, at: Step) -> Sequence[Json]:
        return self._actions("likely", self.environment.likely, self._to_list_for(at))

    def solution(self, variant: int) -> Sequence[Json]:
        return self._actions("solution", self.environment.solution, variant)

    def step(self, at: Step, action: Json) -> Step:
        if self._listed.lacks(action):
            with suppress(WorldError):
                self.commands(at)
        after = self._step(self._to_step_from(at), action)
        return self._checked(after.replace(task_text=at.task_text), at, action)

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        return self._first_changing(at, actions, self.format)

    def won(self, at: Step) -> bool:
        shown = at.without_observation_or_memory()
        with self._lock:
            return bool(call(self.name, "won", self.environment.won, shown))

    def close(self) -> None:
        lifetime.close(self.environment)

    def _converted(self, step: Step, before: Step | None, action: Json) -> Step:
        """The environment's step as ours. At the start there is none `before` it."""
        return step if step.memory is None else step.replace(memory=comparable(step.memory))

    def _to_step_from(self, at: Step) -> Step:
        """One of our steps as the environment gave it, in a copy that it may change."""
        memory = at.memory.content if isinstance(at.memory, Opaque) else at.memory
        return at.replace(state=plain_copy(at.state), observation="", memory=memory)

    def _to_list_for(self, at: Step) -> Step:
        """The same without memory, since actions must be listed for a simulator's step too."""
        return at.replace(state=plain_copy(at.state), observation="", memory=None)

    def _checked(self, step: Step, before: Step | None, action: Json) -> Step:
        try:
            if not isinstance(step.task_text, str):
                raise ValueError(f"`task_text` must be text, not {step.task_text!r:.40}")
            return self.format.copy(self._converted(step, before, action))
        except (TypeError, ValueError) as error:
            raise WorldError(f"{self.name} gives a state that cannot be used: {error}.") from None

    def _step(self, own: Step, action: Json) -> Step:
        what, original = f"the step {action!r:.80}", self._listed.original(action)
        with self._lock:
            return call_for_step(self.name, what, self.environment.step, own, original)

    def _first_changing(
        self, at: Step, actions: Iterable[Json], state_format: JsonBasedFormat
    ) -> Json | UnsetType:
        """Most actions change nothing, so their states are neither copied nor checked."""
        own = self._to_step_from(at)
        before, unchanged = plain_copy(own.state), set()
        for action in actions:
            after = self._step(own, action)
            try:
                if after.done:
                    return action
                if (text := encode(after.state)) not in unchanged:
                    if state_format.compare(
                        before, state_format.check_state(plain_copy(after.state))
                    ):
                        return action
                    unchanged.add(text)
            except (TypeError, ValueError, RecursionError):  # The step itself will say why.
                return action
        return UNSET

    def _actions(
        self, what: str, method: Callable[[T], Iterable[object]], given: T
    ) -> Sequence[Json]:
        with self._lock:
            found = call(self.name, what, method, given)
            try:
                if isinstance(found, str):
                    raise TypeError("it is one text")
                if isinstance(found, set | frozenset):  # Its order differs between processes.
                    found = sorted(found, key=repr)
                return self._listed.add(list(found))
            except (TypeError, ValueError) as error:
                raise WorldError(
                    f"{self.name}: `{what}` must give a list of actions: {error}."
                ) from None
