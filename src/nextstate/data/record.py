"""Playing in a live world, and writing its steps down as a log."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.formats.base import get_json_based_format
from nextstate.core.json_values import Json
from nextstate.core.log_line import LogLine
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.examination import unsteady_warnings
from nextstate.envs.trajectories import EpisodePlayer
from nextstate.envs.world import World
from nextstate.util.dice import Dice
from nextstate.util.errors import NextstateError
from nextstate.util.files import replacing, to_json

POLICIES = ("mixed", "solver", "random")


class RecordStats(Struct):
    """`changing` counts the rows whose state changes, and `won` the episodes that end in a win."""

    rows: int = 0
    excluded: int = 0
    changing: int = 0
    won: int = 0
    unsteady: int = 0
    errors: int = 0


def step_line(row: Transition, episode: str, step: int) -> LogLine:
    """A row as a line that stands among the others of its episode."""
    line = get_json_based_format(row.shape).store(row)
    return structs.replace(line, episode=episode, step=step, state_id=None, history=None)


@dataclass(eq=False)
class Recorder:
    """The episodes take the variants in turn. It leaves out the steps that the `test` shares.

    `solve` gives a variant's solution, in place of the world's own.
    """

    world: World
    variants: Sequence[int]
    steps: int
    policy: str
    seed: int
    test: Exclusion
    solve: Callable[[int], Sequence[Json]] | None = None

    def __post_init__(self) -> None:
        self.stats = RecordStats()
        self._solve = cache(self.solve) if self.solve else self.world.solution

    def write(self, out: Path, episodes: int, advance: Callable[[int], None]) -> None:
        """The file appears whole or not at all."""
        with replacing(out) as file:
            file.writelines(to_json(line) + b"\n" for line in self.lines(episodes, advance))
            if not self.stats.rows:
                raise NextstateError("--exclude leaves no step to record. Nothing was written.")

    def lines(
        self, episodes: int | None, advance: Callable[[int], None]
    ) -> Generator[LogLine, None, None]:
        """Of so many episodes, or without end. Close it to end the episode in play."""
        for number in count() if episodes is None else range(episodes):
            turn, place = divmod(number, len(self.variants))
            variant = self.variants[place]
            name = f"variant{variant}-seed{self.seed}-{turn}"
            yield from self._episode(variant, name, f"record {variant} {turn} {self.seed}")
            advance(1)

    def counts(self) -> str:
        """What the rows hold, in words."""
        return f"{self.stats.changing:,} of them change the state"

    def warnings(self) -> list[str]:
        """What a user of the log must know."""
        return [*self.world.warnings, *unsteady_warnings(self.stats.unsteady)]

    def _lead(self, variant: int, seed: str) -> Sequence[Json]:
        """Half of the mixed episodes follow the whole solution, and the others leave it early."""
        lead = [] if self.policy == "random" else self._solve(variant)
        dice = Dice(f"lead {seed}")
        return lead[: dice.below(len(lead))] if self.policy == "mixed" and dice.below(2) else lead

    def _episode(self, variant: int, name: str, seed: str) -> Generator[LogLine, None, None]:
        """If any step has an observation, each line has both of its own, even empty ones."""
        world, stats, lead = self.world, self.stats, self._lead(variant, seed)
        mixed = self.policy == "mixed"
        player = EpisodePlayer(world, variant, self.steps, seed, lead, mixed, stops_at_a_win=True)
        episode = player.play()
        rows = episode.transitions
        stats.won += world.won(rows[-1].after.without_memory())
        stats.unsteady += episode.unsteady
        has_observations = any(row.before.observation or row.after.observation for row in rows)
        for step, row in enumerate(rows):
            if self.test.shares(row):
                if not world.format.has_state:  # Each later step would show this one.
                    stats.excluded += len(rows) - step
                    return
                stats.excluded += 1
                continue
            line = step_line(row, name, step)
            if has_observations:
                line.observation = row.before.observation
                line.next_observation = row.after.observation
            stats.rows += 1
            stats.changing += row.dynamic("action")
            yield line
