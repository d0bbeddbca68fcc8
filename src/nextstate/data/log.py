"""A log's rows, in a temporary file under our own keys."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from io import BufferedRandom
from itertools import compress, count, islice
from pathlib import Path
from typing import cast

import msgspec

from nextstate.core.json_values import check_levels, encode, encode_sorted
from nextstate.core.log_line import decode_line
from nextstate.core.tasks import TaskName
from nextstate.core.tools.criteria import Judging
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling, Repeats
from nextstate.data.origins import write_origins
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.readers.episodes.index import RowError
from nextstate.data.readers.episodes.linking import Linker
from nextstate.data.readers.episodes.rows import Exchange, Histories, RowReader
from nextstate.data.readers.opening import open_reader
from nextstate.data.readers.parser import OwnLines
from nextstate.data.readers.records import Entries, Reader, Records
from nextstate.data.readers.shapes import check_ignored, check_unordered, choose_shape
from nextstate.data.store import RowKey, Store, temporary_file
from nextstate.data.tool_log import ToolLog, choose_judging
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, replacing
from nextstate.util.parallel import rare_collection
from nextstate.util.terminal import tell

MAX_WORLDS = 10_000
_ROWS_COMPARED = 300


class Log(Store):
    """Rows by world and id. Without `records`, `path` is a folder of traces.

    A `verbatim` log is taken as it was written, as is a run's own, which is given its `shapes`
    and its `judging`.
    A `lax` one ignores those of the layout's columns and unordered keys that it lacks. A run's own
    log and a `lax` one print no warnings.
    """

    def __init__(
        self,
        path: Path,
        records: Records | None,
        layout: Layout = AS_IT_IS,
        shapes: Mapping[str, str] | None = None,
        judging: Mapping[str, Judging] | None = None,
        *,
        lax: bool = False,
        verbatim: bool = False,
    ) -> None:
        self.path, self.layout = path, layout
        self._worlds: dict[str, RowReader] = {}
        self._recent: tuple[str, int, Transition] | None = None
        self._random: dict[str, bool] = {}
        quiet = lax or shapes is not None
        parser: Reader
        if verbatim or shapes is not None:
            parser = OwnLines(path, records or iter(()))
        else:
            parser = open_reader(path, records, layout.columns, lax)
        if not quiet:
            parser.explain()
        self._implied, self.warnings = parser.implied, parser.warnings
        """What a reader of any figure must know about how the log was read."""
        with temporary_file(self) as self._file, rare_collection():
            self._add(parser.entries())
        self.indexes = {name: world.index for name, world in self._worlds.items()}
        """How each world's lines join up."""
        for name, world in self._worlds.items():
            try:
                world.index.set_shape((shapes or {}).get(name) or choose_shape(world, layout))
                Linker(world.index, world.entry, parser.columns).run()
                parser.check_links(name, world.index, world.entry)
            except RowError as error:
                raise bad_json(path, world.index.lines[error.position], error) from None
        self.shapes = {name: self.shape(name) for name in self.games()}
        self.judging = dict(judging or {}) if shapes is not None else self._choose_judging()
        self.tools = {name: [*layout.tools] for name in self.shapes if layout.tools} or parser.tools
        self.names_worlds, self.task_ids = parser.names_worlds, parser.task_ids
        self._tools = {name: ToolLog(self._worlds[name], own) for name, own in self.judging.items()}
        if not quiet:
            if len(self):
                check_unordered(path, self, layout)
                check_ignored(path, self, layout)
            self._report()

    def __len__(self) -> int:
        return sum(index.judged.count(1) for index in self.indexes.values())

    def games(self) -> list[str]:
        return sorted(name for name, index in self.indexes.items() if 1 in index.judged)

    def shape(self, world: str) -> str:
        return self.indexes[world].shape

    def ids(self, world: str) -> Iterator[int]:
        """A line that only ends an episode has an id too, but is not among them."""
        index = self.indexes[world]
        return compress(index.ids or count(), index.judged)

    def paths(self, world: str) -> Iterator[list[int]]:
        """The ids of each episode in order, or of its parts if its steps don't all join up."""
        index = self.indexes[world]
        if not index.ids:
            return index.paths()
        ids = list(index.ids)
        return ([ids[position] for position in path] for path in index.paths())

    def episodes(self, world: str) -> dict[int, list[int]]:
        """The ids of each episode's rows, by its number in the world's index."""
        index = self.indexes[world]
        episodes = defaultdict(list)
        numbers = compress(index.episodes, index.judged)
        for episode, row_id in zip(numbers, self.ids(world), strict=True):
            episodes[episode].append(row_id)
        return episodes

    def get(self, world: str, row_id: int) -> Transition | None:
        recent = self._recent
        if recent and recent[1] == row_id and recent[0] == world:
            return recent[2]
        reader = self._worlds.get(world)
        if reader is None:
            return None
        index = reader.index
        position = index.ids.get(row_id, -1) if index.ids else row_id
        if not (0 <= position < len(index.judged) and index.judged[position]):
            return None
        row = reader.row(position, row_id)
        if self._tools and (tools := self._tools.get(world)):
            criteria = tools.criteria(position, row.action, row.criteria)
            row = msgspec.structs.replace(row, criteria=criteria)
        self._recent = world, row_id, row
        return row

    def bare_rows(self, world: str, ids: Iterable[int]) -> Iterator[Transition]:
        """Rows that are not to be judged. Finding a trace's criteria takes most of its reading."""
        reader = self._worlds[world]
        positions = reader.index.ids
        return (reader.row(positions[row_id] if positions else row_id, row_id) for row_id in ids)

    def exchanges(self, world: str) -> Iterator[tuple[int, Exchange]]:
        """Each row's id, with its action and its reply. It is quicker than reading the rows."""
        reader = self._worlds[world]
        positions = compress(count(), reader.index.judged)
        return zip(self.ids(world), map(reader.exchange, positions), strict=True)

    def ceiling(self, keys: Iterable[RowKey], task: TaskName = "full") -> Ceiling:
        return Repeats(self.__getitem__, keys, task).settle()[0]

    def is_random(self, world: str) -> bool:
        if world not in self._random:
            self._random[world] = self.format(world).has_state and self._shows_chance(world)
        return self._random[world]

    def write_origins(self, folder: Path, keys: Iterable[RowKey]) -> None:
        write_origins(folder, self, keys)

    def digest(self, keys: Iterable[RowKey] | None = None) -> str:
        if keys is None:
            return self._whole_digest
        rows = (msgspec.structs.replace(self[key], episode="") for key in keys)
        hashes = (hashlib.sha256(encode_sorted(row.format.store(row))).digest() for row in rows)
        return f"{sum(map(int.from_bytes, hashes)) % 2**256:064x}"

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file, 2**20)

    @cached_property
    def _whole_digest(self) -> str:
        """Times and other names for endings and episodes count only where they change a row."""
        implied = self._implied
        marked = implied or any(index.marked for index in self.indexes.values())
        if marked and not ("done" in implied and any(row.after.done for row in self)):
            with suppress(NextstateError):
                plain = Log(self.path, self._unmarked(), shapes=self.shapes)
                if all(_same_rows(self, plain, world) for world in self._worlds):
                    return plain.digest()
        self._file.seek(0)
        return hashlib.file_digest(cast(BufferedRandom, self._file), "sha256").hexdigest()

    def _shows_chance(self, world: str) -> bool:
        """All rows are compared only if their hashes, or the first rows, show a conflict."""
        keys = ((world, row_id) for row_id in self.ids(world))
        first = ((world, row_id) for row_id in islice(self.ids(world), _ROWS_COMPARED))
        suspect = self.indexes[world].may_conflict() or self.ceiling(first).conflicting > 0
        return suspect and Repeats(self.__getitem__, keys).settle()[1] is True

    def _choose_judging(self) -> dict[str, Judging]:
        """Without flags, rows that have criteria keep them."""
        chosen = {}
        for name in self.games():
            asked, reader = self.layout.judging, self._worlds[name]
            if asked == Judging() and (own := reader.entry(0).criteria):
                asked = msgspec.convert(own, Judging)
            if judging := choose_judging(name, reader, asked):
                chosen[name] = judging
        return chosen

    def _unmarked(self) -> Records:
        keys = ["episode_group", "time_order", "cut_off", *self._implied]
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            yield number, encode(msgspec.structs.replace(decode_line(line), **dict.fromkeys(keys)))

    def _add(self, entries: Entries) -> None:
        offset, histories = 0, Histories()
        write, worlds = self._file.write, self._worlds
        unmarked = self.layout.judging.judge == "state"  # A mark would change the rows' digest.
        for line, _, entry in entries:
            if unmarked:
                entry.error = None
            try:
                world = worlds.get(entry.world)
                if world is None:
                    if len(worlds) == MAX_WORLDS:
                        raise ValueError(f"a log may have at most {MAX_WORLDS:,} worlds")
                    world = worlds[entry.world] = RowReader(self._file, histories)
                text = world.index.add(entry, line, offset)
                check_levels(text, spare=1)
            except (ValueError, OverflowError, RecursionError) as error:
                raise bad_json(self.path, line, error) from None
            offset += write(text + b"\n")

    def _report(self) -> None:
        indexes = self.indexes.values()
        if broken := sorted(index.lines[at] for index in indexes for at in index.broken):
            more = f", nor do {len(broken) - 1:,} other rows" if len(broken) > 1 else ""
            self.warnings.append(
                f"{self.path}, line {broken[0]}: the row does not begin where the step "
                f"before it in its episode ended{more}. A step may be missing, or the state may "
                "not be the `next_state` of that step. Each row is judged as it stands."
            )
        for warning in self.warnings:
            tell(f"Warning: {warning}")
        if last := sum(index.judged.count(0) for index in indexes):
            tell(f"Note: rows of {self.path} that no state follows are not judged: {last:,}.")


def _same_rows(log: Log, unmarked: Log, world: str) -> bool:
    one, other = log.indexes[world], unmarked.indexes[world]
    linked_alike = one.has_all_outcomes() or one.after == other.after
    return linked_alike and one.judged == other.judged and not one.done_counts_truncation
