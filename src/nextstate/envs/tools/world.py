"""An `Environment` with `tools`, as a `World` that makes only the calls that are asked of it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from msgspec import UnsetType, structs

from nextstate.core.chance import Chance, Draw, Move, current_seed
from nextstate.core.environment import Environment
from nextstate.core.formats.base import get_json_based_format
from nextstate.core.json_values import Json, plain_copy
from nextstate.core.step import Step
from nextstate.core.tools.arguments import argument_fault
from nextstate.core.tools.calls import as_call, tool_name
from nextstate.core.tools.criteria import Judging
from nextstate.core.tools.replies import is_error
from nextstate.core.tools.schemas import Schema, as_schemas, is_read_only, schema_name
from nextstate.core.tools.verdict import json_comparer
from nextstate.core.transition import Transition
from nextstate.envs.live import LiveWorld, call_for_step, call_method, name_of, shape_of, transcript
from nextstate.envs.tools.call_maker import Experience
from nextstate.envs.tools.goal import Goal, Value, lasting_values
from nextstate.envs.tools.play import play_calls
from nextstate.envs.tools.tasks import ToolTask, read_tasks
from nextstate.envs.tools.won_check import check_reads_no_self
from nextstate.envs.trajectories import Trajectory, restarting
from nextstate.envs.world import Opaque
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.files import digest

HOW_TO_DISPOSE = '`"disposable": true` in its file, or `disposable = True` in its class'
_ATTEMPTS = 50
"""At a call of a task's setup or solution that fails by chance."""
_SOLUTIONS = 10
"""How often a solution with chance is played, to see that it always ends alike."""


class Service(Environment):
    """An environment whose episodes each hold a process, and whose variants all start alike."""

    overlaps = True
    known_values: Json = None
    """Arguments that its users know without being shown them."""

    @abstractmethod
    def release(self, at: Step) -> None:
        """End the episode that led to a step."""


class ToolOptions(NamedTuple):
    """`--tasks`, `--tools`, and `--judge` with `--errors` and `--ignore`."""

    tasks: Path | None = None
    schemas: Sequence[Schema] = ()
    judging: Judging = Judging()


NO_OPTIONS = ToolOptions()


def schemas_of(environment: Environment) -> list[Schema]:
    """Empty unless it is a world of tools. One with `commands` may mean anything by `tools`."""
    name = name_of(environment)
    tools = call_method(name, "tools", getattr, environment, "tools", None)
    listed = list(tools) if isinstance(tools, tuple) else tools
    if type(environment).commands is not Environment.commands:
        schemas = as_schemas(listed)
        are_only_names = all(each["function"] == {"name": schema_name(each)} for each in schemas)
        return [] if are_only_names else schemas
    if not listed:
        raise NextstateError(f"{name} needs the method `commands`, or a list of `tools`.")
    for number, tool in enumerate(listed if isinstance(listed, list) else [listed], 1):
        if not as_schemas(tool):
            raise NextstateError(f"{name}: item {number} of `tools` is no schema with a `name`.")
    return as_schemas(listed)


class _Episode:
    """A real episode. `last` is the environment's latest step, and None once it has ended."""

    def __init__(self, variant: int, last: Step) -> None:
        self.variant = variant
        self.last: Step | None = last
        self.released = False
        self.lock = RLock()


class _Position(Opaque[Step]):
    """The environment's own step, in an episode, after some calls."""

    def __init__(self, content: Step, episode: _Episode, calls: tuple[Move, ...]) -> None:
        self.content, self.episode, self.calls = content, episode, calls


