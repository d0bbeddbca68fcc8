"""An exception in a game's code, as one message that names the file and the line."""

import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path

from nextstate.util.errors import NextstateError, WorldError

_PACKAGE = Path(__file__).parents[2]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def game_error(error: Exception, fallback: Callable[..., object]) -> NextstateError:
    """The error to raise in place of one from a game. `fallback` is some function of that game."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _in_a_game(Path(f.filename))]
    in_users_game = any(not Path(frame.filename).is_relative_to(_PACKAGE) for frame in frames)
    if isinstance(error, NextstateError):
        if type(error) is WorldError or not in_users_game:
            return error if isinstance(error, WorldError) else WorldError(str(error))
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}"
    if not frames:
        return error_at(fallback, f"the engine cannot run this game: {cause}")
    return WorldError(f"{frames[-1].filename}, line {frames[-1].lineno}: {cause}")


def error_at(function: Callable[..., object], message: str) -> WorldError:
    """The error for a function that ran, but did not do its job."""
    code = getattr(function, "__code__", None)
    return WorldError(
        f"{code.co_filename}, line {code.co_firstlineno}: {message}" if code else message
    )


def _in_a_game(file: Path) -> bool:
    if file.is_relative_to(_PACKAGE):
        return file.is_relative_to(_PACKAGE / "bytesized32" / "games")
    standard = file.is_relative_to(_STANDARD_LIBRARY) and "site-packages" not in file.parts
    return not standard and not file.name.startswith("<")
