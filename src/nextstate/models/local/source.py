"""Where a model's files are: a folder, or one commit of a repository on the Hugging Face Hub."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import (
    constants,
    errors,
    hf_hub_download,
    model_info,
    resolve_revision,
    snapshot_download,
)
from huggingface_hub import try_to_load_from_cache as cached_file
from huggingface_hub.utils import disable_progress_bars, filter_repo_objects  # type: ignore[attr-defined]
from msgspec import Struct

from nextstate.errors import NextstateError
from nextstate.files import read_json
from nextstate.terminal import tell

ADAPTER_WEIGHTS = "adapter_model.safetensors"

_CONFIG = "config.json"
_ADAPTER_CONFIG = "adapter_config.json"
_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt"]
_WEIGHTS = ["*.safetensors"]
_OTHER_FORMATS = ["*/*", "consolidated*"]
_PATIENCE = 10  # seconds


class Checkpoint(Struct, frozen=True):
    """A model's files. `version` changes whenever they do, so no stale reply is ever reused.

    An adapter has a `base`, which may be the full weights that lie beside it.
    """

    name: str
    version: str
    folder: Path | None = None
    base: "Checkpoint | None" = None


class _AdapterConfig(Struct):
    base_model_name_or_path: str | None = None
    revision: str | None = None


def locate(name: str, revision: str) -> Checkpoint:
    """Pin a name to its files, and an adapter to those of its base model too."""
    _listed.cache_clear()  # The network may be back.
    source = _pinned(name, revision)
    folder = fetch(source, weights=False)
    if not (folder / _ADAPTER_CONFIG).is_file():
        return source
    base = source if _has_full_weights(source) else _named_base(name, folder / _ADAPTER_CONFIG)
    return Checkpoint(name, source.version, source.folder, base)


def tokenizer_folder(source: Checkpoint) -> Path:
    """Where the tokenizer is. An adapter's own comes first: training may have changed it."""
    folder = fetch(source, weights=False)
    if source.base and not any(folder.glob("tokenizer*")):
        return fetch(source.base, weights=False)
    return folder


def fetch(source: Checkpoint, *, weights: bool) -> Path:
    """A folder with the model's configuration and tokenizer, and its weights if asked."""
    with _explained(source.name):
        if source.folder is None:
            folder = _snapshot(source.name, source.version, _SMALL_FILES)
            if weights and not any(folder.glob(_WEIGHTS[0])):
                tell(f"Downloading {source.name}. This happens once.")
            patterns = _SMALL_FILES + _WEIGHTS
            return _snapshot(source.name, source.version, patterns) if weights else folder
        if _fingerprint(source.folder) != source.version:
            raise NextstateError(f"The files in {source.folder} have changed since the run began.")
        return source.folder


def _snapshot(name: str, commit: str, patterns: list[str]) -> Path:
    """File by file: online, `snapshot_download` fails on mirrors that list only a main branch, and
    without a network it retries for long, even if every file is there."""
    wanted: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": _OTHER_FORMATS}
    with disable_progress_bars():  # They would tear through the run's own.
        for file in filter_repo_objects(_listed(name, commit), **wanted):
            hf_hub_download(name, file, revision=commit)
    return Path(str(snapshot_download(name, revision=commit, local_files_only=True, **wanted)))


@cache
def _listed(name: str, commit: str) -> list[str]:
    """Without a Hub there are no files to get, and the cache has to do."""
    with suppress(Exception):
        return _files(name, commit)
    return []


def _files(name: str, commit: str) -> list[str]:
    info = model_info(name, revision="main", timeout=_PATIENCE)
    if info.sha != commit:
        info = model_info(name, revision=commit, timeout=_PATIENCE)
    return [file.rfilename for file in info.siblings or ()]


def _pinned(name: str, revision: str) -> Checkpoint:
    """The Hub is asked for the commit only of a model that was never downloaded."""
    with _explained(name):
        folder = Path(name).expanduser().absolute()
        if folder.is_dir():
            if revision != "main":
                raise NextstateError(f"{name} is a folder, which has no revision {revision!r}.")
            _check_config(name, [path.name for path in folder.iterdir() if path.is_file()])
            return Checkpoint(name, _fingerprint(folder), folder)
        for config in (_CONFIG, _ADAPTER_CONFIG):
            if isinstance(path := cached_file(name, config, revision=revision), str):
                return Checkpoint(name, Path(path).parent.name)
        commit = resolve_revision(name, revision=revision).resolved
        _check_config(name, _files(name, commit))
        return Checkpoint(name, commit)


def _has_full_weights(source: Checkpoint) -> bool:
    if not (fetch(source, weights=False) / _CONFIG).is_file():
        return False
    folder = fetch(source, weights=True)
    return any(folder.glob("model*.safetensors")) or any(folder.glob("pytorch_model*"))


def _named_base(name: str, path: Path) -> Checkpoint:
    config = read_json(path, _AdapterConfig)
    try:
        if not config.base_model_name_or_path:
            raise NextstateError("It names none.")
        base = _pinned(config.base_model_name_or_path, config.revision or "main")
        if (fetch(base, weights=False) / _ADAPTER_CONFIG).is_file():
            raise NextstateError(f"{base.name} holds an adapter too: merge that one first.")
    except NextstateError as error:
        raise NextstateError(
            f"The adapter {name} needs the base model that its {_ADAPTER_CONFIG} gives as "
            f"base_model_name_or_path. {error}"
        ) from None
    return base


def _check_config(name: str, files: list[str]) -> None:
    if _CONFIG not in files and _ADAPTER_CONFIG not in files:
        raise NextstateError(
            f"{name} holds no model in transformers' format: "
            f"it has no {_CONFIG}, and no {_ADAPTER_CONFIG}."
        )


def _fingerprint(folder: Path) -> str:
    # Sizes and times, as hashing gigabytes of weights would slow every start.
    files = sorted(path for pattern in _SMALL_FILES + _WEIGHTS for path in folder.glob(pattern))
    facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:40]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except NextstateError:
        raise
    except errors.GatedRepoError:
        raise NextstateError(
            f"The model {name} is gated. Accept its terms on the Hub, and set HF_TOKEN."
        ) from None
    except errors.RevisionNotFoundError:
        raise NextstateError(f"The model {name} has no such revision.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise NextstateError(
            f"Unknown model {name!r}: it is neither a folder nor a repository on the Hugging Face "
            "Hub. Check the name, and set HF_TOKEN if it is private."
        ) from None
    except Exception as error:
        # Transport errors share no base class with OSError, and vary with the Hub's client.
        cause = first_line(error.__cause__ or error)
        raise NextstateError(
            f"Could not get the model {name} from {constants.ENDPOINT} ({cause}). "
            "Check the name, the network and the disk, or give a folder that holds it: hf:PATH."
        ) from None


def first_line(error: BaseException) -> str:
    """The gist of a library's error, whose message may run to paragraphs."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
