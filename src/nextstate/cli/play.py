"""`nextstate play`."""

from typing import Annotated

import typer

from nextstate.cli import episodes as shared
from nextstate.cli.simulator_flags import with_simulator_flags
from nextstate.errors import NextstateError
from nextstate.simulators.options import SimulatorOptions


@with_simulator_flags
def command(
    game: Annotated[str, typer.Argument(help="A game's name, or its .py file.")],
    variant: Annotated[int, typer.Option(min=0, help="0 is the official layout.")] = 0,
    changes: Annotated[bool, typer.Option(help="Show what each step changed.")] = True,
    simulator: Annotated[
        str | None,
        typer.Option(help="Play in this simulator's world; departures from the real one show."),
    ] = None,
    answer: shared.Answer = "diff",
    rules: shared.RuleSource = "builtin",
    *,
    options: SimulatorOptions,
) -> None:
    """Play a game, with Tab for completion, or with commands piped in, one a line.

    Example: nextstate play boil-water --variant 3
    """
    from nextstate.evaluate.play.session import Session, play
    from nextstate.games.registry import load_game

    chosen = load_game(game)
    start = chosen.start(variant)
    if simulator is None:
        if (options, answer, rules) != (SimulatorOptions(), "diff", "builtin"):
            raise NextstateError("The flags of a model go with --simulator.")
        play(Session(chosen, start, show_changes=changes))
        return
    from nextstate.evaluate.episodes.imagination import imagine
    from nextstate.evaluate.play.imagined import ImaginedSession

    with shared.stepwise_simulator(simulator, options) as opened:
        play(ImaginedSession(imagine(opened, chosen, answer, rules), start, show_changes=changes))
