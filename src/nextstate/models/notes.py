"""What a server did that a reader of the figures must know: said once, and kept with the run."""

import threading
from pathlib import Path

import msgspec
from msgspec import Struct

from nextstate.errors import NextstateError
from nextstate.files import read_json, write_bytes
from nextstate.terminal import tell

FILE = "server-notes.json"
VERSION = 1
CUT_PROMPT = "cut prompt"
"""The one warning that is about the replies themselves, and so follows them into other runs."""


class Record(Struct, frozen=True):
    """`rejected` maps a parameter to the server's words, and `warnings` a topic to ours."""

    version: int = VERSION
    rejected: dict[str, str] = {}
    warnings: dict[str, str] = {}


def read_notes(folder: Path) -> Record:
    """The notes of a run folder."""
    path = folder / FILE
    record = read_json(path, Record) if path.exists() else Record()
    if record.version > VERSION:
        raise NextstateError(
            f"{path} has format {record.version}, but this nextstate reads only up to {VERSION}. "
            "Upgrade nextstate."
        )
    return record


class Notes:
    """The notes of one run. `packed` is their form in the cache, and is empty if there are none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._record = read_notes(folder) if folder else Record()
        self.packed = b"" if self._record == Record() else msgspec.json.encode(self._record)

    @property
    def rejected(self) -> dict[str, str]:
        return self._record.rejected

    def reject(self, parameter: str, cause: str) -> None:
        """Note a parameter that later requests must leave out."""
        with self._lock:
            if parameter not in self.rejected:
                tell(
                    f"The server rejected {parameter}, so requests go without it. It said: {cause}"
                )
                self._keep(self.rejected | {parameter: cause}, self._record.warnings)

    def warn(self, topic: str, message: str) -> None:
        with self._lock:
            if topic not in self._record.warnings:
                tell(f"Warning: {message}")
                self._keep(self.rejected, self._record.warnings | {topic: message})

    def inherit(self, packed: bytes) -> None:
        """Take over the notes that came with a cached reply."""
        if packed and packed != self.packed:
            other = msgspec.json.decode(packed, type=Record)
            for parameter, cause in other.rejected.items():
                self.reject(parameter, cause)
            if CUT_PROMPT in other.warnings:
                self.warn(CUT_PROMPT, other.warnings[CUT_PROMPT])

    def _keep(self, rejected: dict[str, str], warnings: dict[str, str]) -> None:
        self._record = Record(VERSION, rejected, warnings)
        self.packed = msgspec.json.encode(self._record)
        if self._folder:
            try:
                write_bytes(self._folder / FILE, msgspec.json.format(self.packed) + b"\n")
            except NextstateError as error:  # A paid reply is waiting: do not lose it over a note.
                tell(f"Warning: {error}")
