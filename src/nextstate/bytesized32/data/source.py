"""The sources of games' rows: files in the authors' format, and the built-in test set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from nextstate.bytesized32.data.builtin import TEST_VARIANTS, builtin_rows
from nextstate.bytesized32.data.dataset import GameDataset
from nextstate.bytesized32.data.rows import read_wire_rows, refuse_padded
from nextstate.bytesized32.data.sampler import VerbSampler
from nextstate.bytesized32.data.stats import Stats, game_stats
from nextstate.bytesized32.data.store import ObjectStore, store_rows
from nextstate.bytesized32.environment import games_of
from nextstate.bytesized32.games.registry import builtin_names
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.data.memory import RowsInMemory
from nextstate.data.readers.columns import Layout
from nextstate.data.source import Games, LocatedRow, Records, Source, choose_worlds
from nextstate.data.split import SplitOptions
from nextstate.data.store import Store
from nextstate.envs.registry import (
    EXAMPLE_WORLD,
    find_world,
    given_worlds,
    open_worlds,
    plain_names,
)
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError
from nextstate.util.terminal import counted, tell

OFFICIAL_DIGEST = "5b107a2920d5ed628a7c04a48df0892efe87033329e0079d41d5c84ebe7a6bbc"
"""`Store.digest` of the paper's test set, by which reports know that published figures apply."""


class GameRows(Source):
    """A file in the authors' format, or such rows in memory. They are read as a stream."""

    kinds = ("objects",)

    def __init__(self, records: Records, layout: Layout, lax: bool) -> None:
        self.path, self.folder, self.warnings = records.path, records.folder, []
        self._records = records
        self._in_memory = RowsInMemory(records.numbered, refuse_padded)
        if records.first is not None:
            layout.refuse_for(self.path)

    def rows(self, games: Games = None) -> Iterator[LocatedRow]:
        for line, row, _ in self._read_chosen(games):
            yield LocatedRow(row, f"{self.path}, line {line}")

    def dataset(self, games: Games, limit: int | None, seed: int) -> GameDataset:
        given = given_worlds(games)
        official = self._store.digest() == OFFICIAL_DIGEST
        wanted = None if games is None else plain_names(games)
        dataset = GameDataset(
            "official" if official else self.name,
            self._store,
            choose_worlds(self.path, wanted, self._store.games()),
            limit,
            seed,
            official=official,
            folder=self.folder,
            given=given,
            books=self._in_memory.rule_books(),
            warnings=self.warnings,
        )
        for game, world in given.items():
            if world.twin and (row_id := dataset.first_mismatch(game)) is not None:
                raise NextstateError(
                    f"Row {row_id} of {game} in {self.path} is not from {game}{world.twin}. Leave "
                    "out --data, or crawl that twin."
                )
        return dataset

    def stats(self, games: Games, progress: bool) -> Stats:
        rows = ((row, official) for _, row, official in self._read_chosen(games))
        return game_stats(counted("Counting", rows, show=progress))

    def sampler(self, options: SplitOptions) -> VerbSampler:
        return VerbSampler(self.path, options)

    def exclusion(self, world: str, shape: str, given: Mapping[str, World]) -> Exclusion:
        return self._exclusions[world]

    def example_worlds(self, world: str, shape: str, name: str) -> tuple[Store, list[str]]:
        if shape != "objects":
            raise NextstateError(f"{name} is not a log, so it has no examples for one.")
        if world not in self._store.games():
            raise NextstateError(
                f"{name} has no rows of {world} to take examples from. Leave the game out with "
                "--games."
            )
        return self._store, [world]

    @cached_property
    def _store(self) -> ObjectStore:
        return store_rows(((line, row) for line, row, _ in self._read()), self.path)

    @cached_property
    def _exclusions(self) -> defaultdict[str, Exclusion]:
        by_game = defaultdict[str, Exclusion](Exclusion)
        for _, row, _ in self._read_chosen(None):
            by_game[row.world].add(row)
        return by_game

    def _read_chosen(self, games: Games) -> Iterator[tuple[int, Transition, bool]]:
        wanted = None if games is None else plain_names(games)
        present = set()
        for line, row, official in self._read():
            present.add(row.world)
            if wanted is None or row.world in wanted:
                yield line, row, official
        choose_worlds(self.path, wanted, present)

    def _read(self) -> Iterator[tuple[int, Transition, bool]]:
        """Each row after its line, and whether it lies on a path through the official layout."""
        if self._records.in_memory:
            return ((number, row, False) for number, row in self._in_memory)
        texts = None
        if isinstance(self._records.first, str | None):  # Otherwise the file is not JSON Lines.
            texts = ((line, str(text)) for line, text in self._records.numbered)
        return (
            (line, row, not wire.variant and wire.history is None)
            for line, wire, row in read_wire_rows(self.path, texts, self.warnings)
        )


class BuiltinRows(Source):
    """The built-in test set, which is made for the games that are asked for."""

    kinds = ("objects",)

    def __init__(self) -> None:
        self.path, self.warnings = Path("builtin"), []

    def rows(self, games: Games = None) -> Iterator[LocatedRow]:
        return (LocatedRow(row, "builtin") for row in self._store(games))

    def training_rows(self, games: Games = None) -> Iterator[Transition]:
        """The game of the worked examples is among them."""
        return builtin_rows(games_of(open_worlds(games)))

    def dataset(self, games: Games, limit: int | None, seed: int) -> GameDataset:
        store = self._store(games)
        return GameDataset("builtin", store, store.games(), limit, seed, given=given_worlds(games))

    def stats(self, games: Games, progress: bool) -> Stats:
        rows = ((row, False) for row in self._store(games))
        return game_stats(counted("Counting", rows, show=progress))

    def exclusion(self, world: str, shape: str, given: Mapping[str, World]) -> Exclusion:
        game = find_world(world, given)
        if game is None:
            tell(f"Note: --exclude builtin does nothing for {world}: give --games its file.")
            return Exclusion()
        exclusion = Exclusion(builtin_rows(games_of({world: game})))
        if game.varies:
            exclusion.add_variants(game, TEST_VARIANTS)
        return exclusion

    def _store(self, games: Games) -> ObjectStore:
        tested = games or [name for name in builtin_names() if name != EXAMPLE_WORLD]
        return store_rows(enumerate(self.training_rows(tested)), self.path)
