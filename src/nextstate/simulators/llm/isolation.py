"""Rendering an untrusted template in a process of its own, under the system's limits.

The sandbox checks between a template's steps, so one step can still take any time or memory.
"""

import json
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from nextstate.simulators.llm.sandbox import MAX_SECONDS, Template
from nextstate.util.errors import NextstateError

MAX_MEMORY = 1 << 30
HARD_SECONDS = 2 * MAX_SECONDS

_PACKAGES = str(Path(__file__).parents[3])
_START = f"import sys; sys.path.append({_PACKAGES!r}); from {__name__} import serve; serve()"


class IsolatedTemplate:
    """Like `Template`. The process starts with the first prompt, and ends with this object."""

    def __init__(self, path: Path, source: str) -> None:
        self._path = path
        self.source = source
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def render(self, **variables: object) -> tuple[str, ...]:
        """The text, cut at each cache point."""
        with self._lock:
            process = self._process or self._start()
            assert process.stdin and process.stdout
            with suppress(OSError):  # It has been stopped, and so gives no reply.
                pickle.dump((self._path, self.source, HARD_SECONDS, variables), process.stdin)
                process.stdin.flush()
            line = process.stdout.readline()
        if not line.endswith(b"\n"):
            raise NextstateError(f"{self._path}: the template takes too much time or memory.")
        reply = json.loads(line)
        if "error" in reply:
            raise NextstateError(reply["error"])
        return tuple(reply["parts"])

    def _start(self) -> subprocess.Popen[bytes]:
        # Without -P, modules would be imported from the working folder, which may be the run's.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        weakref.finalize(self, _stop, self._process)
        return self._process


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def serve() -> None:
    """Answer each request on standard input with a line of JSON."""
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # The limit is lower already, or this system has none.
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    template = None
    while True:
        path, source, seconds, variables = pickle.load(sys.stdin.buffer)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal ends the process.
        try:
            template = template or Template(path, source)
            reply: dict[str, object] = {"parts": template.render(**variables)}
        except NextstateError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)
