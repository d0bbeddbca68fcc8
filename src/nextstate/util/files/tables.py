"""Records from a file of JSON, CSV or Parquet, or from a table in memory."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nextstate.util.errors import NextstateError, require_extra
from nextstate.util.files.reading import (
    MAX_RECORD,
    bad_json,
    looks_like_csv,
    split_records,
    text_blocks,
)

_DELIMITERS = ",;\t|"
_HEADING = re.compile(
    r'(?:\A|[,;\t|])[\s"#]*(?:actions?|messages)[\s"]*(?:[,;\t|]|\Z)', re.IGNORECASE
)
_SEVERAL_CELLS = re.compile(r"[,;|\t][^,;|\t\n]")
_MOST_TITLES = 50


class Cells(dict[str, Any]):
    """A row of a table, whose cells may hold JSON as text. In CSV, all are text.

    `delimiter` is that of its CSV file. `arrow` pads nested objects with nulls.
    """

    delimiter = ""
    arrow = False


class ArrowCells(Cells):
    arrow = True


def read_table(path: Path) -> Iterator[tuple[int, str | Cells]]:
    """Each record with its line: the text of some JSON, or cells. Parquet's rows count from 1."""
    if _is_parquet(path):
        return _parquet_rows(path)
    blocks = text_blocks(path)
    first = next(blocks, "")
    blocks = chain([first], blocks)
    return _csv_rows(path, blocks) if looks_like_csv(first) else split_records(path, blocks)


def _is_parquet(path: Path) -> bool:
    try:
        if not path.is_file():  # A pipe can be read only once.
            return False
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return False


def _csv_rows(path: Path, blocks: Iterator[str]) -> Iterator[tuple[int, Cells]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    lines = _lines(path, blocks)
    top = list(islice(lines, _MOST_TITLES))
    skipped = _header_at(top)
    delimiter = max(_DELIMITERS, key=top[skipped].count)
    reader = csv.reader(
        chain(top[skipped:], lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    line = skipped + 1
    try:
        header = next(reader)
        names = _names(header)
        if twice := [name for name in names if names.count(name) > 1]:
            raise bad_json(path, line, f"two columns are named {twice[0]!r:.60}")
        line = skipped + reader.line_num + 1
        for cells in reader:
            comment = len(cells) != len(names) and cells and cells[0].startswith("#")
            # A table that was appended to has its header again.
            if comment or cells[1:] == header[1:] != [] or not any(map(str.strip, cells)):
                pass
            elif len(cells) < len(names) or any(cells[len(names) :]):
                raise bad_json(
                    path,
                    line,
                    f"the row has {len(cells)} cells, and line {skipped + 1} names {len(names)} "
                    f"columns. A cell with {delimiter!r} in it must stand in double quotes",
                )
            else:
                row = Cells(zip(names, cells, strict=False))
                row.delimiter = delimiter
                yield line, row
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


def _lines(path: Path, blocks: Iterator[str]) -> Iterator[str]:
    rest, count = "", 0
    for block in chain(blocks, ["\n"]):
        *lines, rest = (rest + block).split("\n")
        count += len(lines)
        yield from (f"{line}\n" for line in lines)
        if len(rest) > MAX_RECORD:
            cause = f"the record is larger than the limit of {MAX_RECORD >> 20} MB"
            raise bad_json(path, count + 1, cause)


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


def table_rows(data: Any) -> Iterable[Any]:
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


def _without_arrays(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    return list(map(_without_arrays, value)) if isinstance(value, list | tuple) else value
