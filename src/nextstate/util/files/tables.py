"""Records from a file of JSON, CSV or Parquet, or from a table in memory."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nextstate.util.errors import NextstateError, require_extra
from nextstate.util.files.reading import (
    MAX_RECORD,
    bad_json,
    looks_like_csv,
    peek_start,
    split_records,
    text_lines,
    too_large,
)

_DELIMITERS = ",;\t|"
_HEADING = re.compile(
    r'(?:\A|[,;\t|])[\s"#]*(?:actions?|messages)[\s"]*(?:[,;\t|]|\Z)', re.IGNORECASE
)
_SEVERAL_CELLS = re.compile(r"[,;|\t][^,;|\t\n]")
_MAX_TITLE_LINES = 50


class Cells(dict[str, object]):
    """A row of a table, whose cells may hold JSON as text. In CSV, all are text.

    `delimiter` is that of its CSV file. `arrow` pads nested objects with nulls.
    """

    delimiter = ""
    arrow = False


class ArrowCells(Cells):
    arrow = True


def same_kind(record: dict[str, object], part: dict[str, object]) -> dict[str, object]:
    """Part of a table's row is a row of that table too, unless it was parsed out of CSV text."""
    if isinstance(record, Cells) and not record.delimiter:
        return type(record)(part)
    return part


def read_table(path: Path) -> Iterator[tuple[int, str | Cells]]:
    """Each record with its line: the text of some JSON, or cells. Parquet's rows count from 1."""
    if _is_parquet(path):
        return _parquet_rows(path)
    start, lines = peek_start(text_lines(path))
    return _csv_rows(path, lines) if looks_like_csv(start) else split_records(path, lines)


def _is_parquet(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
    return False


def _csv_rows(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, Cells]]:
    top = list(islice(lines, _MAX_TITLE_LINES))
    header_at = _header_at(top)
    delimiter = max(_DELIMITERS, key=top[header_at].count)
    rows = _csv_cells(path, chain(top[header_at:], lines), delimiter, header_at)
    header_line, header = next(rows)
    names = _names(header)
    if twice := [name for name in names if names.count(name) > 1]:
        raise bad_json(path, header_line, f"two columns are named {twice[0]!r:.60}")
    for line, cells in rows:
        is_comment = len(cells) != len(names) and cells[0].startswith("#")
        is_header = len(cells) > 1 and cells[1:] == header[1:]  # Of a table that was appended.
        if is_comment or is_header:
            continue
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise bad_json(
                path,
                line,
                f"the row has {len(cells)} cells, and line {header_line} names {len(names)} "
                f"columns. A cell with {delimiter!r} in it must stand in double quotes",
            )
        row = Cells(zip(names, cells, strict=False))
        row.delimiter = delimiter
        yield line, row


def _csv_cells(
    path: Path, lines: Iterator[str], delimiter: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    """The cells of the header and of each row that is not empty, with the line where it begins."""

    def limited(text: str) -> str:
        if len(text) > MAX_RECORD:
            raise too_large(path, line, text)
        return text

    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    line = skipped + 1
    reader = csv.reader(
        map(limited, lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    try:
        for cells in reader:
            if line == skipped + 1 or any(map(str.strip, cells)):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise bad_json(path, line, f"the CSV is malformed: {error}") from None


def _header_at(lines: list[str]) -> int:
    """Which line names the columns, below any title, comment or Excel's `sep=`."""
    wide = [n for n, line in enumerate(lines) if _SEVERAL_CELLS.search(line)]
    plain = [n for n in wide if not lines[n].lstrip('\ufeff"').startswith(("#", "sep="))]
    named = [n for n in plain[:5] + wide if _HEADING.search(lines[n])]
    return next(chain(named, plain), 0)


def _names(header: list[str]) -> list[str]:
    """A column without a name gets the one that pandas gives it."""
    names = [name.strip() for name in header]
    names[:1] = [name.removeprefix("# ") for name in names[:1]]  # As NumPy writes a header.
    return [name or f"Unnamed: {number}" for number, name in enumerate(names)]


def _parquet_rows(path: Path) -> Iterator[tuple[int, Cells]]:
    require_extra("parquet", f"Reading {path}", "pyarrow")
    import pyarrow.parquet  # type: ignore[import-untyped]

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield from enumerate(_arrow_rows(file.iter_batches(256)), 1)
    except (pyarrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise NextstateError(f"{path} is damaged or cut short: {error}") from None


def _arrow_rows(batches: Iterable[Any]) -> Iterator[Cells]:
    for batch in batches:
        yield from map(ArrowCells, batch.to_pylist(maps_as_pydicts="strict"))


def table_rows(data: Any) -> Iterable[object]:
    """The rows of a table of pandas, `datasets`, Arrow, Polars or DuckDB, or any other rows."""
    if hasattr(data, "itertuples"):
        return _frame_rows(data)
    if hasattr(data, "with_format"):
        return map(ArrowCells, data.with_format(None))
    if hasattr(data, "to_batches"):
        return _arrow_rows(data.to_batches(256))
    if hasattr(data, "fetchall") and hasattr(data, "columns"):
        return (ArrowCells(zip(data.columns, row, strict=True)) for row in data.fetchall())
    if hasattr(data, "iter_rows"):
        return map(ArrowCells, data.iter_rows(named=True))
    return [dict(data)] if isinstance(data, Mapping) else data


def _frame_rows(frame: Any) -> Iterator[Cells]:
    """With its index, if that has names or shows that the rows were rearranged."""
    labelled = any(frame.index.names) or not frame.index.is_monotonic_increasing
    if labelled and not {"index", *frame.index.names} & set(frame.columns):
        frame = frame.reset_index()
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        yield Cells({str(name): _without_arrays(cell) for name, cell in row.items()})


def _without_arrays(value: object) -> object:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    return list(map(_without_arrays, value)) if isinstance(value, list | tuple) else value
