"""From sources of rows, or worlds to explore, to a job for each game."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from nextstate.data.exclusion import Exclusion, exclusions
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.source import Data, Source
from nextstate.envs.registry import open_worlds
from nextstate.learner.model import GameModel
from nextstate.learner.registry import get_view
from nextstate.learner.training import Exploration, Recording
from nextstate.util.terminal import counted

TRANSITIONS = 3000
VARIANTS = 100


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

    def kept_out(name: str, shape: str) -> Exclusion:
        get_view(shape)  # Refuses text before any row is read.
        return excluded(name, shape)

    if data is None:
        sizes = transitions or TRANSITIONS, variants or VARIANTS
        worlds = open_worlds(games).items()
        return {
            name: Exploration(w, kept_out(name, w.shape), *sizes, seed, solver=solver)
            for name, w in worlds
        }
    rows = data.training_rows(games)
    jobs: dict[str, Recording] = {}
    for row in counted("Reading rows", rows, show=progress):
        if row.world not in jobs:
            jobs[row.world] = Recording(row.world, kept_out(row.world, row.shape), seed)
        jobs[row.world].add(row)
    return dict(sorted(jobs.items()))


def with_origin(
    model: GameModel, job: Exploration | Recording, data: Data | None, exclude: Sequence[Data]
) -> GameModel:
    """The model, with what it was and was not learned from in its training record."""
    if not model.training:
        return model
    record = structs.replace(model.training, without=tuple(map(_source_name, exclude)))
    if isinstance(job, Exploration):
        record = record.explored(job.world, job.exclusion.variants(job.world, job.variants))
    else:
        record = structs.replace(record, source=_source_name(data))
    return structs.replace(model, training=record)


def _source_name(data: Data | None) -> str:
    """A file's name without its folders, since model files get passed on."""
    return Path(data).name if isinstance(data, str | Path) else "rows"
