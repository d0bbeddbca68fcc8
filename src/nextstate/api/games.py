"""The `games` and `play` commands."""

from contextlib import nullcontext
from typing import Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import layout, live_world, opened
from nextstate.api.options import argument
from nextstate.api.public import public
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option


@public
def inspect_games(
    game: Annotated[
        object, argument("A game's name or .py file, to show its task and rules.", "[GAME]")
    ] = None,
    *,
    world: Annotated[object, Option(options.WORLD, needs="check", excludes=("game",))] = None,
    check: Annotated[
        bool, Option("Check the game or the world, or all games. Exit 1 if one has a fault.")
    ] = False,
    variants: Annotated[
        int | None, Option("Check so many starting states. Default: 20.", at_least=1, needs="check")
    ] = None,
) -> Any:
    """List the games, show one game's rules, or check a game or a world of your own."""
    from nextstate.bytesized32 import inspection
    from nextstate.bytesized32.environment import games_of
    from nextstate.envs.registry import known_names, open_worlds

    named = world if game is None else game
    worlds = open_worlds(known_names() if named is None else [named])
    if check:
        return inspection.check_worlds(worlds, variants or 20)
    games = games_of(worlds)
    return inspection.list_games(games) if named is None else inspection.describe_game(games[0])


@public
def play(
    game: Annotated[object, argument("A game's name, or its .py file.", "[GAME]")] = None,
    *,
    world: options.World = None,
    variant: Annotated[
        int, Option("Which starting state. In our games, 0 is the paper's.", at_least=0)
    ] = 0,
    seed: Annotated[
        int, Option("The seed of a random world's draws. /restart takes the next.")
    ] = 0,
    tasks: options.TasksFile = None,
    changes: Annotated[bool, Option("Show what each step changed.")] = True,
    simulator: Annotated[
        object, Option("Play in this simulator's world, and see where the real one differs.")
    ] = None,
    answer: options.Answer = "diff",
    rules: options.WorldRules = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    **flags: options.StepwiseFlags,
) -> None:
    """Play a game or a world, with Tab for completion, or with commands piped in, one a line."""
    from nextstate.agents.hosted_world import for_a_player
    from nextstate.bytesized32.play import CheckedGameSession, GameSession
    from nextstate.evaluate.play.session import Session
    from nextstate.evaluate.play.terminal import run_session
    from nextstate.evaluate.play.tool_session import ToolSession

    if (game is None) == (world is None):
        raise NextstateError("Give either a GAME, such as boil-water, or --world.")
    if simulator is None:
        given = [parameter.flag for parameter in SimulatorOptions.from_flags(**flags).in_use()]
        if answer != "diff":
            given.append("--answer")
        if rules is not None:
            given.append("--rules")
        if given:
            raise NextstateError(f"{given[0]} goes with --simulator.")
    with nullcontext() if simulator is None else opened(simulator, flags) as asked:
        how = layout(None, shape, unordered, learned=asked.unordered if asked else ())
        real = live_world(game if world is None else world, how, examine=False, tasks=tasks)
        kind = ToolSession if real.has_real_tools else Session
        if real.setting == "games":
            kind = CheckedGameSession if asked else GameSession
        played, label = for_a_player(real, asked, answer, rules), "model" if asked else kind.label
        run_session(kind(played, variant, show_changes=changes, label=label, seed=seed))
