"""From the records of a file, or dicts in memory, to the steps that they hold."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.data.readers.forms import FORMS
from nextstate.data.readers.names import columns_for
from nextstate.data.readers.parser import Parser, normalize
from nextstate.data.readers.reading import Reading
from nextstate.data.readers.records import (
    BAD_VALUE,
    Entries,
    Records,
    RecordStream,
    at_line,
    fields_of,
)
from nextstate.util.errors import check_format
from nextstate.util.files import bad_json
from nextstate.util.files.json_records import pandas_hint

_KEYS_OF_GAME_ROWS = {"action_state", "tick_state", "current_score_state"}
_decode = msgspec.json.Decoder(LogLine).decode


def read_entries(
    path: Path,
    records: Records,
    columns: Mapping[str, str],
    *,
    lax: bool = False,
    quiet: bool = False,
    reading: Reading | None = None,
) -> Entries:
    """The steps of a user's log. A chat, or a record of a whole episode, has any number."""
    reading = reading or Reading()
    stream = RecordStream(path, records, columns, lax, reading.warnings)
    for form in FORMS:
        if stream.sample:
            with at_line(path, stream.first_line):
                stream = form(stream)
    if not stream.sample:
        return
    with at_line(path, stream.first_line):
        parser = Parser(stream, reading)
    if not quiet:
        parser.explain()
    yield from parser.entries()
    parser.finish()


def stored_entries(path: Path, records: Records) -> Entries:
    """Lines of our own, exactly as they were written."""
    for line, record in records:
        try:
            if not isinstance(record, str | bytes):
                raise ValueError("the file must be JSON Lines")
            entry = _decode(record)
            if type(entry.log_format) is int:
                check_format(path, entry.log_format, LOG_FORMAT)
            normalize(entry, path.name)
        except (*BAD_VALUE, msgspec.DecodeError) as error:
            raise bad_json(path, line, error) from None
        yield line, record, entry


def is_log(record: object) -> bool:
    """Whether a first record is a log's, rather than a row of the paper's authors, or neither."""
    try:
        fields = fields_of(record)
    except BAD_VALUE:
        return False
    has_action = bool(columns_for("action", fields))
    if isinstance(record, str) and pandas_hint(record):
        numbered = all(isinstance(c, dict) and "".join(c).isdigit() for c in fields.values())
        if numbered or not has_action:
            return False
    return not fields.keys() & _KEYS_OF_GAME_ROWS and (has_action or "game" not in fields)


def is_export(record: object) -> bool:
    """Whether a first record is a line that `export` wrote."""
    try:
        names = fields_of(record).keys()
    except BAD_VALUE:
        return False
    return "answer_form" in names and not names & _KEYS_OF_GAME_ROWS
