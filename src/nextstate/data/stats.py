"""The size and shape of a set of rows, as in the paper's Table 1."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

from nextstate.data.strata import verb_of
from nextstate.data.stream import Found
from nextstate.games.registry import builtin_names
from nextstate.state.values import TASKS, Task

LEFT_OUT_OF_TABLE_1 = "wash-clothes"


@dataclass(frozen=True)
class Table1:
    """Table 1. Objects a state is a mean over rows; the other means are over games."""

    games: int
    transitions: int
    transitions_per_game: float
    verbs_per_game: float
    object_types_per_game: float
    objects_per_state: float


PUBLISHED = Table1(31, 76_369, 2463.5, 7.4, 5.5, 10.4)
"""Wang et al. (ACL 2024), Table 1."""


@dataclass
class GameCounts:
    """What one game's rows hold. `official` says that all are of variant 0, and none of a walk."""

    rows: int = 0
    objects: int = 0
    verbs: set[str] = field(default_factory=set)
    types: set[str] = field(default_factory=set)
    dynamic: Counter[Task] = field(default_factory=Counter)
    official: bool = True


def tally(
    rows: Iterable[Found], advance: Callable[[int], None] = lambda _: None
) -> dict[str, GameCounts]:
    """Count rows by game."""
    found: dict[str, GameCounts] = defaultdict(GameCounts)
    for row, _, official in rows:
        advance(1)
        game = found[row.game]
        game.rows += 1
        game.objects += len(row.before.objects)
        game.verbs.add(verb_of(row.action))
        game.types.update([item.type for item in row.before.objects])
        game.official &= official
        for task in TASKS:
            game.dynamic[task] += row.dynamic(task)
    return dict(sorted(found.items()))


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
