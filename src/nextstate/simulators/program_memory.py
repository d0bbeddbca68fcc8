"""A program's memory on a trace: what it has made of the episode so far, as JSON."""

from contextlib import suppress
from hashlib import blake2b
from itertools import compress, count
from operator import is_not
from typing import NamedTuple

from msgspec import Raw

from nextstate.core.formats.text import Turn, Turns
from nextstate.core.json_values import check_levels
from nextstate.core.query import Query
from nextstate.core.tools.calls import tool_name
from nextstate.core.tools.replies import reply_value
from nextstate.simulators.sandbox.host import Program
from nextstate.util.errors import Crashed
from nextstate.util.files import to_json

_EMPTY = b"{}"
_MOST_BYTES = 50_000_000
_BYTES_PER_ENTRY = 200


class OwnStep(NamedTuple):
    """The `Step.memory` of a prediction: the program's memory around the call, and its reply."""

    before: bytes
    after: bytes
    reply: str


class Memories:
    """Works out one program's memories, and keeps recent ones by a hash of the turns behind them.

    So each turn is run once, and no answer depends on which rows were asked before.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._observes = "observe" in program.names
        self._known: dict[bytes, bytes | Crashed] = {}
        self._size = 0
        self._latest: tuple[str, Turns, list[bytes]] = "", [], []
        """The task, the turns and the hashes of the query before."""

    def before(self, query: Query) -> bytes:
        """The memory that a query's call starts from. Raises `Crashed` if `observe` does."""
        turns: Turns = query.state
        if isinstance(own := query.memory, OwnStep):
            replaced = reply_value(turns[-1]["observation"]) != reply_value(own.reply)
            if replaced and self._observes:
                return self._after(own.before, turns[-1], query.task_text)
            return own.after
        keys = self._keys(query.task_text, turns)
        start = next((at for at in reversed(range(len(keys))) if keys[at] in self._known), -1)
        memory = self._known[keys[start]] if start >= 0 else _EMPTY
        for at in range(start + 1, len(turns)):
            if isinstance(memory, bytes):
                try:
                    memory = self._after(memory, turns[at], query.task_text)
                except Crashed as crash:
                    memory = crash
            self._keep(keys[at], memory)
        if isinstance(memory, Crashed):
            raise type(memory)(str(memory))
        return memory

    def _after(self, memory: bytes, turn: Turn, task: str) -> bytes:
        if "action" not in turn:
            return memory
        arguments: list[object] = [Raw(memory), turn["action"]]
        if not self._observes:
            with suppress(Crashed):  # That counts against the call's own row.
                return self._returned("step", arguments, task)
            return memory
        try:
            return self._returned("observe", [*arguments, turn["observation"]], task)
        except Crashed as crash:
            crash.args = (f"{crash} (in observe, on an earlier {tool_name(turn['action'])})",)
            raise

    def _returned(self, name: str, arguments: list[object], task: str) -> bytes:
        memory = bytes(self._program.call(name, arguments, task).value)
        try:
            check_levels(memory)
            if memory == b"null":
                raise ValueError("it is None")
        except ValueError as error:
            raise Crashed(f"{name} returned no memory: {error}") from None
        return memory

    def _keys(self, task: str, turns: Turns) -> list[bytes]:
        """A chain of hashes, one for each turn. The rows of an episode mostly share their turns."""
        latest_task, latest, keys = self._latest
        first_new = next(compress(count(), map(is_not, latest, turns)), len(turns))
        keys = keys[:first_new] if task == latest_task else []
        for turn in turns[len(keys) :]:
            earlier = keys[-1] if keys else to_json(task)
            keys.append(blake2b(earlier + to_json(turn), digest_size=16).digest())
        self._latest = task, [*turns], keys
        return keys

    def _keep(self, key: bytes, memory: bytes | Crashed) -> None:
        if self._size > _MOST_BYTES:
            self._known, self._size = {}, 0
        self._known[key] = memory
        self._size += _BYTES_PER_ENTRY + (len(memory) if isinstance(memory, bytes) else 0)
