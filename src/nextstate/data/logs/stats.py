"""What a log holds, and how far any simulator could be right about it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling, ceiling
from nextstate.data.log import Log
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table
from nextstate.util.terminal import progress_bar

_MOST_VERBS = 50


class WorldStats(Struct, frozen=True):
    """`actions` counts the rows of the commonest of the `verbs`."""

    shape: str
    rows: int
    episodes: int
    verbs: int
    actions: dict[str, int]
    dynamic: dict[TaskName, int]
    ceiling: Ceiling


class LogStats(Result, frozen=True):
    """`best_possible` is the share of rows that a simulator can be sure of, in task `full`."""

    games: int
    rows: int
    transitions: int
    episodes: int
    dynamic: dict[TaskName, int]
    deterministic: bool
    best_possible: float
    by_game: dict[str, WorldStats]
    warnings: list[str]

    def blocks(self) -> Iterator[Block]:
        rows: list[list[Cell]] = [
            [name, w.shape, w.rows, w.episodes, w.verbs, *map(w.dynamic.get, self.dynamic)]
            for name, w in self.by_game.items()
        ]
        header = ["World", "Shape", "Rows", "Episodes", "Verbs", *self.dynamic]
        yield Table("worlds", "By world, with the dynamic rows of each task", "", header, rows, 2)
        yield from filter(None, (w.ceiling.in_words(name) for name, w in self.by_game.items()))
        repeated = sum(world.ceiling.repeated for world in self.by_game.values())
        if self.deterministic and repeated:
            yield f"Equal inputs have equal outcomes, in all {repeated:,} rows that share one."
        elif self.deterministic:
            yield "No input comes twice, so the log cannot show whether its world is random."


def log_stats(log: Log, games: Sequence[str], progress: bool) -> LogStats:
    """Count the rows of some worlds."""
    with progress_bar("Counting", None, show=progress) as advance:
        worlds = {}
        for game in games:
            worlds[game] = _world(log, game)
            advance(worlds[game].rows)
    dynamic: Counter[TaskName] = Counter()
    for world in worlds.values():
        dynamic.update(world.dynamic)
    rows = sum(world.rows for world in worlds.values())
    best = sum(world.ceiling.best for world in worlds.values())
    episodes = sum(world.episodes for world in worlds.values())
    return LogStats(
        len(worlds),
        rows,
        rows,
        episodes,
        dict(dynamic),
        best == rows,
        best / rows,
        worlds,
        log.warnings,
    )


def _world(log: Log, game: str) -> WorldStats:
    verbs: Counter[str] = Counter()
    dynamic = dict.fromkeys(get_format(log.shapes[game]).tasks, 0)

    def counting() -> Iterator[tuple[str, int]]:
        for number in log.ids(game):
            row: Transition = log[game, number]
            verbs[verb_of(row.action)] += 1
            for task in dynamic:
                dynamic[task] += row.dynamic(task)
            yield game, number

    limit = ceiling(counting(), log.__getitem__)
    common = dict(verbs.most_common(_MOST_VERBS))
    episodes = len(log.episodes(game))
    return WorldStats(log.shapes[game], limit.rows, episodes, len(verbs), common, dynamic, limit)
