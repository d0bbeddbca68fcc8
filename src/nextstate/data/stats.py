"""Counting rows, and what `data stats` shows of a log."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import TaskName
from nextstate.core.tools.calls import tool_name
from nextstate.core.tools.schemas import schema_name
from nextstate.core.tools.verdict import ToolJudge
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling, Repeats
from nextstate.data.log import Log
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table
from nextstate.util.generic import first_few
from nextstate.util.terminal import progress_bar

_MOST_VERBS = 50


@dataclass
class RowCounts:
    """What one world's rows hold: how many have each verb, and are dynamic in each task."""

    rows: int = 0
    verbs: Counter[str] = field(default_factory=Counter)
    dynamic: dict[TaskName, int] = field(default_factory=dict)

    def add(self, row: Transition) -> bool:
        """Count a row, and say whether it is dynamic in task `full`."""
        self.rows += 1
        self.verbs[verb_of(row.action)] += 1
        tasks = row.format.tasks
        found: dict[TaskName, bool]
        if row.acted is None:  # Without phases, `full` judges just what the other tasks do.
            found = {task: row.dynamic(task) for task in tasks if task != "full"}
            found["full"] = any(found.values())
        else:
            found = {task: row.dynamic(task) for task in tasks}
        for task in tasks:
            self.dynamic[task] = self.dynamic.get(task, 0) + found[task]
        return found["full"]


def total_dynamic(worlds: Iterable[Mapping[TaskName, int]]) -> dict[TaskName, int]:
    """The dynamic rows of each task, in all worlds."""
    total: Counter[TaskName] = Counter()
    for dynamic in worlds:
        total.update(dynamic)
    return dict(total)


class ToolStats(Struct):
    """`open` counts the calls whose reply holds a value that no simulator could know."""

    calls: int = 0
    errors: int = 0
    error_share: float = 0
    open: int = 0

    def add(self, judge: ToolJudge) -> None:
        self.calls += 1
        self.errors += judge.fails
        self.error_share = self.errors / self.calls
        self.open += bool(judge.open_values())


class WorldStats(Struct, frozen=True, omit_defaults=True):
    """`actions` counts the rows of the most common of the `verbs`."""

    shape: str
    rows: int
    episodes: int
    verbs: int
    actions: dict[str, int]
    dynamic: dict[TaskName, int]
    ceiling: Ceiling
    random: bool | None
    tools: dict[str, ToolStats] = {}
    """Where replies are judged: each tool that is called or has a schema, the commonest first."""
    open: int | None = None


class LogStats(Result, frozen=True):
    """`best_possible` is the share of rows that a simulator can be sure of, in task `full`.

    `random` is None where too few inputs repeat to tell. `deterministic` says only that no two
    rows conflict.
    """

    games: int
    rows: int
    transitions: int
    episodes: int
    dynamic: dict[TaskName, int]
    deterministic: bool
    random: bool | None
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
        for name, world in self.by_game.items():
            if world.tools:
                yield _tool_table(name, world)
        yield from filter(None, (w.ceiling.in_words(name) for name, w in self.by_game.items()))
        repeated = sum(world.ceiling.repeated for world in self.by_game.values())
        if self.random:
            names = ", ".join(first_few([n for n, w in self.by_game.items() if w.random]))
            yield f"Found to be random: {names}. Runs on it are ranked by the proper score."
        elif not repeated:
            yield "No input comes twice, so the log cannot show whether its world is random."
        elif not any(get_format(world.shape).has_state for world in self.by_game.values()):
            yield "The log has no states, so it cannot show whether its world is random."
        elif self.random is None:
            yield (
                "Too few inputs repeat, or too few of them differ, to tell whether the world is "
                "random. Repeats that change nothing are no evidence."
            )
        elif self.deterministic:
            yield f"Equal inputs have equal outcomes, in all {repeated:,} rows that share one."
        else:
            yield "So few rows conflict that they are taken for slips in the log, not for chance."


def _tool_table(name: str, world: WorldStats) -> Table:
    rows: list[list[Cell]] = [
        [tool, own.calls, own.errors, f"{own.error_share:.0%}" if own.calls else None, own.open]
        for tool, own in list(world.tools.items())[:_MOST_VERBS]
    ]
    note = (
        f"Open rows: {world.open:,} of {world.rows:,}. Their replies hold a value that no "
        "simulator could know."
    )
    if len(world.tools) > len(rows):
        note += f" --json has all {len(world.tools):,} tools."
    header = ["Tool", "Calls", "Errors", "Share of errors", "Open"]
    return Table("tools", f"The tools of {name}", note, header, rows, 1)


def log_stats(log: Log, games: Sequence[str], progress: bool) -> LogStats:
    with progress_bar("Counting", None, show=progress) as advance:
        worlds = {game: _world_stats(log, game, advance) for game in games}
    rows = sum(world.rows for world in worlds.values())
    best = sum(world.ceiling.best for world in worlds.values())
    found = {world.random for world in worlds.values()}
    return LogStats(
        games=len(worlds),
        rows=rows,
        transitions=rows,
        episodes=sum(world.episodes for world in worlds.values()),
        dynamic=total_dynamic(world.dynamic for world in worlds.values()),
        deterministic=best == rows,
        random=True if True in found else None if None in found else False,
        best_possible=best / rows,
        by_game=worlds,
        warnings=log.warnings,
    )


def _world_stats(log: Log, world: str, advance: Callable[[int], None]) -> WorldStats:
    counts, repeats = RowCounts(), Repeats(log.__getitem__)
    tools: dict[str, ToolStats] = defaultdict(ToolStats)
    for row_id in log.ids(world):
        row = log[world, row_id]
        repeats.add((world, row_id), row, counts.add(row))
        if row.judged_on("full") != "state" and (judge := row.tool_judge()):
            tools[tool_name(row.action)].add(judge)
    advance(counts.rows)
    ceiling, random = repeats.settle()
    for schema in log.tools.get(world, ()) if tools else ():
        tools.setdefault(schema_name(schema), ToolStats())
    return WorldStats(
        shape=log.shape(world),
        rows=counts.rows,
        episodes=len(log.episodes(world)),
        verbs=len(counts.verbs),
        actions=dict(counts.verbs.most_common(_MOST_VERBS)),
        dynamic=counts.dynamic,
        ceiling=ceiling,
        random=random,
        tools=dict(sorted(tools.items(), key=lambda item: (-item[1].calls, item[0]))),
        open=sum(own.open for own in tools.values()) if tools else None,
    )
