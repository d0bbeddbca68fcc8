"""`nextstate data crawl`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.data.shared import OutFile, game_files, writing
from nextstate.cli.output import print_json, print_text
from nextstate.errors import NextstateError
from nextstate.terminal import progress_bar, tell


def command(
    out: OutFile,
    games: flag.Games = None,
    variants: flag.Variants = 1,
    paths: Annotated[
        Path | None,
        typer.Option(
            help="JSON with each game's commands, to follow in variant 0 for the solver's."
        ),
    ] = None,
    walks: Annotated[int, typer.Option(min=0, help="Random walks to add in each variant.")] = 0,
    steps: Annotated[int, typer.Option(min=1, max=1000, help="The rows of one walk.")] = 20,
    only_walks: Annotated[
        bool, typer.Option("--only-walks", help="Leave out the crawl along the path.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The seed of the walks.")] = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Processes. By default, one for each core.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")
    ] = None,
    as_json: flag.AsJson = False,
) -> None:
    """Make rows: from each state on a winning path, try every command once.

    Example: nextstate data crawl --games boil-water --variants 10 --walks 5 --out rows.jsonl.gz
    """
    from nextstate.data.crawl import CrawlPlan, crawl
    from nextstate.data.walkthroughs import games_with_paths, read_walkthroughs
    from nextstate.games.registry import select_games

    if only_walks and not walks:
        raise NextstateError("--only-walks needs --walks N.")
    if ray is not None and workers is not None:
        raise NextstateError("--ray uses every core of the cluster: leave out --workers.")
    names = flag.game_list(games)
    given = read_walkthroughs(paths) if paths else {}
    chosen = games_with_paths(paths, given, names) if paths else select_games(names)
    plan = CrawlPlan(variants, given, not only_walks, walks, steps, seed)
    with writing([out], [paths, *game_files(names)]), progress_bar("Crawling", None) as advance:
        totals = crawl(chosen, out, plan, workers=workers, ray=ray, advance=advance)
    for name, total in totals.items():
        if odd := total.unknown_commands:
            first = f"{odd[0]!r:.200}"
            tell(f"Note: {name} does not know {len(odd)} of its path's commands, first {first}.")
        if total.hidden_states:
            tell(f"Note: {name} has hidden memory in {total.hidden_states} states, now left out.")
    by_game = {name: total.rows for name, total in totals.items()}
    rows = sum(by_game.values())
    if as_json:
        print_json({"rows": rows, "out": str(out), "by_game": by_game})
    else:
        print_text(f"Wrote {rows:,} rows to {out}.")
