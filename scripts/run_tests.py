"""Sets everything up and runs the tests. Any arguments go to pytest."""

import os
import shutil
import sys
from pathlib import Path

from environment import call, prepare


def ensure_browser(python: Path) -> None:
    """The report is tested in Chromium: the system's if there is one, otherwise Playwright's."""
    if any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        return
    if shutil.which("apt-get") and os.geteuid() == 0 and _is_debian():
        call("apt-get", "update", "-qq")
        call("apt-get", "install", "-y", "-qq", "--no-install-recommends", "chromium")
    else:
        call(python, "-m", "playwright", "install", "chromium")


def _is_debian() -> bool:
    return "\nID=debian" in Path("/etc/os-release").read_text(encoding="utf-8")


if __name__ == "__main__":
    python = prepare("dev")
    ensure_browser(python)
    os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The test processes already use every core.
    workers = ("--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile")
    call(python, "-m", "pytest", *workers, *sys.argv[1:])
