"""The jobs that learn a world, from recorded rows or by exploring, and running them in parallel."""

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
_SHUFFLED_BATCHES = 20
"""How many batches are shuffled together, so that a sample is not all of one episode."""
_FIRST_ROWS = 50
"""Under a time limit, a model of this many rows is learned first, however long that takes."""

Report = Callable[[GameModel], None]
"""Is called with each interim model."""


class Exploration(NamedTuple):
    """The job of learning one world by playing it."""

    world: World
    exclusion: Exclusion
    transitions: int
    variants: int
    seed: int = 0
    record: Callable[[list[Transition]], None] | None = None
    """Is called with the rows that are learned from."""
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
                model = learner.model()
                explorer.steer(Predictor(model))
                if report:
                    report(
                        structs.replace(
                            model,
                            training=recorder.record(),
                            excluded=explorer.excluded,
                            steps=explorer.steps,
                        )
                    )
        model = _finished(learner, recorder, self.world.name, explorer.excluded)
        return structs.replace(model, steps=explorer.steps)

    def first(self) -> tuple[GameModel, bool]:
        """A quick model from few rows, and whether that was already the whole job."""
        count = min(_FIRST_ROWS, self.transitions)
        return self._replace(transitions=count).run(), count == self.transitions

    def improve(self, report: Report) -> GameModel:
        """As `run`, and reports an early small model too."""
        if self.transitions * STAGES[0] > 8 * _FIRST_ROWS:
            report(self._replace(transitions=4 * _FIRST_ROWS).run())
        return self.run(report)


class Recording:
    """The job of learning one world from rows, which are kept compressed until it runs."""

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
        self.shape = row.shape
        self._size += 1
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
        """Learn from all rows."""
        return next(self._stages(self.rows(), self._size))

    def first(self) -> tuple[GameModel, bool]:
        """A quick model from few rows, and whether that was already the whole job."""
        return next(self._stages(self._shuffled(), _FIRST_ROWS)), self._size <= _FIRST_ROWS

    def improve(self, report: Report) -> GameModel:
        """Learn from growing samples of the rows, up to all of them."""
        for model in self._stages(self._shuffled(), 6 * _FIRST_ROWS):
            report(model)
        return model

    def _stages(self, rows: Iterator[Transition], count: int) -> Iterator[GameModel]:
        learner, recorder = Learner(self.shape, self._seed), TrainingRecorder(self._exclusion)
        while not len(learner) or len(learner) < self._size:
            learner.add(islice(rows, count), recorder)
            yield _finished(learner, recorder, self._game, self._excluded)
            count = 3 * len(learner)

    def _shuffled(self) -> Iterator[Transition]:
        rng = random.Random(self._seed)
        rows = list(self._waiting)
        batches = rng.sample(self._batches, len(self._batches))
        for start in range(0, len(batches) or 1, _SHUFFLED_BATCHES):
            for batch in batches[start : start + _SHUFFLED_BATCHES]:
                rows += pickle.loads(zlib.decompress(batch))
            rng.shuffle(rows)
            yield from rows
            rows = []


class TimeLimited(NamedTuple):
    """A job that may take a `share` of the time that is left until a `deadline`."""

    job: Exploration | Recording
    deadline: float
    share: float

    def run(self) -> GameModel:
        """The job's model, or else the one with the most rows that was finished in time."""
        end = self.deadline - (1 - self.share) * (self.deadline - time())
        model, is_complete = self.job.first()
        if is_complete:
            return model
        models = [model]
        with until(end):
            check_stop()
            return self.job.improve(models.append)
        return structs.replace(max(models, key=lambda each: each.rows), cut_short=True)


class Borrowing(NamedTuple):
    """The job of improving a game's model with other games' laws: see `pooling`."""

    recording: Recording
    model: GameModel
    pool: Pool
    deadline: float | None = None

    def run(self) -> GameModel:
        if self.deadline is not None and time() > self.deadline:
            return structs.replace(self.model, cut_short=True)
        return borrow(self.model, self.recording.rows(), self.pool)


Job = Exploration | Recording | TimeLimited | Borrowing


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
            todo[name] = TimeLimited(job, deadline, min(1, side_by_side / (len(jobs) - done)))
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
