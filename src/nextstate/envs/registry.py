"""From the values of `--games` and `--world` to environments."""

import inspect
import multiprocessing
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.games import registry as games
from nextstate.bytesized32.twins.spec import split_spec, twin_of
from nextstate.core.environment import Environment
from nextstate.envs.checked import CheckedWorld
from nextstate.envs.examination import examined, unexamined
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, failure_in, unknown
from nextstate.util.files import digest
from nextstate.util.files.fingerprints import file_digest, memory_digest, own_modules
from nextstate.util.files.importing import IMPORTED, load_object

EXAMPLE_WORLD = games.EXAMPLE_GAME
own_names, known_names = games.builtin_names, games.game_names

ADAPTERS = {
    "pddl": "nextstate.envs.adapters.pddl:open_pddl",
    "textworld": "nextstate.envs.adapters.textworld:open_textworld",
    "gym": "nextstate.envs.adapters.gym:open_gym",
}
"""For each KIND of `--world KIND:PLACE`, the function from the PLACE to an `Environment`."""

Worlds = dict[str, World]


def open_world(
    item: Any,
    shape: str | None = None,
    unordered: Iterable[str] | None = None,
    *,
    examine: bool = True,
    learned_unordered: Iterable[str] = (),
) -> World:
    """From a name, the path of a game's file, a `Game`, `KIND:PLACE` or an `Environment`.

    To `examine` a live world takes hundreds of real steps. Only work that searches it needs that.
    """
    spec, module = "", None
    if _is_spec(item):
        spec, (item, module) = item, _environment(item)
    elif inspect.isclass(item) and issubclass(item, Environment):
        try:
            item = item()
        except Exception as error:
            raise NextstateError(failure_in(f"Cannot make a {item.__name__}", error)) from error
    if isinstance(item, Environment) and not isinstance(item, World):
        world = CheckedWorld(item, shape, unordered, spec, learned_unordered)
        if module or not spec:
            world.source += _fingerprint(item, module)
        return examined(world) if examine else unexamined(world)
    if shape or unordered:
        raise NextstateError("--shape and --unordered are for logs and live worlds, not games.")
    if isinstance(item, World):
        return item
    if isinstance(item, str) and (twin := split_spec(item))[1]:
        return GameWorld(twin_of(games.load_game(twin[0]), twin[1]))
    if isinstance(item, str) and ":" in item and not games.is_file(item):
        raise unknown("kind of world", item.partition(":")[0], [*ADAPTERS, "py"])
    if not isinstance(item, Game | str | Path):
        raise NextstateError(f"{item!r:.60} is no world: subclass nextstate.Environment.")
    return GameWorld(item if isinstance(item, Game) else games.load_game(str(item)))


def reopen_environment(spec: str, source: str) -> Environment:
    """A worker opens a world once. The `source` tells it from one that was edited since."""
    opened = _in_worker if multiprocessing.parent_process() else _in_worker.__wrapped__
    return opened(spec, source)


@cache
def _in_worker(spec: str, _: str) -> Environment:
    return _environment(spec)[0]


def _environment(spec: str) -> tuple[Environment, ModuleType | None]:
    kind, _, place = spec.partition(":")
    if kind in ADAPTERS:
        return resolve_name(ADAPTERS[kind])(place), None
    made, module = load_object(spec, "MyWorld")
    if not isinstance(made, Environment):
        raise NextstateError(f"{spec} is no world: it must be a nextstate.Environment.")
    return made, module


def _fingerprint(environment: Environment, module: ModuleType | None) -> str:
    """The user's files. What we did not import is also its code and values, as they are now."""
    modules = filter(None, [inspect.getmodule(type(environment)), module])
    files = {name: file_digest(path) for m in modules for name, path in own_modules(m).items()}
    values = {}
    if not (environment.source or (module and module.__name__ in IMPORTED)):
        parts = vars(environment) | {"": type(environment)}
        values = {name: memory_digest(part) for name, part in parts.items()}
    return digest([sorted(files.items()), sorted(values.items())]) if files or values else ""


def open_worlds(items: Iterable[Any] | None, *, examine: bool = True) -> Worlds:
    """Each once, by name. Without items, all of our games."""
    found: Worlds = {}
    for item in own_names() if items is None else items:
        world = open_world(item, examine=examine)
        other = found.setdefault(world.name, world)
        if getattr(other, "game", other) is not getattr(world, "game", world):
            if world.twin or other.twin:
                raise NextstateError(f"Twins of {world.name} share its name: run them apart.")
            raise NextstateError(f"Two different games are both named {world.name!r}. Rename one.")
    return found


def spelt_out(items: Iterable[Any]) -> Iterator[Any]:
    """`@altered` or `@renamed` on its own stands for that twin of each of our games."""
    for item in items:
        every = isinstance(item, str) and item.startswith(("@altered", "@renamed"))
        yield from (name + item for name in own_names()) if every else [item]


def given_worlds(items: Iterable[Any] | None) -> Worlds:
    """Those among some items that are more than a name."""
    return open_worlds((item for item in items or () if not is_name(item)), examine=False)


def plain_names(items: Iterable[Any]) -> list[str]:
    """The name of each item. One that is a name need not be known here."""
    names = (item if is_name(item) else open_world(item, examine=False).name for item in items)
    return list(dict.fromkeys(names))


def find_world(name: str, given: Mapping[str, World]) -> World | None:
    """The world that a row's name stands for, if there is one. It runs no file that is named."""
    game = None if name in given else games.find_game(name)
    return GameWorld(game) if game else given.get(name)


def is_name(item: Any) -> bool:
    """The name of a log's world may hold an @, but not after that of a game."""
    if not isinstance(item, str) or _is_spec(item):
        return False
    name, parts = split_spec(item)
    return not (games.is_file(name) or (parts and name in games.game_names()))


def _is_spec(item: Any) -> bool:
    return isinstance(item, str) and item.startswith(tuple(f"{k}:" for k in (*ADAPTERS, "py")))


def games_of(worlds: Worlds) -> list[Game]:
    """For work that needs our engine, such as rows in the authors' format."""
    if others := [name for name, world in worlds.items() if not isinstance(world, GameWorld)]:
        raise NextstateError(f"This needs a game of our engine, and {others[0]} is not one.")
    return [world.game for world in worlds.values() if isinstance(world, GameWorld)]
