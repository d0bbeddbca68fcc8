"""Reading files as people really save them."""

import codecs
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO

import msgspec

from nextstate.util.errors import NextstateError
from nextstate.util.generic import T

MAX_RECORD = 16 * 2**20
"""The most characters in one row or answer."""
MAX_DOCUMENT = 64 * 2**20
"""The most characters in a file that is read whole, such as rules or a template."""

_DAMAGED = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, gzip.BadGzipFile)
_AS_LINES = 'to_json(FILE, orient="records", lines=True)'
_UNPACK = "Give text: plain, or in .gz, .xz or .zip."
_CONVERT = f"Save it as JSON Lines: in pandas, {_AS_LINES}."
_FOREIGN: dict[bytes | tuple[bytes, ...], str] = {
    b"BZh91AY": f"a bzip2 file. {_UNPACK}",
    b"\x28\xb5\x2f\xfd": f"a Zstandard file. {_UNPACK}",
    b"PAR1": f"a Parquet file. Save it as JSON Lines: pandas.read_parquet(...).{_AS_LINES}.",
    (b"ARROW1", b"\xff\xff\xff\xff"): f"an Arrow file. {_CONVERT}",
    (b"\x80\x04", b"\x80\x05"): f"a pickle. {_CONVERT}",
}
_ORIENTS = {
    "index": r'\{"\d+":\{',
    "columns": r'\{"[^"]*":\{"\d+":',
    "split": r'\{"columns":\[',
    "table": r'\{"schema":\{"fields":',
    "values": r"\[[^\[\]{]",
}
"""How the first record starts, without spaces, if pandas wrote a whole table in that layout."""
_CSV = re.compile(r"[\s\ufeff]*+(?!\[)[^{]*[,;|\t]")
_NOT_LINES = re.compile(r"[\s\ufeff]*(\[|\{\s*\n)")
_LISTS_IN_LINES = re.compile(r"\ufeff?\[ ?\{.*\} ?\] *\n\s*\[")
_GAP = re.compile(r"[\s,\ufeff]*")


class Versioned(msgspec.Struct):
    """What is read first of any stored document."""

    format: int


def read_text(path: Path) -> str:
    """A whole text file, with `\\n` line ends and no byte-order mark."""
    text = ""
    for block in text_blocks(path):
        text += block
        if len(text) > MAX_DOCUMENT:
            raise NextstateError(f"{path} is larger than the limit of {MAX_DOCUMENT >> 20} MB.")
    return text


def read_json(path: Path, shape: type[T]) -> T:
    """A whole JSON file, checked against a type."""
    text = read_text(path)
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode()[: int(offset[1])].count(b"\n") + 1 if offset else None
        raise bad_json(path, line, error) from None


def read_records(
    path: Path, shape: type[T], *, lax: bool = False, texts: Iterable[tuple[int, str]] | None = None
) -> Iterator[tuple[int, T]]:
    """Stream (line number, record) from JSON Lines or one JSON array, plain or compressed.

    `lax` also takes what Python's `json` writes beyond the standard: NaN and half surrogates.
    `texts` are the records, if the file has been opened already.
    """
    decode = msgspec.json.Decoder(shape).decode
    for count, (line, text) in enumerate(texts or split_records(path, text_blocks(path))):
        try:
            record = msgspec.convert(json.loads(text), shape) if lax else decode(text)
        except json.JSONDecodeError as error:
            raise bad_json(path, line, f"JSON is malformed: {error.msg}") from None
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            table = None if count else whole_table(text)
            raise bad_json(path, line, table or error) from None
        yield line, record


def bad_json(path: Path, line: int | None, error: Exception | str) -> NextstateError:
    """The error for JSON that is malformed, or not of the expected shape."""
    cause = "the JSON is nested too deeply" if isinstance(error, RecursionError) else error
    return NextstateError(f"{path}{f', line {line}' if line else ''}: {cause}.")


def text_blocks(path: Path) -> Iterator[str]:
    """The text of a file in large pieces, with `\\n` line ends."""
    line, ends = 1, io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with ExitStack() as stack:
            raw = _unpacking(stack.enter_context(path.open("rb")), path, stack)
            block = raw.read(2**16)
            decode = codecs.getincrementaldecoder(json.detect_encoding(block))().decode
            while block:
                following = raw.read(2**16)
                yield (text := ends.decode(decode(block, not following), not following))
                block, line = following, line + len(text) - len(text.replace("\n", ""))
    except _DAMAGED as error:
        raise NextstateError(f"{path} is damaged or cut short: {error}.") from None
    except UnicodeDecodeError as error:
        line += ends.decode(error.object[: error.start].decode(error.encoding), True).count("\n")
        cause = f"this is not valid {error.encoding.upper()} text; save the file as UTF-8"
        raise bad_json(path, line, cause) from None
    except OSError as error:
        raise NextstateError(f"Cannot read {path}: {error.strerror or error}.") from None


