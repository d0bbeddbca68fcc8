"""Choose the reader that a source's first records call for."""

from collections.abc import Mapping
from pathlib import Path

from nextstate.data.readers.columns import TRACE_KEYS
from nextstate.data.readers.parser import Parser
from nextstate.data.readers.records import Reader, Records, RecordStream, at_line
from nextstate.data.readers.traces.files import is_trace
from nextstate.data.readers.traces.reader import TraceReader
from nextstate.util.errors import NextstateError


def open_reader(path: Path, records: Records | None, given: Mapping[str, str], lax: bool) -> Reader:
    """Without `records`, `path` is a folder of traces.

    `given` is `--columns`, and `lax` passes over any of those that the log lacks.
    """
    if records is None:
        return TraceReader(path, None, given, lax)
    stream = RecordStream(path, records, given, lax)
    with at_line(path, stream.first_line):
        if is_trace(stream.sample, given):
            return TraceReader(path, stream.records, given, lax)
    if not lax and (keys := given.keys() & TRACE_KEYS):
        raise NextstateError(f"--columns {min(keys)}= is for traces, and {path} has rows of steps.")
    return Parser(stream)
