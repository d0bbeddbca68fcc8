"""Writing files that are never half there."""

import hashlib
import json
import lzma
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
from platformdirs import user_cache_path

from nextstate.util.errors import NextstateError


def cache_folder() -> Path:
    """Where downloads and cached replies are kept: `NEXTSTATE_CACHE`, or the user's cache."""
    return Path(os.environ.get("NEXTSTATE_CACHE") or user_cache_path("nextstate")).expanduser()


def to_json(value: object) -> bytes:
    """Compact UTF-8 JSON of any value, even text with half of a surrogate pair in it."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "replace")


def spaced_json(value: object) -> str:
    """JSON on one line, with a space after each comma and colon, as models are used to."""
    return msgspec.json.format(to_json(value), indent=0).decode()


def append_line(file: IO[bytes], lines: bytes) -> None:
    """Add one or more to an unbuffered file. After an `OSError`, only whole ones are left."""
    end, written = file.seek(0, os.SEEK_END), 0
    try:
        while written < len(lines):
            written += file.write(lines[written:])
    except OSError:
        with suppress(OSError):
            file.truncate(end + lines.rfind(b"\n", 0, written) + 1)
        raise


def digest(value: object) -> str:
    """A short hash of any value that JSON can hold, for manifests."""
    return hashlib.sha256(to_json(value)).hexdigest()[:16]


@contextmanager
def reporting_writes(path: Path) -> Iterator[None]:
    """Give the system's refusal to write a file as a `NextstateError`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        if isinstance(error, FileExistsError):
            cause = f"{error.filename} is not a folder"
        raise NextstateError(f"Cannot write {path}: {cause}.") from error


@contextmanager
def replacing(
    path: Path, *, compress: bool = True, publish: Callable[[Path, Path], object] = Path.replace
) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all; `.gz`, `.xz` and `.zip` are compressed.

    `publish` gets the finished file and the place where it belongs.
    """
    target = Path(os.path.realpath(path))  # A link stays a link, and what it names is replaced.
    with reporting_writes(path):
        if path.is_dir():
            raise NextstateError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if path.exists() and not path.is_file():  # A pipe or a device must not be renamed over.
            with path.open("wb") as stream, ExitStack() as stack:
                yield _compressing(stream, path, stack) if compress else stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.parent / f".{target.name[:50]}.{uuid.uuid4().hex[:12]}.partial"
        try:
            with partial.open("wb") as raw:
                with ExitStack() as stack:
                    yield _compressing(raw, path, stack) if compress else raw
                raw.flush()
                os.fsync(raw.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            publish(partial, target)
        finally:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def replacing_together(*paths: Path) -> Iterator[list[IO[bytes]]]:
    """Write files that belong together, so that an old one never stands beside a new one.

    No system renames several files at once. So all are finished first, and the old ones make way
    before any new one comes: a kill in that instant leaves them whole, as .NAME.old.
    """
    finished: dict[Path, Path] = {}

    def hold(partial: Path, target: Path) -> None:
        finished[target] = partial.replace(target.with_name(f".{target.name}.new"))

    try:
        with ExitStack() as stack:
            yield [stack.enter_context(replacing(path, publish=hold)) for path in paths]
        old = {target: target.with_name(f".{target.name}.old") for target in finished}
        for target in filter(Path.exists, finished):
            target.replace(old[target])
        for target, new in finished.items():
            new.replace(target)
        for path in old.values():
            path.unlink(missing_ok=True)
    except OSError as error:
        raise NextstateError(f"Cannot write {error.filename}: {error.strerror}.") from error
    finally:
        for new in finished.values():
            new.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, *, compress: bool = True) -> None:
    """Write a whole file, all or nothing. Turn `compress` off for what is packed already."""
    with replacing(path, compress=compress) as file:
        file.write(content)


def _compressing(raw: IO[bytes], path: Path, stack: ExitStack) -> IO[bytes]:
    # No names or times go into the headers, so the same content gives the same bytes.
    match path.suffix.lower():
        case ".gz":
            from xopen import xopen

            return stack.enter_context(xopen(raw, "wb", 2, threads=0, format="gz"))
        case ".xz":
            return stack.enter_context(lzma.open(raw, "wb", preset=1))
        case ".zip":
            archive = stack.enter_context(zipfile.ZipFile(raw, "w"))
            member = zipfile.ZipInfo(path.stem.removesuffix(".jsonl") + ".jsonl")
            member.compress_type = zipfile.ZIP_DEFLATED
            return stack.enter_context(archive.open(member, "w", force_zip64=True))
    return raw
