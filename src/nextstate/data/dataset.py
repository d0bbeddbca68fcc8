"""What `--data`, `--games` and `--limit` name: the rows that a simulator is judged on."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TypeVar

from nextstate.data.builtin import builtin_rows
from nextstate.data.download import official_folder
from nextstate.data.rows import read_wire_rows
from nextstate.data.store import RepeatedRow, RowKey, RowStore
from nextstate.engine import Game
from nextstate.errors import NextstateError, unknown
from nextstate.files import bad_json
from nextstate.games.registry import (
    EXAMPLE_GAME,
    builtin_names,
    find_game,
    given_games,
    plain_names,
    select_games,
)
from nextstate.state.values import TASKS, Task

T = TypeVar("T")

OFFICIAL_DIGEST = "5b107a2920d5ed628a7c04a48df0892efe87033329e0079d41d5c84ebe7a6bbc"
"""`RowStore.digest` of the paper's test set, by which reports know that published figures apply."""

_TEST_SPLITS = ("data/test.zip", "data/test.jsonl", "test.zip", "test.jsonl")


@dataclass
class Dataset:
    """Rows, narrowed to some games and perhaps to a sample.

    `official` says that the source is the paper's whole test set, before any narrowing. `folder`
    is the source's folder in the authors' layout, if it has one. `given` holds the games that
    the user gave as files.
    """

    name: str
    rows: RowStore
    games: list[str]
    limit: int | None = None
    seed: int = 0
    official: bool = False
    folder: Path | None = None
    given: dict[str, Game] = field(default_factory=dict)
    _samples: dict[Task, set[RowKey]] = field(default_factory=dict, repr=False)

    def engines(self, games: Iterable[str]) -> dict[str, Game | None]:
        """The game behind each of some names in the rows, or None where its code is unknown."""
        return {name: find_game(name, self.given) for name in games}

    def keys(self, task: Task) -> Iterator[RowKey]:
        """The rows of a task, game by game. Each task has its own labels, so its own sample."""
        if self.limit is not None and task not in self._samples:
            self._samples[task] = set(islice(self._balanced(task), self.limit))
        sample = self._samples.get(task)
        for game in self.games:
            for number, _ in self.rows.index(game, task):
                if sample is None or (game, number) in sample:
                    yield game, number

    def all_keys(self, tasks: Sequence[Task]) -> Iterator[RowKey]:
        """The rows that any of the tasks uses, once each."""
        if self.limit is None:
            return self.keys(tasks[0])
        return iter(sorted({key for task in tasks for key in self.keys(task)}))

    def only(self, keys: set[RowKey]) -> "Dataset":
        """The same source, narrowed to some rows for every task."""
        games = sorted({game for game, _ in keys})
        return replace(self, games=games, limit=len(keys), _samples=dict.fromkeys(TASKS, keys))

    def _balanced(self, task: Task) -> Iterator[RowKey]:
        """Dynamic and static rows in turn, each going round the games in a seeded order."""

        def lot(value: object) -> bytes:
            return hashlib.sha256(f"{self.seed} {value}".encode()).digest()

        def pool(game: str, dynamic: bool) -> list[RowKey]:
            keys = [(game, n) for n, label in self.rows.index(game, task) if label == dynamic]
            return sorted(keys, key=lot)[: self.limit]

        games = sorted(self.games, key=lot)
        half = len(games) // 2  # Static rows start elsewhere, so a small sample meets more games.
        dynamic = _in_turn([iter(pool(game, True)) for game in games])
        static = _in_turn([iter(pool(game, False)) for game in games[half:] + games[:half]])
        return _in_turn([dynamic, static])


def load_dataset(
    data: str | Path = "builtin",
    games: Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Read and check every row of a source."""
    if limit is not None and limit < 1:
        raise NextstateError(f"The limit must be at least 1, not {limit}.")
    given = given_games(games)
    if data == "builtin":
        names = [name for name in builtin_names() if name != EXAMPLE_GAME]
        rows = RowStore()
        for row in builtin_rows(select_games(games or names)):
            rows.add(row)
        return Dataset("builtin", rows, rows.games(), limit, seed, given=given)
    path, folder = locate(data)
    wanted = None if games is None else plain_names(games)
    rows = store_rows(path)
    present = rows.games()
    for game in wanted or ():
        if game not in present:
            raise NextstateError(f"{path}: {unknown('game', game, present)}")
    official = rows.digest() == OFFICIAL_DIGEST
    name = "official" if official else (folder or path).resolve().name
    return Dataset(name, rows, sorted(wanted or present), limit, seed, official, folder, given)


def locate(data: str | Path) -> tuple[Path, Path | None]:
    """The file of rows that a source names, and its folder in the authors' layout if it has one."""
    path = official_folder() if data == "official" else Path(data).expanduser()
    if not path.exists():
        raise NextstateError(
            f"{path} does not exist. The data is builtin, official, a folder in the authors' "
            "layout, or a file of rows."
        )
    if not path.is_dir():
        return path, None
    for name in _TEST_SPLITS:
        if (path / name).is_file():
            return path / name, path
    raise NextstateError(f"{path} has no test split: none of {', '.join(_TEST_SPLITS)} is in it.")


def store_rows(path: Path, *, as_run: bool = False) -> RowStore:
    """All the rows of a file."""
    rows = RowStore()
    for line, _, row in read_wire_rows(path, as_run=as_run):
        try:
            rows.add(row, line)
        except (RepeatedRow, OverflowError) as error:
            raise bad_json(path, line, error) from None
    if not len(rows):
        raise NextstateError(f"{path} holds no rows.")
    return rows


def _in_turn(sources: Sequence[Iterator[T]]) -> Iterator[T]:
    return (item for item in chain.from_iterable(zip_longest(*sources)) if item is not None)
