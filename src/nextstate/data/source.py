"""`Source`: what `--data` names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from nextstate.core.formats.registry import PLAIN, kind_of
from nextstate.core.tools.criteria import Judging
from nextstate.core.transition import Transition
from nextstate.data.log import Log
from nextstate.data.memory import is_row, unpack
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.readers.names import columns_for
from nextstate.data.readers.records import BAD_VALUE, fields_of
from nextstate.data.readers.traces.files import holds_traces
from nextstate.data.split import Sampler, SplitOptions
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files.reading import pandas_hint
from nextstate.util.files.tables import read_table, table_rows
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.data.dataset import Dataset
    from nextstate.data.exclusion import Exclusion

Data = str | Path | Iterable[object]
"""The value of `--data`, or rows in memory."""
Games = Sequence[object] | None
"""The value of `--games`: names, files and objects. None stands for all worlds."""

GENERATED = {"builtin": "nextstate.bytesized32.data.source:BuiltinRows"}
"""The `Source` for each name of `--data` that stands for no file."""
DOWNLOADED = {"official": "nextstate.bytesized32.data.download:official_folder"}
"""For each name of `--data` that stands for a folder, the function that fetches it."""

_KEYS_OF_GAME_ROWS = {"action_state", "tick_state", "current_score_state"}
_LOG = "nextstate.data.log_source:LogSource"
_GAME_ROWS = "nextstate.bytesized32.data.source:GameRows"
_SAVED_GAME_ROWS = "nextstate.bytesized32.data.rows:open_saved_rows"
_TEST_FILES = ("data/test.zip", "data/test.jsonl", "test.zip", "test.jsonl")
_TRAINING_FILES = ("train.jsonl", "train.zip", "data/train.jsonl", "data/train.zip")


class LocatedRow(NamedTuple):
    """A row, with its place as an error would name it."""

    row: Transition
    place: str


@dataclass(frozen=True)
class Records:
    """A file or rows in memory, opened. `numbered` has each record after its line, `first` too.

    If `path` `is_folder`, it holds traces, and its files are still to be opened.
    """

    path: Path
    folder: Path | None
    in_memory: bool
    first: object
    numbered: Iterator[tuple[int, object]]
    is_folder: bool = False


class Source(ABC):
    """Rows to be read once, by one of these methods. All that differs between kinds is here."""

    path: Path
    folder: Path | None = None
    """The folder that was named, if one was."""
    warnings: list[str]
    """About how it was read. They are complete once the rows have been read."""
    log: Log | None = None
    """Its rows, if they join into episodes."""
    kinds: Collection[str]
    """The shapes of its worlds, without their unordered keys."""

    @property
    def name(self) -> str:
        """What reports call it."""
        return (self.folder or self.path).resolve().name

    @abstractmethod
    def rows(self, games: Games = None) -> Iterator[LocatedRow]:
        """The rows one at a time. It is an error if there are none, or none of a game."""

    def training_rows(self, games: Games = None) -> Iterator[Transition]:
        """The rows to learn from."""
        return (located.row for located in self.rows(games))

    @abstractmethod
    def dataset(self, games: Games, limit: int | None, seed: int) -> "Dataset":
        """The rows, checked and stored, to judge a simulator on."""

    @abstractmethod
    def stats(self, games: Games, progress: bool) -> Result:
        """What `data stats` shows."""

    def sampler(self, options: SplitOptions) -> Sampler:
        """How `data split` draws a test part."""
        raise NextstateError(f"{self.path} cannot be split.")

    @abstractmethod
    def exclusion(self, world: str, shape: str, given: Mapping[str, World]) -> "Exclusion":
        """What `--exclude` keeps out of a world whose shape is among `kinds`."""

    def example_worlds(self, world: str, shape: str, name: str) -> tuple[Store, list[str]]:
        """The rows, and the worlds whose rows can be examples for this one. Errors say `name`."""
        raise NextstateError(f"{name} has no examples.")


def open_source(data: Data, layout: Layout = AS_IT_IS, *, lax: bool = False) -> Source:
    """The source that `data` names. If `lax`, the layout is meant for other data as well."""
    if isinstance(data, str) and data in GENERATED:
        if not lax:
            layout.refuse_for(data)
        generate: Callable[[], Source] = resolve_name(GENERATED[data])
        return generate()
    if folder := trace_folder(data, layout.columns):
        records, kind = Records(folder, None, False, None, iter(()), is_folder=True), _LOG
    else:
        records = _open_records(data)
        kind = _source_for(records)
        if records.folder and not training_file(records.folder) and kind == _LOG:
            tell(f"Note: of {records.folder}, only the test part is read: {records.path.name}.")
    read: Callable[[Records, Layout, bool], Source] = resolve_name(kind)
    return read(records, layout, lax)


def open_store(
    path: Path, shapes: Mapping[str, str], judging: Mapping[str, Judging] | None = None
) -> Store:
    """The rows that a run saved, given the `shapes` and `judging` that its manifest recorded."""
    if shapes:
        return Log(path, read_table(path), shapes=shapes, judging=judging)
    store: Store = resolve_name(_SAVED_GAME_ROWS)(path)
    return store


def _open_records(data: Data) -> Records:
    numbered: Iterator[tuple[int, object]]
    if isinstance(data, str | Path):
        path, folder = locate(data)
        numbered = read_table(path)
    else:
        path, folder = Path("rows"), None
        numbered = enumerate(table_rows(data), 1)
    head = list(islice(numbered, 1))
    in_memory = not isinstance(data, str | Path)
    return Records(path, folder, in_memory, head[0][1] if head else None, chain(head, numbered))


def _source_for(records: Records) -> str:
    """The name of the `Source` that the first record calls for."""
    first = records.first
    if is_row(first):
        return _LOG if kind_of(unpack(first)[0].shape) in PLAIN else _GAME_ROWS
    if (isinstance(first, dict | list) or not records.in_memory) and _is_log(first):
        return _LOG
    if is_export(first):
        raise NextstateError(
            f"{records.path} holds prompts for a trainer. Name the log or the rows that it was "
            "exported from."
        )
    return _GAME_ROWS


def is_named(data: object) -> bool:
    """Whether `data` is one of the names that stand in place of a path."""
    return isinstance(data, str) and (data in GENERATED or data in DOWNLOADED)


def locate(data: str | Path) -> tuple[Path, Path | None]:
    """The file of rows that a source names, and the folder if it names one."""
    if isinstance(data, str) and data in DOWNLOADED:
        data = resolve_name(DOWNLOADED[data])()
    path = Path(data).expanduser()
    if not path.exists():
        raise NextstateError(
            f"{path} does not exist. The data is builtin, official, a folder in the authors' "
            "layout, a file of rows or a log."
        )
    if not path.is_dir():
        return path, None
    for name in _TEST_FILES:
        if (path / name).is_file():
            return path / name, path
    raise NextstateError(
        f"{path} has no test split: none of {', '.join(_TEST_FILES)} is in it. Nor is it a folder "
        "of agents' traces."
    )


def _folder(data: Data) -> Path | None:
    """The folder that `data` names, if it names one by its path."""
    if not isinstance(data, str | Path) or is_named(data):
        return None
    path = Path(data).expanduser()
    return path if path.is_dir() else None


def trace_folder(data: Data, given: Mapping[str, str] = AS_IT_IS.columns) -> Path | None:
    """The folder that `data` names, if it holds traces and no part of a split."""
    folder = _folder(data)
    if not folder or is_split(folder) or training_file(folder):
        return None
    return folder if holds_traces(folder, given) else None


def is_split(folder: Path) -> bool:
    """Whether a folder has a test part, for which it then stands."""
    return any((folder / name).is_file() for name in _TEST_FILES)


def training_part(data: Data) -> Data:
    """What to train on. Elsewhere a folder stands for its test part, which must stay unseen."""
    folder = _folder(data)
    if not folder or trace_folder(folder):
        return data
    if file := training_file(folder):
        return file
    raise NextstateError(
        f"{folder} has no training part: none of {', '.join(_TRAINING_FILES)} is in it. Name the "
        "file to train on."
    )


def training_file(folder: Path) -> Path | None:
    """The file that `data split` wrote, or else one such as `train.csv`."""
    patterns = *_TRAINING_FILES, "train.*", "data/train.*"
    files = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return next(filter(Path.is_file, files), None)


def choose_worlds(path: Path, wanted: Iterable[str] | None, present: Collection[str]) -> list[str]:
    """The worlds that are wanted, in order. It is an error if a source lacks one, or has none."""
    if not present:
        raise NextstateError(f"{path} holds no rows.")
    chosen = sorted(present if wanted is None else wanted)
    for world in chosen:
        if world not in present:
            raise NextstateError(f"{path}: {unknown('game', world, sorted(present))}")
    return chosen


def _is_log(record: object) -> bool:
    """Whether a first record is a log's, rather than a row of the paper's authors, or neither."""
    try:
        fields = fields_of(record)
    except BAD_VALUE:
        return False
    has_action = bool(columns_for("action", fields))
    if isinstance(record, str) and pandas_hint(record):
        numbered = all(isinstance(c, dict) and "".join(c).isdigit() for c in fields.values())
        if numbered or not has_action:
            return False
    return not fields.keys() & _KEYS_OF_GAME_ROWS and (has_action or "game" not in fields)


def is_export(record: object) -> bool:
    """Whether a first record is a line that `export` wrote."""
    try:
        names = fields_of(record).keys()
    except BAD_VALUE:
        return False
    return "answer_form" in names and not names & _KEYS_OF_GAME_ROWS
