"""Read a whole text or JSON file, or a stream of records, plain or compressed."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from nextstate.util.errors import NextstateError, check_format, unknown
from nextstate.util.generic import T

MAX_DOCUMENT = 64 * 2**20
"""The most characters in a file that is read whole, such as rules or a template."""
_CSV = re.compile(r"[\s\ufeff]*+(?!\[)[^{]*[,;|\t]")
_NOT_LINES = re.compile(r"[\s\ufeff]*(\[|\{\s*\n)")
_LISTS_IN_LINES = re.compile(r"\ufeff?\[ ?\{.*\} ?\] *\n\s*\[")
_GAP = re.compile(r"[\s,\ufeff]*")
_PANDAS_TABLE = re.compile(
    r'\{"\d+":\{|\{"[^"]*":\{"\d+":|\{"columns":\[|\{"schema":\{"fields":|\[[^\[\]{]'
)
"""How pandas starts a whole table, without spaces: orient index, columns, split, table, values."""
_START_SIZE = 4096
MAX_RECORD = 16 * 2**20
"""The most characters in one row or answer."""
_CONVERT = 'Save it as JSON Lines: in pandas, to_json(FILE, orient="records", lines=True)'

_S = TypeVar("_S", bound=msgspec.Struct)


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


def convert_strictly(place: object, fields: dict[str, Any], kind: type[_S], format: int) -> _S:
    """An object that a user wrote, as a `Struct`. An unknown key is refused, as a likely slip."""
    if type(fields.get("format")) is int:
        check_format(place, fields["format"], format)
    for key in fields:
        if key not in kind.__struct_fields__:
            raise NextstateError(f"{place}: {unknown('key', key, kind.__struct_fields__)}")
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise NextstateError(f"{place}: {error}.") from None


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
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            table = None if count or isinstance(error, json.JSONDecodeError) else pandas_hint(text)
            raise bad_json(path, line, table or error) from None
        yield line, record


def peek_start(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Enough of a text to tell its form, and all its lines again."""
    head = _take(lines, _START_SIZE)
    head += _take(lines, 1)
    return "".join(head), chain(head, lines)


def looks_like_csv(start: str) -> bool:
    return bool(_CSV.match(start[:_START_SIZE]))


