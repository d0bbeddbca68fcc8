"""The next commands that a command prints. Each must work when it is pasted into a shell."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from nextstate.api.games import games_flags


def command_line(*words: str) -> str:
    """A command of ours, quoted for the user's shell."""
    if sys.platform == "win32":  # Its two shells share only double quotes, and paths hold none.
        quoted = (word if shlex.quote(word) == word else f'"{word}"' for word in words)
        return " ".join(["nextstate", *quoted])
    return shlex.join(["nextstate", *words])


def path_word(path: Path, names: Sequence[str] = ()) -> str:
    """A path that cannot be taken for a flag, a home folder or one of some names."""
    word = str(path)
    return str(path.absolute()) if word.startswith(("-", "~")) or word in names else word


def using_rules(folder: Path, games: Sequence[str], typed: Sequence[str] | None) -> str:
    """How to give a model a folder that has the rules of some games."""
    from nextstate.data.rules import NAMED_RULES

    word = path_word(folder, NAMED_RULES)
    if "," in word:
        return "To use them with --rules, which takes a list, move them to a path with no comma."
    flags = games_flags(games, typed)
    if flags is None:
        flags = ["--data", "ROWS", "--games", ",".join(games)]
    return f"Use them with: {command_line('run', 'SIMULATOR', '--rules', word, *flags)}"