def _unpacking(raw: io.BufferedReader, path: Path, stack: ExitStack) -> IO[bytes] | gzip.GzipFile:
    magic = raw.peek(8)
    if magic.startswith(b"\x1f\x8b"):
        return stack.enter_context(gzip.open(raw))
    if magic.startswith(b"\xfd7zXZ"):
        return stack.enter_context(lzma.open(raw))
    if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return stack.enter_context(_only_member(stack.enter_context(zipfile.ZipFile(raw)), path))
    if kind := next((name for start, name in _FOREIGN.items() if magic.startswith(start)), None):
        raise NextstateError(f"{path} is {kind}")
    return raw


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    names = [
        name
        for name in archive.namelist()
        if name.lower().endswith((".jsonl", ".json", ".csv"))
        and not Path(name).name.startswith(".")
    ]
    if "xl/workbook.xml" in archive.namelist():
        raise NextstateError(f"{path} is an Excel workbook. {_CONVERT}")
    if not names and any(name.endswith(".npy") for name in archive.namelist()):
        raise NextstateError(f"{path} holds NumPy arrays. In Python, give data=numpy.load(FILE).")
    if len(names) != 1:
        raise NextstateError(f"{path} must hold exactly one .jsonl file, but holds {len(names)}.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # Encrypted, or packed by a method that Python lacks.
        raise NextstateError(f"Cannot unpack {path}: {error}.") from None


def looks_like_csv(start: str) -> bool:
    """By the start of a text."""
    return bool(_CSV.match(start[:4096]))


def split_records(path: Path, blocks: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The text of each record of JSON Lines or of one JSON array, with its line."""
    first = next(blocks, "")
    if looks_like_csv(first):
        raise NextstateError(f"{path} looks like CSV, not JSON. {_CONVERT}")
    if _NOT_LINES.match(first) and not _LISTS_IN_LINES.match(first):
        yield from _split_values(path, first, blocks)
        return
    line, rest = 0, ""
    for block in chain([first], blocks, ["\n"]):
        *texts, rest = (rest + block).split("\n")
        for text in [*texts, rest] if len(rest) > MAX_RECORD else texts:
            line += 1
            # Files joined with `cat` can have a byte-order mark at the start of any line.
            record = text.lstrip("\ufeff").strip()
            if len(text) > MAX_RECORD:
                raise _too_large(path, line, record)
            if record:
                yield line, record


def _split_values(path: Path, text: str, blocks: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The items of one array, or indented objects one after another, without holding them all."""
    in_array = bool(re.match(r"[\s\ufeff]*\[", text))
    line, start, scan = 1, text.index("[") + 1 if in_array else 0, json.JSONDecoder().raw_decode
    while True:
        gap = _GAP.match(text, start)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if in_array and text.startswith("]", start):
            start, in_array = start + 1, False
            continue
        try:
            end = scan(text, start)[1]
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or len(text) - error.pos < 16
            if cut and len(text) - start > MAX_RECORD:
                raise _too_large(path, line, text[start:]) from None
            if cut and (more := "".join(islice(blocks, 16))):
                text, start = text[start:] + more, 0
            elif start < len(text):
                line += text.count("\n", start, error.pos)
                raise bad_json(path, line, f"JSON is malformed: {error.msg}") from None
            elif in_array:
                cause = "the JSON array is never closed; the file is cut short"
                raise bad_json(path, line, cause) from None
            else:
                return
        except (RecursionError, ValueError) as error:
            raise bad_json(path, line, error) from None
        else:
            yield line, text[start:end]
            line += text.count("\n", start, end)
            start = end


def _too_large(path: Path, line: int, text: str) -> NextstateError:
    cause = f"the record is larger than the limit of {MAX_RECORD >> 20} MB"
    return bad_json(path, line, whole_table(text) or cause)


def whole_table(record: str) -> str | None:
    """The cause and the fix, if what should be one record is a table in a layout of pandas."""
    start = "".join(record[:4096].split())
    for orient, pattern in _ORIENTS.items():
        if re.match(pattern, start):
            default = ", its default" if orient == "columns" else ""
            return (
                f'this looks like a table that pandas saved with orient="{orient}"{default}, and '
                f"not one record a line. Save it with {_AS_LINES}"
            )
    return None
