"""Learning many games, from recorded rows or by exploring, one game to a process."""

import pickle
import random
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from time import time
from typing import NamedTuple

from msgspec import structs

from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.world import World
from nextstate.learner.exploration.explore import Explorer
from nextstate.learner.learner import Learner
from nextstate.learner.model import GameModel
from nextstate.learner.predictor import Predictor
from nextstate.learner.record import TrainingRecorder
from nextstate.learner.registry import get_space
from nextstate.learner.search.pooling import Pool, borrow, pooled
from nextstate.util.errors import NextstateError
from nextstate.util.parallel import check_stop, rare_collection, until
from nextstate.util.processes import at_once, spread
from nextstate.util.terminal import progress_bar

STAGES = (0.2, 0.45, 0.75)
"""The shares of the budget after which the rules are revised, to steer what is explored next."""
INTERIM_ROUNDS = 2
_BATCH = 500
_MIXED = 20
"""So many batches are shuffled together, for a sample that is not all of one episode."""
_FEWEST = 50
"""The rows of the first model under a time limit, which is learned however long that takes."""

Report = Callable[[GameModel], None]
"""Is shown each model on the way."""


class Exploration(NamedTuple):
    """The job of learning one game by play."""

    world: World
    exclusion: Exclusion
    transitions: int
    variants: int
    seed: int = 0
    record: Callable[[list[Transition]], None] | None = None
    """Is shown the rows that are learned from."""
    solver: bool = True
    """Whether the world may be asked for solutions."""

    def run(self, report: Report | None = None) -> GameModel:
        """Explore and learn."""
        explorer = Explorer(
            self.world, self.variants, self.exclusion, self.seed, solver=self.solver
        )
        learner, recorder = (
            Learner(self.world.shape, self.seed),
            TrainingRecorder(self.exclusion),
        )
        explorer.find_wins(self.transitions)
        for share in (*STAGES, 1):
            rows = explorer.rows(max(1, round(share * self.transitions)) - len(learner))
            learner.add(rows, recorder)
            if self.record:
                self.record(rows)
            if share < 1:
                learner.revise(INTERIM_ROUNDS)
                explorer.steer(Predictor(model := learner.model()))
                if report:
                    counts = {"excluded": explorer.excluded, "steps": explorer.steps}
                    report(structs.replace(model, training=recorder.record(), **counts))
        model = _finished(learner, recorder, self.world.name, explorer.excluded)
        return structs.replace(model, steps=explorer.steps)

    def first(self) -> tuple[GameModel, bool]:
        """A quick model, and whether it is the whole job's."""
        fewest = min(_FEWEST, self.transitions)
        return self._replace(transitions=fewest).run(), fewest == self.transitions

    def improve(self, report: Report) -> GameModel:
        """The model of `run`, with smaller ones on the way."""
        if self.transitions * STAGES[0] > 8 * _FEWEST:
            report(self._replace(transitions=4 * _FEWEST).run())
        return self.run(report)


class Recording:
    """The job of learning one game from rows, which wait compressed until its turn comes."""

    def __init__(self, game: str, exclusion: Exclusion, seed: int = 0) -> None:
        self._game, self._exclusion, self._seed = game, exclusion, seed
        self._batches: list[bytes] = []
        self._waiting: list[Transition] = []
        self._excluded = self._size = 0
        self.shape = "objects"

    def add(self, row: Transition) -> None:
        """Keep a row, unless its input is excluded."""
        if self._exclusion.holds(row.before, row.action):
            self._excluded += 1
            return
        self.shape, self._size = row.shape, self._size + 1
        self._waiting.append(row)
        if len(self._waiting) == _BATCH:
            self._batches.append(zlib.compress(pickle.dumps(self._waiting), 1))
            self._waiting = []

    def rows(self) -> Iterator[Transition]:
        """The rows that were kept."""
        for batch in self._batches:
            yield from pickle.loads(zlib.decompress(batch))
        yield from self._waiting

    def run(self) -> GameModel:
        """Learn."""
        return next(self._stages(self.rows(), self._size))

    def first(self) -> tuple[GameModel, bool]:
        """A quick model, and whether it has all the rows."""
        return next(self._stages(self._shuffled(), _FEWEST)), self._size <= _FEWEST

    def improve(self, report: Report) -> GameModel:
        """Learn from ever more of the rows, up to all."""
        for model in self._stages(self._shuffled(), 6 * _FEWEST):
            report(model)
        return model

    def _stages(self, rows: Iterator[Transition], count: int) -> Iterator[GameModel]:
        learner, recorder = Learner(self.shape, self._seed), TrainingRecorder(self._exclusion)
        while not len(learner) or len(learner) < self._size:
            learner.add(islice(rows, count), recorder)
            yield _finished(learner, recorder, self._game, self._excluded)
            count = 3 * len(learner)

    def _shuffled(self) -> Iterator[Transition]:
        rng, rows = random.Random(self._seed), list(self._waiting)
        batches = rng.sample(self._batches, len(self._batches))
        for start in range(0, len(batches) or 1, _MIXED):
            for batch in batches[start : start + _MIXED]:
                rows += pickle.loads(zlib.decompress(batch))
            rng.shuffle(rows)
            yield from rows
            rows = []


class Limited(NamedTuple):
    """A job that may take a `share` of the time that is left until a `deadline`."""

    job: Exploration | Recording
    deadline: float
    share: float

    def run(self) -> GameModel:
        """The job's model, or else the one with the most rows that was finished in time."""
        end = self.deadline - (1 - self.share) * (self.deadline - time())
        model, whole = self.job.first()
        if whole:
            return model
        models = [model]
        with until(end):
            check_stop()
            return self.job.improve(models.append)
        return structs.replace(max(models, key=lambda each: each.rows), cut_short=True)


class Borrowing(NamedTuple):
    """The job of improving a model that was learned from rows with other games' laws."""

    recording: Recording
    model: GameModel
    pool: Pool
    deadline: float | None = None

    def run(self) -> GameModel:
        """Borrow."""
        if self.deadline is not None and time() > self.deadline:
            return structs.replace(self.model, cut_short=True)
        return borrow(self.model, self.recording.rows(), self.pool)


Job = Exploration | Recording | Limited | Borrowing


def learn_games(
    jobs: Mapping[str, Exploration | Recording],
    workers: int | None = 1,
    progress: bool = True,
    deadline: float | None = None,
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

    todo: dict[str, Job] = dict(jobs)
    if deadline is not None:
        side_by_side = at_once(len(jobs), workers)
        for done, (name, job) in enumerate(jobs.items()):
            todo[name] = Limited(job, deadline, min(1, side_by_side / (len(jobs) - done)))
    learned = run_all("Learning games", todo)
    recordings = {
        name: job
        for name, job in jobs.items()
        if isinstance(job, Recording)
        and get_space(job.shape).shares_laws
        and not learned[name].cut_short
    }
    if pool := pooled(learned[name] for name in recordings):
        again = {
            name: Borrowing(job, learned[name], pool, deadline) for name, job in recordings.items()
        }
        learned |= run_all("Comparing games", again)
    return learned


def run_job(job: Job) -> GameModel:
    """A job's `run`, as a function that can be sent to another process."""
    with rare_collection():
        return job.run()


def _finished(learner: Learner, recorder: TrainingRecorder, game: str, excluded: int) -> GameModel:
    if not len(learner):
        raise NextstateError(f"Nothing is left to learn {game} from: every row is excluded.")
    learner.revise()
    return structs.replace(learner.model(), excluded=excluded, training=recorder.record())
