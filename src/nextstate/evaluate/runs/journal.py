"""Append-only JSON Lines that survive a kill, a power cut and a full disk."""

import codecs
import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec

from nextstate.util.errors import NextstateError, Stopped
from nextstate.util.files import append_line, bad_json, reporting_writes, to_json
from nextstate.util.generic import T

_SYNC_SECONDS = 1.0


def read_journal(path: Path, record_type: type[T]) -> Iterator[T]:
    """The whole records of a journal, which may be missing, torn at its end, or being written."""
    decode = msgspec.json.Decoder(record_type).decode
    for line, _, text in _whole_lines(path):
        try:
            yield decode(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise bad_json(path, line, error) from None


def _whole_lines(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """(Number, offset of its end, text) of each line but blank ones and a torn last one."""
    if not path.exists():
        return
    try:
        with path.open("rb") as file:
            # The zeros that a power cut leaves say nothing of the encoding.
            if not json.detect_encoding(file.peek().strip(b"\0")).startswith("utf-8"):
                raise NextstateError(f"{path} was saved again as UTF-16 or 32. Save it as UTF-8.")
            held, end = None, 0
            lines = (line for chunk in file for line in chunk.splitlines(keepends=True))  # CR too.
            for number, line in enumerate(lines, 1):
                end += len(line)
                if text := line.removeprefix(codecs.BOM_UTF8).strip():
                    if held:
                        yield held
                    held = number, end, text
    except OSError as error:
        raise NextstateError(f"Cannot read {path}: {error.strerror}.") from None
    if held and _is_json(held[2]):
        yield held


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True


class Journal(AbstractContextManager["Journal"]):
    """Appends records, each handed to the system at once. Only a run's lock holder may open one.

    Records that cost nothing to make again may wait until there is a `batch` of them.
    """

    def __init__(self, path: Path, batch: int = 1) -> None:
        self._path, self._batch = path, batch
        self._waiting: list[object] = []
        size = max((end for _, end, _ in _whole_lines(path)), default=0)
        self._synced = time.monotonic()
        with reporting_writes(path):
            self._file = path.open("a+b", buffering=0)
            self._file.truncate(size)
            self._file.seek(max(size - 1, 0))
            unfinished = self._file.read(1) not in (b"", b"\n")
        if unfinished:
            self._write(b"\n")

    def append(self, record: object) -> None:
        """Add a record. A full disk leaves only whole ones in the file, and raises `Stopped`."""
        self._waiting.append(record)
        if len(self._waiting) >= self._batch:
            self._flush()

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._flush()
            with suppress(OSError):
                os.fsync(self._file.fileno())

    def _flush(self) -> None:
        records, self._waiting = self._waiting, []
        if records:
            self._write(b"\n".join(map(to_json, records)) + b"\n")

    def _write(self, lines: bytes) -> None:
        try:
            append_line(self._file, lines)
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise Stopped(f"Cannot write {self._path}: {error.strerror}.") from None
