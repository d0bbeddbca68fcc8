"""The authors' files, which state no licence: fetched for the user, and never shipped."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from nextstate.errors import NextstateError
from nextstate.files import cache_folder, write_bytes
from nextstate.terminal import progress_bar

COMMIT = "0d5a741146c9d156f92930d5254c0d5e16facc0d"
REPOSITORY = "https://github.com/cognitiveailab/GPT-simulator"
BASE_URL = f"https://raw.githubusercontent.com/cognitiveailab/GPT-simulator/{COMMIT}"
URL_VARIABLE = "NEXTSTATE_DATA_URL"

_TIMEOUT_SECONDS = 30


class Pin(NamedTuple):
    """What a file must be."""

    size: int
    sha256: str


BENCHMARK = {
    "data/test.zip": Pin(
        349_816, "c9f7adaa7c505bffa06ea60d9b8efc4206ce1c4bf8c71a374b21d24360a43137"
    ),
    "data/examples.json": Pin(
        118_055, "02dd3609190d6fa2b5f002ae6ebb740c5e44804a253db72bcf251f00074a60a8"
    ),
    "rules/human_written_rules/action_rules.json": Pin(
        40_287, "1ee830b9bca58b57adfc252b0bbc42adf98e3c782ab8216b65eea07cd2009d52"
    ),
    "rules/human_written_rules/object_rules.json": Pin(
        83_207, "3a8f681b6f6f1a511d97a9b1e76bd05f8b57b313a8956e9423cce10ead64adaf"
    ),
    "rules/human_written_rules/score_rules.json": Pin(
        6_343, "2f39a93aaa92d5d1cb7ac8a42a3aadbfa2a36e6b4f27a8058d818c87f850b2b4"
    ),
    "rules/llm_generated_rules/action_rules.json": Pin(
        107_265, "1978ee8663a62d3c8dd6143d35d39fdfb84b16cfd2548369392698dccd94dd2a"
    ),
    "rules/llm_generated_rules/object_rules.json": Pin(
        430_031, "5282c08468948a3ac6e0b9ad9aeeed323c5351bd07201c7892829d974c92dac3"
    ),
    "rules/llm_generated_rules/score_rules.json": Pin(
        75_410, "58d6621e0225e053812f0faea263ded5f0fc3ac0d85c9eca21a06d162f200e2a"
    ),
}
ANNOTATIONS = {
    "human_annotation/annotation.zip": Pin(
        1_225_600, "961b3198c19b146b42873d7abe141ec70fe84024c417452402fc52ccbcb5a150"
    ),
    "human_annotation/data/test.jsonl": Pin(
        866_783, "65fb95f42428be87253c3dd1d816d35765877c48449c5038f1f3d79b878e955e"
    ),
}


def official_folder(*, annotations: bool = False) -> Path:
    """The authors' files in their own layout. What is missing or damaged is downloaded."""
    folder = cache_folder() / f"official-{COMMIT[:7]}"
    wanted = BENCHMARK | ANNOTATIONS if annotations else BENCHMARK
    if _lacking(folder, wanted):
        with _locked(folder):
            # Another process may have done the work while this one waited for the lock.
            if lacking := _lacking(folder, wanted):
                total = sum(pin.size for pin in lacking.values())
                with progress_bar("Downloading the official data", total) as advance:
                    for name, pin in lacking.items():
                        write_bytes(folder / name, _fetch(name, pin, advance), compress=False)
    return folder


def _lacking(folder: Path, wanted: Mapping[str, Pin]) -> dict[str, Pin]:
    def intact(path: Path, pin: Pin) -> bool:
        try:
            return path.stat().st_size == pin.size and _digest(path.read_bytes()) == pin.sha256
        except OSError:
            return False

    return {name: pin for name, pin in wanted.items() if not intact(folder / name, pin)}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    lock = FileLock(folder.with_suffix(".lock"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise NextstateError(
            f"Cannot write {folder}: {error.strerror or error}. "
            "Set NEXTSTATE_CACHE to a folder that you can write to."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _fetch(name: str, pin: Pin, advance: Callable[[int], None]) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    url = f"{_base_url()}/{name}"
    content = bytearray()
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            while len(content) <= pin.size and (piece := response.read(2**15)):
                content += piece
                advance(len(piece))
    except (OSError, HTTPException, ValueError) as error:
        cause = error if hasattr(error, "code") else getattr(error, "reason", error)
        raise _failed(url, str(cause) or type(error).__name__) from None
    if len(content) < pin.size:
        raise _failed(url, f"only {len(content):,} of its {pin.size:,} bytes arrived")
    if _digest(content) != pin.sha256:
        raise _failed(url, "its SHA-256 is not that of the published file")
    return bytes(content)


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


def _failed(url: str, cause: str) -> NextstateError:
    return NextstateError(
        f"Could not download {url}: {cause}. Try again, or get a copy of {REPOSITORY} at commit "
        f"{COMMIT[:7]} some other way and give its folder as --data PATH. "
        f"To use a mirror, set {URL_VARIABLE}."
    )


def _digest(content: bytes | bytearray) -> str:
    return hashlib.sha256(content).hexdigest()
