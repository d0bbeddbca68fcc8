"""The records of a log, as the stages of reading pass them on."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from types import MappingProxyType

from nextstate.core.log_line import LogLine
from nextstate.core.tools.schemas import Schema
from nextstate.data.readers.episodes.index import EpisodeIndex
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json

Row = dict[str, object]
"""A record's columns."""
Records = Iterator[tuple[int, object]]
"""Lines, each with the text of some JSON, the cells of a table or a dict."""
Entries = Iterator[tuple[int, object, LogLine]]
"""Each step, after its line and the record that it is from."""

BAD_VALUE = (ValueError, TypeError, RecursionError)
"""What a stage raises for a bad record. Its caller adds the file and the line."""
RECORD_NUMBER = "episode_record"
"""The column in which a step has the number of the record that held its episode."""

_SAMPLE_ROWS = 500
_SAMPLE_TEXT = 2**20


class Reader(ABC):
    """Makes steps of a source's records, once. Its attributes are complete after that."""

    warnings: list[str]
    columns: Mapping[str, str] = MappingProxyType({})
    """The column of each of our keys that the log has."""
    implied: Set[str] = frozenset()
    """Those of `episode`, `step` and `done` that were found under another name."""
    tools: Mapping[str, list[Schema]] = MappingProxyType({})
    """The schemas of each world that has some."""
    task_ids: Mapping[tuple[str, str], str] = MappingProxyType({})
    """By world and episode."""
    names_worlds = False
    """False if the one world is named after the file."""

    @abstractmethod
    def entries(self) -> Entries:
        """The steps of all the records. At their end come the faults that only all of them show."""

    def copies(self, log: Mapping[str, EpisodeIndex]) -> Iterator[tuple[str, int, bytes]]:
        """A user's `log` as lines that name their episodes, each after its world and episode."""
        raise NotImplementedError

    def explain(self) -> None:  # noqa: B027
        """Say how the source is read, where that is not plain."""

    def check_links(  # noqa: B027
        self, world: str, index: EpisodeIndex, read: Callable[[int], LogLine]
    ) -> None:
        """Raises `RowError` if a row that is taken for an outcome may not be one."""


class RecordStream:
    """Records that are still to be read, with a `sample` of the first, from `first_line` on.

    `given` is `--columns`, and `lax` passes over any of those that the log lacks.
    """

    def __init__(self, path: Path, records: Records, given: Mapping[str, str], lax: bool) -> None:
        self.path, self.given, self.lax = path, given, lax
        self.warnings: list[str] = []
        self._begin(records)

    def convert(self, rows_of: Callable[[Row, int], Iterable[Row]]) -> None:
        """Replace each record with the rows that are made of it and its number, from 1."""

        def converted(records: Records) -> Records:
            for number, (line, record) in enumerate(records, 1):
                with at_line(self.path, line):
                    rows = list(rows_of(fields_of(record), number))
                for row in rows:
                    yield line, row

        self._begin(converted(self.records))

    def _begin(self, records: Records) -> None:
        self.sample: list[Row] = []
        head, size = [], 0
        for line, record in records:
            head.append((line, record))
            with at_line(self.path, line):
                self.sample.append(fields_of(record))
            if isinstance(record, str):
                size += len(record)
            if len(head) == _SAMPLE_ROWS or size > _SAMPLE_TEXT:
                break
        if not head:
            raise no_steps(self.path)
        self.first_line = head[0][0]
        self.records: Records = chain(head, records)


def no_steps(path: Path) -> NextstateError:
    """The error for a log in which nothing can be judged."""
    return NextstateError(
        f"{path} holds no step to judge. A row needs an `action`, and a `next_state` or a later "
        "row of its episode; if a column was wrongly read as naming episodes, give --columns "
        "episode=none. A chat needs a tool call and its reply."
    )


@contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    """Give the error about a bad record its file and line."""
    try:
        yield
    except BAD_VALUE as error:
        raise bad_json(path, line, error) from None


def fields_of(record: object) -> Row:
    """A record's columns. A list of objects is an episode's `steps`. Raises `ValueError`."""
    fields = json.loads(record) if isinstance(record, str) else record
    if isinstance(fields, list) and fields and isinstance(fields[0], dict):
        return {"steps": fields}
    if not isinstance(fields, dict):
        raise ValueError(f"a row of a log must be an object, not {fields!r:.40}")
    return fields


def column_names(rows: Iterable[Row]) -> list[str]:
    """The columns that any of some rows has."""
    return list({name: None for row in rows for name in row})
