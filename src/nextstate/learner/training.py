"""The jobs that learn a world, from recorded rows or by exploring, and running them in parallel."""

import math
import pickle
import random
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from time import time
from typing import NamedTuple

import msgspec
from msgspec import structs

from nextstate.core.formats.registry import get_format
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion, exclusions
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.record_calls import CallRecorder
from nextstate.data.source import Data, Source
from nextstate.envs.registry import open_worlds
from nextstate.envs.tools.world import ToolWorld
from nextstate.envs.world import World
from nextstate.learner.exploration.explore import Explorer
from nextstate.learner.exploration.sampler import Sampler
from nextstate.learner.learner import Learner
from nextstate.learner.model import GameModel
from nextstate.learner.predictor import predictor_for
from nextstate.learner.proposers.spaces import SPACES
from nextstate.learner.search.pooling import Pool, borrow, pooled
from nextstate.learner.synthesis.learner import ProgramLearner
from nextstate.util.errors import NextstateError
from nextstate.util.parallel import check_stop, rare_collection, until
from nextstate.util.processes import at_once, spread
from nextstate.util.terminal import counted, progress_bar, tell

STAGES = (0.2, 0.45, 0.75)
"""The shares of the budget after which the rules are revised, to steer what is explored next."""
_BATCH = 500
_SHUFFLED_BATCHES = 20
"""How many batches are shuffled together, so that a sample is not all of one episode."""
_FIRST_ROWS = 50
"""Under a time limit, a model of this many rows is learned first, however long that takes."""

Job = Callable[[], GameModel]
TRANSITIONS = 3000
VARIANTS = 100
_CALLS_AN_EPISODE = 30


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

    def run(self) -> GameModel:
        *_, model = self._stages()
        return model

    def first(self) -> tuple[GameModel, bool]:
        """A quick model from few rows, and whether that was already the whole job."""
        count = min(_FIRST_ROWS, self.transitions)
        return self._replace(transitions=count).run(), count == self.transitions

    def improve(self) -> Iterator[GameModel]:
        """An early small model, the interim ones, and lastly that of `run`."""
        if self.transitions * STAGES[0] > 8 * _FIRST_ROWS:
            yield self._replace(transitions=4 * _FIRST_ROWS).run()
        yield from self._stages()

    def _stages(self) -> Iterator[GameModel]:
        world = self.world
        source = Sampler if world.has_chance else Explorer
        explorer = source(world, self.variants, self.exclusion, self.seed, solver=self.solver)
        learner = _learner(world.shape, self.exclusion, self.seed)
        explorer.find_wins(self.transitions)
        for share in (*STAGES, 1):
            rows = explorer.rows(max(1, round(share * self.transitions)) - len(learner))
            learner.add(rows)
            if self.record:
                self.record(rows)
            model = learner.learn(interim=True) if share < 1 else _finished(learner, world.name)
            yield structs.replace(model, excluded=explorer.excluded, steps=explorer.steps)
            explorer.steer(predictor_for(model))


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
        if self._exclusion.holds(row):
            self._excluded += 1
            return
        self.shape = row.shape
        self._size += 1
        self._waiting.append(row)
        if len(self._waiting) == _BATCH:
            self._batches.append(zlib.compress(pickle.dumps(self._waiting), 1))
            self._waiting = []

    def rows(self) -> Iterator[Transition]:
        for batch in self._batches:
            yield from pickle.loads(zlib.decompress(batch))
        yield from self._waiting

    def run(self) -> GameModel:
        return next(self._stages(self.rows(), self._size))

    def first(self) -> tuple[GameModel, bool]:
        """A quick model from few rows, and whether that was already the whole job."""
        return next(self._stages(self._shuffled(), _FIRST_ROWS)), self._size <= _FIRST_ROWS

    def improve(self) -> Iterator[GameModel]:
        """Models of growing samples of the rows, up to all of them."""
        return self._stages(self._shuffled(), 6 * _FIRST_ROWS)

    def _stages(self, rows: Iterator[Transition], count: int) -> Iterator[GameModel]:
        learner = _learner(self.shape, self._exclusion, self._seed)
        while not len(learner) or len(learner) < self._size:
            learner.add(islice(rows, count))
            yield structs.replace(_finished(learner, self._game), excluded=self._excluded)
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

    todo: dict[str, Job] = {name: job.run for name, job in jobs.items()}
    if deadline is not None:
        side_by_side = at_once(len(jobs), workers)
        for done, (name, job) in enumerate(jobs.items()):
            share = min(1, side_by_side / (len(jobs) - done))
            todo[name] = partial(_time_limited, job, deadline, share)
    learned = run_all("Learning", todo)
    recordings = {
        name: job
        for name, job in jobs.items()
        if isinstance(job, Recording)
        and job.shape in SPACES
        and SPACES[job.shape].shares_laws
        and not learned[name].cut_short
    }
    if pool := pooled(learned[name] for name in recordings):
        again = {
            name: partial(_borrowed, job, learned[name], pool, deadline)
            for name, job in recordings.items()
        }
        learned |= run_all("Comparing games", again)
    return learned


