"""The replies that all of a user's runs share."""

from hashlib import sha256
from typing import Any

import msgspec

from nextstate.files import cache_folder
from nextstate.models.base import Prompt, Reply
from nextstate.models.database import Database

_TABLE = (
    "CREATE TABLE replies "
    "(digest TEXT PRIMARY KEY, text TEXT, ending TEXT, reasoning TEXT, notes BLOB)"
)


class Digests:
    """Names each request by all that can change its reply: the model's identity and the prompt."""

    def __init__(self, identity: dict[str, Any], limit_is_set: bool) -> None:
        self._start = sha256(msgspec.json.encode(identity, order="sorted"))
        self._limit_is_set = limit_is_set

    def of(self, prompt: Prompt) -> str:
        # With no token limit from the user, a back end works one out from `max_answer_chars`.
        limit = None if self._limit_is_set else prompt.max_answer_chars
        digest = self._start.copy()
        digest.update(msgspec.json.encode((prompt.schema, limit)))
        digest.update(prompt.text.encode("utf-8", "surrogatepass"))
        return digest.hexdigest()[:40]


class ReplyCache:
    """Each reply is kept with its run's notes, so a later run learns what it was made under."""

    def __init__(self) -> None:
        advice = "Delete it, set NEXTSTATE_CACHE to another folder, or use --no-cache."
        self._database = Database(cache_folder() / "replies.sqlite", [_TABLE], advice)

    def get(self, digest: str) -> tuple[Reply, bytes] | None:
        query = "SELECT text, ending, reasoning, notes FROM replies WHERE digest = ?"
        for text, ending, reasoning, notes in self._database.run(query, digest):
            return Reply(text, ending, reused=True, reasoning=reasoning), notes
        return None

    def put(self, digest: str, reply: Reply, notes: bytes) -> None:
        values = digest, reply.text, reply.ending, reply.reasoning, notes
        self._database.run("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?)", *values)

    def close(self) -> None:
        self._database.close()
