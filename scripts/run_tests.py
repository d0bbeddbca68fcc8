"""Sets everything up and runs the tests. Any arguments go to pytest."""

import os
import shutil
import sys
from pathlib import Path

from environment import call, prepare

MEMORY_SERVER_VERSION = "2026.8.31"


def ensure_browser(python: Path) -> None:
    """The report is tested in Chromium: the system's if there is one, otherwise Playwright's."""
    if any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        return
    if _can_use_apt():
        _apt_install("chromium")
    else:
        call(python, "-m", "playwright", "install", "chromium")


def ensure_memory_server(python: Path) -> None:
    """An MCP server from npm, put on the PATH. Without Node, its test is skipped."""
    if not shutil.which("npm") and _can_use_apt():
        _apt_install("nodejs", "npm")
    if not (npm := shutil.which("npm")):
        print("One test needs Node: install it from https://nodejs.org.", file=sys.stderr)
        return
    folder = python.parent.parent / f"memory-server-{MEMORY_SERVER_VERSION}"
    if not (programs := folder / "node_modules" / ".bin").exists():
        package = f"@modelcontextprotocol/server-memory@{MEMORY_SERVER_VERSION}"
        quietly = "--silent", "--no-audit", "--no-fund"
        call(npm, "install", "--prefix", folder, "--ignore-scripts", *quietly, package)
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"


def _can_use_apt() -> bool:
    return bool(shutil.which("apt-get")) and os.geteuid() == 0 and _is_debian()


def _apt_install(*packages: str) -> None:
    call("apt-get", "update", "-qq")
    call("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)


def _is_debian() -> bool:
    return "\nID=debian" in Path("/etc/os-release").read_text(encoding="utf-8")


if __name__ == "__main__":
    python = prepare("dev")
    ensure_browser(python)
    ensure_memory_server(python)
    os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The test processes already use every core.
    workers = ("--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile")
    call(python, "-m", "pytest", *workers, *sys.argv[1:])
