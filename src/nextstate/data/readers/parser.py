"""From a record of one step, or of a chat, to checked entries."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from nextstate.core.actions import action_text
from nextstate.core.json_values import check_finite, encode
from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.data.readers import chats
from nextstate.data.readers.columns import (
    FIELDS,
    NONE,
    called,
    flag,
    named_columns,
    names_in,
    placed,
    resembling,
    word,
)
from nextstate.data.readers.episodes.index import EpisodeIndex
from nextstate.data.readers.episodes.markers import EpisodeMarkers
from nextstate.data.readers.episodes.unread import UnreadColumns
from nextstate.data.readers.unrolling import SOURCE
from nextstate.data.readers.values.cells import CellParser, is_prose, nested_value
from nextstate.data.readers.values.padding import Padding, is_padded_chat, without_nulls
from nextstate.data.readers.values.scalars import LEAST_TIME, as_flag, as_name, as_number, is_blank
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import bad_json, to_json
from nextstate.util.terminal import tell

Records = Iterator[tuple[int, Any]]
"""Lines, each with the text of some JSON, the cells of a table or a dict."""
Entries = Iterator[tuple[int, Any, LogLine]]
"""Each step, after its line and the record that it is from."""
FAULTS = ValueError, TypeError, RecursionError

_OURS = LogLine.__struct_fields__[len(FIELDS) :]
_ENDING = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|parquet|txt|log|gz|xz|zip))+\Z", re.IGNORECASE)
_MAX_NAME = 200
_FINAL = ("terminal_observation", "final_observation", "final_obs")


class _PlainLine(LogLine, forbid_unknown_fields=True):
    """A line with no key but ours, which is read in one go."""


_decode = msgspec.json.Decoder(LogLine).decode
_decode_plain = msgspec.json.Decoder(_PlainLine).decode
_decode_object = msgspec.json.Decoder(dict).decode


@dataclass
class Reading:
    """How a log was read: the column of each key that it has, and what remains in doubt.

    `implied` are those of `episode`, `step` and `done` that were found under another name.
    """

    columns: dict[str, str] = field(default_factory=dict)
    implied: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    unread: UnreadColumns | None = None
    """Only where outcomes are taken from the following rows."""
    markers: set[str] = field(default_factory=set)
    """Which of `episode`, `group`, `step`, `time` and `done` the columns give."""
    given: Mapping[str, str] = field(default_factory=dict)

    def check_links(self, world: str, index: EpisodeIndex, read: Callable[[int], LogLine]) -> None:
        """Raises `RowError` if a row that is taken for an outcome may not be one."""
        columns = self.unread.of(world) if self.unread else []
        if not columns or max(index.after) < 0:
            return
        from nextstate.data.readers.episodes.ambiguity import AmbiguityCheck  # NumPy loads slowly.
        from nextstate.data.readers.episodes.links import Links

        def state_at(position: int) -> object:
            entry = read(position)
            return entry.observation if entry.state is None else entry.state

        links = Links(index.before, index.after)
        AmbiguityCheck(links, state_at, self.markers, self.given).run(columns)


class Parser:
    """Reads records as a `sample` of the first ones calls for. `given` is `--columns`."""

    def __init__(
        self,
        path: Path,
        sample: list[dict[str, Any]],
        given: Mapping[str, str],
        lax: bool,
        reading: Reading,
    ) -> None:
        self._path, self._given, self._reading = path, given, reading
        self._world = _ENDING.sub("", path.name) or path.name
        self._names = names = dict.fromkeys(names_in(sample))
        self._found = found = placed(names, given, lax)
        self._unseen = set(() if lax else named_columns(given).values()) - names.keys()
        self._place_observations(sample)
        own = self._present()
        self._cells = CellParser(sample, found)
        rows = list(map(self._parsed_or_not, sample))
        self._padding = Padding(sample, rows, own, given)

        self._chat = "messages" in own and "action" not in own
        steps = [row for row in rows if not is_blank(row.get(found.get("action", "")))]
        outcome = found.get("next_state" if "state" in own else "next_observation", "")
        self._from_next_row = 2 * sum(row.get(outcome) is None for row in steps) > len(steps)
        self._all_act = len(steps) == len(rows)
        self.boundaries = EpisodeMarkers(rows, found, given, self._from_next_row)
        reading.columns = self._present()
        if not self._chat:
            reading.implied = {"episode", "step"} & (reading.columns.keys() - own.keys())
            if "done" not in own and self.boundaries.has_ending():
                reading.implied.add("done")
        self._rivals: dict[str, str] = {}
        self._note_rivals([name for name in names if name not in sample[0]])
        self._chats_named = "episode" in own
        if self._from_next_row:
            read = {*found.values(), *self.boundaries.roles(), *_OURS}
            reading.unread, reading.given = UnreadColumns(sample, read), given
            reading.markers = self.boundaries.kinds()

        self._whole = [
            key for key in ("action", "next_state") if _became_floats(rows, own.get(key))
        ]
        self._columns: list[Any] = [*(found.get(key) for key in FIELDS), *_OURS]
        self._plain = (
            names.keys() <= {*LogLine.__struct_fields__}
            and self._columns == [*LogLine.__struct_fields__]
            and not (self._cells.found or self._whole or given or self.boundaries.fills_down)
        )

    def entries(self, records: Records) -> Entries:
        """Those of all the records."""
        plain, world, times = self._plain, self._world, self.boundaries.steps
        unread = self._reading.unread
        for number, (line, record) in enumerate(records):
            try:
                row = None
                entry: LogLine | None
                try:
                    entry = _decode_plain(record) if plain and type(record) is str else None
                except (msgspec.DecodeError, UnicodeError):  # Python's json also writes NaN.
                    entry = None
                if entry is None:
                    row, entry = self._entry(record)
                    plain = self._plain
                    record = row if self._cells.found or type(record) is not str else record
                if entry.log_format is None:
                    entry.shape = entry.state_id = entry.history = entry.goes_on = None
                    entry.episode_group = entry.time_order = entry.cut_off = None
                elif type(entry.log_format) is int:
                    check_format(self._path, entry.log_format, LOG_FORMAT)
                if entry.messages is not None and entry.action is None:
                    for call in self._calls(entry, number):
                        if unread:
                            unread.add(call.world, {})
                        yield line, record, call
                    continue
                if (step := entry.step) is not None:
                    if type(step) is not int:
                        step = entry.step = times(step)
                    if step >= LEAST_TIME:
                        entry.time_order = step
                checked(entry, world)
                if row is not None:
                    self.boundaries.mark(entry, row)
                if unread:
                    unread.add(entry.world, row or {})
                yield line, record, entry
            except FAULTS as error:
                raise bad_json(self._path, line, error) from None

    def explain(self) -> None:
        """Say which columns are read under other names, and warn of those that may be misread."""
        path, given, present = self._path, self._given, self._present()
        if self._chat:
            return
        others = {n: key for key, n in present.items() if word(key) != word(n) and key not in given}
        others |= self.boundaries.roles()
        if read := [f"`{name}` for {key}" for name, key in others.items() if name != SOURCE]:
            tell(f"Note: {path} is read with {', '.join(read)}.")
        likely = resembling(
            [n for n in self._names if n not in self.boundaries.roles()], self._found
        )
        needless = {"messages", *given}
        if "state" in present:
            needless |= {"observation", "next_observation"}
        if self.boundaries.has_ending():
            needless.add("done")
        if likely := {key: name for key, name in likely.items() if key not in needless}:
            self._reading.warnings.append(
                f"{path} has columns that are not read: {', '.join(likely.values())}. If they are "
                f"what they seem, give {flag({**given, **likely})}; if not, "
                f"{flag({**given, **dict.fromkeys(likely, NONE)})}"
            )
        settled = "state" in present or {"observation", "next_observation"} & given.keys()
        if self._from_next_row and self._all_act and "observation" in present and not settled:
            name = present["observation"]
            self._reading.warnings.append(
                f"In {path}, `{name}` is read as the text before each action. If it is the reply, "
                f"give {flag({**given, 'next_observation': name})}; if not, "
                f"{flag({**given, 'next_observation': NONE})}"
            )

    def finish(self) -> None:
        """Refuse, or warn of, what only the whole log shows."""
        path, warnings = self._path, self._reading.warnings
        for name in sorted(self._unseen):
            raise NextstateError(f"--columns names {name!r}, which no row of {path} has.")
        warnings += self._padding.check(path)
        if self._cells.rounded:
            warnings.append(
                f"The states in {path} are arrays as NumPy prints them, rounded to 8 decimals, so "
                "a right answer may be judged wrong. Save them with json.dumps(state.tolist())."
            )

    def _present(self) -> dict[str, str]:
        return {key: name for key, name in self._found.items() if name in self._names}

    def _parsed_or_not(self, row: dict[str, Any]) -> dict[str, Any]:
        with suppress(ValueError):  # It is refused when its turn comes, with its line.
            return self._cells.parsed(row)
        return row

    def _place_observations(self, sample: list[dict[str, Any]]) -> None:
        """Minari's `observations` and RLDS's `observation` are states, unless they are text."""
        found, present = self._found, self._present()
        if {"state", "observation"} & self._given.keys():
            return
        name = present.get("state") or present.get("observation", "")
        text = all(map(is_prose, (row[name] for row in sample if not is_blank(row.get(name)))))
        if word(name) == "observations" and text:
            found["observation"] = found.pop("state")
            if "next_state" in present:
                found["next_observation"] = found.pop("next_state")
        elif name and "state" not in present and "is_last" in self._names and not text:
            found["state"] = found.pop("observation")

    def _entry(self, record: Any) -> tuple[dict[str, Any], LogLine]:
        """A record's parsed fields, and its entry."""
        row = None
        if type(record) is str:
            with suppress(msgspec.DecodeError, UnicodeError):
                row = _decode_object(record)
        is_json = row is not None and not self._cells.found
        row = fields_of(record) if row is None else row
        if not self._names.keys() >= row.keys():
            self._notice([name for name in row if name not in self._names])
        for name, key in self._rivals.items():
            if name in row and self._found.get(key) in self._names.keys() - row.keys():
                raise ValueError(
                    f"the row has `{name}`, which the first has not. If it is `{key}`, call it so "
                    f"in every row, or give {flag({key: name})}"
                )
        parsed = self._cells.parsed(row) if self._cells.found else row
        parsed = self._padding.removed(row, parsed)
        if "info" in parsed and not self._from_next_row:
            parsed = self._with_final_state(parsed)
        values = list(map(parsed.get, self._columns))
        entry = LogLine(*values) if is_json else _copied(values)
        for key in self._whole:
            if type(value := getattr(entry, key)) is float and value.is_integer():
                setattr(entry, key, int(value))
        return parsed, entry

    def _with_final_state(self, row: dict[str, Any]) -> dict[str, Any]:
        """A vector of environments returns the reset, and keeps the true outcome in `info`."""
        info, name = row["info"], self._found.get("next_state", "")
        if isinstance(info, str) and any(key in info for key in _FINAL):
            info = nested_value(info)
        for key in _FINAL if isinstance(info, dict) and name in row else ():
            if info.get(key) is not None:
                return row | {name: nested_value(info[key])}
        return row

    def _notice(self, new: list[str]) -> None:
        """Take up keys that the first rows lacked."""
        self._unseen.difference_update(new)
        self.boundaries.notice(new)
        self._plain = False
        rewards = called("reward", new)
        if rewards and "reward" not in {*self._given, *self._present()}:
            self._found["reward"] = self._columns[FIELDS.index("reward")] = rewards[0]
        self._note_rivals(new)
        self._names |= dict.fromkeys(new)

    def _note_rivals(self, late: list[str]) -> None:
        """Keys that the first row lacks, and that may be other names for what it has."""
        for key, name in resembling(late, self._found).items():
            if key in ("next_state", "next_observation", "reward") and key not in self._given:
                self._rivals[name] = key

    def _calls(self, chat: LogLine, number: int) -> Iterator[LogLine]:
        messages = chat.messages
        if "nulls" not in self._given and is_padded_chat(messages):
            messages = without_nulls(messages)
        calls = chats.answered_calls(messages)
        named = self._chats_named and chat.episode is not None
        episode = chat.episode if named else f"chat {number + 1}"
        task = chat.task or chats.first_request(messages)
        for step, (action, reply) in enumerate(calls):
            call = LogLine(chat.world, episode, step, task, action=action, next_observation=reply)
            yield checked(call, self._world)


