"""What `--data` names, told by its first record to be a log or rows of objects."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from nextstate.bytesized32.data.download import official_folder
from nextstate.core.transition import Transition
from nextstate.data.log import Log
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.readers.pipeline import is_export, is_log
from nextstate.data.rows import CarriedRules, is_row, read_wire_rows, rows_in_memory
from nextstate.util.errors import NextstateError
from nextstate.util.files.tables import read_table, table_rows

Data = str | Path | Iterable[object]
"""The value of `--data`, or rows in memory."""

_TEST_SPLITS = ("data/test.zip", "data/test.jsonl", "test.zip", "test.jsonl")


class Source:
    """A file, or rows in memory. If it is a `log`, that has been read; else `rows` reads it.

    `folder` is the one that was named, if one was. `carried` has the rules that came with `Row`s,
    each after its world.
    """

    def __init__(self, data: Data, layout: Layout = AS_IT_IS, *, lax: bool = False) -> None:
        self.carried: set[tuple[str, CarriedRules]] = set()
        self.log: Log | None = None
        self.warnings: list[str] = []
        """About how it was read. Those of rows of objects are here once `rows` has been read."""
        self._is_file = isinstance(data, str | Path)
        records: Iterator[tuple[int, Any]]
        if isinstance(data, str | Path):
            self.path, self.folder = locate(data)
            records = read_table(self.path)
        else:
            self.path, self.folder = Path("rows"), None
            records = enumerate(table_rows(data), 1)
        first = next(records, None)
        self._first = first and first[1]
        self._records: Iterator[tuple[int, Any]] = chain([first] if first else [], records)
        if getattr(self._first, "shape", "objects") != "objects" and is_row(self._first):
            lines = ((number, row.to_json().decode()) for number, row in self._in_memory())
            self.log = Log(self.path, lines, layout, lax=lax, verbatim=True)
        elif (self._is_file or isinstance(self._first, dict)) and is_log(self._first):
            self.log = Log(self.path, self._records, layout, lax=lax)
        elif is_export(self._first):
            raise NextstateError(
                f"{self.path} holds prompts for a trainer. Name the log or the rows that it was "
                "exported from."
            )
        elif first:
            layout.refuse_for(self.path)
        if self.log is not None:
            self.warnings = self.log.warnings
        if self.log is not None and not len(self.log):
            raise NextstateError(
                f"{self.path} holds no step to judge. A row needs an `action`, and a `next_state` "
                "or a later row of its episode; if a column was wrongly read as naming episodes, "
                "give --columns episode=none. A chat needs a tool call and its reply."
            )

    def rows(self) -> Iterator[tuple[int, bool, Transition]]:
        """Rows of objects, each after its line and whether it is of the official layout."""
        if not self._is_file:
            return ((number, False, row) for number, row in self._in_memory())
        texts = self._records if isinstance(self._first, str | None) else None
        return (
            (line, not wire.variant and wire.history is None, row)
            for line, wire, row in read_wire_rows(self.path, texts, self.warnings)
        )

    def _in_memory(self) -> Iterator[tuple[int, Transition]]:
        for number, row, rules in rows_in_memory(item for _, item in self._records):
            self.carried.add((row.world, rules))
            yield number, row


def locate(data: str | Path) -> tuple[Path, Path | None]:
    """The file of rows that a source names, and its folder in the authors' layout if it has one."""
    path = official_folder() if data == "official" else Path(data).expanduser()
    if not path.exists():
        raise NextstateError(
            f"{path} does not exist. The data is builtin, official, a folder in the authors' "
            "layout, a file of rows or a log."
        )
    if not path.is_dir():
        return path, None
    for name in _TEST_SPLITS:
        if (path / name).is_file():
            return path / name, path
    raise NextstateError(f"{path} has no test split: none of {', '.join(_TEST_SPLITS)} is in it.")
