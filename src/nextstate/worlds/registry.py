"""From the values of `--games` to environments."""

from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any

from nextstate.engine import Game
from nextstate.errors import NextstateError
from nextstate.games import registry as games
from nextstate.worlds.adapted import AdaptedWorld
from nextstate.worlds.environment import Environment
from nextstate.worlds.games import GameWorld
from nextstate.worlds.reality import Reality

EXAMPLE_WORLD = games.EXAMPLE_GAME
own_names, known_names = games.builtin_names, games.game_names

ADAPTERS = {
    "pddl": "nextstate.worlds.adapters.pddl:open_pddl",
    "textworld": "nextstate.worlds.adapters.textworld:open_textworld",
    "gym": "nextstate.worlds.adapters.gym:open_gym",
}
"""For each KIND of `--world KIND:PLACE`, the function from the PLACE to an `Environment`."""

Worlds = dict[str, Reality]


def open_world(item: Any) -> Reality:
    """From a name, the path of a game's file, a `Game`, `KIND:PLACE` or an `Environment`."""
    if isinstance(item, str) and (kind := item.partition(":")[0]) in ADAPTERS:
        item = resolve_name(ADAPTERS[kind])(item.partition(":")[2])
    if isinstance(item, Environment):
        return AdaptedWorld(item)
    if isinstance(item, Reality):
        return item
    return GameWorld(item if isinstance(item, Game) else games.load_game(str(item)))


def open_worlds(items: Iterable[Any] | None) -> Worlds:
    """Each once, by name. Without items, all of our games."""
    found: Worlds = {}
    for world in map(open_world, own_names() if items is None else items):
        other = found.setdefault(world.name, world)
        if getattr(other, "game", other) is not getattr(world, "game", world):
            raise NextstateError(f"Two different games are both named {world.name!r}. Rename one.")
    return found


def given_worlds(items: Iterable[Any] | None) -> Worlds:
    """Those among some items that are more than a name."""
    return open_worlds(item for item in items or () if not _is_name(item))


def plain_names(items: Iterable[Any]) -> list[str]:
    """The name of each item. One that is a name need not be known here."""
    return list(dict.fromkeys(i if _is_name(i) else open_world(i).name for i in items))


def find_world(name: str, given: Mapping[str, Reality]) -> Reality | None:
    """The world that a row's name stands for, if there is one. It runs no file that is named."""
    game = None if name in given else games.find_game(name)
    return GameWorld(game) if game else given.get(name)


def _is_name(item: Any) -> bool:
    return isinstance(item, str) and not (games.is_file(item) or item.partition(":")[0] in ADAPTERS)


def games_of(worlds: Worlds) -> list[Game]:
    """For work that needs our engine, such as rows in the authors' format."""
    if others := [name for name, world in worlds.items() if not isinstance(world, GameWorld)]:
        raise NextstateError(f"This needs a game of our engine, and {others[0]} is not one.")
    return [world.game for world in worlds.values() if isinstance(world, GameWorld)]
