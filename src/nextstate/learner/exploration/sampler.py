"""`Sampler`: plain episodes of a world with chance, whose rows show its true odds."""

from msgspec import structs

from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.trajectories import EpisodePlayer
from nextstate.envs.world import World
from nextstate.learner.exploration.explore import PATIENCE
from nextstate.learner.forecast import Predictor

_STEPS = 50


class Sampler:
    """It takes the place of an `Explorer`, whose choice of rare rows would distort the odds."""

    def __init__(
        self, world: World, variants: int, exclusion: Exclusion, seed: int, *, solver: bool
    ) -> None:
        self.excluded = self.steps = self._episodes = 0
        self._world, self._exclusion, self._seed, self._solver = world, exclusion, seed, solver
        self._variants = exclusion.variants(world, variants)

    def find_wins(self, rows: int) -> None:
        """No win is searched for."""

    def steer(self, predictor: Predictor) -> None:
        """Play does not depend on the rules."""

    def rows(self, count: int) -> list[Transition]:
        """The steps of new episodes: fewer, if nearly all are excluded."""
        rows: list[Transition] = []
        last_found = self.steps
        while len(rows) < count and self.steps - last_found < PATIENCE:
            for row in self._play(min(_STEPS, count - len(rows))):
                self.steps += 1
                if self._exclusion.holds(row):
                    self.excluded += 1
                else:
                    rows.append(structs.replace(row, id=self.steps, episode=str(self._episodes)))
                    last_found = self.steps
        return rows

    def _play(self, steps: int) -> list[Transition]:
        turn, place = divmod(self._episodes, len(self._variants))
        world, variant = self._world, self._variants[place]
        self._episodes += 1
        lead = world.solution(variant) if self._solver and turn % 2 == 0 else []
        seed = f"learn {variant} {turn} {self._seed}"
        episode = EpisodePlayer(world, variant, steps, seed, lead, stops_at_a_win=True).play()
        return [row.without_memory() for row in episode.transitions]
