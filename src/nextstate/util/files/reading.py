"""Read a whole text or JSON file, or a stream of records."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from nextstate.util.errors import NextstateError
from nextstate.util.files.json_records import pandas_hint, split_records
from nextstate.util.files.text import bad_json, text_lines
from nextstate.util.generic import T

MAX_DOCUMENT = 64 * 2**20
"""The most characters in a file that is read whole, such as rules or a template."""


class Versioned(msgspec.Struct):
    """What is read first of any stored document."""

    format: int


def read_text(path: Path) -> str:
    """A whole text file, with `\\n` line ends and no byte-order mark."""
    lines, size = [], 0
    for line in text_lines(path):
        lines.append(line)
        size += len(line)
        if size > MAX_DOCUMENT:
            raise NextstateError(f"{path} is larger than the limit of {MAX_DOCUMENT >> 20} MB.")
    return "".join(lines)


def read_json(path: Path, kind: type[T]) -> T:
    """A whole JSON file, checked against a type."""
    text = read_text(path)
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode()[: int(offset[1])].count(b"\n") + 1 if offset else None
        raise bad_json(path, line, error) from None


def read_records(
    path: Path, kind: type[T], *, lax: bool = False, texts: Iterable[tuple[int, str]] | None = None
) -> Iterator[tuple[int, T]]:
    """Stream (line number, record) from JSON Lines or one JSON array, plain or compressed.

    `lax` also takes what Python's `json` writes beyond the standard: NaN and half surrogates.
    `texts` are the records, if the file has been opened already.
    """
    decode = msgspec.json.Decoder(kind).decode
    for count, (line, text) in enumerate(texts or split_records(path, text_lines(path))):
        try:
            record = msgspec.convert(json.loads(text), kind) if lax else decode(text)
        except json.JSONDecodeError as error:
            raise bad_json(path, line, f"JSON is malformed: {error.msg}") from None
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            table = None if count else pandas_hint(text)
            raise bad_json(path, line, table or error) from None
        yield line, record
