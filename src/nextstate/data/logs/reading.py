"""From the records of a file, or dicts in memory, to checked entries."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from nextstate.data.logs import cells, chats
from nextstate.data.logs.columns import KEYS, flag, placed, resembling
from nextstate.errors import NextstateError, check_format
from nextstate.files import bad_json, to_json
from nextstate.files.reading import whole_table
from nextstate.files.tables import Cells
from nextstate.state.actions import action_text
from nextstate.state.plain.entries import LOG_FORMAT, LogLine
from nextstate.state.plain.json_values import check_finite, encode
from nextstate.terminal import tell

Records = Iterator[tuple[int, Any]]
"""Lines, each with the text of some JSON, the cells of a table or a dict."""

_OF_ROWS = {"action_state", "tick_state", "current_score_state"}
_OURS = ("log_format", "shape", "state_id", "history", "goes_on")
_ENDING = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|parquet|txt|log|gz|xz|zip))+\Z", re.IGNORECASE)
_TRUTHS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_MAX_NAME = 200
_decode = msgspec.json.Decoder(LogLine).decode


def is_log(record: Any) -> bool:
    """Whether a first record is a log's, rather than a row of the paper's authors, or neither."""
    try:
        fields = fields_of(record)
    except (ValueError, RecursionError):
        return False
    names = fields.keys()
    if isinstance(record, str) and whole_table(record):
        columns = [c for c in fields.values() if isinstance(c, dict) and "".join(c).isdigit()]
        if len(columns) == len(fields) or "action" not in names:
            return False
    return not (names & _OF_ROWS or ("game" in names and "action" not in names))


def is_export(record: Any) -> bool:
    """Whether a first record is a line that `export` wrote."""
    try:
        names = fields_of(record).keys()
    except (ValueError, RecursionError):
        return False
    return "answer_form" in names and not names & _OF_ROWS


def read_entries(
    path: Path,
    records: Records,
    columns: Mapping[str, str],
    *,
    lax: bool = False,
    warnings: list[str] | None = None,
    quiet: bool = False,
) -> Iterator[tuple[int, Any, LogLine]]:
    """Each step, with its line and the record that it is from. A chat has any number of steps."""
    head = list(islice(records, 20))
    if not head:
        return
    line, first = head[0]
    world, records = _ENDING.sub("", path.name) or path.name, chain(head, records)
    try:
        found = placed(names := list(fields_of(first)), columns, lax)
    except (ValueError, RecursionError) as error:
        raise bad_json(path, line, error) from None
    if warnings is not None and "messages" not in names and (likely := resembling(names, found)):
        warnings.append(
            f"{path} has columns that are not read: {', '.join(likely.values())}. If they "
            f"are what they seem, give {flag({**columns, **likely})}"
        )
    lacking = (found.get(key) not in names for key in ("state", "next_observation"))
    if warnings is not None and found.get("observation") in names and all(lacking):
        tell(
            f"Note: in {path}, `{found['observation']}` is read as the text before each action. If "
            f"it is the reply, give {flag({'next_observation': found['observation']})}"
        )
    if isinstance(first, Cells):
        if warnings is not None and cells.padded(
            (row for _, row in head), [found.get("state", "")]
        ):
            warnings.append(
                f"The states in {path} hold nulls. Parquet gives each nested object every "
                "key, with null for those it lacked. If so, save the states as JSON text."
            )
        records = cells.parsed(records, found)
    renamed = any(ours != theirs for ours, theirs in found.items())
    found |= {key: key for key in _OURS}
    unseen, gaps = set(() if lax else columns.values()), set[tuple[bool, ...]]()
    for number, (line, record) in enumerate(records):
        try:
            try:
                entry = _decode(record) if type(record) is str and not renamed else None
            except (msgspec.DecodeError, UnicodeError):  # Python's json also writes NaN.
                entry = None
            if entry is None:
                entry = _entry(fields := fields_of(record), found)
                unseen -= fields.keys()
            lacks = (
                entry.next_state is None,
                entry.next_observation is None,
                entry.reward is None,
                entry.done is None,
            )
            if lacks not in gaps:
                gaps.add(lacks)
                _check_keys([key for key in fields_of(record) if key not in names], found)
            if entry.log_format is None:
                entry.shape = entry.state_id = entry.history = entry.goes_on = None
            elif type(entry.log_format) is int:
                check_format(path, entry.log_format, LOG_FORMAT)
            if entry.messages is None or entry.action is not None:
                yield line, record, _checked(entry, world)
            else:
                yield from ((line, record, _checked(e, world)) for e in _steps(entry, number))
        except (ValueError, TypeError, RecursionError) as error:
            raise bad_json(path, line, error) from None
    for name in sorted(unseen):
        raise NextstateError(f"--columns names {name!r}, which no row of {path} has.")


def _check_keys(new: list[str], found: Mapping[str, str]) -> None:
    """Refuse a row that has another name for what earlier rows had."""
    for key, name in resembling(new, found).items():
        if key in ("next_state", "next_observation", "reward", "done"):
            raise ValueError(
                f"the row has `{name}`, which the first has not. If it is `{key}`, call it so in "
                f"every row, or give {flag({key: name})}"
            )


def fields_of(record: Any) -> dict[str, Any]:
    """All of a record's keys. Raises `ValueError` if it is no object."""
    if isinstance(record, ValueError):
        raise record
    try:
        fields = json.loads(record) if isinstance(record, str) else record
    except json.JSONDecodeError as error:
        raise ValueError(f"JSON is malformed: {error.msg}") from None
    if not isinstance(fields, dict):
        raise ValueError(f"a row of a log must be an object, not {fields!r:.40}")
    return fields


