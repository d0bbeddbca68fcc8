"""Records from a file of any kind that a log may be: JSON, CSV or Parquet."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from nextstate.errors import NextstateError, require_extra
from nextstate.files.reading import MAX_RECORD, bad_json, looks_like_csv, split_records, text_blocks


class Cells(dict[str, Any]):
    """A row of a table, whose cells may hold JSON as text. In CSV, all are text."""

    all_text = False


class _CsvCells(Cells):
    all_text = True


def read_table(path: Path) -> Iterator[tuple[int, str | Cells]]:
    """Each record with its line: the text of some JSON, or cells. Parquet's rows count from 1."""
    if _is_parquet(path):
        return _parquet_rows(path)
    blocks = text_blocks(path)
    first = next(blocks, "")
    blocks = chain([first], blocks)
    return _csv_rows(path, first, blocks) if looks_like_csv(first) else split_records(path, blocks)


def _is_parquet(path: Path) -> bool:
    try:
        if not path.is_file():  # A pipe can be read only once.
            return False
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return False


def _csv_rows(path: Path, start: str, blocks: Iterator[str]) -> Iterator[tuple[int, Cells]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    delimiter = max(",;\t", key=start.lstrip().partition("\n")[0].count)
    reader = csv.reader(
        _lines(path, blocks), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    names: list[str] = []
    line = 1
    try:
        for cells in reader:
            if not any(map(str.strip, cells)):
                pass
            elif not names:
                names = [name.strip() for name in cells]
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise bad_json(path, line, f"two columns are named {twice[0]!r:.60}")
            elif len(cells) != len(names):
                raise bad_json(
                    path,
                    line,
                    f"the row has {len(cells)} cells, and the first line names {len(names)} "
                    f"columns. A cell with {delimiter!r} in it must stand in double quotes",
                )
            else:
                yield line, _CsvCells(zip(names, cells, strict=True))
            line = reader.line_num + 1
    except csv.Error as error:
        raise bad_json(path, line, f"the CSV is malformed: {error}") from None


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
            batches = (b.to_pylist(maps_as_pydicts="strict") for b in file.iter_batches(256))
            yield from enumerate(map(Cells, chain.from_iterable(batches)), 1)
    except (pyarrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise NextstateError(f"{path} is damaged or cut short: {error}") from None
