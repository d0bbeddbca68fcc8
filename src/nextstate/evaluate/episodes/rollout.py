"""A rollout: the simulator follows a list of commands on its own predictions, beside the world."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import ClassVar

from msgspec import Struct

from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.evaluate.episodes.records import POLICIES, EpisodeStep, Policy, Rollout, first_error
from nextstate.state.differences import Difference
from nextstate.worlds.random_play import RandomPlay
from nextstate.worlds.reality import Position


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
        """One episode. If nothing changes in it, the simulator is not asked at all."""
        world, shape = imagination.world, imagination.shape
        policy: Policy = "solver" if label == "solver" else "random"
        commands = world.solution(variant)[: self.horizon] if policy == "solver" else []
        solver_steps, path = len(commands), [world.start(variant)]
        # The horizon is not in the seed, so a longer rollout finds a shorter one's replies cached.
        chance = RandomPlay(f"rollout {world.name} {variant} {policy} {self.seed}")
        for number in range(self.horizon):
            if number >= solver_steps:
                commands.append(chance.command(world, path[-1]))
            path.append(world.step(path[-1], commands[number]))
        changing = (
            shape.differences("full", shape.still(old.state), new.state)
            for old, new in pairwise(path)
        )
        first_change = next((number for number, found in enumerate(changing, 1) if found), None)
        steps = list(follow(imagination, path, commands)) if first_change else []
        facts = world.name, variant, policy, path[0].state.task_text, solver_steps
        return Rollout(*facts, first_change, first_error(steps), steps)


def follow(
    imagination: Imagination, path: Sequence[Position], commands: Sequence[str]
) -> Iterator[EpisodeStep]:
    """The simulator's steps beside some real ones, up to its first fault."""
    state = path[0].state
    wrong: Sequence[Difference] = ()
    for (before, after), command in zip(pairwise(path), commands, strict=True):
        found = imagination.judge(imagination.guess(state, command), before, command, after, wrong)
        yield found.step
        if found.imagined is None:
            return
        state, wrong = found.imagined, found.wrong
