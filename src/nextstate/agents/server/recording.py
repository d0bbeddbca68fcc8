"""`serve --record`: appending each call to a log that other servers may be appending to."""

import os
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

import msgspec

from nextstate.agents.episode import OnStep
from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.schemas import Schema
from nextstate.core.transition import Transition
from nextstate.data.record_calls import call_line
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import append_line, reporting_writes, to_json

_SUFFIXES = ".jsonl", ".ndjson"
_LINE_START = b'{"world":'
_BLOCK = 1 << 16
_LONGEST_LINE = 16 << 20


def check_destination(path: Path, inputs: Sequence[object]) -> None:
    """Refuse a file that cannot be appended to, or that is read as one of the `inputs`."""
    for given in inputs:
        source = Path(given).expanduser() if isinstance(given, str | Path) else None
        if source and source.exists() and _is_within(path, source):
            raise NextstateError(
                f"--record {path} would add to {source}, which is being read. Give another file."
            )
    if path.suffix.lower() not in _SUFFIXES or (path.exists() and not path.is_file()):
        raise NextstateError(f"--record appends lines to a plain .jsonl file, and {path} is none.")


def _is_within(path: Path, source: Path) -> bool:
    if path.exists() and path.samefile(source):
        return True
    return path.resolve().is_relative_to(source.resolve())


class CallLog(AbstractContextManager["CallLog"]):
    """A line is with the system before its reply is sent. `failure` says why one was not."""

    def __init__(self, path: Path, world: World, tools: Sequence[Schema], source: str) -> None:
        self.failure = ""
        self._path, self._tools, self._source = path, tools, source
        self._lock = threading.Lock()
        with reporting_writes(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        try:
            with self._locked():
                self._check_kind(world)
                self._mend_end()
        except BaseException:
            self._file.close()
            raise

    def episode(self, key: str, variant: int) -> OnStep:
        """What records one episode, under a name that no other has."""
        name = "-".join(
            filter(None, [key, self._source, f"variant{variant}", uuid.uuid4().hex[:12]])
        )
        steps = count()

        def record(row: Transition) -> None:
            self._append(to_json(call_line(row, name, next(steps), self._tools)) + b"\n")

        return record

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._file.close()

    def _append(self, line: bytes) -> None:
        try:
            with self._locked():
                self._file.seek(self._mend_end())
                append_line(self._file, line)
        except OSError as error:
            self.failure = f"Cannot write {self._path}: {error.strerror}. Its last call is missing."

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            if sys.platform == "win32":
                yield
            else:
                import fcntl

                fcntl.flock(self._file, fcntl.LOCK_EX)
                try:
                    yield
                finally:
                    fcntl.flock(self._file, fcntl.LOCK_UN)

    def _check_kind(self, world: World) -> None:
        with self._path.open("rb") as file:
            text = file.readline(_LONGEST_LINE)
        if not text:
            return
        first = _parsed(text) or LogLine()
        if type(first.log_format) is int:
            check_format(self._path, first.log_format, LOG_FORMAT)
        if first.log_format != LOG_FORMAT or first.step is None or not as_call(first.action):
            raise NextstateError(
                f"{self._path} is not a log of tool calls that nextstate recorded, so nothing is "
                "added to it. Give --record another file."
            )
        if first.world == world.name and first.shape != world.shape:
            raise NextstateError(
                f"{self._path} has {world.name} in the shape {first.shape}, and here it has "
                f"{world.shape}. Give --record another file."
            )

    def _mend_end(self) -> int:
        """Remove a line that a killed writer left half done. Returns the file's size."""
        file = self._file
        start = end = file.seek(0, os.SEEK_END)
        size = 1
        while start:
            place = file.seek(max(0, start - size))
            newline = file.read(start - place).rfind(b"\n")
            start, size = place + newline + 1, _BLOCK
            if newline >= 0:
                break
        if start == end:
            return end
        file.seek(start)
        tail = file.readall()
        if _LINE_START.startswith(tail[: len(_LINE_START)]) and not _parsed(tail):
            return file.truncate(start)
        return end + file.write(b"\n")


def _parsed(text: bytes) -> LogLine | None:
    try:
        return msgspec.json.decode(text, type=LogLine)
    except (ValueError, RecursionError):
        return None
