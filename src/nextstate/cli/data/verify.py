"""`nextstate data verify`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.data.shared import Source
from nextstate.cli.output import print_json, print_table, print_text
from nextstate.terminal import progress_bar


def command(
    data: Source,
    games: flag.Games = None,
    show: Annotated[int, typer.Option(min=0, help="How many mismatches to describe.")] = 10,
    as_json: flag.AsJson = False,
) -> None:
    """Check that our engine gives each recorded row. The exit status is 1 if any differs.

    Example: nextstate data verify official
    """
    from nextstate.data.stream import stream_rows
    from nextstate.data.verify import verify
    from nextstate.games.registry import given_games

    names = flag.game_list(games)
    rows = stream_rows(data, names)
    with progress_bar("Verifying", None) as advance, redirect_stdout(sys.stderr):
        result = verify(rows, show, advance, given_games(names))
    total, matched = result.rows.total(), result.matched.total()
    by_game = {
        game: {"rows": count, "matched": result.matched[game]}
        for game, count in sorted(result.rows.items())
    }
    if as_json:
        print_json(
            {"rows": total, "matched": matched, "by_game": by_game, "mismatches": result.mismatches}
        )
    else:
        for miss in result.mismatches:
            row = f"{miss.game} {miss.state_id}, {miss.action!r:.200}"
            print_text(f"{miss.place} ({row}): {miss.difference:.1000}")
        if failing := [game for game in by_game if result.matched[game] < result.rows[game]]:
            cells = ([g, f"{result.rows[g]:,}", f"{result.matched[g]:,}"] for g in failing)
            print_table("", ["Game", "Rows", "Matched"], cells)
        print_text(f"{matched:,} of {total:,} rows matched.")
    if matched < total:
        raise typer.Exit(1)
