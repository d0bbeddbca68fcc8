"""A progress bar on standard error, for work on files and rows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]
"""Reports that so many more units are done."""


def unwatched(_: int) -> None:
    """The `Advance` of a caller that shows no progress."""


@contextmanager
def meter(title: str, total: int | None, unit: str) -> Iterator[Advance]:
    """Show a bar while the block runs. In a log, which cannot redraw, only the title is written."""
    if not sys.stderr.isatty():
        print(f"{title}...", file=sys.stderr)
        yield unwatched
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    done = "{task.completed:,.0f}" + ("" if total is None else f" of {total:,}")
    columns = (TextColumn(title), BarColumn(), TextColumn(f"{done} {unit}"), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)