def split_records(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The text of each record, with its line."""
    start, lines = peek_start(lines)
    if looks_like_csv(start):
        raise NextstateError(f"{path} looks like CSV, not JSON. {_CONVERT}.")
    if _NOT_LINES.match(start) and not _LISTS_IN_LINES.match(start):
        yield from _split_values(path, lines)
        return
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD:
            raise too_large(path, number, line)
        # Files joined with `cat` can have a byte-order mark at the start of any line.
        if record := line.lstrip("\ufeff").strip():
            yield number, record


def too_large(path: Path, line: int, record: str) -> NextstateError:
    cause = f"the record is larger than the limit of {MAX_RECORD >> 20} MB"
    return bad_json(path, line, pandas_hint(record) or cause)


def pandas_hint(record: str) -> str | None:
    """The cause and the fix, if what should be one record is a whole table of pandas."""
    if _PANDAS_TABLE.match("".join(record[:_START_SIZE].split())):
        return f"this looks like a whole table of pandas, and not one record a line. {_CONVERT}"
    return None


def _split_values(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The items of one array, or indented objects one after another.

    The standard decoder finds each one's end. ijson gives no lines, and refuses Python's NaN.
    """
    decode = json.JSONDecoder().raw_decode
    text = "".join(_take(lines, _START_SIZE))
    in_array = bool(re.match(r"[\s\ufeff]*\[", text))
    start = text.index("[") + 1 if in_array else 0
    line = 1 + text.count("\n", 0, start)
    while True:
        gap = _GAP.match(text, start)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if in_array and text.startswith("]", start):
            start, in_array = start + 1, False
            continue
        try:
            _, end = decode(text, start)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or len(text) - error.pos < 16:
                if len(text) - start > MAX_RECORD:
                    raise too_large(path, line, text[start:]) from None
                if more := _take(lines, 2**20):
                    text, start = text[start:] + "".join(more), 0
                    continue
            if start < len(text):
                line += text.count("\n", start, error.pos)
                raise bad_json(path, line, error) from None
            break
        except (RecursionError, ValueError) as error:
            raise bad_json(path, line, error) from None
        if end - start > MAX_RECORD:
            raise too_large(path, line, text[start:end])
        yield line, text[start:end]
        line += text.count("\n", start, end)
        start = end
    if in_array:
        raise bad_json(path, line, "the JSON array is never closed; the file is cut short")


def _take(lines: Iterator[str], size: int) -> list[str]:
    """The next lines, until they hold `size` characters."""
    taken = []
    for line in lines:
        taken.append(line)
        size -= len(line)
        if size <= 0:
            break
    return taken


def bad_json(path: Path, line: int | None, error: Exception | str) -> NextstateError:
    """The error for a record that is malformed, or not of the expected shape."""
    if isinstance(error, json.JSONDecodeError):  # Its own place is within the record.
        error = f"JSON is malformed: {error.msg}"
    cause = "the JSON is nested too deeply" if isinstance(error, RecursionError) else error
    place = f"{path}, line {line}" if line else path
    return NextstateError(f"{place}: {cause}.")


def text_lines(path: Path) -> Iterator[str]:
    """Each line, ending in `\\n`. One that is longer than `MAX_RECORD` comes in pieces."""
    number = 1
    try:
        with ExitStack() as stack:
            raw = _unpacked(path, stack)
            text = stack.enter_context(io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4))))
            while line := text.readline(MAX_RECORD + 1):
                yield line
                number += line[-1] == "\n"
    except UnicodeDecodeError as error:
        raise _not_text(path, number, error) from None
    except NextstateError:
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        if isinstance(error, OSError) and error.errno:
            raise NextstateError(f"Cannot read {path}: {error.strerror}.") from None
        raise NextstateError(f"{path} is damaged or cut short: {error}.") from None


def _unpacked(path: Path, stack: ExitStack) -> io.BufferedReader:
    from xopen import xopen

    file = stack.enter_context(path.open("rb"))
    if file.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06")):
        stream = _only_member(stack.enter_context(zipfile.ZipFile(file)), path)
    else:
        stream = xopen(file, "rb", threads=0)
    assert isinstance(stream, io.BufferedIOBase)
    return io.BufferedReader(stack.enter_context(stream), 2**16)


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    members = [Path(name) for name in archive.namelist()]
    tables = [
        member
        for member in members
        if member.suffix.lower() in (".jsonl", ".json", ".csv") and not member.name.startswith(".")
    ]
    if Path("xl/workbook.xml") in members:
        raise NextstateError(f"{path} is an Excel workbook. {_CONVERT}.")
    if not tables and any(member.suffix == ".npy" for member in members):
        raise NextstateError(f"{path} holds NumPy arrays. In Python, give data=numpy.load(FILE).")
    if len(tables) != 1:
        raise NextstateError(f"{path} must hold one .jsonl file, but holds {len(tables)}.")
    try:
        return archive.open(archive.infolist()[members.index(tables[0])])
    except RuntimeError as error:  # Encrypted, or packed by a method that Python lacks.
        raise NextstateError(f"Cannot unpack {path}: {error}.") from None


def _not_text(path: Path, line: int, error: UnicodeDecodeError) -> NextstateError:
    """`line` is where the piece that could not be decoded begins."""
    if error.encoding == "utf-8" and b"\0" in error.object:
        return NextstateError(f"{path} is not text. Is it Parquet, Arrow or a pickle? {_CONVERT}.")
    before = io.StringIO(error.object[: error.start].decode(error.encoding), newline=None).read()
    cause = f"this is not valid {error.encoding.upper()} text; save the file as UTF-8"
    return bad_json(path, line + before.count("\n"), cause)
