"""From sources of rows, or worlds to explore, to a job for each game."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from nextstate.data.builtin import TEST_VARIANTS, builtin_rows
from nextstate.data.logs.columns import AS_IT_IS, Layout
from nextstate.data.source import Data, Source
from nextstate.data.stream import stream_rows
from nextstate.errors import NextstateError
from nextstate.learn.exploration.exclusion import Exclusion
from nextstate.learn.search.step_learner import learner_for
from nextstate.learn.training import Exploration, Recording
from nextstate.state.shapes import kind_of
from nextstate.state.transition import Row
from nextstate.terminal import counted, tell
from nextstate.worlds.registry import find_world, games_of, given_worlds, open_worlds

TRANSITIONS = 3000
VARIANTS = 100


def learning_jobs(
    data: Data | None,
    games: Sequence[Any] | None,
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
        learner_for(shape)  # Refuses text before any row is read.
        return excluded(name, shape)

    if data is None:
        sizes = transitions or TRANSITIONS, variants or VARIANTS
        worlds = open_worlds(games).items()
        return {
            name: Exploration(w, kept_out(name, w.shape), *sizes, seed, solver=solver)
            for name, w in worlds
        }
    rows: Iterable[Row] = (
        builtin_rows(games_of(open_worlds(games)))
        if isinstance(data, str) and data == "builtin"
        else (found.row for found in stream_rows(data, games, layout))
    )
    jobs: dict[str, Recording] = {}
    for row in counted("Reading rows", rows, show=progress):
        if row.game not in jobs:
            jobs[row.game] = Recording(row.game, kept_out(row.game, row.shape), seed)
        jobs[row.game].add(row)
    return dict(sorted(jobs.items()))


def exclusions(
    exclude: Sequence[Data], games: Sequence[Any] | None, layout: Layout
) -> Callable[[str, str], Exclusion]:
    """What `--exclude` keeps out of a world, given its name and shape."""
    given, recorded = given_worlds(games), defaultdict[str, Exclusion](Exclusion)
    sources = [Source(source, layout, lax=True) for source in exclude if source != "builtin"]
    kinds = {"objects"} if "builtin" in exclude else set()
    for source in sources:
        kinds.update(map(kind_of, source.log.shapes.values()) if source.log else ["objects"])
        for row, _, _ in () if source.log else stream_rows(source):
            recorded[row.game].add(row)

    @cache
    def logged(shape: str) -> Exclusion:
        """A log's worlds may go by the name of its file, so its rows count in every world."""
        rows = (row for source in sources for row in source.log or ())
        return Exclusion((row for row in rows if kind_of(row.shape) == kind_of(shape)), shape)

    def kept_out(name: str, shape: str) -> Exclusion:
        if exclude and kind_of(shape) not in kinds:
            raise NextstateError(
                f"--exclude would keep nothing out of {name}, which has the shape "
                f"{kind_of(shape)}: its rows have {' and '.join(sorted(kinds))}."
            )
        if shape != "objects":
            return logged(shape)
        if "builtin" in exclude:
            if (world := find_world(name, given)) is None:
                tell(f"Note: --exclude builtin does nothing for {name}: give --games its file.")
            for row in builtin_rows(games_of({name: world} if world else {})):
                recorded[name].add(row)
            if world and world.varies:
                recorded[name].add_variants(world, TEST_VARIANTS)
        return recorded[name]

    return kept_out
