"""From the records of a file, or dicts in memory, to the `LogLine`s of their steps."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from nextstate.core.actions import action_text
from nextstate.core.json_values import check_finite, encode_leniently
from nextstate.core.log_line import LOG_FORMAT, LogLine, decode_line
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.schemas import as_schemas, schema_name
from nextstate.data.readers.column_map import ColumnMap, suggestions
from nextstate.data.readers.columns import FIELDS, NONE, columns_flag
from nextstate.data.readers.episodes.index import EpisodeIndex
from nextstate.data.readers.episodes.markers import EpisodeMarkers, move_rlds_endings
from nextstate.data.readers.episodes.unread import UnreadColumns
from nextstate.data.readers.forms import FORMS
from nextstate.data.readers.names import MAX_NAME, normalized, world_name, world_of
from nextstate.data.readers.records import (
    BAD_VALUE,
    RECORD_NUMBER,
    Entries,
    Reader,
    Records,
    RecordStream,
    Row,
    at_line,
    fields_of,
)
from nextstate.data.readers.traces.chats import Chats
from nextstate.data.readers.traces.episode import Episode, Labels, LeftOut
from nextstate.data.readers.traces.pairing import pair
from nextstate.data.readers.values.cells import CellParser, nested_value
from nextstate.data.readers.values.padding import Padding
from nextstate.data.readers.values.scalars import (
    MIN_TIMESTAMP,
    as_flag,
    as_name,
    as_number,
    is_blank,
)
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import bad_json, spaced_json
from nextstate.util.terminal import tell

_ALL_KEYS = LogLine.__struct_fields__
_OWN_KEYS = _ALL_KEYS[len(FIELDS) :]
"""Those of the lines that nextstate writes."""
_FINAL_STATES = ("terminal_observation", "final_observation", "final_obs")


class _PlainLine(LogLine, forbid_unknown_fields=True):
    """A line with no key but ours, which is decoded in one call."""


_decode_plain = msgspec.json.Decoder(_PlainLine).decode
_decode_object = msgspec.json.Decoder(dict).decode


class Parser(Reader):
    """Reads a user's log as its first records call for. A record may hold any number of steps."""

    def __init__(self, stream: RecordStream) -> None:
        self._stream, path = stream, stream.path
        self._left_out = LeftOut()
        self.warnings = stream.warnings
        for form in FORMS:
            with at_line(path, stream.first_line):
                form(stream)
        with at_line(path, stream.first_line):
            self._study_sample(stream)

    def _study_sample(self, stream: RecordStream) -> None:
        self._world = world_of(stream.path)
        sample, given = stream.sample, stream.given
        self._columns = columns = ColumnMap(sample, given, stream.lax)
        found, own = columns.found, columns.present()
        self._cells = CellParser(sample, found)
        rows = list(map(self._parsed_if_valid, sample))
        self._padding = Padding(sample, rows, own, given)
        self._whole_numbers = [
            key for key in ("action", "next_state") if _became_floats(rows, own.get(key, ""))
        ]

        steps = [row for row in rows if not is_blank(row.get(found.get("action", "")))]
        outcome = found.get("next_state" if "state" in own else "next_observation", "")
        self._from_next_row = 2 * sum(row.get(outcome) is None for row in steps) > len(steps)
        self._may_hold_replies = self._from_next_row and len(steps) == len(rows)
        self._markers = EpisodeMarkers(rows, columns, self._from_next_row)
        columns.watch([name for name in columns.names if name not in sample[0]])

        self.columns = columns.present()
        self.names_worlds = "world" in self.columns
        self._kinds = self._markers.kinds()
        self.implied = (self._kinds & {"episode", "step", "done"}) - own.keys()
        read = {*found.values(), *self._markers.roles(), *_OWN_KEYS}
        self._unread = UnreadColumns(sample, read) if self._from_next_row else None

        self._sources = [*map(found.get, FIELDS), *_OWN_KEYS]
        """The column of each field of a `LogLine`."""
        self._is_plain = (
            columns.names.keys() <= set(_ALL_KEYS)
            and self._sources == list(_ALL_KEYS)
            and not (self._cells.found or self._whole_numbers or given or self._markers.fills_down)
        )

    def explain(self) -> None:
        """Say which columns are read under other names, and warn of those that may be misread."""
        roles = {
            name: key
            for key, name in self.columns.items()
            if normalized(key) != normalized(name) and key not in self._stream.given
        }
        roles |= self._markers.roles()
        roles.pop(RECORD_NUMBER, None)
        if roles:
            read = ", ".join(f"`{name}` for {role}" for name, role in roles.items())
            tell(f"Note: {self._stream.path} is read with {read}.")
        self.warnings += self._column_warnings()

    def entries(self) -> Entries:
        path, warnings, entries = self._stream.path, self.warnings, self._entries()
        yield from move_rlds_endings(path, entries) if self._markers.is_rlds else entries
        if missing := self._columns.missing():
            raise NextstateError(f"--columns names {missing[0]!r}, which no row of {path} has.")
        warnings += [*self._padding.check(path), *self._left_out.warnings()]
        if self._cells.rounded:
            warnings.append(
                f"The states in {path} are arrays as NumPy prints them, rounded to 8 decimals, so "
                "a right answer may be judged wrong. Save them with json.dumps(state.tolist())."
            )

    def copies(self, log: Mapping[str, EpisodeIndex]) -> Iterator[tuple[str, int, bytes]]:
        positions: Counter[str] = Counter()
        last_line, last_record = None, None
        for line, record, entry in self.entries():
            index = log[entry.world]
            episode = index.episodes[positions[entry.world]]
            positions[entry.world] += 1
            if line == last_line and record is last_record:  # One chat has many steps.
                continue
            last_line, last_record = line, record
            fields, added = fields_of(record), {}
            for key, value in ("world", entry.world), ("episode", index.name(episode)):
                column = self._stream.given.get(key, key)
                if fields.get(column) in (None, ""):
                    added[column] = value
            if isinstance(record, str) and not added and "\n" not in record:
                yield entry.world, episode, record.encode()
            else:
                yield entry.world, episode, spaced_json(fields | added).encode()

    def check_links(self, world: str, index: EpisodeIndex, read: Callable[[int], LogLine]) -> None:
        if self._unread is None or max(index.after) < 0:
            return
        columns = self._unread.of(world)
        if columns or not index.in_order:
            from nextstate.data.readers.episodes import ambiguity  # NumPy loads slowly.

            ambiguity.AmbiguityCheck(index, read, self._kinds, self._stream.given).run(columns)

    def _column_warnings(self) -> Iterator[str]:
        path, given = self._stream.path, self._stream.given
        present, found = self.columns, self._columns.found
        needless = {"messages", *given}
        if "state" in present:
            needless |= {"observation", "next_observation"}
        if "done" in self._kinds:
            needless.add("done")
        names = [name for name in self._columns.names if name not in self._markers.roles()]
        likely = {k: name for k, name in suggestions(names, found).items() if k not in needless}
        if likely:
            yield (
                f"{path} has columns that are not read: {', '.join(likely.values())}. If they are "
                f"what they seem, give {columns_flag({**given, **likely})}; if not, "
                f"{columns_flag({**given, **dict.fromkeys(likely, NONE)})}"
            )
        settled = "state" in present or "observation" in given or "next_observation" in given
        if self._may_hold_replies and "observation" in present and not settled:
            name = present["observation"]
            yield (
                f"In {path}, `{name}` is read as the text before each action. If it is the reply, "
                f"give {columns_flag({**given, 'next_observation': name})}; if not, "
                f"{columns_flag({**given, 'next_observation': NONE})}"
            )

    def _entries(self) -> Entries:
        path, unread = self._stream.path, self._unread
        for number, (line, record) in enumerate(self._stream.records, 1):
            try:
                row, entry = self._parse(record)
                if row is not None and (self._cells.found or type(record) is not str):
                    record = row
                if entry.log_format is None:
                    entry.shape = entry.state_id = entry.history = entry.goes_on = None
                    entry.episode_group = entry.time_order = entry.cut_off = None
                    entry.told = entry.criteria = entry.tools = None
                elif type(entry.log_format) is int:
                    check_format(path, entry.log_format, LOG_FORMAT)
                if entry.messages is not None and entry.action is None:
                    steps = self._calls(entry, line, number)
                else:
                    self._complete(entry, row)
                    steps = [entry]
                if entry.tools is not None:
                    self._take_tools(entry)
            except BAD_VALUE as error:
                raise bad_json(path, line, error) from None
            for step in steps:
                if unread:
                    unread.add(step.world, row or {})
                yield line, record, step

    def _take_tools(self, entry: LogLine) -> None:
        """They are the world's, and no part of the row. Of two with one name, the later holds."""
        schemas = [*self.tools.get(entry.world, ()), *as_schemas(entry.tools)]
        entry.tools = None
        if by_name := {schema_name(schema): schema for schema in schemas}:
            self.tools = {**self.tools, entry.world: list(by_name.values())}

    def _parse(self, record: object) -> tuple[Row | None, LogLine]:
        """A record's parsed columns, unless it is plain, and their values under our keys."""
        row = None
        if type(record) is str:
            if self._is_plain:
                try:
                    return None, _decode_plain(record)
                except (msgspec.DecodeError, UnicodeError):  # Another key, or Python's NaN.
                    pass
            with suppress(msgspec.DecodeError, UnicodeError):
                row = _decode_object(record)
        is_strict_json = row is not None and not self._cells.found
        if row is None:
            row = fields_of(record)
        if not self._columns.names.keys() >= row.keys():
            self._add_columns([name for name in row if name not in self._columns.names])
        self._columns.check_synonyms(row)
        parsed = self._cells.parsed(row) if self._cells.found else row
        parsed = self._padding.removed(row, parsed)
        if "info" in parsed and not self._from_next_row:
            parsed = _with_final_state(parsed, self._columns.found.get("next_state", ""))
        values = [None if name is None else parsed.get(name) for name in self._sources]
        entry = LogLine(*values) if is_strict_json else _from_python(values)
        for key in self._whole_numbers:
            value = getattr(entry, key)
            if type(value) is float and value.is_integer():
                setattr(entry, key, int(value))
        return parsed, entry

    def _complete(self, entry: LogLine, row: Row | None) -> None:
        """Check a step's values, and give it its place in an episode."""
        if (cell := entry.step) is not None:
            if type(cell) is not int:  # Stored runs resume by a digest that holds the local time.
                entry.step = self._markers.parse_step(cell, zone=None)
            if entry.step >= MIN_TIMESTAMP:
                entry.time_order = cell if type(cell) is int else self._markers.parse_step(cell)
        _normalize(entry, self._world)
        if row is not None:
            self._markers.mark(entry, row)

    def _calls(self, chat: LogLine, line: int, number: int) -> list[LogLine]:
        """A chat among rows of steps."""
        given, record = self._stream.given, {key: getattr(chat, key) for key in FIELDS}
        form = Chats({"nulls": given["nulls"]} if "nulls" in given else {})
        exchanges, unread = pair(list(form.events([part.content for part in form.parts(record)])))
        labels = Labels.of(record, record, {}, self._world)
        name = labels.episode or f"chat {number}"
        episode = Episode(self._stream.path, line, labels, name, exchanges)
        self._left_out.add(episode.place, unread)
        return episode.lines()

    def _add_columns(self, new: list[str]) -> None:
        self._markers.add_endings(new)
        self._columns.add_names(new)
        self._sources = [*map(self._columns.found.get, FIELDS), *_OWN_KEYS]
        self._is_plain = False

    def _parsed_if_valid(self, row: Row) -> Row:
        with suppress(ValueError):  # It is refused when its turn comes, with its line.
            return self._cells.parsed(row)
        return row


