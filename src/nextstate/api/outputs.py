"""Where the public functions write, and the checks that come before any work."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from nextstate.api.arguments import source_file
from nextstate.api.options import Data, PathLike
from nextstate.util.errors import NextstateError, Stopped
from nextstate.util.parallel import graceful_interrupt

if TYPE_CHECKING:
    from nextstate.evaluate.probe import Probe
    from nextstate.evaluate.runs.work import Work

_FORMAT_SUFFIX = re.compile(
    r"\.(7z|arrow|bz2|[ct]sv|db|duckdb|feather|h5|hdf5|html?|jsonl?|lz4|md|ndjson|np[yz]|orc|parquet"
    r"|pddl|pdf|pickle|pkl|pq|py|sqlite|tar|tex|tgz|toml|xlsx?|xml|ya?ml|zst)"
)


def perform(
    work: "Work[Any, Any, Any] | Probe",
    out: PathLike | None,
    dry_run: bool,
    show_prompt: bool,
    progress: bool,
) -> Any:
    """Do some work, or only say what it would take. An object's run is kept only in `out`."""
    if dry_run or show_prompt:
        return work.dry_run(out, show_prompt)
    if work.renews and out is None:
        with TemporaryDirectory() as scratch:
            return work.execute(scratch, progress=progress).without_folder()
    return work.execute(out, progress=progress)


@contextmanager
def writing(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> Iterator[None]:
    """Refuse to write over an input, and let Ctrl-C or SIGTERM leave no partial file behind."""
    read = [Path(name) for name in inputs if isinstance(name, PathLike) and Path(name).is_file()]
    for output in map(Path, filter(None, outputs)):
        if output.exists() and any(map(output.samefile, read)):
            raise NextstateError(f"This would overwrite {output}, which is an input.")
    try:
        with graceful_interrupt():
            yield
    except Stopped as stop:
        raise Stopped(f"{stop} Nothing was written.") from None


def check_suffix(
    out: PathLike | None, kind: str = "JSON Lines", suffixes: Sequence[str] = (".jsonl", ".ndjson")
) -> None:
    """Refuse a name that promises another format than the `kind` that will be written."""
    path = Path(str(out or "").lower())
    if path.suffix in (".gz", ".xz", ".zip"):
        path = path.with_suffix("")
    if _FORMAT_SUFFIX.fullmatch(path.suffix) and path.suffix not in suffixes:
        raise NextstateError(
            f"Cannot write {out}: the file would be {kind}, so name it {suffixes[0]}."
        )


def check_destination(out: Path, inputs: list[Data]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after minutes of learning."""
    if out.is_dir():
        raise NextstateError(f"Cannot write {out}: it is a folder. Give the name of a file.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not out.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise NextstateError(f"Cannot write {out}: {folder} is not a folder open to writing.")
    if out.exists() and any(map(out.samefile, filter(None, map(source_file, inputs)))):
        raise NextstateError(f"--out would overwrite the rows in {out}. Name another file.")
