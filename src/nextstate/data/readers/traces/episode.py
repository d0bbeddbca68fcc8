"""One episode of a trace as rows or as a chat, and the count of all that gave no row."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from nextstate.core.actions import action_text
from nextstate.core.json_values import check_levels, encode
from nextstate.core.log_line import LogLine
from nextstate.data.readers.columns import NONE
from nextstate.data.readers.names import normalized, world_name
from nextstate.data.readers.traces.events import Unread
from nextstate.data.readers.traces.fields import Fields
from nextstate.data.readers.traces.pairing import TOLD, Exchange
from nextstate.data.readers.values.cells import at_path
from nextstate.data.readers.values.scalars import as_name, is_blank

_LABELS = {
    "world": "world",
    "episode": "episode",
    "episodeid": "episode",
    "conversationid": "episode",
    "threadid": "episode",
    "sessionid": "episode",
    "task": "task",
    "taskid": "task_id",
    "instanceid": "task_id",
    "problemid": "task_id",
    "trial": "trial",
}
"""The label that each normalized key holds."""
_MEDIA = "parts of replies that are no text, for which a word such as [image] stands"
_MOST_NAMES = 20


class Labels(NamedTuple):
    """What a record says of its episode."""

    world: str
    episode: str | None
    task: str | None
    task_id: str | None
    trial: str | None

    @classmethod
    def of(cls, record: Fields, holder: Fields, given: Mapping[str, str], world: str) -> "Labels":
        """From a record, or else the one that holds it. Raises `ValueError`."""
        found: Fields = {}
        for source in holder, record:
            for key, value in source.items():
                label = _LABELS.get(normalized(key))
                if label and not is_blank(value) and (key == label or label not in source):
                    found[label] = value
        for key in "metadata", "info", "extra":
            if isinstance(inner := record.get(key), dict):
                found.setdefault("task_id", inner.get("task_id"))
        for label in given.keys() & cls._fields:
            path = given[label]
            own = at_path(record, path) if path != NONE else None
            found[label] = at_path(holder, path) if own is None and path != NONE else own
        task = found.get("task")
        names = (as_name(found.get(label)) for label in ("episode", "task_id", "trial"))
        episode, task_id, trial = names
        world = world_name(found.get("world"), world)
        return cls(world, episode, action_text(task) if task else None, task_id, trial)


class Episode(NamedTuple):
    """Its answered calls. `record` is the chat as the file has it, if it was asked for."""

    path: Path
    line: int
    labels: Labels
    name: str
    exchanges: list[Exchange]
    record: Fields | None = None

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"

    def lines(self) -> list[LogLine]:
        """A row for each call. The task is what the user first said, if that came before it."""
        lines, task = [], self.labels.task
        for step, exchange in enumerate(self.exchanges):
            call, reply = exchange.call, exchange.reply
            assert reply is not None
            told = [
                {"role": m.role, "content": m.text} for m in exchange.messages if m.role in TOLD
            ]
            task = task or next((m["content"] for m in told if m["role"] == "user"), None)
            action = {"name": call.name, "arguments": call.arguments}
            check_levels(encode(action))
            line = LogLine(self.labels.world, self.name, step, task or "", action=action)
            line.next_observation, line.error = reply.text, reply.error or None
            line.told = told or None
            lines.append(line)
        return lines

    def as_record(self, given: Mapping[str, str]) -> Fields:
        """A record that gives the same rows under the same `--columns`, and names its episode."""
        record = dict(self.record or {given.get("messages", "messages"): list(self._messages())})
        for label, value in self.labels._replace(episode=self.name)._asdict().items():
            key = given.get(label, label)
            is_needed = label in ("world", "episode") or self.record is None
            if is_needed and key != NONE and as_name(at_path(record, key)) != value:
                record[key] = value
        return record

    def unjudged_media(self) -> Iterator[Unread]:
        """One for each reply that had more than text."""
        for exchange in self.exchanges:
            if exchange.reply and exchange.reply.has_media:
                yield Unread(_MEDIA, exchange.call.name)

    def _messages(self) -> Iterator[Fields]:
        """In the form of OpenAI's chats."""
        for number, exchange in enumerate(self.exchanges):
            call, reply, call_id = exchange.call, exchange.reply, f"call_{number}"
            assert reply is not None
            yield from ({"role": m.role, "content": m.text} for m in exchange.messages)
            function = {"name": call.name, "arguments": encode(call.arguments).decode()}
            made = {"id": call_id, "type": "function", "function": function}
            yield {"role": "assistant", "content": None, "tool_calls": [made]}
            answer = {"role": "tool", "tool_call_id": call_id, "content": reply.text}
            yield answer | {"is_error": True} if reply.error else answer


class LeftOut:
    """Counts what gave no row, with some of its names and its first place."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._names: dict[str, dict[str, None]] = defaultdict(dict)
        self._places: dict[str, str] = {}

    def add(self, place: str, found: Iterable[Unread]) -> None:
        for unread in found:
            self._counts[unread.what] += 1
            self._places.setdefault(unread.what, place)
            if unread.name and len(self._names[unread.what]) <= _MOST_NAMES:
                self._names[unread.what][f"{unread.name!r:.80}"] = None

    def warnings(self) -> Iterator[str]:
        for what, count in self._counts.items():
            names = list(self._names[what])
            more = ", ..." if len(names) > _MOST_NAMES else ""
            named = f" ({', '.join(names[:_MOST_NAMES])}{more})" if names else ""
            yield f"Left out {what}: {count:,}{named}. The first is in {self._places[what]}."
