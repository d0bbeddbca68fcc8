"""`learn`, whose function is called `train`."""

import math
import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from time import time
from typing import Any

from msgspec import Struct, structs

from nextstate.api.calls import (
    Columns,
    Data,
    Names,
    Place,
    check_suffix,
    layout,
    listed,
    live_world,
    public,
    source_file,
    sources,
)
from nextstate.util.errors import NextstateError
from nextstate.util.terminal import tell


class Learned(Struct, frozen=True):
    """What was learned of one game."""

    game: str
    transitions: int
    excluded: int
    rules: int
    steps: int = 0
    """Real steps that exploring took, from which the transitions were chosen."""
    cut_short: bool = False
    """Whether `time_limit` ended the learning."""
    warnings: tuple[str, ...] = ()
    """Doubts about how the data was read, and why the rules are not exact, if they are not."""


@public
def train(
    out: Place,
    *,
    data: Data | None = None,
    games: Names | None = None,
    world: Any = None,
    no_solver: bool = False,
    exclude: Place | Sequence[Data] = (),
    transitions: int | None = None,
    variants: int | None = None,
    time_limit: float | None = None,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
    seed: int = 0,
    workers: int | None = 1,
    progress: bool = True,
) -> list[Learned]:
    """Learn readable rules from `data`, or without it by exploring, and write them to `out`.

    It explores `games` or a live `world`, and with `no_solver` never asks for a solution.
    `workers=None` uses every core; a script that asks for more than one needs the
    `if __name__ == "__main__":` guard of `multiprocessing`.
    """
    from nextstate.data.parts import training_part
    from nextstate.data.source import Source
    from nextstate.learner.jobs import learning_jobs
    from nextstate.learner.model import LearnedModel
    from nextstate.learner.training import Exploration, learn_games

    kept_out = sources(exclude)
    data = None if data is None else training_part(data)
    if data is not None and (transitions or variants):
        raise NextstateError("--transitions and --variants go with --explore, not with --data.")
    if data is not None and (world is not None or no_solver):
        raise NextstateError("--world and --no-solver go with --explore, not with --data.")
    if world is not None and games is not None:
        raise NextstateError("Give either --games or --world.")
    if time_limit is not None and not (isinstance(time_limit, Real) and 0 < time_limit < math.inf):
        raise NextstateError(
            f"--time-limit must be a number of seconds above 0, not {time_limit!r}."
        )
    deadline = None if time_limit is None else time() + time_limit
    _check_destination(path := Path(out), [*kept_out, () if data is None else data])
    check_suffix(out, "JSON", ".json")
    chosen = listed("games", games) if world is None else [live_world(world, shape, unordered)]
    how = layout(columns, shape, unordered)
    if data is None and world is None:
        how.refuse_for("a game")
    builtin = isinstance(data, str) and data == "builtin"
    source = None if data is None or builtin else Source(data, how)
    jobs = learning_jobs(
        source or data,
        chosen,
        kept_out,
        transitions,
        variants,
        seed,
        progress,
        solver=not no_solver,
        layout=how,
    )
    learned = learn_games(jobs, workers, progress, deadline)
    for name, job in jobs.items():
        if record := learned[name].training:
            record = structs.replace(record, without=tuple(map(_name, kept_out)))
            if isinstance(job, Exploration):
                record = record.explored(job.world, job.exclusion.variants(job.world, job.variants))
            else:
                record = structs.replace(record, source=_name(data))
            learned[name] = structs.replace(learned[name], training=record)
    LearnedModel(games=learned).save(path)
    for name, game in learned.items():
        for flaw in game.flaws:
            tell(f"Warning, {name}: {flaw}")
    read = tuple(source.warnings) if source else ()
    return [
        Learned(name, g.rows, g.excluded, g.count_rules(), g.steps, g.cut_short, read + g.flaws)
        for name, g in learned.items()
    ]


def _name(data: Data | None) -> str:
    """Without its folders, since model files get passed on."""
    return Path(data).name if isinstance(data, Place) else "rows"


def _check_destination(out: Path, inputs: list[Data]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after minutes of learning."""
    if out.is_dir():
        raise NextstateError(f"Cannot write {out}: it is a folder. Give the name of a file.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not out.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise NextstateError(f"Cannot write {out}: {folder} is not a folder open to writing.")
    if out.exists() and any(map(out.samefile, filter(None, map(source_file, inputs)))):
        raise NextstateError(f"--out would overwrite the rows in {out}. Name another file.")
