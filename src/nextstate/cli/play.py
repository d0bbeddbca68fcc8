"""`nextstate play`."""

from typing import Annotated

import typer


def command(
    game: Annotated[str, typer.Argument(help="A game's name, or its .py file.")],
    variant: Annotated[int, typer.Option(min=0, help="0 is the official layout.")] = 0,
    changes: Annotated[bool, typer.Option(help="Show what each step changed.")] = True,
) -> None:
    """Play a game, with Tab for completion, or with commands piped in, one a line.

    Example: nextstate play boil-water --variant 3
    """
    from nextstate.cli.playing import Session, play
    from nextstate.games.registry import load_game

    chosen = load_game(game)
    play(Session(chosen, chosen.start(variant), chosen.step, show_changes=changes))
