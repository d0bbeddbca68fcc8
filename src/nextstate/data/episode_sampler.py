"""Drawing the test part of a log, with each episode whole."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from nextstate.core.transition import Transition
from nextstate.data.log import Log
from nextstate.data.readers.pipeline import read_entries
from nextstate.data.readers.records import fields_of
from nextstate.data.split import PER_VERB, Advance, Part, Sampler, SplitOptions
from nextstate.util.errors import NextstateError
from nextstate.util.files import spaced_json
from nextstate.util.files.tables import read_table
from nextstate.util.parallel import check_stop

TEST_SHARE = 0.2


class EpisodeSampler(Sampler):
    """Each record is copied as it is, with its `world` and `episode` if it lacked them."""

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
            drawn = self._draw_episodes(world, {e: len(ids) for e, ids in episodes.items()})
            for episode in drawn:
                self._parts[world, episode] = "test"
                for row_id in episodes[episode]:
                    check_stop()
                    advance(1)
                    yield self._log[world, row_id]

    def lines(self, admit: Callable[[Iterable[Transition]], bool]) -> Iterator[tuple[Part, bytes]]:
        for world in self._log.games():
            for episode, ids in self._log.episodes(world).items():
                drawn = (world, episode) in self._parts
                if not drawn and admit(self._log[world, row_id] for row_id in ids):
                    self._parts[world, episode] = "train"
        for world, episode, line in _records(self._log):
            if part := self._parts.get((world, episode)):
                yield part, line + b"\n"

    def _draw_episodes(self, world: str, sizes: dict[int, int]) -> list[int]:
        """Episodes in a seeded order, until they hold the test part's share of the rows."""
        if len(sizes) < 2:
            raise NextstateError(
                f"{self._log.path}: {world} has one episode, and a split keeps episodes whole. If "
                "the log has more, name their column: --columns episode=NAME"
            )

        def seeded_hash(episode: int) -> bytes:
            name = self._log.episode_index(world).name(episode)
            return hashlib.sha256(f"{self._options.seed} {name}".encode()).digest()

        wanted = (self._options.test_share or TEST_SHARE) * sum(sizes.values())
        drawn: list[int] = []
        for episode in sorted(sizes, key=seeded_hash)[:-1]:
            if drawn and wanted < sizes[episode] / 2:
                break
            drawn.append(episode)
            wanted -= sizes[episode]
        return drawn


def _records(log: Log) -> Iterator[tuple[str, int, bytes]]:
    """Each record of the file as JSON on one line, after its world and its episode."""
    positions: Counter[str] = Counter()
    columns = log.layout.columns
    last_line, last_record = None, None
    for line, record, entry in read_entries(log.path, read_table(log.path), columns, quiet=True):
        index = log.episode_index(entry.world)
        episode = index.episodes[positions[entry.world]]
        positions[entry.world] += 1
        if line == last_line and record is last_record:  # One chat has many steps.
            continue
        last_line, last_record = line, record
        fields, added = fields_of(record), {}
        for key, value in ("world", entry.world), ("episode", index.name(episode)):
            column = columns.get(key, key)
            if fields.get(column) in (None, ""):
                added[column] = value
        if isinstance(record, str) and not added and "\n" not in record:
            yield entry.world, episode, record.encode()
        else:
            yield entry.world, episode, spaced_json(fields | added).encode()
