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
    get_cached_repo_tree,
    hf_hub_download,
    model_info,
    resolve_revision,
    snapshot_download,
)
from huggingface_hub import try_to_load_from_cache as cached_file
from huggingface_hub.utils import disable_progress_bars, filter_repo_objects  # type: ignore[attr-defined]
from msgspec import Struct

from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder, read_json, to_json, write_bytes
from nextstate.util.terminal import tell

ADAPTER_WEIGHTS = "adapter_model.safetensors"

_CONFIG = "config.json"
_ADAPTER_CONFIG = "adapter_config.json"
_TOKENIZER_CONFIG = "tokenizer_config.json"
_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt"]
_WEIGHTS = ["*.safetensors"]
_OTHER_FORMATS = ["*/*", "consolidated*"]
_TIMEOUT = 10  # seconds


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


class _Shards(Struct):
    weight_map: dict[str, str]


def locate(name: str, revision: str) -> Checkpoint:
    """Pin a name to its files, and an adapter to those of its base model too."""
    _files_or_error.cache_clear()  # The network may be back.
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
        return tokenizer_folder(source.base)
    name, commit = source.name, source.version
    may_lack_it = not (source.folder or _has_tokenizer(folder) or _known_files(name, commit))
    if may_lack_it and isinstance(answer := _files_or_error(name, commit), Exception):
        raise NextstateError(_explanation(name, answer))
    return folder


def fetch(source: Checkpoint, *, weights: bool) -> Path:
    """A folder with the model's configuration and tokenizer, and its weights if asked."""
    with _explained(source.name):
        if source.folder is None:
            return _snapshot(source.name, source.version, weights)
        if _fingerprint(source.folder) != source.version:
            raise NextstateError(f"The files in {source.folder} have changed since the run began.")
        return source.folder


def _snapshot(name: str, commit: str, weights: bool) -> Path:
    """The cached files, after downloading those that are missing."""
    patterns = _SMALL_FILES + _WEIGHTS if weights else _SMALL_FILES
    wanted: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": _OTHER_FORMATS}
    files = _known_files(name, commit)
    if files is None:
        folder = None
        with suppress(errors.LocalEntryNotFoundError):
            folder = Path(str(snapshot_download(name, revision=commit, local_files_only=True)))
        if folder and _is_whole_model(folder):
            return folder
        if isinstance(answer := _files_or_error(name, commit), Exception):
            if folder and (_has_weights(folder) or (not weights and _has_tokenizer(folder))):
                return folder  # Without a Hub, the cache has to do.
            raise answer
        files = answer
    needed = filter_repo_objects(files, **wanted)
    missing = [f for f in needed if not isinstance(cached_file(name, f, revision=commit), str)]
    if any(file.endswith(".safetensors") for file in missing):
        tell(f"Downloading {name}. This happens once.")
    # File by file: `snapshot_download` fails on mirrors that list only a main branch.
    with disable_progress_bars():  # They would tear through the run's own.
        for file in missing:
            hf_hub_download(name, file, revision=commit)
    return Path(str(snapshot_download(name, revision=commit, local_files_only=True, **wanted)))


def _is_whole_model(folder: Path) -> bool:
    """What `from_pretrained` leaves of a chat model. Of an adapter, it may skip the tokenizer."""
    if (folder / _ADAPTER_CONFIG).is_file() or not (folder / _CONFIG).is_file():
        return False
    if not (_has_weights(folder) and _has_tokenizer(folder)):
        return False
    settings = (folder / _TOKENIZER_CONFIG).read_bytes()
    return b'"chat_template"' in settings or any(folder.glob("chat_template.*"))


def _has_weights(folder: Path) -> bool:
    if (index := folder / "model.safetensors.index.json").is_file():
        shards = set(read_json(index, _Shards).weight_map.values())
        return all((folder / shard).is_file() for shard in shards)
    return (folder / "model.safetensors").is_file() or (folder / ADAPTER_WEIGHTS).is_file()


def _has_tokenizer(folder: Path) -> bool:
    vocabulary = any(any(folder.glob(name)) for name in ("tokenizer.json", "*.model", "vocab.*"))
    return vocabulary and (folder / _TOKENIZER_CONFIG).is_file()


def _known_files(name: str, commit: str) -> list[str] | None:
    """A commit's files, if the Hub has listed them before, for us or for `hf download`."""
    with suppress(errors.CachedRepoTreeNotFoundError):
        return [file.path for file in get_cached_repo_tree(name, revision=commit)]
    with suppress(NextstateError):
        return read_json(_listing(commit), list[str])
    return None


def _listing(commit: str) -> Path:
    return cache_folder() / "hub" / f"{commit}.json"


@cache
def _files_or_error(name: str, commit: str) -> list[str] | Exception:
    """A commit's files, or the Hub's failure, which is waited for only once."""
    try:
        return _ask_for_files(name, commit)
    except Exception as error:
        return error


def _ask_for_files(name: str, commit: str) -> list[str]:
    info = model_info(name, revision="main", timeout=_TIMEOUT)
    if info.sha != commit:
        info = model_info(name, revision=commit, timeout=_TIMEOUT)
    files = [file.rfilename for file in info.siblings or ()]
    if _CONFIG in files or _ADAPTER_CONFIG in files:
        with suppress(NextstateError):  # The cache may be read-only.
            write_bytes(_listing(commit), to_json(files))
    return files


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
        _check_config(name, _ask_for_files(name, commit))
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
    except Exception as error:
        # Transport errors share no base class with OSError, and vary with the Hub's client.
        raise NextstateError(_explanation(name, error)) from None


def _explanation(name: str, error: BaseException) -> str:
    """The client wraps a refusal in errors of its own, which speak of the network."""
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    refusal = next((each for each in causes if isinstance(each, errors.HfHubHTTPError)), None)
    if refusal is None:
        said = first_line(error.__cause__ or error)
    else:
        words = " ".join((refusal.server_message or refusal.response.reason_phrase).split())
        said = f"the Hub answered {refusal.response.status_code}: {words[:500].rstrip('.')}"
    match refusal or error:
        case errors.GatedRepoError():
            advice = "It is gated: accept its terms on the Hub, and set HF_TOKEN"
        case errors.RevisionNotFoundError():
            advice = "It has no such revision"
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            advice = "It is neither a folder nor a repository. Set HF_TOKEN if it is private"
        case _:
            advice = f"Check the disk and the network to {constants.ENDPOINT}, or give hf:FOLDER"
    return f"Could not get the model {name} ({said}). {advice}."


def first_line(error: BaseException) -> str:
    """The gist of a library's error, whose message may run to paragraphs."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
