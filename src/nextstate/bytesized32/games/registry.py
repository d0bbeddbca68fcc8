"""Finding games: ours, those of installed packages, and those in users' files."""

import os
import pkgutil
import sys
import traceback
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

from nextstate.bytesized32.engine import Game
from nextstate.util.errors import NextstateError, call_or_refuse, unknown
from nextstate.util.files import read_text

ENTRY_POINTS = "nextstate.games"
FILES_VARIABLE = "NEXTSTATE_GAMES"
"""Game files that every command knows, separated like the folders in PATH."""
FILE_MODULES = "nextstate_game_"
"""How the names of the modules made from game files begin."""

_from_files: dict[tuple[Path, str], Game] = {}
"""By path and text, since names can repeat and a file can be edited."""
_running: set[Path] = set()
"""The files being loaded, which may themselves ask for a game."""


@cache
def builtin_names() -> tuple[str, ...]:
    """Our own games."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return tuple(sorted(m.name.replace("_", "-") for m in modules if m.name != "registry"))


def lasting_names() -> list[str]:
    """The games that another command could ask for by name."""
    listed = (game.name for game in _listed_games())
    return list(dict.fromkeys([*builtin_names(), *_entry_points(), *listed]))


def game_names() -> list[str]:
    """Every game that can be asked for by name."""
    return list(dict.fromkeys([*lasting_names(), *(game.name for game in _from_files.values())]))


def get_game(name: str) -> Game:
    """A game by its name. Safe for a name read from data: it runs no file it names."""
    if game := find_game(name):
        return game
    raise unknown("game", name, game_names())


def find_game(name: str) -> Game | None:
    """The game that a row's name stands for, if there is one."""
    listed = {game for game in _listed_games() if game.name == name}
    if len(listed) > 1:
        raise NextstateError(f"Two games in {FILES_VARIABLE} are both named {name!r}. Rename one.")
    if listed:
        return listed.pop()
    if name in _entry_points():
        return _load_entry_point(name)
    if name in builtin_names():
        ours: Game = import_module(f"nextstate.bytesized32.games.{name.replace('-', '_')}").GAME
        return ours
    return next((game for game in reversed(_from_files.values()) if game.name == name), None)


def load_game(name: str) -> Game:
    """A game as the user asked for it: by name, or by the path of its `.py` file, which is run."""
    return _load_file(Path(name)) if is_file(name) else get_game(name)


def file_of(game: Game) -> tuple[Path, str] | None:
    """The path and the text that a game was loaded from, if it is from a user's file."""
    return next((file for file, known in _from_files.items() if known is game), None)


def home(game: Game) -> tuple[ModuleType, str] | None:
    """The module that made a game, and its variable there. A script is none: it can't run twice."""
    if (point := _entry_points().get(game.name)) and _load_entry_point(game.name) is game:
        return sys.modules[point.module], point.attr
    for name, module in list(sys.modules.items()):
        own = getattr(module, "__dict__", {})
        if own.get("GAME") is game and own.get("__file__") and not name.startswith("__"):
            return module, "GAME"
    return None


def is_file(name: str) -> bool:
    """Whether a value of `--games` is a path."""
    return name.lower().endswith(".py")


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINTS)}


@cache
def _load_entry_point(name: str) -> Game:
    point = _entry_points()[name]
    if name in builtin_names():
        raise NextstateError(f"The entry point {point.value}: {_taken(name)}")
    game = call_or_refuse(f"Cannot load the game {point.value}", point.load)
    if not isinstance(game, Game) or game.name != name:
        raise NextstateError(f"The entry point {point.value} must be a Game named {name!r}.")
    return game


def _listed_games() -> list[Game]:
    paths = map(Path, filter(None, os.environ.get(FILES_VARIABLE, "").split(os.pathsep)))
    return [_load_file(path) for path in paths if path.expanduser().resolve() not in _running]


def _load_file(given: Path) -> Game:
    return run_file(given, read_text(given.expanduser()))


def run_file(given: Path, source: str) -> Game:
    """The game that a file's text defines. The same path and text give the identical game."""
    path = given.expanduser().resolve()
    if (path, source) in _from_files:
        return _from_files[path, source]
    module = ModuleType(f"{FILE_MODULES}{len(_from_files) + len(_running)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _running.add(path)
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise NextstateError(f"{error.filename or given}{line}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{given}, line {frames[-1].lineno}" if frames else str(given)
        raise NextstateError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        _running.discard(path)
    found = getattr(module, "GAME", None)
    if not isinstance(found, Game):
        raise NextstateError(f"{given} must define GAME = Game(...).")
    if found.name in builtin_names():
        raise NextstateError(f"{given}: {_taken(found.name)}")
    _from_files[path, source] = found
    return found


def _taken(name: str) -> str:
    return f"the name {name!r} belongs to a built-in game. Give yours another."