def _entry(fields: dict[str, Any], found: Mapping[str, str]) -> LogLine:
    values = {key: fields.get(name) for key, name in found.items()}
    for key, value in values.items():
        if isinstance(value, float) and math.isnan(value) and key not in ("state", "reward"):
            values[key] = None  # How pandas spells an empty cell.
    try:
        text = encode(values)
    except UnicodeEncodeError:
        text = to_json(values)
    entry = _decode(text)
    for key in KEYS if b"null" in text else ():
        try:
            check_finite(values.get(key))
        except ValueError as error:
            raise ValueError(f"in `{key}`, {error}") from None
    return entry


def _steps(chat: LogLine, number: int) -> Iterator[LogLine]:
    calls = chats.answered_calls(chat.messages)
    episode = f"chat {number + 1}" if chat.episode is None else chat.episode
    task = chat.task or chats.first_request(chat.messages)
    for step, (action, reply) in enumerate(calls):
        yield LogLine(chat.world, episode, step, task, action=action, next_observation=reply)


def _checked(entry: LogLine, world: str) -> LogLine:
    """With text for names, numbers for `step` and `reward`, and true or false for `done`."""
    entry.messages = None
    if type(entry.world) is not str or not 0 < len(entry.world) <= _MAX_NAME:
        entry.world = _name(entry.world) or world
        if len(entry.world) > _MAX_NAME:
            raise ValueError(f"`world` is longer than the limit of {_MAX_NAME} characters")
    if type(entry.episode) is not str or not entry.episode:
        entry.episode = _name(entry.episode)
    if entry.task is not None and type(entry.task) is not str:
        entry.task = action_text(entry.task)
    if type(entry.step) is not int and entry.step is not None:
        entry.step = _moment(entry.step)
    if type(entry.reward) not in (int, float) and entry.reward is not None:
        entry.reward = _number("reward", entry.reward)
    if type(entry.done) is not bool and entry.done is not None:
        if (done := _TRUTHS.get(str(entry.done).strip().lower())) is None:
            raise ValueError(f"`done` must be true or false, not {entry.done!r:.40}")
        entry.done = done
    return entry


def _name(value: Any) -> str | None:
    whole = type(value) is float and value.is_integer()
    return None if value in (None, "") else action_text(int(value) if whole else value)


def _moment(value: Any) -> float:
    try:
        return datetime.fromisoformat(value).timestamp()
    except (TypeError, ValueError):
        return _number("step", value)


def _number(key: str, value: Any) -> float:
    try:
        if type(value) in (str, float) and math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise ValueError(f"`{key}` must be a finite number, not {value!r:.40}")
