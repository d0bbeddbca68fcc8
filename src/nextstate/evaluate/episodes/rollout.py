"""A rollout: a simulator follows real actions on its own predictions."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec import Struct, structs

from nextstate.core.differences import Difference
from nextstate.core.tools.aliases import Aliases
from nextstate.core.transition import Transition
from nextstate.data.record_calls import with_criteria
from nextstate.envs.world import World
from nextstate.evaluate.episodes.comparison import Comparison, baseline_errs, compare, failed_step
from nextstate.evaluate.episodes.records import (
    POLICIES,
    EpisodeStep,
    Policy,
    Rollout,
    compacted,
    first_error,
)
from nextstate.simulators.environment import SimulatedEnvironment, UnusablePrediction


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

    def most_calls(self, world: World, variant: int) -> int:
        """In one episode."""
        return world.most_steps(variant, self.horizon)

    def play(self, env: SimulatedEnvironment, variant: int, label: str) -> Rollout:
        """One episode. In a live world without tools, one with no change costs no call."""
        world, policy = env.inner, self.policies[self.labels.index(label)]
        lead = world.solution(variant)[: self.horizon] if policy == "solver" else []
        # The horizon is not in the seed, so a longer rollout finds a shorter one's replies cached.
        seed = f"rollout {world.name} {variant} {policy} {self.seed}"
        real = world.trajectory(variant, self.horizon, lead, seed)
        rows, recorded = real.transitions, real.recorded_name is not None
        if world.has_real_tools:
            rows = with_criteria(world, rows)
        first_change = next((n for n, row in enumerate(rows, 1) if baseline_errs(row)), None)
        is_judged = recorded or world.has_real_tools
        steps = compacted(follow(env, rows)) if first_change or is_judged else []
        return Rollout(
            game=world.name,
            variant=variant,
            policy=policy,
            task_text=rows[0].before.task_text,
            solver_steps=len(lead),
            first_change=first_change,
            first_error=first_error(steps),
            steps=steps,
            episode=real.recorded_name or "",
            length=len(rows) if is_judged else 0,
            unsteady=real.unsteady,
        )


def follow(env: SimulatedEnvironment, rows: Sequence[Transition]) -> Iterator[EpisodeStep]:
    """The simulator's steps beside some real ones, up to its first unusable prediction."""
    at, episode = env.start_from(rows[0].before), rows[0].episode
    wrong: Sequence[Difference] = ()
    aliases = Aliases()
    for real in rows:
        restarted, episode = real.episode != episode, real.episode
        if restarted:
            at, wrong, aliases = env.start_from(real.before), (), Aliases()
        seen = aliases.row(real)
        at = env.format.told(at, seen.before)
        try:
            found = compare(env, real, env.predict(at, seen.action), wrong, aliases)
        except UnusablePrediction as error:
            found = Comparison(failed_step(real, error), None)
        yield structs.replace(found.record, restarted=restarted)
        if found.step is None:
            return
        at, wrong = found.step, found.wrong
