"""Our games, their twins and users' game files, as a `nextstate.envs.registry.Catalog`."""

from pathlib import Path

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.games import registry
from nextstate.bytesized32.twins.spec import split_spec, twin_of
from nextstate.envs.world import World

own_names = registry.builtin_names
known_names = registry.game_names


def is_name(text: str) -> bool:
    """The name of a log's world may hold an @, but not after the name of a game."""
    name, parts = split_spec(text)
    return not (registry.is_file(name) or (parts and name in registry.game_names()))


def find(name: str) -> World | None:
    game = registry.find_game(name)
    return GameWorld(game) if game else None


def open(item: object) -> World | None:
    if isinstance(item, Game):
        return GameWorld(item)
    if isinstance(item, Path):
        return GameWorld(registry.load_game(str(item)))
    if not isinstance(item, str):
        return None
    name, parts = split_spec(item)
    if parts:
        return GameWorld(twin_of(registry.load_game(name), parts))
    if ":" in item and not registry.is_file(item):
        return None
    return GameWorld(registry.load_game(item))
