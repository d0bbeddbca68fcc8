"""Any `Environment` as a `World`, with all that it returns checked."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from functools import cached_property
from threading import RLock

from msgspec import UNSET, UnsetType

from nextstate.core.actions import action_key, action_text, all_text, may_be_json, parse_action
from nextstate.core.chance import Draw
from nextstate.core.environment import Environment
from nextstate.core.formats.base import JsonBasedFormat, get_json_based_format
from nextstate.core.formats.facts import look_like_facts
from nextstate.core.formats.json import JsonFormat
from nextstate.core.json_values import Json, encode, plain_copy
from nextstate.core.step import Step
from nextstate.envs import loading
from nextstate.envs.live import LiveWorld, call_for_step, call_method, name_of, shape_of, transcript
from nextstate.envs.world import Opaque, World
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.generic import T

_MOST_STARTS = 10_000


class CheckedWorld(LiveWorld):
    """Checks and copies each step that the environment gives. `spec` opens it in another process.

    `undeclared_keys` are those of `--unordered` that the environment does not name itself.
    """

    def __init__(
        self, environment: Environment, shape: str, undeclared_keys: set[str], spec: str
    ) -> None:
        super().__init__(environment)
        self.shape, self.undeclared_keys = shape, undeclared_keys
        self.spec, self.portable = spec, bool(spec)
        self._listed = _ListedActions()
        self.commands(self.start(0))

    def __getstate__(self) -> dict[str, object]:
        state = vars(self) | {"_lock": None}
        if self.spec:  # Listed actions may be of classes that only the reopened module has.
            state |= {"environment": None, "_listed": _ListedActions(self._listed.has_json)}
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
        return get_json_based_format(self.shape)

    def start(self, variant: int) -> Step:
        self.check_variant(variant)
        with self._lock:
            first = call_for_step(self.name, "start", self.environment.start, variant)
        return self._arrive(first.replace(reward=0), None, None)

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
        return self._arrive(after.replace(task_text=at.task_text), at, action)

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        return self._first_changing(at, actions, self.format)

    def won(self, at: Step) -> bool:
        shown = at.without_observation_or_memory()
        with self._lock:
            return bool(call_method(self.name, "won", self.environment.won, shown))

    def _converted(self, step: Step, before: Step | None, action: Json) -> Step:
        """The environment's step as ours. At the start there is none `before` it."""
        if step.memory is None or isinstance(step.memory, str | int | float | tuple | frozenset):
            with suppress(TypeError):  # A search must be able to hash and compare the memory.
                hash(step.memory)
                return step
        return step.replace(memory=Opaque(step.memory))

    def _to_step_from(self, at: Step) -> Step:
        """One of our steps as the environment gave it, in a copy that it may change."""
        memory = at.memory.content if isinstance(at.memory, Opaque) else at.memory
        return at.replace(state=plain_copy(at.state), observation="", memory=memory)

    def _to_list_for(self, at: Step) -> Step:
        """The same without memory, since actions must be listed for a simulator's step too."""
        return at.replace(state=plain_copy(at.state), observation="", memory=None)

    def _arrive(self, own: Step, before: Step | None, action: Json) -> Step:
        return self._checked(own, lambda s: self.format.copy(self._converted(s, before, action)))

    def _step(self, own: Step, action: Json) -> Step:
        what, original = f"the step {action!r:.80}", self._listed.original(action)
        with self._lock, Draw(own.state, action):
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
                    state = state_format.check_state(plain_copy(after.state))
                    if state_format.compare(before, state):
                        return action
                    unchanged.add(text)
            except (TypeError, ValueError, RecursionError):  # The step itself will say why.
                return action
        return UNSET

    def _actions(
        self, what: str, method: Callable[[T], Iterable[object]], given: T
    ) -> Sequence[Json]:
        with self._lock:
            found = call_method(self.name, what, method, given)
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


