"""Words for an exception in a game's code, which may be a user's."""

import traceback
from pathlib import Path

from nextstate.errors import NextstateError

_PACKAGE = Path(__file__).parents[1]


def cause_of(error: Exception) -> str:
    """What was raised, and on which line of the game."""
    if isinstance(error, NextstateError):
        return str(error).rstrip(".")
    frames = traceback.extract_tb(error.__traceback__)
    in_game = [frame for frame in frames if _is_game(Path(frame.filename))]
    place = f" ({Path(in_game[0].filename).name}, line {in_game[0].lineno})" if in_game else ""
    return f"{type(error).__name__}: {error}{place}"


def _is_game(file: Path) -> bool:
    return file.is_relative_to(_PACKAGE / "games") or not file.is_relative_to(_PACKAGE)
