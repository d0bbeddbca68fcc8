"""A rollout: the simulator follows a list of commands on its own predictions, beside the world."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import Any, ClassVar, cast

from msgspec import Struct, structs

from nextstate.core.actions import action_text
from nextstate.core.differences import Difference
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.walks import Walker
from nextstate.envs.world import World
from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.evaluate.episodes.recorded import RecordedWorld
from nextstate.evaluate.episodes.records import (
    POLICIES,
    EpisodeStep,
    Policy,
    Rollout,
    compacted,
    first_error,
)


class Leg(Struct, frozen=True):
    """A real step. If it `restarts`, the world was done, and `before` is a new start."""

    before: Step
    action: Any
    command: str
    after: Step
    restarts: bool = False


class Rollouts(Struct, frozen=True):
    """The settings of a rollout, and how to play one of its episodes."""

    kind: ClassVar[str] = "rollout"

    horizon: int
    policies: tuple[Policy, ...] = POLICIES
    seed: int = 0

    @property
    def labels(self) -> Sequence[str]:
        """What tells the episodes of one variant apart."""
        return self.policies

    @property
    def most_calls(self) -> int:
        """In one episode."""
        return self.horizon

    def play(self, imagination: Imagination, variant: int, label: str) -> Rollout:
        """One episode. If nothing changes in it, it counts and is asked about only in a log."""
        world, shape, policy = imagination.world, imagination.shape, cast(Policy, label)
        lead = world.solution(variant)[: self.horizon] if policy == "solver" else []
        # The horizon is not in the seed, so a longer rollout finds a shorter one's replies cached.
        seed = f"rollout {world.name} {variant} {policy} {self.seed}"
        more: dict[str, Any] = {}
        if isinstance(world, RecordedWorld):
            legs = list(map(_recorded, rows := world.rows(variant)))
            more = {"episode": rows[0].episode, "length": len(rows)}
        elif world.plain:
            legs, more["unsteady"] = self._in_world(world, variant, lead, seed)
        else:
            legs = self._in_game(world, variant, lead, seed)
        changing = (
            shape.differences("full", shape.unchanged(leg.before), leg.after) for leg in legs
        )
        first_change = next((number for number, found in enumerate(changing, 1) if found), None)
        steps = compacted(follow(imagination, legs)) if first_change or "length" in more else []
        facts = world.name, variant, policy, legs[0].before.task_text, len(lead)
        return Rollout(*facts, first_change, first_error(steps), steps, **more)

    def _in_game(self, world: World, variant: int, lead: list[str], seed: str) -> list[Leg]:
        commands, path, chance = list(lead), [world.start(variant)], RandomPlay(seed)
        for number in range(self.horizon):
            if number >= len(lead):
                commands.append(chance.command(world, path[-1]))
            path.append(world.step(path[-1], commands[number]))
        return list(_legs(world, path, commands))

    def _in_world(
        self, world: World, variant: int, lead: list[str], seed: str
    ) -> tuple[list[Leg], bool]:
        """Nothing follows `done`, so the world starts again until the horizon is reached."""
        legs: list[Leg] = []
        unsteady, turns = False, count()
        while left := self.horizon - len(legs):
            walk = Walker(
                world, variant, left, f"{seed} {next(turns)}", [] if legs else lead
            ).walk()
            legs += list(_legs(world, walk.path, walk.commands, restarts=bool(legs)))
            unsteady |= walk.unsteady
        return legs, unsteady


def follow(imagination: Imagination, legs: Sequence[Leg]) -> Iterator[EpisodeStep]:
    """The simulator's steps beside some real ones, up to its first fault."""
    state = imagination.opening(legs[0].before)
    wrong: Sequence[Difference] = ()
    for leg in legs:
        if leg.restarts:
            state, wrong = imagination.opening(leg.before), ()
        if state.task_text != (task := leg.before.task_text) and imagination.world.plain:
            state = state.replace(task_text=task)
        guess = imagination.guess(state, leg.command, leg.action)
        found = imagination.judge(guess, leg.before, leg.command, leg.after, wrong)
        yield structs.replace(found.step, restarted=True) if leg.restarts else found.step
        if found.imagined is None:
            return
        state, wrong = found.imagined, found.wrong


def _legs(
    world: World, path: Sequence[Step], commands: Sequence[str], restarts: bool = False
) -> Iterator[Leg]:
    for number, (before, after) in enumerate(pairwise(path)):
        command = commands[number]
        yield Leg(before, world.action(command), command, after, restarts and not number)


def _recorded(row: Transition) -> Leg:
    return Leg(row.before, row.action, action_text(row.action), row.after)
