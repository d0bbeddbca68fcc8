"""Building the sandbox for this machine, once, into the cache."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata, resources
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import monotonic

from filelock import FileLock
from wasmtime import Engine, WasmtimeError
from wasmtime.component import Component

from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder, digest, write_bytes
from nextstate.util.terminal import tell

_SECONDS_BETWEEN_LINES = 5
_SOURCES = "guest.py", "world.wit"
_COMPONENTIZE = (
    "-c", "import componentize_py; componentize_py.script()",
    "-d", "world.wit", "-w", "sandbox", "componentize", "--stub-wasi", "guest", "-o", "guest.wasm",
)  # fmt: skip


def load_component(engine: Engine) -> Component:
    """The cached build. One that is missing, damaged or for another processor is made again."""
    sources = {name: (resources.files(__package__) / name).read_text("utf-8") for name in _SOURCES}
    versions = list(map(metadata.version, ("wasmtime", "componentize-py")))
    path = cache_folder() / "sandbox" / f"{digest([sources, versions, platform.machine()])}.cwasm"
    with suppress(WasmtimeError):
        return Component.deserialize_file(engine, str(path))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        tell(f"Building the sandbox into {path.parent}. This takes under a minute, once.")
        with _progress() as begin, FileLock(path.with_suffix(".lock")):
            with suppress(WasmtimeError):  # Another process may have been first.
                return Component.deserialize_file(engine, str(path))
            write_bytes(path, _build(engine, sources, begin))
    except OSError as error:
        raise NextstateError(
            f"Cannot build the sandbox in {path.parent}: {error.strerror}. NEXTSTATE_CACHE names "
            "another place."
        ) from None
    return Component.deserialize_file(engine, str(path))


def _build(engine: Engine, sources: dict[str, str], begin: Callable[[str], None]) -> bytes:
    with TemporaryDirectory() as scratch:
        begin("step 1 of 2, packing Python as WebAssembly")
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, "utf-8")
        # Given a virtual environment, componentize-py looks at no other, so none gets in.
        (folder / "empty/site-packages").mkdir(parents=True)
        variables = os.environ | {"VIRTUAL_ENV": str(folder / "empty")}
        command = [sys.executable, *_COMPONENTIZE]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-1000:]
            raise NextstateError(f"componentize-py could not build the sandbox: {said}")
        begin("step 2 of 2, compiling it for this machine")
        return bytes(Component.from_file(engine, str(folder / "guest.wasm")).serialize())


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """Say which step is under way, when it begins and every few seconds.

    Neither tool tells how far it is, so a bar would stand still. Lines also reach a log.
    """
    step, start, ended = "waiting for another process that builds it", monotonic(), Event()

    def begin(next_step: str) -> None:
        nonlocal step
        step = next_step
        tell(f"{monotonic() - start:4.0f} s: {step}")

    def repeat() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LINES):
            tell(f"{monotonic() - start:4.0f} s: {step}")

    Thread(target=repeat, daemon=True).start()
    try:
        yield begin
    finally:
        ended.set()
    tell(f"{monotonic() - start:4.0f} s: the sandbox is built")
