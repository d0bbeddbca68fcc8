"""The `games` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.options import argument
from nextstate.api.public import public
from nextstate.util.options import Option

if TYPE_CHECKING:
    pass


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


def games_flags(games: Sequence[str], typed: Sequence[str] | None) -> list[str] | None:
    """What narrows the built-in rows to some games, or None if it can make rows of none.

    `typed` is the value of `--games`, which has the files of those that have no lasting name.
    """
    from nextstate.bytesized32.games.registry import EXAMPLE_GAME, builtin_names, lasting_names
    from nextstate.envs.registry import given_worlds

    words = {name: name for name in lasting_names()}
    words |= {name: word for word in typed or () for name in given_worlds([word])}
    usable = [words[game] for game in games if game in words]
    if {*usable, EXAMPLE_GAME} == set(builtin_names()):
        return []
    return ["--games", ",".join(usable)] if usable else None
