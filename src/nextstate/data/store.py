"""`Store`: any number of transitions, kept on disk, that can be ordered, sampled and found."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from types import MappingProxyType
from typing import IO

from nextstate.core.formats.registry import get_format
from nextstate.core.state_format import StateFormat
from nextstate.core.tasks import TaskName
from nextstate.core.tools.criteria import Judge, Judging
from nextstate.core.tools.schemas import Schema
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.util.errors import NextstateError
from nextstate.util.files import replacing

RowKey = tuple[str, int]
"""A world's name and a row's id."""


class Store(ABC):
    """Rows by world and id. The defaults are for rows that stand alone, outside any episode."""

    layout: Layout = AS_IT_IS
    """How the source was read."""
    shapes: Mapping[str, str] = MappingProxyType({})
    """The shapes that a manifest records: those that the rows do not state. See `shape`."""
    judging: Mapping[str, Judging] = MappingProxyType({})
    """For each world whose rows have criteria."""
    tools: Mapping[str, list[Schema]] = MappingProxyType({})
    """The schemas of each world that has some, from a trace or from `--tools`."""
    task_ids: Mapping[tuple[str, str], str] = MappingProxyType({})
    """By world and episode, where a trace has them."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def games(self) -> list[str]:
        """The worlds that have rows, in alphabetical order."""

    @abstractmethod
    def shape(self, world: str) -> str:
        """The name of a world's state format."""

    @abstractmethod
    def ids(self, world: str) -> Iterator[int]:
        """The ids of a world's rows."""

    @abstractmethod
    def get(self, world: str, row_id: int) -> Transition | None:
        """A row, if it is there."""

    @abstractmethod
    def digest(self, keys: Iterable[RowKey] | None = None) -> str:
        """A hash of the content of some or all rows, however they were saved."""

    def __getitem__(self, key: RowKey) -> Transition:
        row = self.get(*key)
        if row is None:
            raise KeyError(key)
        return row

    def __iter__(self) -> Iterator[Transition]:
        return (self[world, row_id] for world in self.games() for row_id in self.ids(world))

    def bare_rows(self, world: str, ids: Iterable[int]) -> Iterator[Transition]:
        """Rows that are not to be judged, and so may lack their criteria."""
        return (self[world, row_id] for row_id in ids)

    def format(self, world: str) -> StateFormat:
        return get_format(self.shape(world))

    def judge(self, world: str) -> Judge:
        """Whether a world is judged on its states, its replies, or both."""
        return self.judging.get(world, Judging()).judge or "state"

    def index(self, world: str, task: TaskName) -> Iterable[tuple[int, bool]]:
        """A world's ids, each with whether the row is dynamic."""
        return ((row_id, self[world, row_id].dynamic(task)) for row_id in self.ids(world))

    def paths(self, world: str) -> Iterator[list[int]]:
        """The runs of ids in which each row begins where the one before it ended."""
        return ([row_id] for row_id in self.ids(world))

    def task_of(self, row: Transition) -> Hashable:
        """Equal for the runs of one task of an agent. An episode with no task stands alone."""
        task_id = self.task_ids.get((row.world, row.episode))
        return ("id", task_id) if task_id else row.before.task_text or ("episode", row.episode)

    def ceiling(self, keys: Iterable[RowKey], task: TaskName = "full") -> Ceiling | None:
        """The best possible accuracy on some rows, if their world may be random."""
        return None

    def is_random(self, world: str) -> bool:
        """Whether a world's rows show that it has chance."""
        return False

    def write(self, path: Path) -> None:
        """Write all rows to a file that `open_store` reads."""
        write_rows(path, self)

    def write_origins(self, folder: Path, keys: Iterable[RowKey]) -> None:  # noqa: B027
        """Save beside a sample which episodes its rows are from, if they are from any."""


def write_rows(path: Path, rows: Iterable[Transition]) -> int:
    """Write rows, all or nothing, and return how many."""
    count = 0
    with replacing(path) as file:
        for row in rows:
            file.write(row.to_json() + b"\n")
            count += 1
    return count


@contextmanager
def temporary_file(owner: object) -> Iterator[IO[bytes]]:
    """A file that is filled in the block, and lasts as long as its owner."""
    try:
        file = TemporaryFile(buffering=2**16)  # noqa: SIM115
        weakref.finalize(owner, _discard, file)
        yield file
        file.flush()
    except OSError as error:
        raise no_room(error.strerror or error) from None


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing tries again to write what found no room.
        file.close()


def no_room(cause: object) -> NextstateError:
    """The error for a temporary folder that is full, or cannot be written."""
    return NextstateError(
        f"Cannot keep the rows in the temporary folder: {cause}. Make room there, or set TMPDIR "
        "to another folder."
    )
