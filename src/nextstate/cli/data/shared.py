"""What the `data` commands have in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from nextstate.errors import NextstateError, Stopped
from nextstate.parallel import graceful_interrupt

Source = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A file of rows, a folder in the authors' layout (its test split), official or "
        "builtin.",
        show_default=False,
    ),
]
OutFile = Annotated[
    Path, typer.Option(help="The file to write: .jsonl, or packed as .gz, .xz or .zip.")
]


@contextmanager
def writing(outputs: Iterable[Path], inputs: Iterable[Path | str | None]) -> Iterator[None]:
    """Refuse to write over an input, and let Ctrl-C or SIGTERM leave no partial file behind."""
    read = [path for name in inputs if name and (path := Path(name)).is_file()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, read)):
            raise NextstateError(f"--out would overwrite {output}, which is an input.")
    try:
        with graceful_interrupt():
            yield
    except Stopped as stop:
        raise Stopped(f"{stop} Nothing was written.") from None


def game_files(games: list[str] | None) -> list[str]:
    """The files among the values of `--games`."""
    return [name for name in games or () if name.lower().endswith(".py")]