def fields_of(record: Any) -> dict[str, Any]:
    """All of a record's keys. Raises `ValueError` if it is no object."""
    try:
        fields = json.loads(record) if isinstance(record, str) else record
    except json.JSONDecodeError as error:
        raise ValueError(f"JSON is malformed: {error.msg}") from None
    if isinstance(fields, list) and fields and isinstance(fields[0], dict):
        return {"steps": fields}
    if not isinstance(fields, dict):
        raise ValueError(f"a row of a log must be an object, not {fields!r:.40}")
    return fields


def checked(entry: LogLine, world: str) -> LogLine:
    """With text for names, a number for `reward`, and true or false for `done`."""
    entry.messages = None
    if type(entry.world) is not str or not 0 < len(entry.world) <= _MAX_NAME:
        entry.world = as_name(entry.world) or world
        if len(entry.world) > _MAX_NAME:
            raise ValueError(f"`world` is longer than the limit of {_MAX_NAME} characters")
    if type(entry.episode) is not str or not entry.episode:
        entry.episode = as_name(entry.episode)
    if entry.task is not None and type(entry.task) is not str:
        entry.task = action_text(entry.task)
    if type(entry.reward) not in (int, float) and entry.reward is not None:
        entry.reward = as_number("reward", entry.reward)
    if type(entry.done) is not bool and entry.done is not None:
        entry.done = as_flag("done", entry.done)
    return entry


def _copied(cells: list[Any]) -> LogLine:
    """An entry of plain JSON values, from Python's of any kind."""
    values = dict(zip(LogLine.__struct_fields__, cells, strict=True))
    for key, value in values.items():
        if isinstance(value, float) and is_blank(value) and key not in ("state", "reward"):
            values[key] = None
    try:
        text = encode(values)
    except UnicodeEncodeError:
        text = to_json(values)
    entry = _decode(text)
    for key in FIELDS if b"null" in text else ():
        try:
            check_finite(values[key])
        except ValueError as error:
            raise ValueError(f"in `{key}`, {error}") from None
    return entry


def _became_floats(rows: list[dict[str, Any]], name: str | None) -> bool:
    """pandas makes floats of a column of whole numbers that has an empty cell."""
    cells = [row[name] for row in rows if name in row]
    filled = [cell for cell in cells if not is_blank(cell)]
    whole = all(type(cell) is float and cell.is_integer() for cell in filled)
    return whole and 0 < len(filled) < len(cells)
