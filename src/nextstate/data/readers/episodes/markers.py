"""The columns that mark episodes, their order and their endings, under any usual name."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from nextstate.core.log_line import LogLine
from nextstate.data.readers.column_map import ColumnMap
from nextstate.data.readers.columns import NONE
from nextstate.data.readers.episodes.jumps import SAMPLE_SIZE, Pair, States
from nextstate.data.readers.names import columns_for, normalized
from nextstate.data.readers.records import RECORD_NUMBER, Entries, Row
from nextstate.data.readers.values.scalars import (
    MIN_TIMESTAMP,
    TimeParser,
    as_flag,
    as_name,
    as_number,
    as_times,
    filled_cells,
    is_blank,
    is_id,
)
from nextstate.util.files import bad_json
from nextstate.util.generic import grouped

_ENDINGS = {
    "terminated": "done",
    "done": "done",
    "truncated": "truncated",
    "last": "truncated",
    "first": "truncated",
}
"""Each kind of flag, with the key of `--columns` that overrides it."""


class EpisodeMarkers:
    """Chooses its columns by a `sample` of rows. `columns` gains `episode`, `step` and `time`.

    `from_next_row` says that outcomes are taken from the following rows.
    """

    def __init__(self, sample: Sequence[Row], columns: ColumnMap, from_next_row: bool) -> None:
        self._sample, self._columns = sample, columns
        found, names = columns.found, columns.names
        self._choose("episode", lambda name: all(map(is_id, filled_cells(sample, name))))
        self._choose("step", self._counts_steps)
        self._choose("time", self._is_time)
        self.parse_step = self._time_parser(found.get("step", "step"))
        self._parse_time = self._time_parser(found.get("time", ""))
        self._groups = _group_columns(sample, columns, from_next_row)
        if RECORD_NUMBER in names:
            self._groups.append(RECORD_NUMBER)
        self._endings: dict[str, list[str]] = {kind: [] for kind in _ENDINGS}
        self.add_endings(names)
        self._done_is_terminal = bool(columns_for("terminated", [found.get("done", "")]))
        self.fills_down = _named_once(row.get(found.get("episode", "")) for row in sample)
        self.is_rlds = (
            from_next_row and "is_last" in names and ("is_first" in names or "is_terminal" in names)
        )
        """Whether an episode's last row holds only the state that it ended in."""
        self._last_episode: str | None = None
        self._first_groups: dict[tuple[str, str], str] = {}
        self._starts: Counter[str] = Counter()

    def roles(self) -> dict[str, str]:
        """The columns that are read besides our keys, each with what it is read for."""
        endings = (name for names in self._endings.values() for name in names)
        return dict.fromkeys(self._groups, "episodes") | dict.fromkeys(endings, "endings")

    def kinds(self) -> set[str]:
        """Which of `episode`, `group`, `step`, `time` and `done` the columns give."""
        kinds = self._columns.present().keys() & {"episode", "step", "done"}
        if len(set(map(str, filled_cells(self._sample, self._parse_time.column)))) > 1:
            kinds.add("time")
        if self._groups:
            kinds.add("group")
        if any(self._endings.values()):
            kinds.add("done")
        return kinds

    def add_endings(self, names: Collection[str]) -> None:
        """Take up any flags among some columns. A log may have them only where they are true."""
        found = self._columns.found
        unread = [name for name in names if name not in found.values()]
        for kind, key in _ENDINGS.items():
            if key not in self._columns.given:
                flags = [name for name in columns_for(kind, unread) if self._is_flag(name, key)]
                self._endings[kind] += flags
        if found.get("truncated") in names:
            self._endings["truncated"].append(found["truncated"])

    def mark(self, entry: LogLine, row: Row) -> None:
        """Give an entry its ending, its time and its group. Raises `ValueError`."""
        self._mark_ending(entry, row)
        if not is_blank(time := row.get(self._parse_time.column)):
            entry.time_order = self._parse_time(time)
        if self.fills_down:
            entry.episode = self._last_episode = entry.episode or self._last_episode
        group = "/".join(as_name(row.get(name)) or "" for name in self._groups)
        if entry.episode is not None:  # Each run may number its episodes afresh.
            key = entry.world, entry.episode
            if group and self._first_groups.setdefault(key, group) != group:
                entry.episode = f"{group}/{entry.episode}"
            return
        if self._endings["first"]:
            if self._flag("first", row):
                self._starts[group] += 1
            group = f"{group} episode {self._starts[group]}".strip()
        entry.episode_group = group or entry.episode_group

    def _mark_ending(self, entry: LogLine, row: Row) -> None:
        """`done` is for an ending that the world brings about, and `cut_off` for any other."""
        if entry.done is None:
            entry.done = self._flag("done", row)
        cut = self._flag("truncated", row) or _hit_time_limit(row)
        if self._endings["terminated"] or self._done_is_terminal:
            cut = cut or entry.done
            if self._endings["terminated"]:
                entry.done = self._flag("terminated", row)
            cut = cut and not entry.done
        last = self._flag("last", row)
        if last and self.is_rlds:
            entry.action = None
        if cut or (last and not entry.done):
            entry.cut_off = True

    def _flag(self, kind: str, row: Row) -> bool | None:
        flag = None
        for name in self._endings[kind]:
            flag = flag or as_flag(name, row.get(name))
        return flag

    def _choose(self, key: str, fits: Callable[[str], bool]) -> None:
        columns = self._columns
        if key in columns.given or key in columns.present():
            return
        for name in columns_for(key, columns.unread()):
            if filled_cells(self._sample, name) and fits(name):
                columns.found[key] = name
                return

    def _time_parser(self, name: str) -> TimeParser:
        return TimeParser(name, filled_cells(self._sample, name))

    def _is_flag(self, name: str, key: str) -> bool:
        """A `timeout` may be a number of seconds, even 1, and a `terminal` a device."""
        cells = [row.get(name) for row in self._sample]
        if key == "truncated" and all(as_name(cell) in ("1", "1.0") for cell in cells):
            return False
        try:
            for cell in cells:
                as_flag(name, cell)
        except ValueError:
            return False
        return True

    def _counts_steps(self, name: str) -> bool:
        """A `t` may be in seconds, and a `turn` may say whose it is or span several steps."""
        numbers = as_times(name, filled_cells(self._sample, name))
        if numbers is None:
            return False
        if normalized(name) == "turn":
            episode = self._columns.present().get("episode", "")
            turns = {(as_name(row.get(episode)), as_name(row.get(name))) for row in self._sample}
            return len(turns) == len(numbers) if episode else len(turns) > 2
        return normalized(name) != "t" or all(number.is_integer() for number in numbers)

    def _is_time(self, name: str) -> bool:
        """A small `time` may be a duration or a countdown."""
        numbers = as_times(name, filled_cells(self._sample, name))
        if numbers is None:
            return False
        cells = zip(numbers, filled_cells(self._sample, name), strict=True)
        absolute = all(number >= MIN_TIMESTAMP or ":" in str(cell) for number, cell in cells)
        return absolute or normalized(name) != "time"


