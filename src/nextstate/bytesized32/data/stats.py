"""The size and shape of a set of rows, as in the paper's Table 1."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import TypedDict

from msgspec import structs

from nextstate.bytesized32.games.registry import builtin_names
from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.transition import Transition
from nextstate.data.stats import RowCounts, total_dynamic
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table

LEFT_OUT_OF_TABLE_1 = "wash-clothes"
_NAMES = (
    "Games", "Transitions", "Transitions a game", "Verbs a game", "Object types a game",
    "Objects a state",
)  # fmt: skip


class Table1(Result, frozen=True):
    """Table 1. Objects a state is a mean over rows; the other means are over games."""

    games: int
    transitions: int
    transitions_per_game: float
    verbs_per_game: float
    object_types_per_game: float
    objects_per_state: float


PUBLISHED = Table1(31, 76_369, 2463.5, 7.4, 5.5, 10.4)
"""Wang et al. (ACL 2024), Table 1."""


class GameStats(TypedDict):
    transitions: int
    verbs: int
    object_types: int
    objects_per_state: float
    dynamic: dict[TaskName, int]


class Stats(Table1, frozen=True):
    """The figures of all the rows. `table_1` is for the paper's 31 games, if they are all there."""

    rows: int
    dynamic: dict[TaskName, int]
    table_1: Table1 | None
    published: Table1 | None
    by_game: dict[str, GameStats]

    def blocks(self) -> Iterator[Block]:
        rows: list[list[Cell]] = []
        for name, game in self.by_game.items():
            counts = game["transitions"], game["verbs"], game["object_types"]
            objects = _cell(game["objects_per_state"])
            rows.append([name, *counts, objects, *game["dynamic"].values()])
        header = ["Game", "Rows", "Verbs", "Types", "Objects", *TASKS]
        yield Table("games", "By game, with the dynamic rows of each task", "", header, rows)
        named = {"All rows": self, "The paper's games": self.table_1, "Published": self.published}
        columns = {name: structs.astuple(figures) for name, figures in named.items() if figures}
        rows = [[name, *map(_cell, r)] for name, *r in zip(_NAMES, *columns.values(), strict=False)]
        yield Table("table-1", "Table 1", "", ["", *columns], rows)
        if self.table_1:
            yield (
                f"The paper leaves out {LEFT_OUT_OF_TABLE_1}. It crawls the authors' walkthroughs "
                "(--paths); other paths give other figures."
            )


@dataclass
class GameCounts(RowCounts):
    """What one game's rows hold. `official` says that all are of variant 0, and none of a walk."""

    objects: int = 0
    types: set[str] = field(default_factory=set)
    official: bool = True


def tally(rows: Iterable[tuple[Transition, bool]]) -> dict[str, GameCounts]:
    """Count rows by game. Each comes with whether it is `official`."""
    games: dict[str, GameCounts] = defaultdict(GameCounts)
    for row, official in rows:
        game = games[row.world]
        game.add(row)
        game.objects += len(row.before.state.objects)
        game.types.update([item.type for item in row.before.state.objects])
        game.official &= official
    return dict(sorted(games.items()))


def summarize(games: Collection[GameCounts]) -> Table1:
    """Table 1 for one or more games."""
    rows = sum(game.rows for game in games)
    return Table1(
        len(games),
        rows,
        rows / len(games),
        fmean(len(game.verbs) for game in games),
        fmean(len(game.types) for game in games),
        sum(game.objects for game in games) / rows,
    )


def table_1(games: Mapping[str, GameCounts]) -> Table1 | None:
    """The figures for the paper's 31 games, if all are there, crawled as the paper crawls them."""
    counted = [games.get(name) for name in builtin_names() if name != LEFT_OUT_OF_TABLE_1]
    comparable = [game for game in counted if game and game.official]
    return summarize(comparable) if len(comparable) == PUBLISHED.games else None


def game_stats(rows: Iterable[tuple[Transition, bool]]) -> Stats:
    games = tally(rows)
    by_game = {
        name: GameStats(
            transitions=game.rows,
            verbs=len(game.verbs),
            object_types=len(game.types),
            objects_per_state=game.objects / game.rows,
            dynamic=game.dynamic,
        )
        for name, game in games.items()
    }
    whole, paper = summarize(games.values()), table_1(games)
    return Stats(
        **structs.asdict(whole),
        rows=whole.transitions,
        dynamic=total_dynamic(game.dynamic for game in games.values()),
        table_1=paper,
        published=PUBLISHED if paper else None,
        by_game=by_game,
    )


def _cell(value: float) -> Cell:
    return value if isinstance(value, int) else f"{value:,.1f}"
