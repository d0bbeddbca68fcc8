"""A user's log as a source and as a dataset, and the drawing of its test part."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import PLAIN, kind_of
from nextstate.core.renaming import GRAMMAR, Renaming
from nextstate.core.tasks import TaskName
from nextstate.core.tools.calls import tool_name
from nextstate.core.tools.criteria import Judging
from nextstate.core.tools.replies import is_error
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset, Twin
from nextstate.data.exclusion import Exclusion
from nextstate.data.log import Log
from nextstate.data.memory import RowsInMemory, is_row
from nextstate.data.readers.columns import Layout
from nextstate.data.readers.opening import open_reader
from nextstate.data.readers.records import no_steps
from nextstate.data.rules import TOOLS, RuleBook, tool_rules
from nextstate.data.source import Games, LocatedRow, Records, Source, choose_worlds
from nextstate.data.split import PER_VERB, Advance, Part, Sampler, SplitOptions
from nextstate.data.stats import LogStats, log_stats
from nextstate.data.store import RowKey, Store
from nextstate.envs.registry import given_worlds, plain_names
from nextstate.envs.world import World
from nextstate.util.dice import seeded_rank
from nextstate.util.errors import NextstateError
from nextstate.util.files.tables import read_table
from nextstate.util.generic import grouped, in_turn
from nextstate.util.parallel import check_stop
from nextstate.util.terminal import tell

_ROWS_READ_FOR_NAMES = 20_000
TEST_SHARE = 0.2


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
            self.log = Log(
                self.path, None if records.is_folder else records.numbered, layout, lax=lax
            )
        if not len(self.log):
            raise no_steps(self.path)
        self.warnings = self.log.warnings
        self.kinds = set(map(kind_of, self.log.shapes.values()))

    def rows(self, games: Games = None) -> Iterator[LocatedRow]:
        for world in self._chosen(games):
            for row_id in self.log.ids(world):
                yield LocatedRow(self.log[world, row_id], str(self.path))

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

    def sampler(self, options: SplitOptions) -> Sampler:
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

    def _balanced(self, task: TaskName) -> Iterator[RowKey]:
        """Where replies are judged: successes and errors in turn, each going round the tools."""
        if task == "score" or all(self.rows.judge(game) == "state" for game in self.games):
            return super()._balanced(task)
        pools: dict[tuple[bool, str, str], array[int]] = defaultdict(lambda: array("q"))
        for game in self.games:
            pattern = self.rows.judging.get(game, Judging()).errors
            for number, line in self.rows.exchanges(game):
                fails = line.error is True or is_error(line.next_observation, pattern)
                pools[fails, game, tool_name(line.action)].append(number)
        order = sorted(pools, key=self._seeded_hash)
        halves = [
            [self._drawn((key[1], n) for n in pools[key]) for key in order if key[0] is fails]
            for fails in (False, True)
        ]
        return in_turn(list(map(in_turn, halves)))

    def twins(
        self, given: Mapping[str, World], rules: str, examples: list[Transition]
    ) -> tuple[list[Twin], list[str]]:
        """The names are the whole log's, so that the rules lose them even for a small sample."""
        log = self.rows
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

    def _usual_rules(self) -> str:
        return TOOLS if self.tools else "none"

    def _load_rules(self, source: str, games: Sequence[str]) -> RuleBook:
        return tool_rules(source, games, self.given, self.tools, bool(self.rows.layout.tools))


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


class EpisodeSampler(Sampler):
    """Episodes stay whole. Records are copied, with a `world` and `episode` if they lacked them."""

    nothing_left = "Every other episode shares an input with the test part: leave out --disjoint."

    def __init__(self, log: Log, options: SplitOptions) -> None:
        if options.unseen_states or options.per_verb != PER_VERB:
            raise NextstateError(
                "A log is split by whole episodes: use --test-share and --disjoint."
            )
        self._log, self._options = log, options
        self._parts: dict[tuple[str, int], Part] = {}

    def draw(self, advance: Advance) -> Iterator[Transition]:
        for world in self._log.games():
            episodes = self._log.episodes(world)
            tasks = self._tasks(world, episodes)
            sizes = {
                first: sum(len(episodes[run]) for run in runs) for first, runs in tasks.items()
            }
            drawn = self._draw_episodes(world, sizes, are_tasks=len(tasks) < len(episodes))
            for episode in chain.from_iterable(tasks[first] for first in drawn):
                self._parts[world, episode] = "test"
                for row in self._log.bare_rows(world, episodes[episode]):
                    check_stop()
                    advance(1)
                    yield row

    def lines(self, admit: Callable[[Iterable[Transition]], bool]) -> Iterator[tuple[Part, bytes]]:
        for world in self._log.games():
            for episode, ids in self._log.episodes(world).items():
                drawn = (world, episode) in self._parts
                if not drawn and admit(self._log.bare_rows(world, ids)):
                    self._parts[world, episode] = "train"
        log, path = self._log, self._log.path
        reader = open_reader(
            path, None if path.is_dir() else read_table(path), log.layout.columns, False
        )
        for world, episode, line in reader.copies(log.indexes):
            if part := self._parts.get((world, episode)):
                yield part, line + b"\n"

    def _tasks(self, world: str, episodes: Mapping[int, list[int]]) -> dict[int, list[int]]:
        """The runs of each task of an agent, by the first of them. Other episodes stand alone."""
        log = self._log
        alone = {episode: [episode] for episode in episodes}
        if world not in log.judging:
            return alone
        firsts = log.bare_rows(world, (ids[0] for ids in episodes.values()))
        task_of = dict(zip(episodes, map(log.task_of, firsts), strict=True))
        by_task = grouped(episodes, task_of.__getitem__)
        tasks = {runs[0]: runs for runs in by_task.values()}
        if 1 < len(tasks) < len(episodes):
            tell(f"Note: {world} has {len(tasks):,} tasks, and the runs of each stay together.")
        return tasks if len(tasks) > 1 else alone

    def _draw_episodes(self, world: str, sizes: dict[int, int], are_tasks: bool) -> list[int]:
        """Episodes in a seeded order, until they hold the test part's share of the rows."""
        if len(sizes) < 2:
            raise NextstateError(
                f"{self._log.path}: {world} has one episode, and a split keeps episodes whole. If "
                "the log has more, name their column: --columns episode=NAME"
            )

        name = self._log.indexes[world].name
        wanted = (self._options.test_share or TEST_SHARE) * sum(sizes.values())
        drawn: list[int] = []
        order = sorted(sizes, key=lambda episode: seeded_rank(self._options.seed, name(episode)))
        if are_tasks:  # One greeting may open most chats.
            order = sorted(order, key=lambda first: sizes[first] > 2 * wanted)
        for episode in order[:-1]:
            if drawn and wanted < sizes[episode] / 2:
                break
            drawn.append(episode)
            wanted -= sizes[episode]
        return drawn
