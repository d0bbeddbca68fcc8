"""Sets up `.venv` for the other scripts here. It needs nothing but Python 3.11 or newer."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONSTRAINTS = ROOT / "scripts" / "constraints.txt"


def prepare(extra: str) -> Path:
    """Install the project with one of its extras, unless that is done. Returns the Python."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"nextstate needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    folder = Path(os.environ.get("NEXTSTATE_VENV") or ROOT / ".venv").resolve()
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        # The install compiles nothing, so every process would. The checkout still stays clean.
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    wanted = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + bytes(ROOT)
    stamp = folder / f"installed-{extra}-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Installing nextstate[{extra}] into {folder} ...", file=sys.stderr, flush=True)
        if not any(python.parent.glob("pip*")):
            venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        # Most of PyTorch and transformers is never imported, so compiling it all would be wasted.
        install = ["-m", "pip", "install", "--quiet", "--no-compile", "--constraint", CONSTRAINTS]
        call(python, *install, "--editable", f".[{extra}]")
        stamp.touch()
    return python


def call(*command: "str | Path", folder: Path = ROOT) -> None:
    """Run a command, and leave with its status if it fails."""
    try:
        status = subprocess.run(command, cwd=folder, check=False).returncode
    except KeyboardInterrupt:
        status = 130
    if status:
        sys.exit(status)


if __name__ == "__main__":
    print(prepare("dev").parent)
