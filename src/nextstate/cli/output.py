"""What commands print on standard output."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from nextstate.files import to_json
from nextstate.terminal import harmless


def print_json(document: Any) -> None:
    """One JSON document."""
    print(msgspec.json.format(to_json(document), indent=2).decode())


def print_text(text: str) -> None:
    """Text that may come from a user or a model."""
    print(harmless(text))


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int = 1
) -> None:
    """A table whose first `labels` columns are words and the rest figures. No cell is markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, name in enumerate(header):
        justify: Any = "left" if position < labels else "right"
        table.add_column(Text(harmless(name)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(harmless(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    if title:
        console.print(Text(harmless(title), style="bold"), soft_wrap=True)
    console.print(table)
