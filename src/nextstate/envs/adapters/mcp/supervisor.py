"""A script that runs a server, and then removes its processes and its folder.

It does so however the server ends, and also if nextstate is killed. The SDK alone would leave the
children of a server that has exited. It imports nothing of nextstate, so that it starts at once.
"""

import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_GRACE_SECONDS = 1
_WATCH_SECONDS = 0.2


def supervise(parent: int, folder: str, variables: list[str], command: list[str]) -> None:
    """The server gets only the named `variables`, since Python adds some of its own."""
    endings: queue.SimpleQueue[object] = queue.SimpleQueue()
    signal.signal(signal.SIGTERM, lambda number, _: endings.put(number))
    try:
        environment = {name: os.environ[name] for name in variables}
        server = subprocess.Popen(command, env=environment, start_new_session=True)
        os.close(0)  # The pipes must end with the server.
        os.close(1)
        threading.Thread(target=lambda: endings.put(server.wait()), daemon=True).start()
        while os.getppid() == parent:
            with suppress(queue.Empty):
                endings.get(timeout=_WATCH_SECONDS)
                break
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait(_GRACE_SECONDS)
        with suppress(OSError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}.")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    supervise(int(sys.argv[1]), sys.argv[2], sys.argv[3].split("="), sys.argv[4:])
