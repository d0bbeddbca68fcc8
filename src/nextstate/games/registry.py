"""Finding games: ours, those of installed packages, and those in users' files."""

import os
import pkgutil
import sys
import traceback
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

from nextstate.engine import Game
from nextstate.errors import NextstateError, unknown
from nextstate.files import read_text

ENTRY_POINTS = "nextstate.games"
FILES_VARIABLE = "NEXTSTATE_GAMES"
"""Game files that every command knows, separated like the folders in PATH."""
EXAMPLE_GAME = "dishwasher"
"""Supplies the worked examples, so nothing is tested on it."""

_from_files: dict[str, tuple[Path, Game]] = {}


class _FileAddress(str):
    """The path of a file that the user has named. No text read from data can be one."""


@cache
def builtin_names() -> tuple[str, ...]:
    """Our own games."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return tuple(sorted(m.name.replace("_", "-") for m in modules if m.name != "registry"))


def game_names() -> list[str]:
    """Every game that can be asked for by name."""
    _load_listed_files()
    return list(dict.fromkeys([*builtin_names(), *_entry_points(), *_from_files]))


def get_game(name: str) -> Game:
    """A game by its name or `address`. Safe for a name read from data: it runs no file it names."""
    if name in builtin_names():
        game: Game = import_module(f"nextstate.games.{name.replace('-', '_')}").GAME
        return game
    if isinstance(name, _FileAddress):
        return _load_file(Path(name))
    if name not in _from_files:
        _load_listed_files()
    if name in _from_files:
        return _from_files[name][1]
    if name in _entry_points():
        return _load_entry_point(name)
    raise unknown("game", name, game_names())


def load_game(name: str) -> Game:
    """A game as the user asked for it: by name, or by the path of its `.py` file, which is run."""
    return _load_file(Path(name)) if _is_file(name) else get_game(name)


def select_games(names: Iterable[str] | None) -> list[Game]:
    """The named games, once each; all of ours if there are no names."""
    games = list(dict.fromkeys(map(load_game, builtin_names() if names is None else names)))
    for name, count in Counter(game.name for game in games).items():
        if count > 1:
            raise NextstateError(f"Two different games are both named {name!r}. Rename one.")
    return games


def plain_names(names: Iterable[str]) -> list[str]:
    """Names with each file replaced by its game's name. Other names need not be known here."""
    return list(dict.fromkeys(load_game(n).name if _is_file(n) else n for n in names))


def address(game: Game) -> str:
    """What `get_game` needs to find this game in another process."""
    return _FileAddress(_from_files[game.name][0]) if game.name in _from_files else game.name


def _is_file(name: str) -> bool:
    return name.lower().endswith(".py")


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINTS)}


@cache
def _load_entry_point(name: str) -> Game:
    point = _entry_points()[name]
    try:
        game = point.load()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.name == "<module>"]
        place = f"{theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else point.value
        cause = f"{type(error).__name__}: {error}"
        raise NextstateError(f"Cannot load the game {name}: {place}: {cause}") from error
    if not isinstance(game, Game) or game.name != name:
        raise NextstateError(f"The entry point {point.value} must be a Game named {name!r}.")
    return game


def _load_listed_files() -> None:
    for path in filter(None, os.environ.get(FILES_VARIABLE, "").split(os.pathsep)):
        _load_file(Path(path))


def _load_file(given: Path) -> Game:
    path = given.expanduser().resolve()
    for known, game in _from_files.values():
        if known == path:
            return game
    source = read_text(given.expanduser())
    module = ModuleType(f"nextstate_game_{len(_from_files)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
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
    found = getattr(module, "GAME", None)
    if not isinstance(found, Game):
        raise NextstateError(f"{given} must define GAME = Game(...).")
    if found.name in builtin_names():
        raise NextstateError(f"{given}: the name {found.name!r} belongs to a built-in game.")
    _from_files[found.name] = path, found
    return found