def _normalize(entry: LogLine, default_world: str) -> None:
    """Make names text, `reward` a number and `done` a boolean. Raises `ValueError`."""
    entry.messages = None
    if entry.error is not None:  # Beside other actions, a column of this name is anything.
        marked = entry.error in (True, "true", "True", "TRUE") and as_call(entry.action)
        entry.error = True if marked else None
    if type(entry.world) is not str or not 0 < len(entry.world) <= MAX_NAME:
        entry.world = world_name(entry.world, default_world)
    if type(entry.episode) is not str or not entry.episode:
        entry.episode = as_name(entry.episode)
    if entry.task is not None and type(entry.task) is not str:
        entry.task = action_text(entry.task)
    if type(entry.reward) not in (int, float) and entry.reward is not None:
        entry.reward = as_number("reward", entry.reward)
    if type(entry.done) is not bool and entry.done is not None:
        entry.done = as_flag("done", entry.done)


def _with_final_state(row: Row, next_state: str) -> Row:
    """A vector of environments returns the reset, and keeps the true outcome in `info`."""
    info = row["info"]
    if isinstance(info, str) and any(key in info for key in _FINAL_STATES):
        info = nested_value(info)
    if isinstance(info, dict) and next_state in row:
        for key in _FINAL_STATES:
            if info.get(key) is not None:
                return row | {next_state: nested_value(info[key])}
    return row


