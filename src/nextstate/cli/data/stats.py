"""`nextstate data stats`."""

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

from nextstate.cli import options as flag
from nextstate.cli.data.shared import Source
from nextstate.cli.output import print_json, print_table, print_text
from nextstate.terminal import progress_bar

if TYPE_CHECKING:
    from nextstate.data.stats import Table1

_FIGURES = (
    "Games",
    "Transitions",
    "Transitions a game",
    "Verbs a game",
    "Object types a game",
    "Objects a state",
)


def command(data: Source, games: flag.Games = None, as_json: flag.AsJson = False) -> None:
    """Count rows, verbs and objects, as the paper's Table 1 does.

    Example: nextstate data stats rows.jsonl
    """
    from nextstate.data.stats import LEFT_OUT_OF_TABLE_1, PUBLISHED, summarize, table_1, tally
    from nextstate.data.stream import stream_rows
    from nextstate.state.values import TASKS

    rows = stream_rows(data, flag.game_list(games))
    with progress_bar("Counting", None) as advance:
        tallies = tally(rows, advance)
    whole, paper = summarize(tallies.values()), table_1(tallies)
    by_game: dict[str, dict[str, Any]] = {
        name: {
            "transitions": game.rows,
            "verbs": len(game.verbs),
            "object_types": len(game.types),
            "objects_per_state": game.objects / game.rows,
            "dynamic": {task: game.dynamic[task] for task in TASKS},
        }
        for name, game in tallies.items()
    }
    if as_json:
        dynamic = {task: sum(game.dynamic[task] for game in tallies.values()) for task in TASKS}
        beside = {"table_1": paper, "published": paper and PUBLISHED, "by_game": by_game}
        print_json({"rows": whole.transitions, **asdict(whole), "dynamic": dynamic, **beside})
        return
    header = ["Game", "Rows", "Verbs", "Types", "Objects", *TASKS]
    cells = (
        [name, *map(_shown, [*counts, *dynamic.values()])]
        for name, game in by_game.items()
        for *counts, dynamic in [game.values()]
    )
    print_table("By game, with the dynamic rows of each task", header, cells)
    columns: dict[str, Table1] = {"All rows": whole}
    if paper:
        columns |= {"The paper's games": paper, "Published": PUBLISHED}
    figures = zip(_FIGURES, *map(astuple, columns.values()), strict=True)
    print_table("Table 1", ["", *columns], ([name, *map(_shown, rest)] for name, *rest in figures))
    if paper:
        print_text(
            f"The paper leaves out {LEFT_OUT_OF_TABLE_1}. It crawls the authors' walkthroughs "
            "(--paths); other paths give other figures."
        )


def _shown(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
