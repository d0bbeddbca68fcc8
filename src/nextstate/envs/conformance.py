"""One check for every environment: it plays many variants and reports what is wrong."""

from collections.abc import Generator, Iterator
from copy import deepcopy
from itertools import product

from msgspec import UNSET

from nextstate.core.actions import action_text, is_among
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.tasks import ANSWER_FORMS
from nextstate.core.transition import Transition, load_transition
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError

_WALK_STEPS = 20


class WorldCheck:
    """In each variant, the solution and then a random walk from somewhere on it.

    A subclass adds to the methods that end in `_faults`.
    """

    def __init__(self, world: World) -> None:
        self.world = world
        self.variant = 0
        self._place = ""
        self._found: dict[str, str] = {}

    def run(self, variants: int) -> list[str]:
        """Each different fault in variants 0 to `variants - 1`, with where it first showed."""
        for variant in range(variants):
            self.variant = variant
            self._place = f" (variant {variant})"
            self._collect(self._episode())
        self._place = ""
        self._collect(self.world_faults(variants))
        return [fault + place for fault, place in self._found.items()]

    def trying(self, action: Json) -> None:
        """Note the action at which the next faults show."""
        self._place = f" (variant {self.variant}, {action_text(action)!r})"

    def world_faults(self, variants: int) -> Iterator[str]:
        """Those that are in no one episode."""
        return iter(())

    def start_faults(self, start: Step) -> Iterator[str]:
        """Those that make it pointless to play a variant."""
        if _differ(self.world.start(self.variant), start):
            yield "a variant starts in two different ways"

    def state_faults(self, at: Step) -> Iterator[str]:
        """Those of the first or the last state of an episode."""
        self.world.commands(at)  # It may raise.
        return iter(())

    def step_faults(self, transition: Transition) -> Iterator[str]:
        yield from format_faults(transition.without_memory())
        self.world.describe(transition.after.without_memory())

    def _collect(self, faults: Iterator[str]) -> None:
        try:
            for fault in faults:
                self._found.setdefault(fault, self._place)
        except NextstateError as error:
            self._found.setdefault(str(error).rstrip("."), self._place)

    def _episode(self) -> Iterator[str]:
        world = self.world
        if self.variant not in world.first_variants(self.variant + 1):  # It may raise.
            return
        at = world.start(self.variant)
        if fatal := list(self.start_faults(at)):
            yield from fatal
            return
        if at.done:
            yield "the episode is over before it starts"
        if not world.commands(at):
            yield "there is no command at the start"
        yield from self.state_faults(at)
        path = [at]
        for planned in world.solution(self.variant):
            self.trying(planned)
            if not world.can_continue(at):
                if not world.has_chance:
                    yield "the solver goes on after the episode is done"
                break
            if not is_among(planned, world.commands(at)):
                if world.has_chance:  # A draw may have led elsewhere.
                    break
                yield "the solver gives a command that is not on offer"
            at = yield from self._step(at, planned)
            path.append(at)
        if len(path) > 1 and not (world.has_chance or world.won(at)):
            yield "the solver's commands do not win when they are played again"
        play = RandomPlay(f"check {world.name} {self.variant}")
        at = path[play.below(len(path))]
        for _ in range(_WALK_STEPS):
            action = world.random_action(play, at) if world.can_continue(at) else UNSET
            if action is UNSET:
                break
            at = yield from self._step(at, action)
        yield from self.state_faults(at)

    def _step(self, at: Step, action: Json) -> Generator[str, None, Step]:
        self.trying(action)
        kept = deepcopy(at.state)
        transition = self.world.transition(at, action)
        if at.state != kept:
            yield "a step changes a list or dict in place: assign a new one to the property"
        elif _differ(self.world.step(at, action), transition.after):
            yield "the same step gives two different results"
        yield from self.step_faults(transition)
        return transition.after


def _differ(one: Step, other: Step) -> bool:
    return one.without_observation_or_memory() != other.without_observation_or_memory()


def format_faults(row: Transition) -> Iterator[str]:
    """What a row's format gets wrong about it. The row's states hold no memory."""
    state_format = row.format
    try:
        if not _survives_json(row):
            yield "the state does not survive JSON: use lists, and dicts with text keys"
    except (TypeError, ValueError, RecursionError, NextstateError) as error:
        yield f"the state is not a JSON value: {error}"
        return
    same_objects = state_format.as_objects(row.before) == state_format.as_objects(row.after)
    if same_objects and state_format.differences("action", row.before, row.after):
        yield "two different states give the same objects"
    for task, form in product(state_format.tasks, ANSWER_FORMS):
        query = row.query(task, form)
        truth = row.truth(task)
        for name, step, is_right in (
            ("true", truth, True),
            ("copied", state_format.given(query), not row.dynamic(task)),
        ):
            parsed = state_format.parse(query, state_format.answer_text(query, step))
            if bool(state_format.differences(task, truth, parsed)) == is_right:
                yield f"the {name} answer to task {task}, as a {form}, gets the wrong verdict"


def _survives_json(row: Transition) -> bool:
    loaded = load_transition(row.to_json())
    return (
        all(loaded.truth(task).state == row.truth(task).state for task in row.format.tasks)
        and loaded.before.state == row.before.state
        and row.format.copy(row.after) == row.after
    )
