"""Playing in a live world, and writing its steps down as a log."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.formats.base import get_json_based_format
from nextstate.core.json_values import Json
from nextstate.core.log_line import LogLine
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.examination import unsteady_warnings
from nextstate.envs.trajectories import EpisodePlayer, Trajectory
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
        solve: Callable[[int], Sequence[Json]],
    ) -> None:
        self.variants = world.variants_from(first, variants)
        self._world, self._steps, self._policy, self._seed = world, steps, policy, seed
        self._solve = solve
        self._solutions: dict[int, Sequence[Json]] = {}

    def write(
        self, out: Path, episodes: int, test: Exclusion, advance: Callable[[int], None]
    ) -> RecordStats:
        """The file appears whole or not at all. It leaves out the steps that the `test` shares."""
        stats, world = RecordStats(), self._world
        with replacing(out) as file:
            for number in range(episodes):
                turn, place = divmod(number, len(self.variants))
                episode = self._play(self.variants[place], turn, episodes - number)
                name = f"variant{self.variants[place]}-seed{self._seed}-{turn}"
                lines = list(_lines(name, episode.transitions, test))
                file.writelines(to_json(line) + b"\n" for line in lines)
                stats.rows += len(lines)
                stats.excluded += len(episode.transitions) - len(lines)
                stats.changing += sum(map(_changes, lines))
                stats.won += world.won(episode.transitions[-1].after.without_memory())
                stats.unsteady += episode.unsteady
                advance(1)
            if not stats.rows:
                cause = "--exclude leaves" if stats.excluded else f"{world.name} offered"
                raise NextstateError(f"{cause} no step to record. Nothing was written.")
        return stats

    def warnings(self, stats: RecordStats) -> list[str]:
        """What a user of the log must know."""
        return [*self._world.warnings, *unsteady_warnings(stats.unsteady)]

    def _play(self, variant: int, turn: int, episodes_left: int) -> Trajectory:
        """Half of the mixed episodes follow the whole solution, and the others leave it early."""
        mixed, seed = self._policy == "mixed", f"record {variant} {turn} {self._seed}"
        lead = self._solutions.get(variant)
        if lead is None:
            lead = [] if self._policy == "random" else self._solve(variant)
            if episodes_left > len(self.variants):
                self._solutions[variant] = lead
        dice = Dice(f"lead {seed}")
        if mixed and dice.below(2):
            lead = lead[: dice.below(len(lead))]
        return EpisodePlayer(
            self._world, variant, self._steps, seed, lead, detours=mixed, stops_at_a_win=True
        ).play()


def _lines(episode: str, rows: list[Transition], test: Exclusion) -> Iterator[LogLine]:
    """If any step has an observation, each line has both of its own, even where they are empty."""
    has_observations = any(row.before.observation or row.after.observation for row in rows)
    for step, row in enumerate(rows):
        line = get_json_based_format(row.shape).store(row)
        if test.shares(row):
            if line.history:  # Each later step would show this one.
                return
            continue
        if has_observations:
            line.observation, line.next_observation = row.before.observation, row.after.observation
        yield structs.replace(line, episode=episode, step=step, state_id=None, history=None)


def _changes(line: LogLine) -> bool:
    if line.state is None and line.next_state is None:
        return bool(line.observation != line.next_observation)
    return bool(line.state != line.next_state)
