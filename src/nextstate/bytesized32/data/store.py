"""Games' rows in a temporary database."""

import hashlib
import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from nextstate.core.formats.objects.state import Object, State, shared_between_rows
from nextstate.core.formats.objects.steps import transition_of
from nextstate.core.formats.objects.wire import load_objects, plain_number
from nextstate.core.step import Progress
from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.transition import Transition
from nextstate.data.store import RowKey, Store, no_room
from nextstate.util.files import bad_json

_StoredState = tuple[int, int, str, Progress]
_decode_row = msgspec.json.Decoder(tuple[str, _StoredState, _StoredState, _StoredState]).decode

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE states (id INTEGER PRIMARY KEY, text_hash BLOB UNIQUE, digest TEXT, objects BLOB);
CREATE TABLE rows (
    game TEXT, state_id INTEGER, line INTEGER, state INTEGER, dynamic INTEGER, digest BLOB,
    row BLOB, PRIMARY KEY (game, state_id)
);
"""


class ObjectStore(Store):
    """Rows by game and id. A list of objects is kept once, however many rows share it."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self._objects = lru_cache(maxsize=64)(self._read_objects)
        self._kept = shared_between_rows(self._add_objects)
        weakref.finalize(self, self._db.close)

    def add(self, row: Transition, line: int = 0) -> None:
        """Keep a row. `line` is where it came from, for the error if its id comes again."""
        if row.shape != "objects":
            raise ValueError(f"this row is of shape {row.shape}, unlike the first")
        stored: list[_StoredState] = []
        content = []
        for state in (row.before.state, row.truth("action").state, row.after.state):
            objects_id, objects_digest = self._kept(state.objects)
            progress = state.progress
            stored.append((objects_id, state.next_uuid, state.task_text, progress))
            outcome = float(progress.score), progress.over, progress.won
            content.append((objects_digest, state.next_uuid, state.task_text, outcome))
        dynamic = sum(row.dynamic(task) << bit for bit, task in enumerate(TASKS))
        digest = hashlib.sha256(json.dumps([row.world, row.id, row.action, content]).encode())
        text = msgspec.json.encode([row.action, *stored])
        values = row.world, row.id, line, stored[0][0], dynamic, digest.digest(), text
        try:
            self._query("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        except sqlite3.IntegrityError:
            query = "SELECT line FROM rows WHERE game = ? AND state_id = ?"
            [(first,)] = self._query(query, (row.world, row.id))
            raise ValueError(f"row {row.id} of {row.world} is also on line {first}") from None

    def __len__(self) -> int:
        return int(self._query("SELECT count(*) FROM rows")[0][0])

    def games(self) -> list[str]:
        return [game for (game,) in self._query("SELECT DISTINCT game FROM rows ORDER BY 1")]

    def shape(self, world: str) -> str:
        return "objects"

    def ids(self, game: str) -> Iterator[int]:
        """Rows from one state come together."""
        return (number for number, _ in self.index(game, "full"))

    def index(self, game: str, task: TaskName) -> list[tuple[int, bool]]:
        query = "SELECT state_id, dynamic FROM rows WHERE game = ? ORDER BY state, state_id"
        bit = 1 << list(TASKS).index(task)
        return [(number, bool(flags & bit)) for number, flags in self._query(query, (game,))]

    def get(self, game: str, state_id: int) -> Transition | None:
        query = "SELECT row FROM rows WHERE game = ? AND state_id = ?"
        found = self._query(query, (game, state_id))
        if not found:
            return None
        action, *stored = _decode_row(found[0][0])
        before, acted, after = (
            State(self._objects(objects_id), next_uuid, task_text, progress)
            for objects_id, next_uuid, task_text, progress in stored
        )
        return transition_of(game, state_id, before, action, acted, after)

    def digest(self, keys: Iterable[RowKey] | None = None) -> str:
        query = "SELECT digest FROM rows"
        if keys is None:
            found: Iterable[tuple[bytes]] = self._query(query)
        else:
            query += " WHERE game = ? AND state_id = ?"
            found = (self._query(query, key)[0] for key in keys)
        return f"{sum(int.from_bytes(digest) for (digest,) in found) % 2**256:064x}"

    def _add_objects(self, objects: tuple[Object, ...]) -> tuple[int, str]:
        """The id of a list of objects, and a hash of its content, in which order counts."""
        text = msgspec.json.encode(objects)
        text_hash = hashlib.sha256(text).digest()
        query = "SELECT id, digest FROM states WHERE text_hash = ?"
        if known := self._query(query, (text_hash,)):
            return known[0][0], known[0][1]
        # Tools that save JSON again reorder keys and turn 20.0 into 20; neither changes a row.
        plain = json.dumps(json.loads(text, parse_float=plain_number), sort_keys=True)
        digest = hashlib.sha256(plain.encode()).hexdigest()
        self._query("INSERT INTO states VALUES (NULL, ?, ?, ?)", (text_hash, digest, text))
        return self._query("SELECT last_insert_rowid()")[0][0], digest

    def _read_objects(self, number: int) -> tuple[Object, ...]:
        [(text,)] = self._query("SELECT objects FROM states WHERE id = ?", (number,))
        return load_objects(text)

    def _query(self, query: str, values: tuple[object, ...] = ()) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.OperationalError as error:  # Even a read may move pages to the disk.
            raise no_room(error) from None


def store_rows(numbered: Iterable[tuple[int, Transition]], path: Path) -> ObjectStore:
    """A store of some rows, each given after its line in a file."""
    store = ObjectStore()
    for line, row in numbered:
        try:
            store.add(row, line)
        except (ValueError, OverflowError) as error:
            raise bad_json(path, line, error) from None
    return store
