"""A game, and its three phases as pure functions from state and command to state."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from numbers import Integral
from typing import Concatenate, ParamSpec, TypeVar

from msgspec import Struct

from nextstate.bytesized32.engine import prose
from nextstate.bytesized32.engine.commands import Verb
from nextstate.bytesized32.engine.errors import error_at, game_error
from nextstate.bytesized32.engine.world import Kind, Thing, World
from nextstate.core.formats.objects.state import State
from nextstate.core.rules import Rules
from nextstate.core.step import Progress
from nextstate.util.dice import Dice
from nextstate.util.errors import NextstateError

WON = Progress(1, True, True)
LOST = Progress(0, True, False)

MAX_SOLUTION = 1000
_REDRAWS = 100
UNKNOWN = "That is not a command here."

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Scoring:
    """How the progress is worked out after each tick, in prose and in code."""

    rule: str
    judge: Callable[[World], Progress]


def scoring(rule: str) -> Callable[[Callable[[World], Progress]], Scoring]:
    """Make a function a game's scoring."""
    return lambda judge: Scoring(rule, judge)


class Phases(Struct, frozen=True):
    """What a command led to: the state after the action, and after the tick and scoring."""

    observation: str
    acted: State
    after: State


def _guarded(method: Callable[Concatenate["Game", P], R]) -> Callable[Concatenate["Game", P], R]:
    """Turn whatever a game's code raises into one message with the file and the line."""

    @wraps(method)
    def guarded(game: "Game", /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(game, *args, **kwargs)
        except Exception as error:
            raise game_error(error, game.layout)  # noqa: B904 (it may be the very same error)

    return guarded


@dataclass(frozen=True, eq=False)
class Game:
    """Everything that is special to one game.

    `layout` fills an empty world and returns the task text. `solver` yields winning commands, and
    sees the world change between them. `common` holds properties that every object starts with.
    `notes` is prose for whatever `world` does its own way.
    """

    name: str
    layout: Callable[[World, Dice], str]
    kinds: Sequence[Kind]
    verbs: Sequence[Verb]
    scoring: Scoring
    solver: Callable[[World], Iterable[str]]
    common: Mapping[str, object] = field(default_factory=dict)
    world: type[World] = World
    notes: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", self.name):
            raise ValueError(f"a game's name is made of a-z, 0-9, - and _, unlike {self.name!r}")
        for parts, kind, hint in (
            (self.kinds, Kind, "each of `kinds` must be a Kind"),
            (self.verbs, Verb, "each of `verbs` must be made by @verb; unpack groups: *HANDLING"),
            ([self.scoring], Scoring, "`scoring` must be made by @scoring or @goal"),
        ):
            if not all(isinstance(part, kind) for part in parts):
                raise TypeError(hint)
        if not self.verbs:
            raise ValueError("a game needs at least one verb")

    def start(self, variant: int = 0) -> State:
        """The starting state. Variant 0 is the official layout, and every other differs from it."""
        if not isinstance(variant, Integral) or variant < 0:
            raise NextstateError(f"A variant is a whole number from 0 up, not {variant!r}.")
        state = self._draw(int(variant)) if variant else self._official
        if state is None:
            raise NextstateError(
                f"{self.name} has only variant 0: its layout must draw something from `dice`."
            )
        return state

    @cached_property
    def varies(self) -> bool:
        """Whether there is any variant but 0."""
        return self._draw(1) is not None

    @_guarded
    def commands(self, state: State) -> list[str]:
        """Every command that the state offers."""
        world = self.open(state)
        return list(dict.fromkeys(text for verb in self.verbs for text in verb.commands(world)))

    @_guarded
    def offers(self, state: State, command: str) -> bool:
        """Whether a command is among `commands`, without listing them."""
        world = self.open(state)
        return any(verb.parse(world, command) is not None for verb in self.verbs)

    @_guarded
    def step(self, state: State, command: str) -> Phases:
        """Run all three phases. An unknown command changes nothing, but time still passes."""
        return self._advance(self.open(state), command)

    def act(self, state: State, command: str) -> State:
        """The state after the action phase alone."""
        return self.step(state, command).acted

    @_guarded
    def tick(self, state: State) -> State:
        """Run the tick phase alone."""
        world = self.open(state)
        self._tick(world)
        return _snapshot(world, state)

    def stepper(self, state: State) -> Callable[[str], Phases]:
        """`step` from one state, for many commands. Those that do nothing share their states."""
        untouched: World | None = None
        idle: State | None = None

        def step(command: str) -> Phases:
            nonlocal untouched, idle
            try:
                world, untouched = untouched or self.open(state), None
                observation = self._act(world, command)
                if world.changed:
                    acted = _snapshot(world, state)
                    return Phases(observation, acted, self._tick_and_score(world, acted))
                if idle is None:
                    idle = self._tick_and_score(world, state)
                else:
                    untouched = world
                return Phases(observation, state, idle)
            except Exception as error:
                raise game_error(error, self.layout)  # noqa: B904

        return step

    def expand(
        self, state: State, commands: Iterable[str] | None = None
    ) -> Iterator[tuple[str, Phases]]:
        """Each of some commands (by default, all), with its step."""
        step = self.stepper(state)
        for command in self.commands(state) if commands is None else commands:
            yield command, step(command)

    @_guarded
    def solve(self, variant: int = 0) -> list[str]:
        """The solver's commands from the start of a variant, up to the win."""
        world = self.open(self.start(variant))
        path: list[str] = []
        first_unknown = ""
        for command in self.solver(world):
            if not isinstance(command, str):
                raise error_at(self.solver, f"a solver must yield text, not {command!r:.40}")
            path.append(command)
            step = self._advance(world, command)
            if step.after.progress.won:
                return path
            if step.observation is UNKNOWN and not first_unknown:
                first_unknown = f"; its step {len(path)}, {command!r}, is not a command there"
            if len(path) == MAX_SOLUTION:
                break
        raise error_at(self.solver, f"the solver does not win variant {variant}{first_unknown}")

    def look(self, state: State) -> str:
        """What the player sees."""
        return self.views(state)[0]

    def inventory(self, state: State) -> str:
        """What the player carries."""
        return self.views(state)[1]

    @_guarded
    def views(self, state: State) -> tuple[str, str]:
        """`look` and `inventory` at once."""
        world = self.open(state)
        return prose.look(world), prose.inventory(world)

    @cached_property
    def rules(self) -> Rules:
        """The rules in prose, gathered from the kinds, the verbs and the scoring."""
        objects = prose.object_rules(self.kinds, self.notes)
        return Rules(objects, prose.action_rules(self.verbs), self.scoring.rule)

    def open(self, state: State) -> World:
        """A working copy of a state."""
        return self.world(state, self.common, self._kinds)

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        return {kind.type: kind for kind in self.kinds}

    @cached_property
    def _verb_prefixes(self) -> list[tuple[str, Verb]]:
        return [(verb.literals[0], verb) for verb in self.verbs]

    @cached_property
    def _ticks(self) -> dict[str, Callable[[World, Thing], None]]:
        return {kind.type: kind.tick for kind in self.kinds if kind.tick}

    @cached_property
    def _official(self) -> State:
        return self._lay_out(Dice(self.name, official=True))

    def _draw(self, variant: int) -> State | None:
        draws = (self._lay_out(Dice(f"{self.name} {variant} {n}")) for n in range(_REDRAWS))
        return next((state for state in draws if state != self._official), None)

    @_guarded
    def _lay_out(self, dice: Dice) -> State:
        world = self.open(State(()))
        task_text = self.layout(world, dice)
        if not isinstance(task_text, str) or not hasattr(world, "root"):
            raise error_at(self.layout, "a layout must call world.begin and return the task text")
        state = State(world.freeze(), world.next_uuid, task_text)
        return state.replace(progress=self._judge(self.open(state)))

    def _advance(self, world: World, command: str) -> Phases:
        observation = self._act(world, command)
        acted = _snapshot(world, world.before)
        after = self._tick_and_score(world, acted)
        world.before = after
        world.said = None
        return Phases(observation, acted, after)

    def _act(self, world: World, command: str) -> str:
        for prefix, verb in self._verb_prefixes:
            if command.startswith(prefix):
                values = verb.parse(world, command)
                if values is not None:
                    return _observation(verb, world, values)
        return UNKNOWN

    def _judge(self, world: World) -> Progress:
        progress = self.scoring.judge(world)
        if not isinstance(progress, Progress):
            raise error_at(
                self.scoring.judge, f"scoring must return a Progress, not {progress!r:.40}"
            )
        return progress

    def _tick(self, world: World) -> None:
        if ticks := self._ticks:
            # The listing is taken once, so what a tick creates first acts on the next one.
            for thing in world.things:
                if tick := ticks.get(thing.type):
                    tick(world, thing)

    def _tick_and_score(self, world: World, acted: State) -> State:
        self._tick(world)
        state = _snapshot(world, acted)
        progress = self._judge(world)
        return state if progress == state.progress else state.replace(progress=progress)


def _observation(verb: Verb, world: World, values: tuple[object, ...]) -> str:
    try:
        observation = verb.action(world, *values)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        raise error_at(verb.action, f"an action takes the world, then each gap: {error}") from None
    if not isinstance(observation, str):
        raise error_at(
            verb.action, f"an action must return its observation, not {observation!r:.40}"
        )
    return observation


def _snapshot(world: World, last: State) -> State:
    if not world.changed:
        return last
    world.changed = False
    return State(world.freeze(), world.next_uuid, last.task_text, last.progress, world.memory)
