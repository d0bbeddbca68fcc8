"""Warnings about a server, which are printed once and stored with the run."""

import threading
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from nextstate.models.base import ModelVersion, Usage
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import read_json, to_json, write_bytes
from nextstate.util.terminal import tell

FILE = "server-notes.json"
VERSION = 1
CUT_PROMPT = "cut prompt"
FINGERPRINTS = "fingerprints"
_INHERITED = CUT_PROMPT, FINGERPRINTS
"""The warnings that are about the replies themselves, and so follow them into other runs."""
MIXED = "mixed"
UNKNOWN_MODEL = "unknown model"
UNKNOWN_COST = "unknown cost"


class ServerNotes(Struct, frozen=True):
    """`rejected` maps a parameter to the server's words, and `warnings` a topic to ours.

    `source` is the model that wrote the replies, and `other` one whose replies were set aside.
    `limit_check` is the usage of the request that showed that the server obeys the token limit.
    """

    version: int = VERSION
    rejected: dict[str, str] = {}
    warnings: dict[str, str] = {}
    source: ModelVersion = ModelVersion()
    other: ModelVersion = ModelVersion()
    limit_check: Usage | None = None


def read_notes(folder: Path) -> ServerNotes:
    path = folder / FILE
    record = read_json(path, ServerNotes) if path.exists() else ServerNotes()
    check_format(path, record.version, VERSION)
    return record


def figure_warnings(record: ServerNotes) -> list[str]:
    """The warnings that belong above a run's figures."""
    found = (
        record.warnings.get(topic) for topic in (*_INHERITED, MIXED, UNKNOWN_MODEL, UNKNOWN_COST)
    )
    return [text[0].upper() + text[1:] for text in found if text]


class NotesFile:
    """The `ServerNotes` of one run, written to its folder at each change."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self.record = read_notes(folder) if folder else ServerNotes()

    def reject(self, parameter: str, cause: str) -> None:
        """Note a default of ours that later requests must leave out."""
        with self._lock:
            if parameter not in self.record.rejected:
                tell(
                    f"The server rejected {parameter}, so requests go without it. It said: {cause}"
                )
                self.update(rejected=self.record.rejected | {parameter: cause})

    def warn(self, topic: str, message: str) -> None:
        with self._lock:
            if topic not in self.record.warnings:
                tell(f"Warning: {message}")
                self.update(warnings=self.record.warnings | {topic: message})

    def inherit(self, other: ServerNotes) -> None:
        """Take over the notes that came with a cached reply."""
        for parameter, cause in other.rejected.items():
            self.reject(parameter, cause)
        for topic in other.warnings.keys() & _INHERITED:
            self.warn(topic, other.warnings[topic])

    def update(self, **changes: object) -> None:
        with self._lock:
            self.record = structs.replace(self.record, **changes)
            if self._folder:
                try:
                    text = msgspec.json.format(to_json(self.record))
                    write_bytes(self._folder / FILE, text + b"\n")
                except NextstateError as error:  # A paid reply is waiting: don't lose it over this.
                    tell(f"Warning: {error}")
