"""A SQLite file that threads and processes can share, and that survives a kill.

It has a rollback journal: a write-ahead log needs shared memory, which network file systems lack.
Commits do not wait for the disk, which would take longer than all else that a request needs.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nextstate.util.errors import NextstateError, Stopped, check_format

VERSION = 1
_BUSY_SECONDS = 30
_PAGE = 4096


class Database:
    """With no path, the file is temporary. `advice` ends the message about a damaged file.

    `schema` adds what the file lacks. Without one, the file is only read.
    """

    def __init__(self, path: Path | None, schema: Sequence[str], advice: str) -> None:
        self._name = path or "a temporary file"
        self._advice = advice
        self._writes = bool(schema)
        self._lock = threading.RLock()
        with self._explained():
            address = path.absolute().as_uri() if path else ""
            if path and schema:
                path.parent.mkdir(parents=True, exist_ok=True)
            elif path and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
                address += "?immutable=1"  # Even to read, SQLite may make files beside it.
            self._connection = sqlite3.connect(
                address, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            try:
                self._prepare(schema)
            except BaseException:
                self._connection.close()
                raise

    def run(self, statement: str, *values: object) -> list[Any]:
        """Run one statement, and give its rows."""
        with self._lock:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.Error:
                with self._explained():
                    raise

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Make the statements inside take effect together. A `durable` one survives a power cut."""
        with self._lock, self._explained():
            if durable:
                self._connection.execute("PRAGMA synchronous = FULL")
            try:
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    yield
            finally:
                if durable:
                    self._connection.execute("PRAGMA synchronous = OFF")

    def make_room(self, size: int) -> None:
        """Take this many bytes from the disk now, for writes that must not fail later."""
        if self.run("PRAGMA freelist_count")[0][0] * _PAGE < size:
            with self._lock:
                self.run("CREATE TABLE IF NOT EXISTS spare (room)")
                self.run("INSERT INTO spare VALUES (zeroblob(?))", size + 8 * _PAGE)
                self.run("DELETE FROM spare")

    def close(self) -> None:
        with self._lock:
            if self._writes:
                self._set_journal("DELETE")
            self._connection.close()

    def _prepare(self, schema: Sequence[str]) -> None:
        [(version,)] = self.run("PRAGMA user_version")
        check_format(self._name, version, VERSION)
        if schema:
            self.run("PRAGMA synchronous = OFF")
            self.run("PRAGMA secure_delete = OFF")
            self._set_journal("PERSIST")  # The journal keeps its room on the disk.
            with self.transaction():
                for statement in (*schema, f"PRAGMA user_version = {VERSION}"):
                    self.run(statement)

    def _set_journal(self, mode: str) -> None:
        # A file that an older release has open keeps its write-ahead log until next time.
        with suppress(sqlite3.Error):
            self._connection.execute(f"PRAGMA journal_mode = {mode}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            passing = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")
            if getattr(error, "sqlite_errorname", "").startswith(passing):
                raise Stopped(f"Cannot write {self._name}: {cause}.") from None
            raise NextstateError(f"Cannot use {self._name}: {cause}. {self._advice}") from None
