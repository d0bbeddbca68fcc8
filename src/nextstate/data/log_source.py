"""A user's log as a source, and as a dataset."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import PLAIN, kind_of
from nextstate.core.renaming import GRAMMAR, Renaming
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset, Twin
from nextstate.data.episode_sampler import EpisodeSampler
from nextstate.data.exclusion import Exclusion
from nextstate.data.log import Log
from nextstate.data.memory import RowsInMemory, is_row
from nextstate.data.readers.columns import Layout
from nextstate.data.rules import RuleBook, load_rules
from nextstate.data.source import Games, LocatedRow, Records, Source, choose_worlds
from nextstate.data.split import SplitOptions
from nextstate.data.stats import LogStats, log_stats
from nextstate.data.store import Store
from nextstate.envs.registry import given_worlds, plain_names
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError

_ROWS_READ_FOR_NAMES = 20_000


class LogSource(Source):
    """A log is read whole when it is opened, since a row may need the ones after it."""

    log: Log

    def __init__(self, records: Records, layout: Layout, lax: bool) -> None:
        self.path, self.folder = records.path, records.folder
        self._in_memory = RowsInMemory(records.numbered)
        if is_row(records.first):
            lines = ((number, row.to_json().decode()) for number, row in self._in_memory)
            self.log = Log(self.path, lines, layout, lax=lax, verbatim=True)
        else:
            self.log = Log(self.path, records.numbered, layout, lax=lax)
        if not len(self.log):
            raise NextstateError(
                f"{self.path} holds no step to judge. A row needs an `action`, and a `next_state` "
                "or a later row of its episode; if a column was wrongly read as naming episodes, "
                "give --columns episode=none. A chat needs a tool call and its reply."
            )
        self.warnings = self.log.warnings
        self.kinds = set(map(kind_of, self.log.shapes.values()))

    def rows(self, games: Games = None) -> Iterator[LocatedRow]:
        for world in self._chosen(games):
            for row_id in self.log.ids(world):
                place = f"{self.path}, line {self.log.line(world, row_id)}"
                yield LocatedRow(self.log[world, row_id], place)

    def dataset(self, games: Games, limit: int | None, seed: int) -> Dataset:
        return LogDataset(
            self.name,
            self.log,
            self._chosen(games),
            limit,
            seed,
            folder=self.folder,
            given=given_worlds(games),
            books=self._in_memory.rule_books(),
            warnings=self.warnings,
        )

    def stats(self, games: Games, progress: bool) -> LogStats:
        return log_stats(self.log, self._chosen(games), progress)

    def sampler(self, options: SplitOptions) -> EpisodeSampler:
        return EpisodeSampler(self.log, options)

    def exclusion(self, world: str, shape: str, given: Mapping[str, World]) -> Exclusion:
        return Exclusion((row for row in self.log if kind_of(row.shape) == kind_of(shape)), shape)

    def example_worlds(self, world: str, shape: str, name: str) -> tuple[Store, list[str]]:
        """The world itself if the log has it, or else all of its shape, which may be none."""
        if kind_of(shape) not in PLAIN:
            raise NextstateError(f"{name} is a log, so it has no examples for a game.")
        alike = [other for other, own in self.log.shapes.items() if kind_of(own) == kind_of(shape)]
        return self.log, [world] if world in alike else alike

    def _chosen(self, games: Games) -> list[str]:
        wanted = None if games is None else plain_names(games)
        return choose_worlds(self.path, wanted, self.log.games())


class LogDataset(Dataset):
    """A log's names stand for no live world, and have no rules, unless the user gives them."""

    rows: Log
    _other_rules = "FILE"

    def recorded_in(self, world: World) -> None:
        if len(self.games) > 1 or kind_of(world.shape) not in PLAIN:
            super().recorded_in(world)
        shape = self.rows.shape(self.games[0])
        if kind_of(shape) != kind_of(world.shape):
            raise NextstateError(f"The log is read as {shape}, but {world.name} has {world.shape}.")
        self.given = dict.fromkeys(self.games, world)

    def twins(
        self, given: Mapping[str, World], rules: str, examples: list[Transition]
    ) -> tuple[list[Twin], list[str]]:
        """The names are the whole log's, so that the rules lose them even for a small sample."""
        log = self.rows
        for game in self.games:
            if log.shape(game) == "text":
                raise NextstateError(
                    f"{game} has only text, in which no name can be told from prose."
                )
        rows = [log[key] for key in self.keys("full")]
        met = chain(rows, examples, islice(log, _ROWS_READ_FOR_NAMES))
        renaming = Renaming(
            (name for row in met for name in row.format.names(row)), self.seed, in_log=True
        )
        lines = enumerate((renaming.row(row).to_json() for row in rows), 1)
        shapes = {game: renaming.shape(log.shape(game)) for game in self.games}
        store = Log(log.path, lines, shapes=shapes)
        book = {game: renaming.rules(own) for game, own in self.rule_book(rules).items()}
        renamed = LogDataset(self.twin_name("renamed"), store, store.games(), books={rules: book})

        notes = ["A log has no altered twin: only a game's laws can be changed."]
        if ambiguous := _names_left_in(renamed.rule_book(rules), rows):
            notes.append(
                "These names are also ordinary words, which the renamed rules keep: "
                f"{', '.join(ambiguous)}. Where one means the name, put it in `backticks`, or the "
                "twin is unfair."
            )
        renamed_examples = [renaming.row(row) for row in examples]
        return [Twin("original", self, []), Twin("renamed", renamed, renamed_examples)], notes

    def _load_rules(self, source: str, games: Sequence[str]) -> RuleBook:
        return load_rules(source, games, self.given)


def _names_left_in(book: RuleBook, rows: list[Transition]) -> list[str]:
    """Names in the rows that are words of grammar, and that the renamed rules still hold."""
    names = {
        verb_of(name)
        for row in rows
        for name in row.format.names(row)
        if " " not in name or "(" in name
    }
    words = re.findall(r"[\w-]{2,}", " ".join(str(rules or "") for rules in book.values()))
    return sorted(names & set(words) & GRAMMAR)
