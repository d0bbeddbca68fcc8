"""From a file or a folder of traces to the `LogLine`s of their calls."""

import pickle
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import compress, count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from nextstate.core.json_values import Json
from nextstate.core.tools.schemas import Schema, as_schemas, schema_name
from nextstate.data.readers.columns import NONE
from nextstate.data.readers.episodes.index import EpisodeIndex
from nextstate.data.readers.names import world_name, world_of
from nextstate.data.readers.records import Entries, Reader, Records, at_line
from nextstate.data.readers.traces.episode import Episode, Labels, LeftOut
from nextstate.data.readers.traces.events import SAME_FILE, Event, Form, Tools, Unread
from nextstate.data.readers.traces.fields import Fields
from nextstate.data.readers.traces.files import folder_files, open_forms, plain_record, unwrapped
from nextstate.data.readers.traces.pairing import pair
from nextstate.data.readers.traces.repeats import Repeats, opening, prefixes
from nextstate.data.readers.values.cells import at_path
from nextstate.util.errors import NextstateError
from nextstate.util.files import spaced_json
from nextstate.util.files.tables import read_table
from nextstate.util.parallel import check_stop
from nextstate.util.terminal import tell

_NAMED = {"tools", *Labels._fields}


class _Stored(NamedTuple):
    """A part of an episode. `earlier` is the offset of the part before it, or -1."""

    earlier: int
    form: int
    path: str
    line: int
    labels: Labels
    name: str | None
    content: object
    record: Fields | None


