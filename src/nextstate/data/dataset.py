"""What `--data`, `--games` and `--limit` name: the rows that a simulator is judged on."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import msgspec

from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.tools.criteria import Judging
from nextstate.core.tools.schemas import Schema
from nextstate.core.transition import Transition
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.rules import TOOLS, RuleBook
from nextstate.data.source import Data, Games, open_source
from nextstate.data.store import RowKey, Store, write_rows
from nextstate.envs.world import World
from nextstate.util.dice import seeded_rank
from nextstate.util.errors import NextstateError
from nextstate.util.generic import in_turn

TWINS = "original", "renamed", "altered"


class Twin(NamedTuple):
    """One of the datasets of a probe.

    `examples` are those of `--examples`, as they are in this twin, if that differs. The altered
    twin's `usual` rows are its own, with the outcomes of the original laws.
    """

    name: str
    dataset: "Dataset"
    examples: list[Transition]
    usual: Sequence[Transition] = ()


@dataclass
class Dataset(ABC):
    """Rows, narrowed to some worlds and perhaps to a sample.

    `official` says that the source is the paper's whole test set, before any narrowing. `folder`
    is the source's folder, if it has one. `given` holds the worlds that the user gave as files or
    objects, and `books` the rules that came with rows in memory, by their source. `warnings` are
    about how the source was read.
    """

    name: str
    rows: Store
    games: list[str]
    limit: int | None = None
    seed: int = 0
    official: bool = False
    folder: Path | None = None
    given: Mapping[str, World] = field(default_factory=dict)
    books: Mapping[str, RuleBook] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _samples: dict[TaskName, set[RowKey]] = field(default_factory=dict, repr=False)

    _other_rules: ClassVar[str]
    """What to give `--rules` for a world that has none built in."""

    # What differs between sources

    def world(self, name: str) -> World | None:
        """The live world behind a name, if there is one."""
        return self.given.get(name)

    def recorded_in(self, world: World) -> None:
        """Take a live world to be that of the rows, whatever they call it."""
        raise NextstateError(
            "Here --world is the live world of a log: give --data a log of that one world, or "
            "choose it with --games. `nextstate data record` makes one."
        )

    def rule_warnings(self) -> list[str]:
        """Warnings about rows that do not follow the built-in rules."""
        return []

    def probe_rules(self, rules: str | None) -> str:
        """The source of rules for a probe, given `--rules`."""
        return rules or self.default_rules

    @abstractmethod
    def twins(
        self, given: Mapping[str, World], rules: str, examples: list[Transition]
    ) -> tuple[list[Twin], list[str]]:
        """The twins of a probe, and notes on what they lack. `given` worlds may alter laws."""

    def _usual_rules(self) -> str:
        return "none"

    @abstractmethod
    def _load_rules(self, source: str, games: Sequence[str]) -> RuleBook: ...

    # Rules

    @property
    def default_rules(self) -> str:
        """The source of rules that a run uses unless it is told otherwise."""
        return next(iter(self.books), None) or self._usual_rules()

    def rule_book(
        self, source: str, games: Sequence[str] | None = None, *, needed: bool = False
    ) -> RuleBook:
        """The rules of some worlds, or of all. If they are `needed`, each must have some."""
        games = games or self.games
        carried = self.books.get(source, {})
        if carried.keys() >= set(games):
            return {game: carried[game] for game in games}
        book = self._load_rules(source, games)
        lacking = [game for game, rules in book.items() if rules is None]
        if needed and lacking and source not in ("none", TOOLS):
            raise NextstateError(
                f"There are no built-in rules for {', '.join(lacking)}. Use --rules none or "
                f"--rules {self._other_rules}."
            )
        return book

    # Rows

    @property
    def whole(self) -> bool:
        """Whether it has all the rows of its source."""
        return self.limit is None and self.games == self.rows.games()

    def is_random(self) -> bool:
        """Whether any of its worlds is found to be random: live, or by all the source's rows."""
        live = (self.given.get(game) for game in self.games)
        return any(world and (world.random or world.has_chance) for world in live) or any(
            map(self.rows.is_random, self.games)
        )

    @property
    def judging(self) -> dict[str, Judging]:
        """For each of its worlds whose rows have criteria."""
        return {game: own for game, own in self.rows.judging.items() if game in self.games}

    @property
    def tools(self) -> dict[str, list[Schema]]:
        """The schemas of each of its worlds that has some."""
        return {game: own for game, own in self.rows.tools.items() if game in self.games}

    def judging_settings(self) -> dict[str, object]:
        """The same for a manifest's settings. Judging states alone needs none."""
        chosen = {game: own for game, own in self.judging.items() if own != Judging("state")}
        return {"judging": msgspec.to_builtins(chosen)} if chosen else {}

    def keys(self, task: TaskName) -> Iterator[RowKey]:
        """The rows of a task, world by world. Each task has its own labels, so its own sample."""
        if self.limit is not None and task not in self._samples:
            self._samples[task] = set(islice(self._balanced(task), self.limit))
        sample = self._samples.get(task)
        keys = chain.from_iterable(zip(repeat(g), self.rows.ids(g)) for g in self.games)
        return keys if sample is None else filter(sample.__contains__, keys)

    def all_keys(self, tasks: Sequence[TaskName]) -> Iterator[RowKey]:
        """The rows that any of the tasks uses, once each."""
        if self.limit is None:
            return self.keys(tasks[0])
        return iter(sorted({key for task in tasks for key in self.keys(task)}))

    def digest(self, tasks: Sequence[TaskName]) -> str:
        """A hash of the rows that any of the tasks uses."""
        return self.rows.digest(None if self.whole else self.all_keys(tasks))

    def write(self, path: Path, tasks: Sequence[TaskName]) -> None:
        """Write the rows that any of the tasks uses, for `open_store`, unless they are there."""
        if not self.whole or self.rows.task_ids:
            self.rows.write_origins(path.parent, self.all_keys(tasks))
        if path.exists():
            return
        if self.whole:
            self.rows.write(path)
        else:
            write_rows(path, (self.rows[key] for key in self.all_keys(tasks)))

    def only(self, keys: set[RowKey]) -> Self:
        """The same source, narrowed to some rows for every task."""
        games = sorted({game for game, _ in keys})
        return replace(self, games=games, limit=len(keys), _samples=dict.fromkeys(TASKS, keys))

    def twin_name(self, twin: str) -> str:
        """What reports call the data of a twin."""
        return f"{self.name} ({twin})" if self.limit is None else f"{self.name} ({twin} sample)"

    def _balanced(self, task: TaskName) -> Iterator[RowKey]:
        """Dynamic and static rows in turn, each going round the worlds in a seeded order."""

        def pool(game: str, dynamic: bool) -> list[RowKey]:
            labels = self.rows.index(game, task)
            return self._drawn((game, n) for n, label in labels if label == dynamic)

        games = sorted(self.games, key=self._seeded_hash)
        half = len(games) // 2  # Static rows start elsewhere, so a small sample meets more games.
        dynamic = in_turn([pool(game, True) for game in games])
        static = in_turn([pool(game, False) for game in games[half:] + games[:half]])
        return in_turn([dynamic, static])

    def _drawn(self, keys: Iterable[RowKey]) -> list[RowKey]:
        """As many of some rows as the sample could take, in a seeded order."""
        return heapq.nsmallest(self.limit or 0, keys, key=self._seeded_hash)

    def _seeded_hash(self, value: object) -> bytes:
        return seeded_rank(self.seed, value)


def load_dataset(
    data: Data = "builtin",
    games: Games = None,
    limit: int | None = None,
    seed: int = 0,
    layout: Layout = AS_IT_IS,
) -> Dataset:
    """Read and check every row of a source."""
    return open_source(data, layout).dataset(games, limit, seed)
