"""Reading files as people really save them, and writing files that are never half there."""

import codecs
import gzip
import hashlib
import io
import json
import lzma
import os
import platform
import re
import shutil
import signal
import threading
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import msgspec
from platformdirs import user_cache_path

from nextstate.errors import NextstateError

T = TypeVar("T")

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
    "values": r"\[[^\[\]]",
}
"""How the first record starts, without spaces, if pandas wrote a whole table in that layout."""
_GAP = re.compile(r"[\s,\ufeff]*")
_LONG_ENOUGH = 4096
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]

_partials: dict[Path, int] = {}
"""The files being written, each with the process that writes it, which a fork is not."""


def cache_folder() -> Path:
    """Where downloads and cached replies are kept: `NEXTSTATE_CACHE`, or the user's cache."""
    return Path(os.environ.get("NEXTSTATE_CACHE") or user_cache_path("nextstate")).expanduser()


def read_text(path: Path) -> str:
    """A whole text file, with `\\n` line ends and no byte-order mark."""
    with _open_text(path) as file:
        text = file.read(MAX_DOCUMENT + 1)
    if len(text) > MAX_DOCUMENT:
        raise NextstateError(f"{path} is larger than the limit of {MAX_DOCUMENT >> 20} MB.")
    _check_encoding(text, path, 1)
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


def read_records(path: Path, shape: type[T], *, lax: bool = False) -> Iterator[tuple[int, T]]:
    """Stream (line number, record) from JSON Lines or one JSON array, plain or compressed.

    `lax` also takes what Python's `json` writes beyond the standard: NaN and half surrogates.
    """
    decode = msgspec.json.Decoder(shape).decode
    with _open_text(path) as file:
        for count, (line, text) in enumerate(_split_records(file, path)):
            _check_encoding(text, path, line)
            try:
                record = msgspec.convert(json.loads(text), shape) if lax else decode(text)
            except json.JSONDecodeError as error:
                raise bad_json(path, line, f"JSON is malformed: {error.msg}") from None
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                table = None if count else _whole_table(text)
                raise bad_json(path, line, table or error) from None
            yield line, record


def bad_json(path: Path, line: int | None, error: Exception | str) -> NextstateError:
    """The error for JSON that is malformed, or not of the expected shape."""
    cause = "the JSON is nested too deeply" if isinstance(error, RecursionError) else error
    return NextstateError(f"{path}{f', line {line}' if line else ''}: {cause}.")


def to_json(value: Any) -> bytes:
    """Compact UTF-8 JSON of any value, even text with half of a surrogate pair in it."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "replace")


def digest(value: Any) -> str:
    """A short hash of any value that JSON can hold, for manifests."""
    return hashlib.sha256(to_json(value)).hexdigest()[:16]


@contextmanager
def replacing(path: Path, *, compress: bool = True) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all; `.gz`, `.xz` and `.zip` are compressed."""
    target = Path(os.path.realpath(path))  # A link stays a link, and what it names is replaced.
    try:
        if path.is_dir():
            raise NextstateError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if path.exists() and not path.is_file():  # A pipe or a device must not be renamed over.
            with path.open("wb") as stream, ExitStack() as stack:
                yield _compressing(stream, path, stack) if compress else stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with _partial(target) as partial:
            with partial.open("wb") as raw:
                with ExitStack() as stack:
                    yield _compressing(raw, path, stack) if compress else raw
                raw.flush()
                os.fsync(raw.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    except FileExistsError as error:
        raise NextstateError(f"Cannot write {path}: {error.filename} is not a folder.") from error
    except OSError as error:
        raise NextstateError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_bytes(path: Path, content: bytes, *, compress: bool = True) -> None:
    """Write a whole file, all or nothing. Turn `compress` off for what is packed already."""
    with replacing(path, compress=compress) as file:
        file.write(content)


@contextmanager
def _partial(target: Path) -> Iterator[Path]:
    """A name beside `target`, whose file is removed at the end, or if a signal ends the process."""
    prefix = f".{target.name[:50]}.{digest(platform.node())[:8]}-"
    _remove_orphans(target.parent, prefix)
    partial = target.parent / f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}.partial"
    main = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in _ENDING_SIGNALS if main and signal.getsignal(n) is signal.SIG_DFL]
    _partials[partial] = os.getpid()
    try:
        for number in unhandled:
            signal.signal(number, _tidy_and_end)
        yield partial
    finally:
        with suppress(OSError):
            partial.unlink()
        del _partials[partial]
        for number in unhandled:
            if signal.getsignal(number) is _tidy_and_end:
                signal.signal(number, signal.SIG_DFL)


def _tidy_and_end(number: int, _: object) -> None:
    for partial, writer in _partials.copy().items():
        if writer == os.getpid():
            with suppress(OSError):
                partial.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _remove_orphans(folder: Path, prefix: str) -> None:
    """Remove what earlier writers of the same file left when they were killed outright."""
    if os.name != "posix":  # Elsewhere, signal 0 is not a mere question.
        return
    with suppress(OSError, OverflowError):
        for path in folder.iterdir():
            if found := re.fullmatch(rf"{re.escape(prefix)}(\d+)-\w+\.partial", path.name):
                try:
                    os.kill(int(found[1]), 0)
                except ProcessLookupError:
                    path.unlink()


