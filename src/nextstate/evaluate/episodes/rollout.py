"""A rollout: a simulator follows real actions on its own predictions."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec import Struct, structs

from nextstate.core.chance import Chance
from nextstate.core.differences import Difference
from nextstate.core.tools.aliases import Aliases
from nextstate.core.transition import Transition
from nextstate.data.record_calls import with_criteria
from nextstate.envs.world import World
from nextstate.evaluate.episodes.comparison import (
    Comparison,
    baseline_errs,
    compare,
    failed_step,
    is_right,
    matching_outcome,
)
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
        steps = (
            compacted(follow(env, rows, real.chances, seed)) if first_change or is_judged else []
        )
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


def follow(
    env: SimulatedEnvironment,
    rows: Sequence[Transition],
    chances: Sequence[Chance] = (),
    seed: str = "",
) -> Iterator[EpisodeStep]:
    """The simulator's steps beside some real ones, up to its first unusable prediction.

    Where the real step had chance, the simulator goes on from the real outcome if it allows that.
    """
    at, episode = env.start_from(rows[0].before), rows[0].episode
    wrong: Sequence[Difference] = ()
    aliases = Aliases()
    for number, real in enumerate(rows):
        restarted, episode = real.episode != episode, real.episode
        if restarted:
            at, wrong, aliases = env.start_from(real.before), (), Aliases()
        seen = aliases.row(real)
        at = env.format.told(at, seen.before)
        drew = chances[number].drawn if chances else env.has_chance
        is_oracle = env.simulator.sees_memory  # It is the world, and so has the world's draws.
        own = chances[number].seed if chances and is_oracle else f"simulator {seed} {number}"
        try:
            with Chance(own):
                predicted = env.predict(at, seen.action)
            other = None
            if drew and not wrong and not is_right(env, real, predicted, aliases):
                other = matching_outcome(env, at, real, own, aliases)
            found = compare(env, real, other or predicted, wrong, aliases)
        except UnusablePrediction as error:
            found, other = Comparison(failed_step(real, error), None), None
        yield structs.replace(found.record, restarted=restarted, by_chance=other is not None)
        if found.step is None:
            return
        at, wrong = found.step, found.wrong