def move_rlds_endings(path: Path, entries: Entries) -> Entries:
    """RLDS says that an episode is over in the row after its last step. Say it in that step."""
    previous = None
    for line, record, entry in entries:
        if previous:
            _, _, step = previous
            if entry.action is None and entry.done:
                if not _comes_right_after(entry, step):
                    cause = "the episode's last row must come just after its last step"
                    raise bad_json(path, line, f"{cause}. Sort the rows")
                step.done = True
            yield previous
        previous = line, record, entry
    if previous:
        yield previous


def _comes_right_after(entry: LogLine, step: LogLine) -> bool:
    if None not in (step.step, entry.step) and entry.step != step.step + 1:
        return False
    return (step.episode, step.episode_group) == (entry.episode, entry.episode_group)


def _hit_time_limit(row: Row) -> bool:
    """As Gym before 0.26 and Stable-Baselines3 mark it."""
    for name in ("info", "infos"):
        info = row.get(name)
        if isinstance(info, dict) and info.get("TimeLimit.truncated") is True:
            return True
    return False


def _named_once(cells: Iterable[object]) -> bool:
    """Whether only each episode's first row names it, as with a spreadsheet's merged cells."""
    names = [as_name(cell) for cell in cells]
    given = list(filter(None, names))
    return names[0] is not None and len(set(given)) == len(given) < len(names)


def _group_columns(sample: Sequence[Row], columns: ColumnMap, from_next_row: bool) -> list[str]:
    """Those that name a group of episodes, such as a run or one of many environments."""
    if "group" in columns.given:
        return [columns.found["group"]] if "group" in columns.found else []
    if columns.given.get("episode") == NONE:
        return []
    named = "episode" in columns.present()
    candidates = columns_for("run", columns.unread())
    if from_next_row or not named:
        candidates += columns_for("session", columns.unread())
    groups = []
    for name in candidates:
        values = filled_cells(sample, name)
        if not (values and all(map(is_id, values))):
            continue
        # An id that no two rows share is the step's own, unless outcomes depend on it.
        matters = len(set(values)) < len(values) or (from_next_row and not named)
        if matters and not _episodes_span(name, sample, columns.present()):
            groups.append(name)
    return groups


def _episodes_span(name: str, sample: Sequence[Row], present: dict[str, str]) -> bool:
    """Whether episodes go on where a column changes, as when workers take turns at one."""
    episode = [present[key] for key in ("world", "episode") if key in present]
    labels = [as_name(row.get(name)) for row in sample]
    pairs = _neighbours(sample, episode)
    across = [(a, b) for a, b in pairs if labels[a] != labels[b]][:SAMPLE_SIZE]
    if not across:
        return False
    within = _neighbours(sample, [*episode, name])[:SAMPLE_SIZE]
    state = present.get("state") or present.get("observation", "")
    states = States(lambda row: sample[row].get(state), starts=[])
    if "episode" in present and _counts_rows(present.get("step", ""), sample, episode):
        return states.verdict(across, within, labels.__getitem__) != "jump"
    if 2 * len(across) < min(len(pairs), SAMPLE_SIZE):
        return False
    distant = [(a, (a + len(sample) // 2) % len(sample)) for a, _ in across]
    return states.further_apart(distant, across) and not states.further_apart(across, within)


def _counts_rows(step: str, sample: Sequence[Row], episode: list[str]) -> bool:
    """Whether a column counts the rows of each episode by one, from 0 or 1."""
    try:
        steps = [
            sorted(as_number(step, sample[row].get(step)) for row in rows)
            for rows in _grouped(sample, episode)
        ]
    except ValueError:
        return False
    return all(own[0] <= 1 and all(b - a == 1 for a, b in pairwise(own)) for own in steps)


def _neighbours(sample: Sequence[Row], names: list[str]) -> list[Pair]:
    """Each row with the next one that has the same values in some columns."""
    return sorted(pair for rows in _grouped(sample, names) for pair in pairwise(rows))


def _grouped(sample: Sequence[Row], names: list[str]) -> list[list[int]]:
    cells = [tuple(as_name(row.get(name)) for name in names) for row in sample]
    return list(grouped(range(len(sample)), cells.__getitem__).values())
