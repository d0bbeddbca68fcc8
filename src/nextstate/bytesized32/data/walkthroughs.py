"""Files that give the commands for a crawl to follow, by game."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.game import MAX_SOLUTION
from nextstate.bytesized32.environment import games_of
from nextstate.bytesized32.games.registry import get_game
from nextstate.envs.registry import open_worlds
from nextstate.util.errors import NextstateError
from nextstate.util.files import read_json

Walkthroughs = dict[str, tuple[str, ...]]


class _Entry(Struct):
    actions: tuple[str, ...]


def read_walkthroughs(path: Path) -> Walkthroughs:
    """Read `{"GAME": {"actions": [commands]}}`, or `{"GAME": [commands]}`."""
    found: Walkthroughs = {}
    for game, stored in read_json(path, dict[str, Raw]).items():
        try:
            entry = msgspec.json.decode(stored, type=_Entry | tuple[str, ...])
        except msgspec.DecodeError as error:
            raise NextstateError(
                f'{path}: {game!r} needs {{"actions": [commands]}}: {error}.'
            ) from None
        commands = entry.actions if isinstance(entry, _Entry) else entry
        if not 0 < len(commands) <= MAX_SOLUTION:
            raise NextstateError(
                f"{path}: {game!r} has {len(commands):,} commands, and needs 1 to {MAX_SOLUTION:,}."
            )
        found[game] = tuple(command.strip() for command in commands)
    if not found:
        raise NextstateError(f"{path} names no game.")
    return found


def games_with_paths(path: Path, found: Walkthroughs, names: Iterable[object] | None) -> list[Game]:
    """The named games, each of which must be in the file; without names, all that are."""
    if names is None:
        try:
            return [get_game(name) for name in sorted(found)]
        except NextstateError as error:
            raise NextstateError(f"{path}: {error}") from None
    games = games_of(open_worlds(names))
    if lacking := [game.name for game in games if game.name not in found]:
        raise NextstateError(f"{path} has no path for {', '.join(lacking)}.")
    return games