def run_job(job: Job) -> GameModel:
    """Run a job, with the garbage collector mostly off."""
    with rare_collection():
        return job()


def _time_limited(job: Exploration | Recording, deadline: float, share: float) -> GameModel:
    """The job's model, or else the largest that it finished in its `share` of the time left."""
    end = deadline - (1 - share) * (deadline - time())
    best, is_complete = job.first()
    if is_complete:
        return best
    with until(end):
        check_stop()
        for model in job.improve():
            best = model if model.rows > best.rows else best
        return model
    return structs.replace(best, cut_short=True)


def _borrowed(job: Recording, model: GameModel, pool: Pool, deadline: float | None) -> GameModel:
    if deadline is not None and time() > deadline:
        return structs.replace(model, cut_short=True)
    return borrow(model, job.rows(), pool)


def _learner(shape: str, exclusion: Exclusion, seed: int) -> Learner | ProgramLearner:
    return (Learner if shape in SPACES else ProgramLearner)(shape, exclusion, seed)


def _finished(learner: Learner | ProgramLearner, game: str) -> GameModel:
    if not len(learner):
        raise NextstateError(f"Nothing is left to learn {game} from: every row is excluded.")
    return learner.learn()


def learning_jobs(
    data: Source | None,
    games: Sequence[object] | None,
    exclude: Sequence[Data],
    transitions: int | None,
    variants: int | None,
    seed: int,
    progress: bool,
    *,
    solver: bool = True,
    layout: Layout = AS_IT_IS,
) -> dict[str, Exploration] | dict[str, Recording]:
    """Without `data`, each game is explored."""
    excluded = exclusions(exclude, games, layout)

    def kept_out(name: str, shape: str, has_replies: bool = False) -> Exclusion:
        if not (has_replies or get_format(shape).has_state):
            raise NextstateError(
                "The learner needs states, as facts or JSON, or tool calls, and this log has only "
                "text. If it has states under other names, give --columns state=NAME."
            )
        return excluded(name, shape)

    if data is None:
        sizes = transitions or TRANSITIONS, variants or VARIANTS
        worlds = open_worlds(games).items()
        for _, world in worlds:
            if world.has_real_tools:
                raise NextstateError(f"{world.name} has real tools: give it as --world.")
        return {
            name: Exploration(w, kept_out(name, w.shape), *sizes, seed, solver=solver)
            for name, w in worlds
        }
    rows = data.training_rows(games)
    jobs: dict[str, Recording] = {}
    for row in counted("Reading rows", rows, show=progress):
        if row.world not in jobs:
            jobs[row.world] = Recording(
                row.world, kept_out(row.world, row.shape, bool(row.criteria)), seed
            )
        jobs[row.world].add(row)
    return dict(sorted(jobs.items()))


def explore_tools(
    world: ToolWorld,
    transitions: int | None,
    variants: int | None,
    policy: str,
    seed: int,
    deadline: float | None,
    progress: bool,
) -> list[object]:
    """The rows of plain episodes of made-up calls. They take at most half of any time left."""
    wanted, rows = transitions or TRANSITIONS, list[object]()
    end = math.inf if deadline is None else (time() + deadline) / 2
    chosen = world.first_variants(variants or VARIANTS)
    recorder = CallRecorder(world, chosen, _CALLS_AN_EPISODE, policy, seed, Exclusion())
    with closing(recorder.lines(None, lambda _: None)) as lines:
        for line in counted("Calling", islice(lines, wanted), wanted, show=progress):
            rows.append(msgspec.to_builtins(line))
            if time() > end:
                break
    for warning in recorder.warnings():
        tell(f"Warning: {warning}")
    return rows


def with_origin(
    model: GameModel, job: Exploration | Recording, data: Sequence[Data], exclude: Sequence[Data]
) -> GameModel:
    """The model, with what it was and was not learned from in its training record."""
    assert model.training
    record = structs.replace(model.training, without=tuple(map(_source_name, exclude)))
    if isinstance(job, Exploration):
        record = record.explored(job.world, job.exclusion.variants(job.world, job.variants))
    else:
        record = structs.replace(record, source=" + ".join(map(_source_name, data)))
    return structs.replace(model, training=record)


def _source_name(data: Data) -> str:
    """A file's name without its folders, since model files get passed on."""
    return Path(data).name if isinstance(data, str | Path) else "rows"
