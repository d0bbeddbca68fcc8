"""The columns of a log that nothing reads, kept as one number a cell for `ambiguity.py`."""

import math
import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from nextstate.data.readers.records import Row
from nextstate.data.readers.values.cells import nested_value
from nextstate.data.readers.values.scalars import TimeParser, as_times, is_blank

BLANK = -math.inf
"""Stands for an empty cell. Unlike NaN, it equals itself."""

_MAX_COLUMNS = 100
_MAX_ITEMS = 16
_TIME = re.compile(r"\d:\d|\d[-./]\d+[-./]\d")
_TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass
class Column:
    """A value for each row of a world: a number, a time in seconds, or else a hash."""

    name: str
    is_time: bool
    is_numeric: bool = True
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def pad(self, size: int) -> None:
        """Add empty cells up to a size."""
        self.values.extend([BLANK] * (size - len(self.values)))


class UnreadColumns:
    """Collects all but the `read` columns. A key of an object counts as a column, as `info.won`."""

    def __init__(self, sample: Sequence[Row], read: Collection[str]) -> None:
        self._read = read
        self._rows: Counter[str] = Counter()
        self._columns: dict[str, dict[str, Column]] = defaultdict(dict)
        cells = defaultdict(list)
        for row in sample:
            for name, cell in self._cells(row):
                cells[name].append(cell)
        self._times = {
            name: TimeParser(name, own) for name, own in cells.items() if _are_times(name, own)
        }

    def add(self, world: str, row: Row) -> None:
        position, columns = self._rows[world], self._columns[world]
        self._rows[world] += 1
        for name, cell in self._cells(row):
            if name not in columns:
                if len(columns) == _MAX_COLUMNS:
                    continue
                columns[name] = Column(name, is_time=name in self._times)
            column = columns[name]
            if len(column.values) < position:
                column.pad(position)
            number = self._number(name, cell)
            if number is None:
                column.is_numeric = False
                number = zlib.crc32(ascii(cell).encode())
            column.values.append(number)

    def of(self, world: str) -> list[Column]:
        """A world's columns, once all its rows are there."""
        columns = list(self._columns[world].values())
        for column in columns:
            column.pad(self._rows[world])
        return columns

    def _cells(self, row: Row) -> Iterator[tuple[str, object]]:
        for name, cell in row.items():
            if name in self._read:
                continue
            if isinstance(cell, str) and cell.startswith("{"):
                cell = nested_value(cell)
            if isinstance(cell, dict):
                for key, inner in cell.items():
                    path = f"{name}.{key}"
                    if path not in row and _is_kept(inner):
                        yield path, inner
            elif _is_kept(cell):
                yield name, cell

    def _number(self, name: str, cell: object) -> float | None:
        with suppress(ValueError, OverflowError):
            if name in self._times:
                return self._times[name](cell)
            if isinstance(cell, str):
                cell = _TRUTHS.get(cell.lower(), cell)
            if hasattr(cell, "tolist"):
                cell = cell.tolist()
            if isinstance(cell, str | int | float) and math.isfinite(number := float(cell)):
                return number
        return None


def _is_kept(cell: object) -> bool:
    """Large values are costly to hash, and name no episode."""
    if isinstance(cell, list | dict):
        return len(cell) <= _MAX_ITEMS
    return not is_blank(cell) and getattr(cell, "ndim", 0) == 0


def _are_times(name: str, cells: Sequence[object]) -> bool:
    spelt = all(isinstance(cell, date | str) and _TIME.search(str(cell)) for cell in cells)
    return spelt and as_times(name, cells) is not None