def _from_python(cells: list[object]) -> LogLine:
    """A line of plain JSON values, from Python's of any kind."""
    values = dict(zip(_ALL_KEYS, cells, strict=True))
    for key, value in values.items():
        if isinstance(value, float) and is_blank(value) and key not in ("state", "reward"):
            values[key] = None
    text = encode_leniently(values)
    entry = decode_line(text)
    if b"null" not in text:  # NaN and infinity are encoded so.
        return entry
    for key in FIELDS:
        try:
            check_finite(values[key])
        except ValueError as error:
            raise ValueError(f"in `{key}`, {error}") from None
    return entry


def _became_floats(rows: list[Row], name: str) -> bool:
    """pandas makes floats of a column of whole numbers that has an empty cell."""
    cells = [row[name] for row in rows if name in row]
    filled = [cell for cell in cells if not is_blank(cell)]
    whole = all(type(cell) is float and cell.is_integer() for cell in filled)
    return whole and 0 < len(filled) < len(cells)


class OwnLines(Reader):
    """Reads lines of our own, exactly as they were written."""

    names_worlds = True

    def __init__(self, path: Path, records: Records) -> None:
        self._path, self._records, self.warnings = path, records, []

    def entries(self) -> Entries:
        path = self._path
        for line, record in self._records:
            try:
                if not isinstance(record, str | bytes):
                    raise ValueError("the file must be JSON Lines")
                entry = decode_line(record)
                if type(entry.log_format) is int:
                    check_format(path, entry.log_format, LOG_FORMAT)
                _normalize(entry, path.name)
            except BAD_VALUE as error:
                raise bad_json(path, line, error) from None
            yield line, record, entry