class ToolWorld(LiveWorld):
    """It goes forward from an episode's last step. Only a disposable one goes back, by replaying.

    Without a state it is a trace, whose state is the episode so far.
    """

    portable = False
    has_real_tools = True
    default_rules = "tools"
    judging: Judging

    def __init__(
        self,
        environment: Environment,
        schemas: Sequence[Schema],
        options: ToolOptions,
        shape: str | None,
        unordered: Iterable[str] | None,
        learned_unordered: Iterable[str],
    ) -> None:
        super().__init__(environment)
        self.schemas, self.schemas_are_named = options.schemas or schemas, bool(options.schemas)
        self.disposable = environment.disposable is True
        self.overlaps = environment.overlaps is True
        self._newest: _Episode | None = None
        self._revived: _Episode | None = None
        self._first_steps: dict[int, Step] = {}
        self._goals: dict[int, Goal] = {}
        self._fixed: dict[int, set[Value]] = {}
        self.shape, _ = shape_of(
            environment, self._choose_shape(shape), unordered, learned_unordered
        )
        self.judging = self._choose_judging(options.judging)
        self.tasks = self._read_tasks(options.tasks, schemas) if options.tasks else []
        self.variants = len(self.tasks) or environment.variants
        self.starts_alike = isinstance(environment, Service) and not self.tasks
        self.known_values = environment.known_values if isinstance(environment, Service) else None
        tasks = [(task.text, task.setup, task.solution) for task in self.tasks]
        self.source += digest([self.schemas, tasks, self.disposable])

    def _choose_shape(self, asked: str | None) -> str:
        shape = self.environment.shape
        if not shape:
            first = call_for_step(self.name, "start", self.environment.start, 0)
            shape = "text" if first.state is None else "json"
        if shape == "text" and asked not in (None, "text"):
            raise NextstateError(f"{self.name} has no state, so its shape cannot be {asked}.")
        return asked or shape

    def _choose_judging(self, asked: Judging) -> Judging:
        has_state = self.format.has_state
        if not has_state and asked.judge not in (None, "reply"):
            raise NextstateError(f"{self.name} has no state, so only its replies can be judged.")
        return structs.replace(asked, judge=asked.judge or ("both" if has_state else "reply"))

    def _read_tasks(self, path: Path, own: Sequence[Schema]) -> list[ToolTask]:
        if not self.disposable:
            raise NextstateError(
                f"--tasks makes real calls, so {self.name} must be disposable. If no call outlasts "
                f"an episode, say so with {HOW_TO_DISPOSE}."
            )
        if not self.format.has_state:
            raise NextstateError(
                f"--tasks decides a win by the state, and {self.name} has none. A server needs a "
                "`state_tool`."
            )
        return read_tasks(path, list(dict.fromkeys(map(schema_name, [*own, *self.schemas]))))

    @property
    def lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self.overlaps else self._lock

    # Episodes

    def start(self, variant: int) -> Step:
        self.check_variant(variant)
        with self.lock:
            if not self.overlaps and self._newest:
                self._newest.last = None
            number = 0 if self.tasks else variant
            own = call_for_step(self.name, "start", self.environment.start, number)
            self._newest = episode = _Episode(variant, own)
            try:
                at = self._arrive(episode, own.replace(reward=0), None, ())
                return self._set_up(at, variant) if self.tasks else at
            except BaseException:
                self._end(episode)
                raise

    def first_step(self, variant: int) -> Step:
        variant = 0 if self.starts_alike else variant
        if variant not in self._first_steps:
            self._first_steps[variant] = super().first_step(variant).without_memory()
        return self._first_steps[variant]

    def start_id(self, variant: int) -> str | None:
        return str(variant) if self.starts_alike else None

    def step(self, at: Step, action: Json) -> Step:
        call = as_call(action)
        if call is None or not isinstance(call.arguments, dict):
            raise WorldError(f'{self.name} takes {{"name", "arguments"}}, not {action!r:.80}.')
        sent: Json = {"name": call.name, "arguments": call.arguments}
        if not isinstance(position := at.memory, _Position):
            return self._from_a_log(at, sent)
        with self.lock, position.episode.lock:
            if position.episode.last is not position.content:
                at = self._played_again(position)
            return self._forward(at, sent)

    def _from_a_log(self, at: Step, call: Json) -> Step:
        """For the oracle. Only code that keeps nothing in itself can start from any state."""
        is_pure = self.overlaps and not isinstance(self.environment, Service)
        if not (is_pure and self.disposable and self.format.has_state):
            raise WorldError(
                f"{self.name} has real tools, which go on only from their own steps. A disposable "
                "class that keeps all in its state can say so with `overlaps = True`"
            )
        after = self._outcome(at.without_memory(), call)
        return self._arrive(_Episode(0, at), after, at, ()).without_memory()

    def transition(self, at: Step, action: Json) -> Transition:
        return structs.replace(super().transition(at, action), criteria=self.criteria)

    def release(self, at: Step) -> None:
        if isinstance(at.memory, _Position):
            at.memory.episode.released = True
            self._end(at.memory.episode)

    def playable_tools(self) -> Sequence[Schema]:
        """Those to which calls may be made up. It is an error if there are none."""
        if found := [each for each in self.schemas if self.disposable or is_read_only(each)]:
            return found
        raise NextstateError(
            f"Calls are made up only to tools with `readOnlyHint`, and {self.name} has none. If no "
            f"call outlasts an episode, say so with {HOW_TO_DISPOSE}."
        )

    def trajectory(self, variant: int, horizon: int, lead: Sequence[Json], seed: str) -> Trajectory:
        """It learns nothing from other episodes, whose order may depend on timing."""
        experience = Experience()

        def play(steps: int, seed: str, lead: Sequence[Json]) -> Trajectory:
            played = list(play_calls(self, variant, steps, seed, lead, experience))
            return Trajectory([row for row, _ in played], chances=[own for _, own in played])

        return restarting(play, horizon, lead, seed)

    def fails(self, step: Step) -> bool:
        """Whether a step's reply is an error."""
        return step.error or is_error(step.observation, self.judging.errors)

    def _set_up(self, at: Step, variant: int) -> Step:
        task = self.tasks[variant]
        for number, call in enumerate(task.setup):
            at, _ = self._retried(at, call, f"setup {variant} {number}")
            if self.fails(at):
                raise NextstateError(
                    f"{task.place}: the setup's call to {tool_name(call)} fails: "
                    f"{at.observation:.300}"
                )
        values = lasting_values(at.state)
        with self._lock:
            self._fixed[variant] = self._fixed.get(variant, values) & values
        own = at.memory.content
        first = Step(own.state, memory=own.memory, task_text=task.text)
        return self._arrive(at.memory.episode, first, None, ())

    def _retried(self, at: Step, call: Json, seed: str) -> tuple[Step, bool]:
        """A call that fails by chance is made again, with another draw. Also whether any drew."""
        for attempt in range(_ATTEMPTS):
            with Chance(f"{seed} {attempt}") as chance:
                at = self.step(at, call)
            if at.done or not (chance.drawn and self.fails(at)):
                break
        return at, chance.drawn or attempt > 0

    def _forward(self, at: Step, call: Json) -> Step:
        position: _Position = at.memory
        try:
            after = self._outcome(position.content, call)
            calls = (*position.calls, (plain_copy(call), current_seed()))
            return self._arrive(position.episode, after, at, calls)
        except BaseException:  # Nobody knows what the call has done.
            self._end(position.episode)
            raise

    def _outcome(self, own: Step, action: Json) -> Step:
        """Python code that raises on arguments which break its schema has only refused them."""
        call = as_call(action)
        assert call and isinstance(call.arguments, dict)
        given = own.replace(state=plain_copy(own.state), observation="", error=False)
        what = f"the call to {call.name!r:.80}"
        try:
            with Draw(own.state, action):
                sent = plain_copy(action)
                after = call_for_step(self.name, what, self.environment.step, given, sent)
        except WorldError:
            schema = next((each for each in self.schemas if schema_name(each) == call.name), None)
            fault = schema and argument_fault(schema, call.arguments)
            if not fault or isinstance(self.environment, Service):
                raise
            after = Step(own.state, observation=f"Error: {fault}.", memory=own.memory, error=True)
        return after.replace(task_text=own.task_text)

    def _arrive(
        self, episode: _Episode, own: Step, before: Step | None, calls: tuple[Move, ...]
    ) -> Step:
        """The environment's step as ours, checked and copied."""
        has_state = self.format.has_state
        step = self._checked(own, get_json_based_format(self.shape if has_state else "json").copy)
        episode.last = own = step.replace(state=plain_copy(step.state))
        if not has_state:
            step = step.replace(state=transcript(before, calls[-1][0] if calls else None, step))
        return step.replace(memory=_Position(own, episode, calls))

    def _played_again(self, position: _Position) -> Step:
        """The same position in a new episode, which takes the place of the old one."""
        episode = position.episode
        if not self.disposable:
            raise WorldError(
                f"This episode of {self.name} has ended, or has gone on, or another has begun. To "
                "go back, its calls would be made again, which only a disposable world allows."
            )
        self._end(episode)
        at = self.start(episode.variant)
        if episode.released:  # Its owner has left, so only the next such episode ends this one.
            with self._lock:
                earlier, self._revived = self._revived, at.memory.episode
            if earlier:
                self._end(earlier)
        for call, seed in position.calls:
            with Chance(seed):
                at = self._forward(at, call)
        now, then = at.memory.content, position.content
        if (now.state, now.observation) != (then.state, then.observation):
            self.release(at)
            raise WorldError(f"{self.name} cannot go back: the same calls led elsewhere.")
        return at

    def _end(self, episode: _Episode) -> None:
        last, episode.last = episode.last, None
        if last is not None and isinstance(self.environment, Service):
            self.environment.release(last)

    # Goals

    def solution(self, variant: int) -> Sequence[Json]:
        if self.tasks:
            return self.tasks[variant].solution
        if not self.disposable:
            return []
        with self.lock:
            calls = call_method(self.name, "solution", self.environment.solution, variant)
        return list(calls)

    def won(self, at: Step) -> bool:
        """With tasks, only a real step tells its variant. `won_variant` takes any."""
        position = at.memory if isinstance(at.memory, _Position) else None
        if self.tasks:
            return position is not None and self.won_variant(position.episode.variant, at)
        if not (self.format.has_state or position):
            return super().won(at)
        with self.lock:
            own = self._for_hidden_won(position) if position and not self.format.has_state else at
            shown = own.without_observation_or_memory().replace(state=plain_copy(own.state))
            return bool(call_method(self.name, "won", self.environment.won, shown))

    def check_won(self, at: Step | None = None) -> None:
        has_won = type(self.environment).won is not Environment.won
        if has_won and self.format.has_state and not (self.tasks or self.overlaps):
            at = at or self.first_step(0)
            shown = at.without_observation_or_memory().replace(state=plain_copy(at.state))
            with self.lock:
                check_reads_no_self(self.name, self.environment, shown)

    @property
    def hides_won(self) -> bool:
        return not self.format.has_state and type(self.environment).won is not Environment.won

    def _for_hidden_won(self, position: _Position) -> Step:
        """The environment's step. If another episode has taken over `self`, it is replayed."""
        if self.hides_won and not self.overlaps and position.episode is not self._newest:
            position = self._played_again(position).memory
        return position.content

    def won_variant(self, variant: int, at: Step) -> bool:
        """The first question about a task plays its solution, in an episode of its own."""
        if not self.tasks:
            return self.won(at)
        return self.goal(variant).is_reached(at.state, self._fixed[variant])

    def settle_goal(self, variant: int) -> None:
        if self.tasks:
            self.check_variant(variant)
            self.goal(variant)

    def goal(self, variant: int) -> Goal:
        """Raises `NextstateError` for a task that cannot be decided."""
        if variant not in self._goals:
            task = self.tasks[variant]
            first, last, drew = self._solved(variant, 0)
            goal = Goal(task, last.state, json_comparer(self.shape), self.judging.ignore)
            if goal.is_reached(first.state, self._fixed[variant]):
                reply = f" Its last call fails: {last.observation:.300}" if self.fails(last) else ""
                raise NextstateError(
                    f"{task.place}: the solution changes nothing, open values aside, so the state "
                    f"cannot decide a win.{reply}"
                )
            ends = (self._solved(variant, turn)[1] for turn in range(1, _SOLUTIONS))
            if drew and not all(goal.is_reached(end.state, self._fixed[variant]) for end in ends):
                raise NextstateError(
                    f"{task.place}: the solution's last state depends on chance, so it cannot "
                    "decide a win. Mark a call that fails with `error`, or give the world a `won` "
                    "in place of --tasks."
                )
            self._goals[variant] = goal
        return self._goals[variant]

    def _solved(self, variant: int, turn: int) -> tuple[Step, Step, bool]:
        """The first and last step of a task's solution, and whether any call drew."""
        with self.lock:
            first = at = self.start(variant)
            drew = False
            for number, call in enumerate(self.tasks[variant].solution):
                if not at.done:
                    at, drawn = self._retried(at, call, f"solution {variant} {turn} {number}")
                    drew |= drawn
        self.release(at)
        return first, at, drew

    # Nothing is tried out

    def commands(self, at: Step) -> Sequence[Json]:
        return []

    def offers(self, at: Step, action: Json) -> bool:
        call = as_call(action)
        return call is not None and call.name in map(schema_name, self.schemas)

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        raise self.never_probed("A search")

    def check_episodes(self, *, searched: bool, by_oracle: bool) -> None:
        if searched:
            raise self.never_probed("A plan's search")
        self.playable_tools()
        if by_oracle and not self.disposable:
            raise NextstateError(
                f"The oracle would make each call a second time, and {self.name} is not disposable."
            )

    def faults(self, variants: int = 20) -> list[str]:
        raise self.never_probed("The check")
