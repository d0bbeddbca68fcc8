"""A table, apart from any format. All of its text is plain: each format escapes it."""

from collections.abc import Sequence
from math import floor
from typing import ClassVar

from msgspec import Struct, structs

from nextstate.util.terminal import harmless

BASELINE = "copy baseline"


class Share(Struct, frozen=True):
    """A share and its 95% interval."""

    value: float
    low: float
    high: float


Cell = str | int | float | Share | None
"""Text, a count, a share, a share with its interval, or nothing."""


class Table(Struct, frozen=True):
    """The first `labels` columns are words, and the rest figures."""

    key: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1


class Heading(Struct, frozen=True):
    """The start of a part."""

    text: str
    tag: ClassVar[str] = "h3"


class Verbatim(Struct, frozen=True):
    """Text that keeps its lines, such as a prompt."""

    text: str
    tag: ClassVar[str] = "pre"


Block = Heading | Table | Verbatim | str


def one_line(text: str) -> str:
    """A name from a user or a model, with line ends and control codes spelt out."""
    return harmless(text).replace("\n", "\\n").replace("\t", "\\t")


def percent(share: float) -> str:
    """To one decimal. Only all and nothing are shown as 100.0 and 0.0."""
    return f"{min(max(share, 0.001), 0.999) * 100 if 0 < share < 1 else share * 100:.1f}"


def with_share(n: int, correct: int) -> str | None:
    """`3 = 75.0%`, where `n` has a column of its own."""
    return f"{correct:,} = {correct / n:.1%}" if n else None


def out_of(n: int, correct: int) -> str | None:
    """`3 of 4 = 75.0%`"""
    return f"{correct:,} of {n:,} = {correct / n:.1%}" if n else None


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.4f}"


def cell_text(cell: Cell) -> tuple[str, str]:
    """A cell's text, and its interval's if it has one."""
    if isinstance(cell, Share):
        # Rounded outwards, so that an interval is never shown narrower than it is.
        low, high = floor(cell.low * 100 + 1e-6), 100 - int((1 - cell.high) * 100 + 1e-6)
        return percent(cell.value), f"{low} to {high}" if low < 0 else f"{low}\N{EN DASH}{high}"
    if isinstance(cell, float):
        return percent(cell), ""
    if isinstance(cell, int):
        return f"{cell:,}", ""
    return "\N{EN DASH}" if cell is None else one_line(cell), ""


def flat_text(cell: Cell) -> str:
    """A cell on one line."""
    text, interval = cell_text(cell)
    return f"{text} ({interval})" if interval else text


def without_repeats(table: Table) -> list[list[Cell]]:
    """The rows, with the leading labels blank where they repeat the line above."""
    rows: list[list[Cell]] = []
    above: Sequence[Cell] = [None] * table.labels
    for row in table.rows:
        same = 0
        while same < table.labels - 1 and row[same] == above[same]:
            same += 1
        rows.append([*[""] * same, *row[same:]])
        above = row
    return rows


def without_columns(table: Table, names: Sequence[str]) -> Table:
    kept = [n for n, name in enumerate(table.header) if name not in names]
    return structs.replace(
        table,
        header=[table.header[n] for n in kept],
        rows=[[row[n] for n in kept] for row in table.rows],
        labels=sum(n < table.labels for n in kept),
    )
