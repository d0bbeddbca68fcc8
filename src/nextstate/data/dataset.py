"""What `--data`, `--games` and `--limit` name: the rows that a simulator is judged on."""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from nextstate.bytesized32.data.builtin import builtin_rows
from nextstate.core.rules import Rules
from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.transition import Transition
from nextstate.data.log import Log
from nextstate.data.object_store import ObjectStore
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.rows import CarriedRules, read_stored_rows
from nextstate.data.rule_sources import AUTHORS_RULES, RuleBook, load_rules
from nextstate.data.source import Data, Source
from nextstate.data.store import RowKey, Store, write_rows
from nextstate.envs import registry
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files import bad_json
from nextstate.util.files.tables import read_table
from nextstate.util.generic import in_turn
from nextstate.util.terminal import tell

OFFICIAL_DIGEST = "5b107a2920d5ed628a7c04a48df0892efe87033329e0079d41d5c84ebe7a6bbc"
"""`Store.digest` of the paper's test set, by which reports know that published figures apply."""
FROM_A_TWIN = "If the rows are from a twin, name it in --games."
_ROWS_REPLAYED = 2000


@dataclass
class Dataset:
    """Rows, narrowed to some games and perhaps to a sample.

    `official` says that the source is the paper's whole test set, before any narrowing. `folder`
    is the source's folder in the authors' layout, if it has one. `given` holds the worlds that
    the user gave as files or objects, and `books` the rules that came with rows in memory.
    `warnings` are about how the source was read.
    """

    name: str
    rows: Store
    games: list[str]
    limit: int | None = None
    seed: int = 0
    official: bool = False
    folder: Path | None = None
    given: registry.Worlds = field(default_factory=dict)
    books: dict[str, dict[str, Rules | None]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _samples: dict[TaskName, set[RowKey]] = field(default_factory=dict, repr=False)

    @property
    def default_rules(self) -> str:
        """The source of rules that a run uses unless it is told otherwise."""
        has_human = self.folder and (self.folder / AUTHORS_RULES["human"]).is_dir()
        has_human = has_human and not any(world.twin for world in self.given.values())
        usual = "none" if self.rows.shapes else "human" if has_human else "builtin"
        return next(iter(self.books), usual)

    def world(self, name: str) -> World | None:
        """What holds the truth of a game, if anything does. A log's names stand for no game."""
        return self.given.get(name) if self.rows.shapes else registry.find_world(name, self.given)

    def recorded_in(self, world: World) -> None:
        """Take a live world to be that of a log, whatever the log calls it."""
        if not (self.rows.shapes and world.plain) or len(self.games) > 1:
            raise NextstateError(
                "Here --world is the live world of a log: give --data a log of that one world, or "
                "choose it with --games. `nextstate data record` makes one."
            )
        if (own := self.rows.shapes[self.games[0]]).partition(":")[0] != world.shape.partition(":")[
            0
        ]:
            raise NextstateError(f"The log is read as {own}, but {world.name} has {world.shape}.")
        self.given = dict.fromkeys(self.games, world)

    def rule_book(
        self, source: str, games: Sequence[str] | None = None, *, needed: bool = False
    ) -> RuleBook:
        """The rules of some games, or of all. If they are `needed`, each must have some."""
        games, own = games or self.games, self.books.get(source, {})
        if own.keys() >= set(games):
            return {game: own[game] for game in games}
        book = load_rules(source, games, self.folder, self.given, plain=bool(self.rows.shapes))
        if needed and source != "none" and (lacking := [g for g in book if book[g] is None]):
            other = "FILE" if self.rows.shapes else "FOLDER, or give the game's file to --games"
            raise NextstateError(
                f"There are no built-in rules for {', '.join(lacking)}. Use --rules none or "
                f"--rules {other}."
            )
        return book

    def strays(self) -> Iterator[str]:
        """For each game, a row that its code would not give: it may be a twin's."""
        known = self.official or self.rows.shapes or self.books or self.name.startswith("builtin")
        for game in () if known else self.games:
            if (number := self.stray_row(game, _ROWS_REPLAYED)) is not None:
                yield f"Row {number} of {game} does not follow that game's built-in rules."

    def stray_row(self, game: str, most: int | None = None) -> int | None:
        """The first of a game's rows whose outcome is not the one that its code gives."""
        if (world := self.world(game)) is None:
            return None
        numbers = islice(self.rows.ids(game), most)
        return next((n for n in numbers if not world.gives(self.rows[game, n])), None)

    def keys(self, task: TaskName) -> Iterator[RowKey]:
        """The rows of a task, game by game. Each task has its own labels, so its own sample."""
        if self.limit is not None and task not in self._samples:
            self._samples[task] = set(islice(self._balanced(task), self.limit))
        sample = self._samples.get(task)
        keys = chain.from_iterable(zip(repeat(g), self.rows.ids(g)) for g in self.games)
        return keys if sample is None else filter(sample.__contains__, keys)

    @property
    def whole(self) -> bool:
        """Whether it has all the rows of its source."""
        return self.limit is None and self.games == self.rows.games()

    def digest(self, tasks: Sequence[TaskName]) -> str:
        """A hash of the rows that any of the tasks uses."""
        return self.rows.digest(None if self.whole else self.all_keys(tasks))

    def write(self, path: Path, tasks: Sequence[TaskName]) -> None:
        """Write the rows that any of the tasks uses, for `open_store`, unless they are there."""
        if not self.whole:
            self.rows.write_origins(path.parent, self.all_keys(tasks))
        if path.exists():
            return
        if self.whole:
            self.rows.write(path)
        else:
            write_rows(path, (self.rows[key] for key in self.all_keys(tasks)))

    def all_keys(self, tasks: Sequence[TaskName]) -> Iterator[RowKey]:
        """The rows that any of the tasks uses, once each."""
        if self.limit is None:
            return self.keys(tasks[0])
        return iter(sorted({key for task in tasks for key in self.keys(task)}))

    def only(self, keys: set[RowKey]) -> "Dataset":
        """The same source, narrowed to some rows for every task."""
        games = sorted({game for game, _ in keys})
        return replace(self, games=games, limit=len(keys), _samples=dict.fromkeys(TASKS, keys))

    def _balanced(self, task: TaskName) -> Iterator[RowKey]:
        """Dynamic and static rows in turn, each going round the games in a seeded order."""

        def lot(value: object) -> bytes:
            return hashlib.sha256(f"{self.seed} {value}".encode()).digest()

        def pool(game: str, dynamic: bool) -> list[RowKey]:
            keys = ((game, n) for n, label in self.rows.index(game, task) if label == dynamic)
            return heapq.nsmallest(self.limit or 0, keys, key=lot)

        games = sorted(self.games, key=lot)
        half = len(games) // 2  # Static rows start elsewhere, so a small sample meets more games.
        dynamic = in_turn([pool(game, True) for game in games])
        static = in_turn([pool(game, False) for game in games[half:] + games[:half]])
        return in_turn([dynamic, static])


def load_dataset(
    data: Data = "builtin",
    games: Sequence[Any] | None = None,
    limit: int | None = None,
    seed: int = 0,
    layout: Layout = AS_IT_IS,
) -> Dataset:
    """Read and check every row of a source."""
    given = registry.given_worlds(games)
    if isinstance(data, str) and data == "builtin":
        layout.refuse_for(data)
        names = games or [name for name in registry.own_names() if name != registry.EXAMPLE_WORLD]
        made = builtin_rows(registry.games_of(registry.open_worlds(names)))
        builtin = store_rows(enumerate(made), Path(data))
        return Dataset("builtin", builtin, builtin.games(), limit, seed, given=given)
    source = Source(data, layout)
    rows = source.log or store_rows(((n, row) for n, _, row in source.rows()), source.path)
    present = rows.games()
    chosen = sorted(present if games is None else registry.plain_names(games))
    check_present(source.path, chosen, present)
    official = not rows.shapes and rows.digest() == OFFICIAL_DIGEST
    name = "official" if official else (source.folder or source.path).resolve().name
    books = _carried(source.carried)
    dataset = Dataset(name, rows, chosen, limit, seed, official, source.folder, given, books)
    dataset.warnings = source.warnings
    for game, world in given.items():
        if world.twin and (stray := dataset.stray_row(game)) is not None:
            raise NextstateError(
                f"Row {stray} of {game} in {source.path} is not from {game}{world.twin}. Leave out "
                "--data, or crawl that twin."
            )
    return dataset


def _carried(carried: set[tuple[str, CarriedRules]]) -> dict[str, dict[str, Rules | None]]:
    """The rules that rows carry, if those are of one source and the same throughout a game."""
    book = {game: own.rules for game, own in sorted(carried, key=lambda pair: pair[0])}
    sources = {own.rules_source or ("own" if own.rules else "") for _, own in carried}
    if len(sources) > 1 or any(own.rules != book[game] for game, own in carried):
        tell("Warning: the rows carry rules of several kinds, so only `rules=` counts.")
        return {}
    return {source: book for source in sources if source}


def check_present(path: Path, wanted: Iterable[str], present: Collection[str]) -> None:
    """Refuse a source without rows, or without those of a game that is wanted."""
    if not present:
        raise NextstateError(f"{path} holds no rows.")
    for game in wanted:
        if game not in present:
            raise NextstateError(f"{path}: {unknown('game', game, sorted(present))}")


def open_store(path: Path, shapes: Mapping[str, str]) -> Store:
    """The rows that a run saved, given the `shapes` that its manifest recorded."""
    if shapes:
        return Log(path, read_table(path), shapes=shapes)
    return store_rows(read_stored_rows(path), path)


def store_rows(numbered: Iterable[tuple[int, Transition]], path: Path) -> Store:
    """Rows of objects, each given with its line in a file."""
    rows = ObjectStore()
    for line, row in numbered:
        try:
            if row.shape != "objects":
                raise ValueError(f"this row is of shape {row.shape}, unlike the first")
            rows.add(row, line)
        except (ValueError, OverflowError) as error:
            raise bad_json(path, line, error) from None
    return rows
