"""The authors' files, which state no licence: fetched for the user, and never shipped."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder, write_bytes
from nextstate.util.terminal import progress_bar

COMMIT = "0d5a741146c9d156f92930d5254c0d5e16facc0d"
REPOSITORY = "https://github.com/cognitiveailab/GPT-simulator"
BASE_URL = f"https://raw.githubusercontent.com/cognitiveailab/GPT-simulator/{COMMIT}"
URL_VARIABLE = "NEXTSTATE_DATA_URL"

_TIMEOUT_SECONDS = 30
_MOST_BYTES = 2**22
"""More than any of the files has, so that a server cannot fill the memory."""

BENCHMARK = {
    "data/test.zip": "c9f7adaa7c505bffa06ea60d9b8efc4206ce1c4bf8c71a374b21d24360a43137",
    "data/examples.json": "02dd3609190d6fa2b5f002ae6ebb740c5e44804a253db72bcf251f00074a60a8",
    "rules/human_written_rules/action_rules.json": (
        "1ee830b9bca58b57adfc252b0bbc42adf98e3c782ab8216b65eea07cd2009d52"
    ),
    "rules/human_written_rules/object_rules.json": (
        "3a8f681b6f6f1a511d97a9b1e76bd05f8b57b313a8956e9423cce10ead64adaf"
    ),
    "rules/human_written_rules/score_rules.json": (
        "2f39a93aaa92d5d1cb7ac8a42a3aadbfa2a36e6b4f27a8058d818c87f850b2b4"
    ),
    "rules/llm_generated_rules/action_rules.json": (
        "1978ee8663a62d3c8dd6143d35d39fdfb84b16cfd2548369392698dccd94dd2a"
    ),
    "rules/llm_generated_rules/object_rules.json": (
        "5282c08468948a3ac6e0b9ad9aeeed323c5351bd07201c7892829d974c92dac3"
    ),
    "rules/llm_generated_rules/score_rules.json": (
        "58d6621e0225e053812f0faea263ded5f0fc3ac0d85c9eca21a06d162f200e2a"
    ),
}
"""Each file with its SHA-256."""
ANNOTATIONS = {
    "human_annotation/annotation.zip": (
        "961b3198c19b146b42873d7abe141ec70fe84024c417452402fc52ccbcb5a150"
    ),
    "human_annotation/data/test.jsonl": (
        "65fb95f42428be87253c3dd1d816d35765877c48449c5038f1f3d79b878e955e"
    ),
}


def official_folder(*, annotations: bool = False) -> Path:
    """The authors' files in their own layout. What is missing or damaged is downloaded."""
    folder = cache_folder() / f"official-{COMMIT[:7]}"
    wanted = BENCHMARK | ANNOTATIONS if annotations else BENCHMARK
    if not _missing(folder, wanted):
        return folder
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            # Another process may have done the work while this one waited for the lock.
            if missing := _missing(folder, wanted):
                with progress_bar("Downloading the official data", len(missing)) as advance:
                    for name in missing:
                        write_bytes(folder / name, _fetch(name, wanted[name]), compress=False)
                        advance(1)
    except OSError as error:
        raise NextstateError(
            f"Cannot write {folder}: {error.strerror or error}. "
            "Set NEXTSTATE_CACHE to a folder that you can write to."
        ) from None
    return folder


def _missing(folder: Path, wanted: dict[str, str]) -> list[str]:
    def intact(name: str) -> bool:
        try:
            return sha256((folder / name).read_bytes()).hexdigest() == wanted[name]
        except OSError:
            return False

    return [name for name in wanted if not intact(name)]


def _fetch(name: str, digest: str) -> bytes:
    import httpx2

    url = f"{_base_url()}/{name}"
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response:
            content = next(response.iter_bytes(_MOST_BYTES), b"")
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
    else:
        if sha256(content).hexdigest() == digest:
            return content
        status = f"HTTP error {response.status_code}, {response.reason_phrase}"
        cause = "its SHA-256 is not that of the published file" if response.is_success else status
    raise NextstateError(
        f"Could not download {url}: {cause}. Try again, or get a copy of {REPOSITORY} at commit "
        f"{COMMIT[:7]} some other way and give its folder as --data PATH. "
        f"To use a mirror, set {URL_VARIABLE}."
    )


def _base_url() -> str:
    base = (os.environ.get(URL_VARIABLE, "").strip() or BASE_URL).rstrip("/")
    try:
        parts = urlsplit(base)
        usable = parts.scheme in ("http", "https") and parts.hostname and not parts.username
    except ValueError:
        usable = False
    if not usable:
        # The value is not repeated, as it may hold a password.
        raise NextstateError(
            f"{URL_VARIABLE} must be an http:// or https:// address without a user name. "
            "For files on this machine, use --data PATH."
        )
    return base
