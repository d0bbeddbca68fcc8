"""The `games` and `play` commands."""

from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import live_world, opened
from nextstate.api.options import argument
from nextstate.api.public import public
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.envs.world import World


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
    from nextstate.agents.hosted_world import host_tools
    from nextstate.bytesized32.environment import GameWorld
    from nextstate.bytesized32.play import CheckedGameSession, GameSession
    from nextstate.evaluate.play.session import Session
    from nextstate.evaluate.play.terminal import run_session
    from nextstate.evaluate.play.tool_session import ToolSession
    from nextstate.simulators.environment import simulate

    if (game is None) == (world is None):
        raise NextstateError("Give either a GAME, such as boil-water, or --world.")
    named = game if world is None else world

    def begin(kind: type[Session], played: "World", label: str) -> None:
        run_session(kind(played, variant, show_changes=changes, label=label, seed=seed))

    if simulator is not None:
        with opened(simulator, flags) as asked:
            real = live_world(named, shape, unordered, asked.unordered, examine=False, tasks=tasks)
            simulated = simulate(asked, real, answer, rules)
            if real.has_real_tools:
                begin(ToolSession, host_tools(real, simulated), "model")
            elif isinstance(real, GameWorld):
                begin(CheckedGameSession, simulated, "model")
            else:
                begin(Session, simulated, "model")
        return
    given = [parameter.flag for parameter in SimulatorOptions.from_flags(**flags).in_use()]
    if answer != "diff":
        given.append("--answer")
    if rules is not None:
        given.append("--rules")
    if given:
        raise NextstateError(f"{given[0]} goes with --simulator.")
    real = live_world(named, shape, unordered, examine=False, tasks=tasks)
    if real.has_real_tools:
        begin(ToolSession, host_tools(real), "change")
    elif isinstance(real, GameWorld):
        begin(GameSession, real, "action")
    else:
        begin(Session, real, "change")