class _ListedActions:
    """An environment gets each action back as it listed it, be that a tuple or an Enum's member.

    `has_json` is whether any listed action was not text. Until one is, nothing is stored.
    """

    def __init__(self, has_json: bool = False) -> None:
        self.has_json = has_json
        self._originals: dict[Hashable, object] = {}

    def add(self, actions: Sequence[object]) -> Sequence[Json]:
        """The actions as plain JSON. Raises `TypeError` or `ValueError` if one is no JSON."""
        if not self.has_json and all_text(actions):
            return actions
        values: list[Json] = plain_copy([str(a) if isinstance(a, str) else a for a in actions])
        for action, value in zip(actions, values, strict=True):
            key = action_key(value)
            if key not in self._originals:
                self._originals[key] = deepcopy(action)
                self.has_json |= not isinstance(action, str)
        return values

    def lacks(self, action: Json) -> bool:
        """Whether a listing could still tell what an action stands for."""
        if isinstance(action, str) and not (self.has_json and may_be_json(action)):
            return False
        return action_key(action) not in self._originals

    def original(self, action: Json) -> object:
        """A copy of the listed action. A log may have "7" for a listed 7, or the other way."""
        if action_key(action) not in self._originals:
            if not self.has_json:
                return action_text(action)
            action = parse_action(action)
        return deepcopy(self._originals.get(action_key(action), action))


class _TranscriptWorld(CheckedWorld):
    """A world that is judged by its replies. Its state is the transcript of the episode."""

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        """Each action gets a reply."""
        return next(iter(actions), UNSET)

    def _converted(self, step: Step, before: Step | None, action: Json) -> Step:
        turns = transcript(before, action, step)
        return super()._converted(step, before, action).replace(state=turns)


class _OwnStep(Opaque[Step]):
    """The step that the environment gave."""


class _HiddenStateWorld(_TranscriptWorld):
    """The environment has states, which are kept in the memory and shown to no simulator."""

    @cached_property
    def _starts(self) -> dict[str, Step]:
        """The environment's first steps, by their text."""
        return {}

    def start(self, variant: int) -> Step:
        first = super().start(variant)
        if len(self._starts) > _MOST_STARTS:
            self._starts.clear()
        self._starts[first.observation] = first.memory.content
        return first

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        return self._first_changing(at, actions, JsonFormat())

    def won(self, at: Step) -> bool:
        """The environment's `won` would need its state, which a simulator's step lacks."""
        return World.won(self, at)

    def _converted(self, step: Step, before: Step | None, action: Json) -> Step:
        own = _OwnStep(step.replace(state=plain_copy(step.state), observation=""))
        return super()._converted(step, before, action).replace(memory=own)

    def _to_step_from(self, at: Step) -> Step:
        if not isinstance(at.memory, _OwnStep):
            raise WorldError(f"{self.name} cannot step from its text alone")
        return super()._to_step_from(at.memory.content)

    def _to_list_for(self, at: Step) -> Step:
        """A simulator's transcript has the actions of the episode's start."""
        if isinstance(at.memory, _OwnStep):
            return super()._to_list_for(at.memory.content)
        if start := self._starts.get(at.state[0]["observation"]):
            return super()._to_list_for(start)
        raise WorldError(f"no episode of {self.name} starts with this text")


def checked_world(
    environment: Environment,
    shape: str | None,
    unordered: Iterable[str] | None,
    learned_unordered: Iterable[str],
    spec: str,
) -> CheckedWorld:
    """`shape` and `unordered` override the environment's."""
    name = name_of(environment)
    state = call_for_step(name, "start", environment.start, 0).state
    kind = shape or environment.shape or _guess(state)
    found, undeclared = shape_of(environment, kind, unordered, learned_unordered)
    wrapper = CheckedWorld
    if found == "text":
        wrapper = _TranscriptWorld if state is None else _HiddenStateWorld
    elif shape and state is None:
        raise NextstateError(f"{name} has only text, so its shape cannot be {shape}.")
    return wrapper(environment, found, undeclared, spec)


def _guess(state: object) -> str:
    if state is None:
        return "text"
    if isinstance(state, list | tuple | set | frozenset) and look_like_facts(state):
        return "facts"
    return "json"