def _compressing(raw: IO[bytes], path: Path, stack: ExitStack) -> IO[bytes]:
    # No names or times go into the headers, so the same content gives the same bytes.
    match path.suffix.lower():
        case ".gz":
            return cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 3, raw, mtime=0)))
        case ".xz":
            return stack.enter_context(lzma.open(raw, "wb", preset=1))
        case ".zip":
            archive = stack.enter_context(zipfile.ZipFile(raw, "w"))
            member = zipfile.ZipInfo(path.stem.removesuffix(".jsonl") + ".jsonl")
            member.compress_type = zipfile.ZIP_DEFLATED
            return stack.enter_context(archive.open(member, "w", force_zip64=True))
    return raw


@contextmanager
def _open_text(path: Path) -> Iterator[IO[str]]:
    try:
        with ExitStack() as stack:
            raw = _unpacking(stack.enter_context(path.open("rb")), path, stack)
            encoding = _encoding(raw.peek(4)[:4])
            # Bytes that are not UTF-8 are kept, so that the error can name their line.
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            yield stack.enter_context(io.TextIOWrapper(raw, encoding, errors))
    except _DAMAGED as error:
        raise NextstateError(f"{path} is damaged or cut short: {error}.") from None
    except UnicodeDecodeError as error:
        raise NextstateError(f"{path} is not valid {error.encoding}: {error.reason}.") from None
    except OSError as error:
        raise NextstateError(f"Cannot read {path}: {error.strerror or error}.") from None


def _unpacking(raw: io.BufferedReader, path: Path, stack: ExitStack) -> io.BufferedReader:
    magic = raw.peek(8)
    inner: Any
    if magic.startswith(b"\x1f\x8b"):
        inner = gzip.GzipFile(fileobj=raw)
    elif magic.startswith(b"\xfd7zXZ"):
        inner = lzma.LZMAFile(raw)  # noqa: SIM115
    elif magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        inner = _only_member(stack.enter_context(zipfile.ZipFile(raw)), path)
    elif kind := next((name for start, name in _FOREIGN.items() if magic.startswith(start)), None):
        raise NextstateError(f"{path} is {kind}")
    else:
        return raw
    return io.BufferedReader(stack.enter_context(inner), 2**18)


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    names = [
        name
        for name in archive.namelist()
        if name.lower().endswith((".jsonl", ".json")) and not Path(name).name.startswith(".")
    ]
    if "xl/workbook.xml" in archive.namelist():
        raise NextstateError(f"{path} is an Excel workbook. {_CONVERT}")
    if len(names) != 1:
        raise NextstateError(f"{path} must hold exactly one .jsonl file, but holds {len(names)}.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # Encrypted, or packed by a method that Python lacks.
        raise NextstateError(f"Cannot unpack {path}: {error}.") from None


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def _check_encoding(text: str, path: Path, line: int) -> None:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise bad_json(path, line, "this is not UTF-8 text; save the file as UTF-8") from None


def _split_records(file: IO[str], path: Path) -> Iterator[tuple[int, str]]:
    first = True
    for line, text in enumerate(iter(lambda: file.readline(MAX_RECORD + 1), ""), 1):
        # Files joined with `cat` can have a byte-order mark at the start of any line.
        record = text.lstrip("\ufeff").strip()
        if first and (record.startswith("[") or record == "{"):
            yield from _split_values(file, path, line, text.lstrip("\ufeff").lstrip())
            return
        if first and not record.startswith("{") and re.search(r"[,;\t]", record.partition("{")[0]):
            raise NextstateError(f"{path}, line {line}: this looks like CSV, not JSON. {_CONVERT}")
        if len(text) > MAX_RECORD:
            raise _too_large(path, line, record)
        if record:
            first = False
            yield line, record


def _split_values(file: IO[str], path: Path, line: int, text: str) -> Iterator[tuple[int, str]]:
    """The items of one array, or indented objects one after another, without holding them all."""
    in_array = text.startswith("[")
    start, ended = int(in_array), False
    scan = json.JSONDecoder().raw_decode
    while True:
        gap = _GAP.match(text, start)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if not ended and len(text) - start < _LONG_ENOUGH:
            more = file.read(2**20)
            text, start, ended = text[start:] + more, 0, not more
        elif start == len(text):
            if in_array:
                raise bad_json(path, line, "the JSON array is never closed; the file is cut short")
            return
        elif in_array and text[start] == "]":
            start, in_array = start + 1, False
        else:
            try:
                end = scan(text, start)[1]
            except json.JSONDecodeError as error:
                near_end = error.msg.startswith("Unterminated") or len(text) - error.pos < 16
                if ended or not near_end:
                    line += text.count("\n", start, error.pos)
                    raise bad_json(path, line, f"JSON is malformed: {error.msg}") from None
                if len(text) - start > MAX_RECORD:
                    raise _too_large(path, line, text[start:]) from None
                more = file.read(2**20)
                text, start, ended = text[start:] + more, 0, not more
                continue
            except (RecursionError, ValueError) as error:
                raise bad_json(path, line, error) from None
            yield line, text[start:end]
            line += text.count("\n", start, end)
            start = end


def _too_large(path: Path, line: int, text: str) -> NextstateError:
    cause = f"the record is larger than the limit of {MAX_RECORD >> 20} MB"
    return bad_json(path, line, _whole_table(text) or cause)


def _whole_table(record: str) -> str | None:
    """The cause and the fix, if what should be one record is a table in a layout of pandas."""
    start = "".join(record[:_LONG_ENOUGH].split())
    for orient, pattern in _ORIENTS.items():
        if re.match(pattern, start):
            default = ", its default" if orient == "columns" else ""
            return (
                f'this looks like a table that pandas saved with orient="{orient}"{default}, and '
                f"not one record a line. Save it with {_AS_LINES}"
            )
    return None
