"""Playing in a live world, and writing its steps down as a log."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.examination import UNSTEADY
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.walks import Walk, Walker
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError
from nextstate.util.files import replacing, to_json

POLICIES = ("mixed", "solver", "random")


class Takings(Struct):
    """`changing` counts the rows whose state changes, and `won` the episodes that end in a win."""

    rows: int = 0
    excluded: int = 0
    changing: int = 0
    won: int = 0
    unsteady: int = 0


class Recorder:
    """The episodes take the variants in turn, from `first` on."""

    def __init__(
        self,
        world: World,
        first: int,
        variants: int,
        steps: int,
        policy: str,
        seed: int,
        solve: Callable[[int], list[str]],
    ) -> None:
        self.variants = world.variants_from(first, variants)
        self._world, self._steps, self._policy, self._seed = world, steps, policy, seed
        self._solve = solve
        self._solutions: dict[int, list[str]] = {}

    def write(
        self, out: Path, episodes: int, test: Exclusion, advance: Callable[[int], None]
    ) -> Takings:
        """The file appears whole or not at all. It leaves out the steps that the `test` shares."""
        tally, world = Takings(), self._world
        with replacing(out) as file:
            for number in range(episodes):
                turn, place = divmod(number, len(self.variants))
                walk = self._walk(self.variants[place], turn, episodes - number)
                name = f"variant{self.variants[place]}-seed{self._seed}-{turn}"
                for entry, ends in zip(self._entries(name, walk), pairwise(walk.path), strict=True):
                    before, after = ends
                    if test.shares(
                        Transition(world.name, 0, before, entry.action, after, world.shape)
                    ):
                        if world.shape == "text":  # Each later step would show this one.
                            tally.excluded += len(walk.commands) - entry.step
                            break
                        tally.excluded += 1
                        continue
                    file.write(to_json(entry) + b"\n")
                    tally.rows += 1
                    tally.changing += (
                        entry.observation != entry.next_observation
                        if world.shape == "text"
                        else entry.state != entry.next_state
                    )
                tally.won += world.won(walk.path[-1].without_memory())
                tally.unsteady += walk.unsteady
                advance(1)
            if not tally.rows:
                cause = "--exclude leaves" if tally.excluded else f"{world.name} offered"
                raise NextstateError(f"{cause} no step to record. Nothing was written.")
        return tally

    def warnings(self, tally: Takings) -> list[str]:
        """What a user of the log must know."""
        return [*self._world.warnings, *[UNSTEADY.format(tally.unsteady)] * bool(tally.unsteady)]

    def _walk(self, variant: int, turn: int, left: int) -> Walk:
        """Half of the mixed episodes follow the whole solution, and the others leave it early."""
        world, mixed = self._world, self._policy == "mixed"
        seed = f"record {variant} {turn} {self._seed}"
        if (lead := self._solutions.get(variant)) is None:
            lead = [] if self._policy == "random" else self._solve(variant)
            if left > len(self.variants):
                self._solutions[variant] = lead
        if mixed and (dice := RandomPlay(f"lead {seed}")).below(2):
            lead = lead[: dice.below(len(lead))]
        return Walker(world, variant, self._steps, seed, lead, mixed, True).walk()

    def _entries(self, episode: str, walk: Walk) -> Iterator[LogLine]:
        world, text = self._world, self._world.shape == "text"
        speaks = text or any(position.observation for position in walk.path)
        for step, (before, after) in enumerate(pairwise(walk.path)):
            yield LogLine(
                world=world.name,
                episode=episode,
                step=step,
                task=before.task_text or None,
                state=None if text else before.state,
                observation=before.observation if speaks else None,
                action=world.action(walk.commands[step]),
                next_state=None if text else after.state,
                next_observation=after.observation if speaks else None,
                reward=after.reward,
                done=after.done,
                log_format=LOG_FORMAT,
                shape=world.shape,
            )
