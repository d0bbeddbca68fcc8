"""One check for every environment: it plays many variants and reports what is wrong."""

from collections.abc import Generator, Iterator
from copy import deepcopy

from nextstate.core.conformance import format_faults
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError

_WALK_STEPS = 20


class WorldCheck:
    """In each variant, the solution and then a random walk from somewhere on it."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.variant = 0
        self.place = ""

    def run(self, variants: int) -> list[str]:
        """Each different fault in variants 0 to `variants - 1`, with where it first showed."""
        faults: dict[str, str] = {}

        def note(found: Iterator[str]) -> None:
            try:
                for fault in found:
                    faults.setdefault(fault, self.place)
            except NextstateError as error:
                faults.setdefault(str(error).rstrip("."), self.place)

        for self.variant in range(variants):
            self.at()
            note(self.episode())
        self.place = ""
        note(self.whole(variants))
        return [fault + place for fault, place in faults.items()]

    def at(self, command: str | None = None) -> None:
        """Note where play is."""
        self.place = f" (variant {self.variant}{'' if command is None else f', {command!r}'})"

    def episode(self) -> Iterator[str]:
        """The faults of one variant."""
        world = self.world
        if self.variant not in world.first_variants(self.variant + 1):
            return
        position = world.start(self.variant)
        seen = position.without_memory()
        still = Transition(world.name, 0, seen, "", seen, world.shape)
        # Each `Step` was checked as it came.
        if fatal := [*(() if world.plain else format_faults(still))] or [*self.repeats(position)]:
            yield from fatal
            return
        if position.done:
            yield f"the {'episode' if world.plain else 'game'} is over before it starts"
        if world.plain and not world.commands(position):
            yield "there is no command at the start"
        yield from self.resting(position)
        path = [position]
        for command in world.solution(self.variant):
            self.at(command)
            if world.plain and position.done:
                yield "the solver goes on after the episode is done"
                break
            if command not in world.commands(position):
                yield "the solver gives a command that is not on offer"
            path.append(position := (yield from self._step(position, command)))
        if len(path) > 1 and not world.won(position):
            yield "the solver's commands do not win when they are played again"
        play = RandomPlay(f"check {world.name} {self.variant}")
        position = path[play.below(len(path))]
        for _ in range(_WALK_STEPS):
            if world.plain and (position.done or not world.commands(position)):
                break
            position = yield from self._step(position, play.command(world, position))
        yield from self.resting(position)

    def repeats(self, start: Step) -> Iterator[str]:
        """The fault, if a variant does not always start so."""
        if _shown(self.world.start(self.variant)) != _shown(start):
            yield "a variant starts in two different ways"

    def whole(self, variants: int) -> Iterator[str]:
        """Further faults of the world itself."""
        return iter(())

    def resting(self, position: Step) -> Iterator[str]:
        """Faults of the first or the last position of an episode."""
        if not all(isinstance(command, str) for command in self.world.commands(position)):
            yield "a command is not text"

    def stepping(self, transition: Transition) -> Iterator[str]:
        """Faults of a step."""
        yield from format_faults(transition.without_memory())
        self.world.describe(transition.after.without_memory())

    def _step(self, position: Step, command: str) -> Generator[str, None, Step]:
        self.at(command)
        kept = deepcopy(position.state)
        transition = self.world.transition(position, command)
        after = transition.after
        if position.state != kept:
            yield "a step changes a list or dict in place: assign a new one to the property"
        elif _shown(self.world.step(position, command)) != _shown(after):
            yield "the same step gives two different results"
        yield from self.stepping(transition)
        return after


def _shown(step: Step) -> Step:
    """The fields that a verdict sees."""
    return step.replace(observation="", memory=None)
