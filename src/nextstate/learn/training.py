"""Learning many games, from recorded rows or by exploring, one game to a process."""

import pickle
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

from msgspec import structs

from nextstate.errors import NextstateError
from nextstate.learn.exploration.exclusion import Exclusion, Intake
from nextstate.learn.exploration.explore import Explorer
from nextstate.learn.language.model import GameModel
from nextstate.learn.language.predict import Predictor
from nextstate.learn.search.learner import Learner
from nextstate.learn.search.pooling import Pool, borrow, pooled
from nextstate.parallel import rare_collection
from nextstate.processes import spread
from nextstate.state.transition import Row
from nextstate.terminal import progress_bar
from nextstate.worlds.reality import Reality

STAGES = (0.2, 0.45, 0.75)
"""The shares of the budget after which the rules are revised, to steer what is explored next."""
INTERIM_ROUNDS = 2
_BATCH = 500


class Exploration(NamedTuple):
    """The job of learning one game by play."""

    world: Reality
    exclusion: Exclusion
    transitions: int
    variants: int
    seed: int = 0
    record: Callable[[list[Row]], None] | None = None
    """Is shown the rows that are learned from."""
    solver: bool = True
    """Whether the world may be asked for solutions."""

    def run(self) -> GameModel:
        """Explore and learn."""
        explorer = Explorer(
            self.world, self.variants, self.exclusion, self.seed, solver=self.solver
        )
        learner, intake = Learner(self.seed, exploring=True), Intake(self.exclusion)
        explorer.find_wins(self.transitions)
        for share in (*STAGES, 1):
            rows = explorer.rows(max(1, round(share * self.transitions)) - len(learner))
            learner.add(rows, intake)
            if self.record:
                self.record(rows)
            if share < 1:
                learner.revise(INTERIM_ROUNDS)
                explorer.steer(Predictor(learner.model()))
        model = _finished(learner, intake, self.world.name, explorer.excluded)
        return structs.replace(model, steps=explorer.steps)


class Recording:
    """The job of learning one game from rows, which wait compressed until its turn comes."""

    def __init__(self, game: str, exclusion: Exclusion, seed: int = 0) -> None:
        self._game, self._exclusion, self._seed = game, exclusion, seed
        self._batches: list[bytes] = []
        self._waiting: list[Row] = []
        self._excluded = 0

    def add(self, row: Row) -> None:
        """Keep a row, unless its input is excluded."""
        if self._exclusion.holds(row.before, row.action):
            self._excluded += 1
            return
        self._waiting.append(row)
        if len(self._waiting) == _BATCH:
            self._batches.append(zlib.compress(pickle.dumps(self._waiting), 1))
            self._waiting = []

    def rows(self) -> Iterator[Row]:
        """The rows that were kept."""
        for batch in self._batches:
            yield from pickle.loads(zlib.decompress(batch))
        yield from self._waiting

    def run(self) -> GameModel:
        """Learn."""
        learner, intake = Learner(self._seed), Intake(self._exclusion)
        learner.add(self.rows(), intake)
        return _finished(learner, intake, self._game, self._excluded)


class Borrowing(NamedTuple):
    """The job of improving a model that was learned from rows with other games' laws."""

    recording: Recording
    model: GameModel
    pool: Pool

    def run(self) -> GameModel:
        """Borrow."""
        return borrow(self.model, self.recording.rows(), self.pool)


Job = Exploration | Recording | Borrowing


def learn_games(
    jobs: Mapping[str, Job], workers: int | None = 1, progress: bool = True
) -> dict[str, GameModel]:
    """Run each game's job. Games that are learned from rows then borrow from each other."""

    def run_all(label: str, batch: Mapping[str, Job]) -> dict[str, GameModel]:
        models = {}
        results = spread(run_job, batch.values(), workers)
        with progress_bar(label, len(batch), show=progress) as advance, closing(results):
            for name, model in zip(batch, results, strict=True):
                models[name] = model
                advance(1)
        return models

    learned = run_all("Learning games", jobs)
    recordings = {name: job for name, job in jobs.items() if isinstance(job, Recording)}
    if pool := pooled(learned[name] for name in recordings):
        again = {name: Borrowing(job, learned[name], pool) for name, job in recordings.items()}
        learned |= run_all("Comparing games", again)
    return learned


def run_job(job: Job) -> GameModel:
    """A job's `run`, as a function that can be sent to another process."""
    with rare_collection():
        return job.run()


def _finished(learner: Learner, intake: Intake, game: str, excluded: int) -> GameModel:
    if not len(learner):
        raise NextstateError(f"Nothing is left to learn {game} from: every row is excluded.")
    learner.revise()
    return structs.replace(learner.model(), excluded=excluded, training=intake.record())
