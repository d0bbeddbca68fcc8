"""The lines of a text file, plain or compressed."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from nextstate.util.errors import NextstateError

MAX_RECORD = 16 * 2**20
"""The most characters in one row or answer."""
AS_JSON_LINES = 'to_json(FILE, orient="records", lines=True)'
CONVERT = f"Save it as JSON Lines: in pandas, {AS_JSON_LINES}."


def bad_json(path: Path, line: int | None, error: Exception | str) -> NextstateError:
    """The error for a record that is malformed, or not of the expected shape."""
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
        raise NextstateError(f"{path} is an Excel workbook. {CONVERT}")
    if not tables and any(member.suffix == ".npy" for member in members):
        raise NextstateError(f"{path} holds NumPy arrays. In Python, give data=numpy.load(FILE).")
    if len(tables) != 1:
        raise NextstateError(f"{path} must hold exactly one .jsonl file, but holds {len(tables)}.")
    try:
        return archive.open(archive.infolist()[members.index(tables[0])])
    except RuntimeError as error:  # Encrypted, or packed by a method that Python lacks.
        raise NextstateError(f"Cannot unpack {path}: {error}.") from None


def _not_text(path: Path, line: int, error: UnicodeDecodeError) -> NextstateError:
    """`line` is where the piece that could not be decoded begins."""
    if error.encoding == "utf-8" and b"\0" in error.object:
        return NextstateError(f"{path} is not text. Is it Parquet, Arrow or a pickle? {CONVERT}")
    before = io.StringIO(error.object[: error.start].decode(error.encoding), newline=None).read()
    cause = f"this is not valid {error.encoding.upper()} text; save the file as UTF-8"
    return bad_json(path, line + before.count("\n"), cause)