class TraceReader(Reader):
    """Reads `records`, or without them the folder at `path`, through a temporary file."""

    def __init__(
        self, path: Path, records: Records | None, given: Mapping[str, str], lax: bool
    ) -> None:
        self._path, self._records, self._given, self._lax = path, records, given, lax
        self._keep_records = False
        self._unseen = {key for key in given.keys() & _NAMED if given[key] != NONE and not lax}
        """The keys of `--columns` that no record has had."""
        self._forms = open_forms(given)
        self._left_out = LeftOut()
        self._last_parts = array("q")
        """Where each episode's last part is stored."""
        self._numbers: dict[Hashable, int] = {}
        self._schemas: dict[str, dict[str, Schema]] = defaultdict(dict)
        self._last_tools: tuple[str, Json] = "", None
        self.warnings = []

    def entries(self) -> Entries:
        task_ids = self.task_ids = dict[tuple[str, str], str]()
        for episode in self._episodes():
            if episode.labels.task_id is not None:
                task_ids[episode.labels.world, episode.name] = episode.labels.task_id
            with at_line(episode.path, episode.line):
                lines = episode.lines()
            for entry in lines:
                yield episode.line, None, entry

    def copies(self, log: Mapping[str, EpisodeIndex]) -> Iterator[tuple[str, int, bytes]]:
        """Each line has all its world's schemas, as it may be the only one in its part."""
        self._keep_records = self._lax = True
        numbers: Counter[str] = Counter()
        for episode in self._episodes():
            world, record = episode.labels.world, episode.as_record(self._given)
            key = self._given.get("tools", "tools")
            if world in self.tools and as_schemas(at_path(record, key)) != self.tools[world]:
                record[key] = self.tools[world]
            yield world, numbers[world], spaced_json(record).encode()
            numbers[world] += 1

    def _episodes(self) -> Iterator[Episode]:
        """Those that have an answered call. It is an error if there is none."""
        names: Counter[tuple[str, str]] = Counter()
        found = False
        with TemporaryFile() as self._file:
            self._store_all()
            for number, part, events in self._runs():
                exchanges, unread = pair(events)
                name = _unique(part.labels.episode or part.name or f"chat {number}", part, names)
                episode = Episode(
                    Path(part.path), part.line, part.labels, name, exchanges, part.record
                )
                self._left_out.add(episode.place, [*unread, *episode.unjudged_media()])
                if exchanges:
                    found = True
                    yield episode
        self.warnings += self._left_out.warnings()
        if not found:
            cause = f"{self._path} holds no step to judge: a trace needs a tool call and its reply."
            raise NextstateError(" ".join([cause, *self.warnings]))

    def _runs(self) -> Iterator[tuple[int, _Stored, list[Event]]]:
        """The episodes that no later request holds again, each after its number from 1."""
        repeats = Repeats()
        with TemporaryFile() as hashes:
            is_last = self._last_requests(repeats, hashes)
        self.tools = {world: list(own.values()) for world, own in self._schemas.items() if own}
        if (repeated := is_last.count(0)) and not self._lax:
            tell(f"Note: requests in {self._path} that others repeat count once: {repeated:,}.")
        for number in compress(count(), is_last):
            part, events = self._episode(number)
            if number in repeats.origins:  # A later system prompt may tell of later calls.
                _, early = self._episode(repeats.origins[number])
                if early[: opening(early)] != events[: opening(events)]:
                    events[: opening(events)] = early[: opening(early)]
                    part = part._replace(record=None)
            yield number + 1, part, events

    def _store_all(self) -> None:
        if self._records is not None:
            self._store(self._path, self._records, world_of(self._path))
        else:
            for path, is_read in folder_files(self._path):
                if is_read:
                    self._store(path, read_table(path), self._path.resolve().name)
                else:
                    self._left_out.add(str(path), [Unread("other files and folders", path.name)])
        if self._unseen:
            name = self._given[min(self._unseen)]
            raise NextstateError(f"--columns names {name!r}, which no record of {self._path} has.")

    def _store(self, path: Path, records: Records, world: str) -> None:
        for number, (line, raw) in enumerate(records):
            check_stop()
            with at_line(path, line):
                whole = plain_record(raw, self._given.get("nulls"))
                for form, record, holder in unwrapped(whole, self._forms):
                    if form is None:
                        unknown = Unread("records in no known form of trace")
                        self._left_out.add(f"{path}, line {line}", [unknown])
                        continue
                    labels = Labels.of(record, holder, self._given, "")
                    self.names_worlds |= bool(labels.world)
                    labels = labels._replace(world=world_name(labels.world, world))
                    self._unseen = {k for k in self._unseen if not getattr(labels, k, None)}
                    if tools := at_path(record, self._given.get("tools", "tools")):
                        self._add_schemas(labels.world, tools)
                        self._unseen.discard("tools")
                    is_listed = form.grows and "steps" in holder
                    scope = (path, number) if is_listed else path
                    self._store_parts(form, record, scope, (str(path), line, labels))

    def _store_parts(
        self, form: Form, record: Fields, scope: Hashable, about: tuple[str, int, Labels]
    ) -> None:
        kind, labels = self._forms.index(form), about[2]
        for part in form.parts(record):
            number = len(self._last_parts)
            if part.key is not None:
                key = (
                    kind,
                    (scope, labels.world, labels.episode) if part.key == SAME_FILE else part.key,
                )
                if part.begins or key not in self._numbers:
                    self._numbers[key] = number
                number = self._numbers[key]
            if number == len(self._last_parts):
                self._last_parts.append(-1)
            kept = record if self._keep_records and form.grows and part.key is None else None
            stored = _Stored(self._last_parts[number], kind, *about, part.name, part.content, kept)
            self._last_parts[number] = self._file.tell()
            pickle.dump(stored, self._file)

    def _last_requests(self, repeats: Repeats, hashes: IO[bytes]) -> bytearray:
        self._numbers.clear()
        for number in range(len(self._last_parts)):
            part, events = self._episode(number)
            for event in events:
                if isinstance(event, Tools):
                    self._add_schemas(part.labels.world, event.schemas)
            with at_line(Path(part.path), part.line):
                request = prefixes(events if self._forms[part.form].grows else [], part.labels)
            repeats.add(request)
            pickle.dump(request, hashes)
        hashes.seek(0)
        return repeats.settle(pickle.load(hashes) for _ in self._last_parts)

    def _episode(self, number: int) -> tuple[_Stored, list[Event]]:
        """Its first part, and its events."""
        check_stop()
        offset, contents = self._last_parts[number], []
        while offset >= 0:
            self._file.seek(offset)
            part: _Stored = pickle.load(self._file)
            contents.append(part.content)
            offset = part.earlier
        with at_line(Path(part.path), part.line):
            return part, list(self._forms[part.form].events(contents[::-1]))

    def _add_schemas(self, world: str, tools: Any) -> None:
        """A tool keeps its first schema, unless that has no parameters."""
        if (world, tools) == self._last_tools:
            return
        self._last_tools = world, tools
        known = self._schemas[world]
        for schema in as_schemas(tools):
            name = schema_name(schema)
            if name not in known or (_has_parameters(schema) and not _has_parameters(known[name])):
                known[name] = schema


def _unique(name: str, part: _Stored, taken: Counter[tuple[str, str]]) -> str:
    """Two episodes of one name are not joined, as neither goes on from the other."""
    key = part.labels.world, name
    while taken[part.labels.world, name]:
        taken[key] += 1
        name = f"{key[1]} ({taken[key]})"
    taken[part.labels.world, name] = 1
    return name


def _has_parameters(schema: Any) -> bool:
    return "parameters" in schema["function"]
