"""The run folder: its name, its lock and its manifest. Every kind of run has one."""

import re
import shutil
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from nextstate.models import ledger, server_notes
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import Versioned, bad_json, digest, read_json, to_json, write_bytes
from nextstate.util.files.fingerprints import has_unknown_identity
from nextstate.util.generic import T, clipped
from nextstate.util.terminal import tell

RUN_FORMAT = 1
MANIFEST_FILE = "manifest.json"
_LOCK_FILE = ".lock"
_PAID_FILES = (ledger.FILE, server_notes.FILE)
"""They hold replies by their prompts, so they serve whatever run comes next in the folder."""


class Manifest(Struct, frozen=True):
    """`settings` holds everything that can change an answer; `about` holds what cannot."""

    format: int
    kind: str
    settings: dict[str, Any]
    about: dict[str, Any]
    created: str
    nextstate: str


def default_folder(words: list[str], settings: Mapping[str, object]) -> Path:
    """A folder under `runs/` whose name says what it holds, and differs with any setting."""
    slugs = (re.sub(r"[^A-Za-z0-9.]+", "-", word)[-48:].strip("-.") for word in words)
    tag = digest(sorted(_flat(settings).items()))[:8]
    return Path("runs") / "_".join([*filter(None, slugs), tag])


def without_unknown(settings: Mapping[str, object]) -> dict[str, str]:
    """The settings, less the identities of objects in memory, which differ in every call."""
    return {key: text for key, text in _flat(settings).items() if not has_unknown_identity(text)}


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a run folder of any kind."""
    path = folder / MANIFEST_FILE
    if not path.is_file():
        problem = f"has no {MANIFEST_FILE}" if folder.exists() else "does not exist"
        raise NextstateError(f"{folder} is not a run folder: it {problem}.")
    check_format(folder, read_json(path, Versioned).format, RUN_FORMAT)
    return read_json(path, Manifest)


def read_about(
    folder: Path, kinds: Container[str], wanted: str, about_type: type[T]
) -> tuple[Manifest, T]:
    """The manifest of a folder that must be of one of some kinds, and its `about`."""
    manifest = read_manifest(folder)
    if manifest.kind not in kinds:
        raise NextstateError(f"{folder} holds a {manifest.kind}, not {wanted}.")
    try:
        return manifest, msgspec.convert(manifest.about, about_type)
    except msgspec.ValidationError as error:
        raise bad_json(folder / MANIFEST_FILE, None, error) from None


@contextmanager
def open_folder(
    folder: Path,
    kind: str,
    settings: Mapping[str, object],
    about: object,
    renews: bool = False,
) -> Iterator[Manifest]:
    """Start a run folder, or resume one that has the same settings, and hold its lock.

    A run that `is_outdated` is set aside, and the new one keeps the replies that were paid for.
    """
    if folder.is_dir() and not (folder / MANIFEST_FILE).exists():
        others = [p.name for p in folder.iterdir() if not p.name.startswith((".", *_PAID_FILES))]
        if others and MANIFEST_FILE not in others:
            raise NextstateError(
                f"{folder} is not a run folder, and holds other files ({others[0]}). "
                "Give --out a new or empty folder."
            )
    lock = FileLock(folder / _LOCK_FILE, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise NextstateError(
            f"Another process is writing {folder}. Wait for it, or give another --out."
        ) from None
    except OSError as error:
        raise NextstateError(f"Cannot use {folder} as a run folder: {error.strerror}.") from None
    try:
        if (folder / MANIFEST_FILE).exists() and is_outdated(folder, kind, settings, renews):
            _set_aside(folder)
        yield _write_or_check_manifest(folder, kind, settings, msgspec.to_builtins(about))
    finally:
        lock.release()


def check_manifest(folder: Path, kind: str, settings: Mapping[str, object]) -> Manifest:
    """A folder's manifest. Refuses, naming each difference, if it has other settings."""
    manifest = read_manifest(folder)
    _refuse_changes(folder, _changes(folder, manifest, kind, settings).values())
    return manifest


def is_outdated(folder: Path, kind: str, settings: Mapping[str, object], renews: bool) -> bool:
    """Whether a folder's run was made with an object in memory that may have changed since.

    That is a world, a method or a simulator of unknown identity, or with `renews` a simulator that
    has another. Any other difference is refused.
    """
    changes = _changes(folder, read_manifest(folder), kind, settings)
    now = _flat(settings)
    refused = [
        change
        for key, change in changes.items()
        if not (has_unknown_identity(now.get(key, "")) or (renews and key.startswith("model.")))
    ]
    _refuse_changes(folder, refused)
    return bool(changes)


def _changes(
    folder: Path, manifest: Manifest, kind: str, settings: Mapping[str, object]
) -> dict[str, str]:
    """Each setting that differs, with a sentence on how."""
    if manifest.kind != kind:
        raise NextstateError(f"{folder} holds a {manifest.kind}, not a {kind}. Give another --out.")
    was, now = _flat(manifest.settings), _flat(settings)
    return {
        key: f"{key} was {clipped(was.get(key, 'unset'), 120)} and is now "
        f"{clipped(now.get(key, 'unset'), 120)}"
        for key in was | now
        if was.get(key) != now.get(key)
    }


def _refuse_changes(folder: Path, changes: Collection[str]) -> None:
    if changes:
        raise NextstateError(
            f"{folder} holds a run with other settings: {'; '.join(changes)}. Give another --out."
        )


def _set_aside(folder: Path) -> None:
    names = (folder / f".replaced-{n}" for n in count(1))
    old = next(path for path in names if not path.exists())
    old.mkdir()
    # The manifest goes last: without it, nothing may be left that a new run would resume.
    for path in sorted(folder.iterdir(), key=lambda path: path.name == MANIFEST_FILE):
        if path.name.startswith(_PAID_FILES):
            shutil.copy(path, old)
        elif (path / MANIFEST_FILE).exists() and not path.name.startswith("."):
            shutil.copytree(path, old / path.name)  # A probe's twin, which renews itself.
        elif not path.name.startswith("."):
            path.rename(old / path.name)
    tell(
        f"A Python object may have changed since the run in {folder}, so that run starts again. "
        f"Replies that were paid for are reused. The earlier run is now in {old}."
    )


def _write_or_check_manifest(
    folder: Path, kind: str, settings: Mapping[str, object], about: Mapping[str, object]
) -> Manifest:
    if (folder / MANIFEST_FILE).exists():
        return check_manifest(folder, kind, settings)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    version = metadata.version("nextstate")
    manifest = Manifest(RUN_FORMAT, kind, dict(settings), dict(about), created, version)
    write_bytes(folder / MANIFEST_FILE, msgspec.json.format(to_json(manifest), indent=2) + b"\n")
    return manifest


def _flat(settings: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    """Dotted keys to JSON text. Null counts as unset, so a setting added later resumes old runs."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = to_json(value).decode()
    return flat
