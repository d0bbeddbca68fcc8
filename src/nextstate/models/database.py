"""A SQLite file that threads and processes can share, and that survives a kill."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nextstate.errors import NextstateError, Stopped

VERSION = 1
_BUSY_SECONDS = 30


class Database:
    """With no path, the file is temporary. `advice` ends the message about a damaged file."""

    def __init__(self, path: Path | None, schema: Sequence[str], advice: str) -> None:
        self._name = path or "a temporary file"
        self._advice = advice
        self._lock = threading.RLock()
        with self._explained():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path or "", _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(schema)
            except BaseException:
                self._connection.close()
                raise

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Run one statement, and give its rows."""
        with self._lock:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.Error:
                with self._explained():
                    raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the statements inside take effect together, or not at all."""
        with self._lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _prepare(self, schema: Sequence[str]) -> None:
        [(version,)] = self.run("PRAGMA user_version")
        if version > VERSION:
            raise NextstateError(
                f"{self._name} has format {version}, but this nextstate reads only up to "
                f"{VERSION}. Upgrade nextstate."
            )
        self._connection.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            self._use_log()
            with self.transaction():
                if self.run("PRAGMA user_version") == [(0,)]:  # No other process came first.
                    for statement in (*schema, f"PRAGMA user_version = {VERSION}"):
                        self.run(statement)

    def _use_log(self) -> None:
        # SQLite does not wait for this one statement when two processes make the file at once.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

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
