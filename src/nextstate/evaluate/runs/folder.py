"""The run folder: its name, its lock and its manifest. Every kind of run has one."""

import re
import shutil
from collections.abc import Container, Iterator, Mapping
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
    folder: Path, kind: str, settings: Mapping[str, object], about: object, renews: bool = False
) -> Iterator[None]:
    """Start a run folder, or resume one that has the same settings, and hold its lock.

    A run that is outdated is set aside, and the new one keeps the replies that were paid for.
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
        if not resumes(folder, kind, settings, renews):
            if (folder / MANIFEST_FILE).exists():
                _set_aside(folder)
            created = datetime.now(UTC).isoformat(timespec="seconds")
            version, facts = metadata.version("nextstate"), msgspec.to_builtins(about)
            manifest = to_json(Manifest(RUN_FORMAT, kind, dict(settings), facts, created, version))
            write_bytes(folder / MANIFEST_FILE, msgspec.json.format(manifest, indent=2) + b"\n")
        yield
    finally:
        lock.release()


def resumes(folder: Path, kind: str, settings: Mapping[str, object], renews: bool) -> bool:
    """Whether a folder holds a run with these settings. False if it has none, or an outdated one.

    A run is outdated if it differs only in objects of unknown identity, or with `renews` in its
    simulator's identity. Any other difference is refused.
    """
    if not (folder / MANIFEST_FILE).exists():
        return False
    manifest = read_manifest(folder)
    if manifest.kind != kind:
        raise NextstateError(f"{folder} holds a {manifest.kind}, not a {kind}. Give another --out.")
    was, now = _flat(manifest.settings), _flat(settings)
    refused = []
    for key in was | now:
        old, new = was.get(key, "unset"), now.get(key, "unset")
        if old != new and not (has_unknown_identity(new) or (renews and key.startswith("model."))):
            refused.append(f"{key} was {clipped(old, 120)} and is now {clipped(new, 120)}")
    if refused:
        advice = "Give another --out"
        if any(key.startswith("judging.") and now[key] == '"both"' for key in now.keys() - was):
            advice = "It judged only states: give --judge state to resume it, or another --out"
        raise NextstateError(
            f"{folder} holds a run with other settings: {'; '.join(refused)}. {advice}."
        )
    return was == now


def _set_aside(folder: Path) -> None:
    names = (folder / f".replaced-{n}" for n in count(1))
    old = next(path for path in names if not path.exists())
    old.mkdir()
    # The manifest goes last: without it, nothing may be left that a new run would resume.
    for path in sorted(folder.iterdir(), key=lambda path: path.name == MANIFEST_FILE):
        if path.name.startswith(_PAID_FILES):
            shutil.copy(path, old)
        elif path.name == ledger.MODELS:
            shutil.copytree(path, old / path.name)
        elif (path / MANIFEST_FILE).exists() and not path.name.startswith("."):
            shutil.copytree(path, old / path.name)  # A probe's twin, which renews itself.
        elif not path.name.startswith("."):
            path.rename(old / path.name)
    tell(
        f"A Python object may have changed since the run in {folder}, so that run starts again. "
        f"Replies that were paid for are reused. The earlier run is now in {old}."
    )


def _flat(settings: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    """Dotted keys to JSON text. Null counts as unset, so a setting added later resumes old runs."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = to_json(value).decode()
    return flat
