"""Which records are a trace's, and which files of a folder."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from nextstate.core.json_values import decode, encode_leniently
from nextstate.data.readers.columns import NONE
from nextstate.data.readers.names import columns_for
from nextstate.data.readers.records import BAD_VALUE, fields_of
from nextstate.data.readers.traces.atif import Trajectories
from nextstate.data.readers.traces.chats import Chats, Messages
from nextstate.data.readers.traces.events import Form
from nextstate.data.readers.traces.fields import Fields, loads
from nextstate.data.readers.traces.mcp import Sessions
from nextstate.data.readers.traces.otel import Traces
from nextstate.data.readers.values.cells import nested_value
from nextstate.data.readers.values.padding import without_nulls
from nextstate.util.errors import NextstateError
from nextstate.util.files.tables import Cells, read_table

FORMS = Trajectories, Sessions, Traces, Chats, Messages
"""Tried in this order."""

_LISTS = (
    "steps", "episodes", "trajectories", "rollouts", "simulations", "traces", "spans", "data",
    "results", "records",
)  # fmt: skip
"""The keys under which a record may list others. `steps` stands for a bare list too."""
_WRAPPERS = "message", "request", "response", "trace"
_SUFFIX = re.compile(r"\.(jsonl?|ndjson|parquet|csv)(\.(gz|xz|bz2|zst|zip))?\Z", re.IGNORECASE)
_FILES_TRIED = 200
_OUR_FOLDERS = "manifest.json", "test.jsonl", "test.zip"
"""A run or a split inside a folder of traces holds their calls again."""


def open_forms(given: Mapping[str, str]) -> list[Form]:
    """Each form, ready for one source. `--columns messages=` says that it is chats."""
    return [Chats(given)] if "messages" in given else [form(given) for form in FORMS]


def is_trace(sample: Sequence[Fields], given: Mapping[str, str]) -> bool:
    """Whether a file's first records are of a trace, and not steps."""
    if any(_has_action(record, given) for record in sample) or given.get("messages") == NONE:
        return False
    forms = open_forms(given)
    return any(form for record in sample for form, _, _ in unwrapped(record, forms))


def _has_action(record: Fields, given: Mapping[str, str]) -> bool:
    """Whether a record is a step of an ordinary log."""
    if named := given.get("action") or given.get("tool"):
        return named != NONE
    return bool(columns_for("action", record))


def unwrapped(record: Fields, forms: Sequence[Form]) -> list[tuple[Form | None, Fields, Fields]]:
    """The records in a record, each after its form, if any, and before the one that holds it."""
    for form in forms:
        if form.matches(record):
            return [(form, record, record)]
    inner = [record.get(key) for key in _WRAPPERS]
    inner += [item for key in _LISTS if isinstance(record.get(key), list) for item in record[key]]
    found = [
        (form, item, record if item is each else holder)
        for each in inner
        if isinstance(each, dict) and not columns_for("action", each)
        for form, item, holder in unwrapped(each, forms)
    ]
    return found if any(form for form, _, _ in found) else [(None, record, record)]


def plain_record(record: object, nulls: str | None) -> Fields:
    """A record as JSON values. `nulls` is that of `--columns`. Raises `ValueError`."""
    if isinstance(record, str):
        with suppress(ValueError):  # `fields_of` raises the error.
            record = loads(record)
            record = record if isinstance(record, dict | list) else repr(record)
        values: Fields = fields_of(record)
    else:
        values = {}
        for name, cell in fields_of(record).items():
            try:
                values[str(name)] = decode(encode_leniently(cell))
            except TypeError:
                if name == "messages":
                    raise
    is_padded = isinstance(record, Cells) and not record.delimiter
    if nulls == "absent" or (is_padded and nulls is None):
        if nulls:
            values = {name: nested_value(cell) for name, cell in values.items()}
        return {name: without_nulls(cell) for name, cell in values.items() if cell is not None}
    return values


def holds_traces(folder: Path, given: Mapping[str, str]) -> bool:
    """Whether one of the first files in or below a folder begins as a trace does."""
    for path, is_read in islice(folder_files(folder), _FILES_TRIED):
        with suppress(NextstateError, *BAD_VALUE):
            if is_read and is_trace([fields_of(r) for _, r in islice(read_table(path), 20)], given):
                return True
    return False


def folder_files(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Each file in or below a folder, or a folder that is passed over, and whether it is read."""
    for root, folders, names in os.walk(folder):
        if Path(root) != folder and any(name in names for name in _OUR_FOLDERS):
            folders.clear()
            yield Path(root), False
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(root, name) for name in sorted(names) if not name.startswith(".")):
            yield path, bool(_SUFFIX.search(path.name)) and path.is_file()
