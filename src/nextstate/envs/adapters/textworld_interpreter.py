"""A compiled TextWorld game, run in Jericho's interpreter from snapshots."""

import pickle
import re
import warnings
import zlib
from pathlib import Path

from jericho import FrotzEnv, UnsupportedGameWarning
from msgspec import Struct

from nextstate.util.errors import NextstateError

_LONGEST = 198
"""Bytes in the interpreter's input."""
_OUTSIDE_THE_GAME = re.compile(
    r"(^|[.,]|\b(then|and|oops|o)\b)\s*"
    r"((save|restore|restart|quit|q|script|restrict)\b|transcrip|tw-)|\\",
    re.IGNORECASE,
)
"""Commands that use files or change the game's options, and the interpreter's escapes."""
_TRACE = re.compile(r"\[(?:\(\d+\) )?([a-z]+ing\b[^\]\n]*)\]\n?")
"""As `[taking the key]` and `[(1) taking the key - succeeded]`."""


class Reply(Struct, frozen=True):
    """`events` are the actions that succeeded, as `taking the key`."""

    text: str
    events: list[str]


class Interpreter:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()  # The interpreter ends the process on a broken file.
        if content[:1] != b"\x08" or len(content) < max(64, 8 * int.from_bytes(content[26:28])):
            raise NextstateError(f"{path} is cut short, or is no Z-machine game.")
        with warnings.catch_warnings(action="ignore", category=UnsupportedGameWarning):
            self._machine = FrotzEnv(str(path), seed=1)

    def start(self) -> str:
        text = self._machine.reset()[0].rpartition("$$")[2]  # It opens with a banner of these.
        self._machine.step("tw-trace-actions")
        return _tidied(text)

    def step(self, snapshot: bytes, command: str) -> Reply:
        self._machine.set_state(pickle.loads(zlib.decompress(snapshot)))
        line = " ".join(command.split())
        if (
            not line.isprintable()
            or len(line.encode()) > _LONGEST
            or _OUTSIDE_THE_GAME.search(line)
        ):
            return Reply("That is not a command here.", [])
        text = self._machine.step(line)[0]
        outcomes = (traced.rpartition(" - ") for traced in _TRACE.findall(text))
        events = [event for event, _, outcome in outcomes if outcome == "succeeded"]
        return Reply(_tidied(_TRACE.sub("", text)), events)

    def snapshot(self) -> bytes:
        """Packed, since a search keeps thousands."""
        return zlib.compress(pickle.dumps(self._machine.get_state()), 1)


def _tidied(text: str) -> str:
    """Without the prompt and the status line."""
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"\n>[^\n]*\Z", "", text)).strip()
