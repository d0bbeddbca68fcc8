"""The replies that all of a user's runs share."""

import os
from datetime import date

import msgspec
from msgspec import structs

from nextstate.models.base import ModelVersion, Purchase, Reply, Usage
from nextstate.models.database import Database
from nextstate.models.server_notes import ServerNotes
from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder, to_json
from nextstate.util.terminal import tell

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS replies "
    "(digest TEXT PRIMARY KEY, text TEXT, ending TEXT, reasoning TEXT, notes BLOB)",
    "CREATE TABLE IF NOT EXISTS servers (name TEXT PRIMARY KEY, model TEXT, fingerprint TEXT)",
)
_ADVICE = "Delete it, set NEXTSTATE_CACHE to another folder, or use --no-cache."


class _CachedNotes(ServerNotes, frozen=True):
    """A run's notes, with the day on which one reply was bought and what it took."""

    day: str = ""
    usage: Usage | None = None


class ReplyCache:
    """Each reply is kept with its run's notes, so a later run learns what it was made under.

    A cache that cannot be written is still read, and never stops a run.
    """

    def __init__(self) -> None:
        path = cache_folder() / "replies.sqlite"
        self._failure: NextstateError | None = None
        self._warned = False
        try:
            self._database = Database(path, _SCHEMA, _ADVICE)
        except NextstateError as error:
            self._failure = error
            filled = os.path.isfile(path) and path.stat().st_size  # noqa: PTH113 (never raises)
            self._database = Database(path if filled else None, () if filled else _SCHEMA, _ADVICE)

    def get(self, digest: str) -> tuple[Reply, ServerNotes] | None:
        query = "SELECT text, ending, reasoning, notes FROM replies WHERE digest = ?"
        for text, ending, reasoning, packed in self._database.run(query, digest):
            notes = msgspec.json.decode(packed or b"{}", type=_CachedNotes)
            purchases = (Purchase(digest, notes.usage),)
            reply = Reply(text, ending, reused=True, reasoning=reasoning, purchases=purchases)
            return structs.replace(reply, source=notes.source, bought=notes.day), notes
        return None

    def put(self, digest: str, reply: Reply, notes: ServerNotes) -> None:
        notes = structs.replace(notes, source=reply.source)
        kept = _CachedNotes(
            **structs.asdict(notes), day=date.today().isoformat(), usage=reply.usage
        )
        values = digest, reply.text, reply.ending, reply.reasoning, to_json(kept)
        self._write("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", *values)

    def last_seen(self, server: str) -> ModelVersion:
        """The version that answered last at a server, for one model name."""
        query = "SELECT model, fingerprint FROM servers WHERE name = ?"
        found = self._database.has_table("servers") and self._database.run(query, server)
        return ModelVersion(*found[0]) if found else ModelVersion()

    def see(self, server: str, source: ModelVersion) -> None:
        insert = "INSERT OR REPLACE INTO servers VALUES (?, ?, ?)"
        self._write(insert, server, source.model, source.fingerprint)

    def close(self) -> None:
        self._database.close()

    def _write(self, statement: str, *values: object) -> None:
        if not self._failure:
            try:
                self._database.run(statement, *values)
            except NextstateError as error:
                self._failure = error
        if self._failure and not self._warned:
            self._warned = True
            tell(f"Warning: no more replies go into the shared cache. {self._failure}")
