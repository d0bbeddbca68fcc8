"""`nextstate learn`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_table, print_text
from nextstate.errors import NextstateError


def command(
    out: Annotated[Path, typer.Option(help="The model file to write, for learned:FILE.")],
    data: Annotated[
        str | None, typer.Option(help="Learn from these recorded rows, as --data names them.")
    ] = None,
    explore: Annotated[
        bool, typer.Option("--explore", help="Learn by playing the games in the engine.")
    ] = False,
    games: flag.Games = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DATA",
            help="Never learn from a row whose objects and action are those of a row here: "
            "the data that you will evaluate on. Repeatable.",
        ),
    ] = None,
    transitions: Annotated[
        int | None, typer.Option(min=1, help="Transitions to explore in each game. Default: 3000.")
    ] = None,
    variants: Annotated[
        int | None, typer.Option(min=1, help="Explore variants 0 to N-1. Default: 100.")
    ] = None,
    seed: flag.Seed = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes. By default, one for each core.")
    ] = None,
    as_json: flag.AsJson = False,
) -> None:
    """Learn readable rules from examples of play, and write them to a model file.

    Example: nextstate learn --explore --games boil-water --exclude builtin --out rules.json
    """
    if explore == (data is not None):
        raise NextstateError("Give one source: --data ROWS, or --explore.")
    from nextstate.simulators.train import train

    learned = train(
        out,
        data=data,
        games=flag.game_list(games),
        exclude=exclude or (),
        transitions=transitions,
        variants=variants,
        seed=seed,
        workers=workers,
    )
    if as_json:
        print_json({"out": str(out), "games": learned})
        return
    print_table(
        "",
        ("game", "transitions", "excluded", "rules"),
        ((g.game, f"{g.transitions:,}", f"{g.excluded:,}", f"{g.rules:,}") for g in learned),
    )
    print_text(f"Read the rules: nextstate rules show {out}")
    print_text(f"Measure them:   nextstate run learned:{out}{f' --games {games}' if games else ''}")
