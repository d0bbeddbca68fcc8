"""The `play` command."""

from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.arguments import live_world, opened
from nextstate.api.options import argument
from nextstate.api.public import public
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.envs.world import World
    from nextstate.evaluate.play.session import Session
    from nextstate.simulators.environment import SimulatedEnvironment


@public
def play(
    game: Annotated[object, argument("A game's name, or its .py file.", "[GAME]")] = None,
    *,
    world: options.World = None,
    variant: Annotated[
        int, Option("Which starting state. In our games, 0 is the paper's.", at_least=0)
    ] = 0,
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
    from nextstate.evaluate.play.terminal import run_session
    from nextstate.simulators.environment import simulate

    if (game is None) == (world is None):
        raise NextstateError("Give either a GAME, such as boil-water, or --world.")
    named = game if world is None else world
    if simulator is None:
        _refuse_simulator_options(flags, answer, rules)
        real = live_world(named, shape, unordered, examine=False)
        run_session(_session(real, None, variant, changes))
        return
    with opened(simulator, flags) as asked:
        real = live_world(named, shape, unordered, asked.unordered, examine=False)
        run_session(_session(real, simulate(asked, real, answer, rules), variant, changes))


def _refuse_simulator_options(flags: dict[str, object], answer: str, rules: object) -> None:
    given = [parameter.flag for parameter in SimulatorOptions.from_flags(**flags).in_use()]
    if answer != "diff":
        given.append("--answer")
    if rules is not None:
        given.append("--rules")
    if given:
        raise NextstateError(f"{given[0]} goes with --simulator.")


def _session(
    real: "World", simulated: "SimulatedEnvironment | None", variant: int, changes: bool
) -> "Session":
    from nextstate.bytesized32.environment import GameWorld
    from nextstate.bytesized32.play import CheckedGameSession, GameSession
    from nextstate.evaluate.play.session import Session

    if isinstance(real, GameWorld):
        if simulated:
            return CheckedGameSession(simulated, variant, show_changes=changes)
        return GameSession(real, variant, show_changes=changes, label="action")
    if simulated:
        return Session(simulated, variant, show_changes=changes, label="model")
    return Session(real, variant, show_changes=changes)
