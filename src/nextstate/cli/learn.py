"""`nextstate learn`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_table, print_text
from nextstate.cli.suggestions import command_line, games_flags, path_word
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
    from nextstate.api.train import train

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
    file = path_word(out.expanduser())
    print_text(f"Read the rules: {command_line('rules', 'show', file)}")
    flags = games_flags([g.game for g in learned], flag.game_list(games))
    if data is not None and (flags is None or data == "builtin"):
        narrowed = [] if games is None else ["--games", games]
        label, flags = "Try them on the rows learned from:", ["--data", data, *narrowed]
    else:
        label = "Measure them:  "
    print_text(f"{label} {command_line('run', f'learned:{file}', *flags or ())}")
