"""A log's rows, parked in a temporary file, so that any number can be sampled and found."""

import hashlib
import shutil
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress, count
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from nextstate.core.answers.literals import nested
from nextstate.core.formats.registry import get_format, kind_of, shape_name
from nextstate.core.json_values import check_levels, encode, encode_sorted
from nextstate.core.log_line import LogLine, entry_of, row_of
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling, ceiling
from nextstate.data.origins import write_origins
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.readers.episodes.histories import Histories, as_text
from nextstate.data.readers.episodes.index import EpisodeIndex
from nextstate.data.readers.episodes.ordering import RowError
from nextstate.data.readers.parser import Reading, Records
from nextstate.data.readers.pipeline import read_entries, stored_entries
from nextstate.data.store import RowKey, Store, no_room
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files import bad_json, replacing
from nextstate.util.parallel import rare_collection
from nextstate.util.terminal import tell

MAX_WORLDS = 10_000

_TEXTS = str, type(None)
_decode = msgspec.json.Decoder(LogLine).decode


class Log(Store):
    """Rows by world and id.

    A log of a run's own is given its `shapes`, and like any `verbatim` one is taken as it was
    written. Nothing is said of it, or of a `lax` one, which also passes over any of the layout's
    columns and unordered keys that it lacks.
    """

    def __init__(
        self,
        path: Path,
        records: Records,
        layout: Layout = AS_IT_IS,
        shapes: Mapping[str, str] | None = None,
        *,
        lax: bool = False,
        verbatim: bool = False,
    ) -> None:
        self.path, self.layout = path, layout
        self.sheets: dict[str, EpisodeIndex] = {}
        self._reading = reading = Reading()
        self.warnings = reading.warnings
        """What a reader of any figure must know about how the log was read."""
        self._histories = Histories()
        self._task_rows: dict[EpisodeIndex, array[int]] = {}
        """For each row, the earlier row in which to look for its task, or -1."""
        self._recent: tuple[EpisodeIndex, int, Transition] | None = None
        self._ending: tuple[EpisodeIndex | None, int, tuple[Any, Any]] = None, 0, (None, None)
        quiet = lax or shapes is not None
        if verbatim or shapes is not None:
            entries = stored_entries(path, records)
        else:
            entries = read_entries(
                path, records, layout.columns, lax=lax, quiet=quiet, reading=reading
            )
        try:
            self._file = TemporaryFile(buffering=2**16)  # noqa: SIM115
            weakref.finalize(self, _discard, self._file)
            with rare_collection():
                self._park(entries)
        except OSError as error:
            raise no_room(error.strerror or error) from None
        for name, sheet in self.sheets.items():
            try:
                shape = (shapes or {}).get(name) or self._shape(sheet)
                sheet.link(shape, partial(self._entry, sheet), reading.columns)
                reading.check_links(name, sheet, partial(self._entry, sheet))
            except RowError as fault:
                raise bad_json(path, sheet.lines[fault.position], fault) from None
        self.shapes = {name: self.sheets[name].shape for name in self.games()}
        if not quiet:
            self._check_unordered()
            self._report()

    def __len__(self) -> int:
        return sum(sheet.judged.count(1) for sheet in self.sheets.values())

    def games(self) -> list[str]:
        """The worlds that have rows, in alphabetical order."""
        return sorted(name for name, sheet in self.sheets.items() if 1 in sheet.judged)

    def ids(self, game: str) -> Iterator[int]:
        """A world's ids. A row that only ends an episode has one too, but is not among them."""
        sheet = self.sheets[game]
        return compress(sheet.ids or count(), sheet.judged)

    def paths(self, game: str) -> Iterator[list[int]]:
        """The ids of each episode in order, or of its parts if its steps don't all join up."""
        sheet = self.sheets[game]
        numbers = list(sheet.ids)
        return ([numbers[at] for at in path] if numbers else path for path in sheet.paths())

    def episodes(self, world: str) -> dict[int, list[int]]:
        """The ids of each episode's rows, by its number in the world's index."""
        index = self.sheets[world]
        episodes = defaultdict(list)
        numbers = compress(index.episodes, index.judged)
        for episode, row_id in zip(numbers, self.ids(world), strict=True):
            episodes[episode].append(row_id)
        return episodes

    def line(self, game: str, state_id: int) -> int:
        """Where a row is in the file."""
        sheet = self.sheets[game]
        return sheet.lines[sheet.ids.get(state_id, state_id)]

    def get(self, game: str, state_id: int) -> Transition | None:
        """A row, if it is there."""
        if (sheet := self.sheets.get(game)) is None:
            return None
        position = sheet.ids.get(state_id, -1) if sheet.ids else state_id
        if (recent := self._recent) and recent[1] == position and recent[0] is sheet:
            return recent[2]
        if not (0 <= position < len(sheet.judged) and sheet.judged[position]):
            return None
        entry = self._entry(sheet, position)
        entry.shape, entry.state_id = sheet.shape, state_id
        entry.episode = entry.episode or sheet.name(sheet.episodes[position])
        if sheet.shape == "text":
            self._recall(sheet, position, entry)
        elif entry.next_state is None:
            following = self._entry(sheet, sheet.after[position])
            entry.next_state = following.state
            entry.next_observation = entry.next_observation or following.observation
        if not (type(entry.observation) in _TEXTS and type(entry.next_observation) in _TEXTS):
            entry.observation, entry.next_observation = map(
                as_text, (entry.observation, entry.next_observation)
            )
        if entry.task is None and sheet.before[position] >= 0 and sheet.has_tasks:
            entry.task = self._task(sheet, position)
        if entry.cut_off and sheet.done_counts_truncation:
            entry.done = False  # No simulator can know of a time limit.
        row = row_of(entry)
        self._recent = sheet, position, row
        return row

    def shape(self, world: str) -> str:
        return self.sheets[world].shape

    def ceiling(self, keys: Iterable[RowKey], task: TaskName = "full") -> Ceiling:
        return ceiling(keys, self.__getitem__, task)

    def write_origins(self, folder: Path, keys: Iterable[RowKey]) -> None:
        write_origins(folder, self, keys)

    def digest(self, keys: Iterable[RowKey] | None = None) -> str:
        """A hash of some rows' content, or of the whole log, however it was saved."""
        if keys is None:
            return self._whole_digest
        rows = (msgspec.structs.replace(self[key], episode="") for key in keys)
        hashes = (hashlib.sha256(encode_sorted(entry_of(row))).digest() for row in rows)
        return f"{sum(map(int.from_bytes, hashes)) % 2**256:064x}"

    def write(self, path: Path) -> None:
        """The whole log, under our keys."""
        with replacing(path) as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file, 2**20)

    @cached_property
    def _whole_digest(self) -> str:
        """Times and other names for endings and episodes count only where they change a row."""
        implied = self._reading.implied
        marked = implied or any(sheet.marked for sheet in self.sheets.values())
        if marked and not ("done" in implied and any(row.after.done for row in self)):
            with suppress(NextstateError):
                plain = Log(self.path, self._unmarked(), shapes=self.shapes)
                if all(_same_rows(own, plain.sheets[name]) for name, own in self.sheets.items()):
                    return plain.digest()
        file: Any = self._file
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()

    def _unmarked(self) -> Records:
        keys = ["episode_group", "time_order", "cut_off", *self._reading.implied]
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            yield number, encode(msgspec.structs.replace(_decode(line), **dict.fromkeys(keys)))

    def _check_unordered(self) -> None:
        """Refuse an unordered key under which no state has a list."""
        worlds = [name for name, shape in self.shapes.items() if kind_of(shape) == "json"]
        in_shape = (self.layout.shape or "").partition(":")[2].split(",")
        wanted = {*self.layout.unordered, *in_shape} - {""}
        lists: set[str] = set()
        rows = (self[name, number] for name in worlds for number in self.ids(name))
        for row in rows if wanted else ():
            for item in nested([row.before.state, row.after.state]):
                if type(item) is dict:
                    lists.update(key for key, value in item.items() if type(value) is list)
            if wanted <= lists:
                return
        for key in sorted(wanted - lists) if self.shapes and self.layout.shape != "text" else ():
            hint = f" {unknown('key', key, sorted(lists))}" if lists else ""
            raise NextstateError(f"--unordered: no state of {self.path} has a list {key!r}.{hint}")

    def _park(self, entries: Iterable[tuple[int, Any, LogLine]]) -> None:
        offset, write, sheets = 0, self._file.write, self.sheets
        for line, _, entry in entries:
            try:
                if (sheet := sheets.get(entry.world)) is None:
                    if len(sheets) == MAX_WORLDS:
                        raise ValueError(f"a log may have at most {MAX_WORLDS:,} worlds")
                    sheet = sheets[entry.world] = EpisodeIndex()
                if entry.history is not None:
                    get_format("text").check_state(entry.history)  # type: ignore[attr-defined]
                sheet.add(entry, line, offset)
                text = encode(entry)
                check_levels(text, spare=1)
            except (ValueError, OverflowError, RecursionError) as error:
                raise bad_json(self.path, line, error) from None
            offset += write(text + b"\n")
        self._file.flush()

    def _shape(self, sheet: EpisodeIndex) -> str:
        guess, wanted = sheet.guess(), self.layout.shape
        shape = shape_name(wanted or guess, self.layout.unordered + self.layout.learned_unordered)
        if shape == "facts" and not sheet.lists_of_text():
            for position in range(len(sheet.offsets)):
                entry = self._entry(sheet, position)
                for state in (s for s in (entry.state, entry.next_state) if s is not None):
                    if not (isinstance(state, list) and all(isinstance(s, str) for s in state)):
                        raise RowError(position, f"facts are a list of strings, not {state!r:.60}")
        first = self._entry(sheet, 0)
        if shape != "text" and guess == "text":
            raise RowError(0, f"the shape {shape} needs `state`: give --columns state=NAME")
        if shape == "text" and first.observation is first.next_observation is None:
            raise RowError(0, "the shape text needs `observation` or `next_observation`")
        if shape == "text" and not wanted and not isinstance(first.observation, str | None):
            raise RowError(
                0,
                "`observation` is not text. If it is the state, give --columns state=observation"
                f"{',next_state=next_observation' * (first.next_observation is not None)}. To "
                "judge it as text, give --shape text",
            )
        return shape

    def _entry(self, sheet: EpisodeIndex, position: int) -> LogLine:
        entry, (own, at, ending) = self._line(sheet, position), self._ending
        if entry.goes_on and position:
            if at != position - 1 or own is not sheet:
                ending = attrgetter("next_state", "next_observation")(
                    self._line(sheet, position - 1)
                )
            entry.state, entry.observation = ending
        self._ending = sheet, position, (entry.next_state, entry.next_observation)
        return entry

    def _line(self, sheet: EpisodeIndex, position: int) -> LogLine:
        self._file.seek(sheet.offsets[position])
        entry: LogLine = _decode(self._file.readline())
        return entry

    def _task(self, sheet: EpisodeIndex, position: int) -> str | None:
        """A task that is written once holds for the rest of its episode."""
        if sheet not in self._task_rows:
            self._task_rows[sheet] = array("i", sheet.before)
        rows, passed = self._task_rows[sheet], [position]
        task = None
        while (at := rows[passed[-1]]) >= 0 and not (task := self._line(sheet, at).task):
            passed.append(at)
        for each in passed:
            rows[each] = at
        return str(task) if task else None

    def _recall(self, sheet: EpisodeIndex, position: int, entry: LogLine) -> None:
        """Give a row of text its reply, and the episode so far."""
        if entry.next_observation is None:
            entry.next_observation = self._entry(sheet, sheet.after[position]).observation
        if entry.history:
            return
        entry.history = self._histories.before(
            sheet, position, lambda at: entry if at == position else self._entry(sheet, at)
        )
        entry.observation = entry.history[-1]["observation"]

    def _report(self) -> None:
        sheets = self.sheets.values()
        if broken := sorted(sheet.lines[at] for sheet in sheets for at in sheet.broken):
            more = f", nor do {len(broken) - 1:,} other rows" * (len(broken) > 1)
            self.warnings.append(
                f"{self.path}, line {broken[0]}: the row does not begin where the step "
                f"before it in its episode ended{more}. A step may be missing, or the state may "
                "not be the `next_state` of that step. Each row is judged as it stands."
            )
        for warning in self.warnings:
            tell(f"Warning: {warning}")
        if last := sum(sheet.judged.count(0) for sheet in sheets):
            tell(f"Note: rows of {self.path} that no state follows are not judged: {last:,}.")


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing tries again to write what found no room.
        file.close()


def _same_rows(one: EpisodeIndex, other: EpisodeIndex) -> bool:
    linked_alike = one.has_all_outcomes() or one.after == other.after
    return linked_alike and one.judged == other.judged and not one.done_counts_truncation
