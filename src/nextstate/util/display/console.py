"""Blocks in the terminal."""

import os
from collections.abc import Iterable
from typing import TextIO

from msgspec import structs
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from nextstate.util.display.table import (
    Block,
    Cell,
    Heading,
    Table,
    Verbatim,
    cell_text,
    flat_text,
    one_line,
    without_columns,
    without_repeats,
)
from nextstate.util.terminal import harmless

_GAP = 2
_NARROWEST_LABEL = 24
"""A name is folded down to this width before intervals move under their figures."""


def print_blocks(blocks: Iterable[Block], file: TextIO | None = None) -> None:
    """By default on standard output. Nothing in a block is taken for markup or a control code."""
    console = Console(file=file, highlight=False, emoji=False, markup=False, force_jupyter=False)
    if not (console.is_terminal or "COLUMNS" in os.environ):
        console.width = 200
    for block in blocks:
        if isinstance(block, Heading):
            console.print()
            console.print(Text(one_line(block.text), style="bold underline"))
            console.print()
        elif isinstance(block, Table):
            table = _narrowed(block, console.width)
            for text, style in (table.title, "bold"), (table.caption, "dim"):
                if text:
                    console.print(Text(one_line(text), style=style))
            console.print(_grid(table, console.width))
            console.print()
        else:
            # Never wrapped, so that a path or a command can be copied.
            text = harmless(block.text) if isinstance(block, Verbatim) else one_line(block)
            print(text, file=console.file)


def _narrowed(table: Table, width: int) -> Table:
    """Counts that are equal on all lines move to the caption, if that saves folding a name."""

    def fits(shown: Table) -> bool:
        titles = [max(name.rsplit(" ", 1), key=cell_len) for name in shown.header]
        columns = zip(titles, *shown.rows, strict=True)
        widths = [max(cell_len(flat_text(cell)) for cell in column) for column in columns]
        return sum(widths) + _GAP * (len(widths) - 1) <= width

    counts = {
        name: cells[0]
        for name, *cells in zip(table.header, *table.rows, strict=True)
        if len(cells) > 1 and isinstance(cells[0], int) and len(set(cells)) == 1
    }
    narrow = without_columns(table, list(counts))
    if fits(table) or not fits(narrow):
        return table
    said = " ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items())
    return structs.replace(narrow, caption=f"{table.caption} {said}")


def _grid(table: Table, width: int) -> Grid:
    rows = without_repeats(table)
    widths = [max(cell_len(flat_text(row[n])) for row in rows) for n in range(len(table.header))]
    folded = [min(w, _NARROWEST_LABEL) if n < table.labels else w for n, w in enumerate(widths)]

    def fits(titles: list[str]) -> bool:
        needs = (max(w, *map(cell_len, t.split("\n"))) for w, t in zip(folded, titles, strict=True))
        return sum(needs) + _GAP * (len(widths) - 1) <= width

    titles = list(map(one_line, table.header))
    if not fits(titles):
        titles = ["\n".join(title.rsplit(" ", 1)) for title in titles]
    stacked = not fits(titles)

    def shown(cell: Cell) -> Text:
        text, interval = cell_text(cell)
        if not interval:
            return Text(text)
        return Text.assemble(text, (f"\n{interval}" if stacked else f" ({interval})", "dim"))

    grid = Grid(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for n, name in enumerate(titles):
        if n < table.labels:
            short = widths[n] <= 8
            grid.add_column(Text(name), overflow="fold", no_wrap=short)
        else:
            grid.add_column(Text(name), justify="right", overflow="fold", no_wrap=True)
    for row in rows:
        grid.add_row(*map(shown, row))
    return grid
