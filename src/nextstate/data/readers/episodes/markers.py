"""Where episodes end and how their steps follow each other, from columns under any usual name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from nextstate.core.log_line import LogLine
from nextstate.data.readers.columns import NONE, called, names_in, word
from nextstate.data.readers.episodes.jumps import SAMPLE_SIZE, Pair, States
from nextstate.data.readers.unrolling import SOURCE
from nextstate.data.readers.values.scalars import LEAST_TIME, TimeParser, as_flag, as_name, is_blank

_ENDINGS = ("terminated", "done", "truncated", "last", "first")
_INFO = ("info", "infos")


class EpisodeMarkers:
    """Chooses its columns by a `sample` of rows. `found` gains `episode`, `step` and `time`.

    An episode may lie in a `group`: a run, a session or one of several environments, which can hold
    many. `from_next_row` says that outcomes are taken from the following rows.
    """

    def __init__(
        self,
        sample: Sequence[Mapping[str, Any]],
        found: dict[str, str],
        given: Mapping[str, str],
        from_next_row: bool,
    ) -> None:
        self._sample, self._found, self._given = sample, found, given
        self._names = names = names_in(sample)
        self._choose("episode", lambda name: all(map(_is_id, self._values(name))))
        self._choose("step", self._counts_steps)
        self._choose("time", self._is_time)
        self.steps, self._times = (
            TimeParser(name, self._values(name))
            for name in (found.get("step", "step"), found.get("time", ""))
        )
        named = found.get("episode") in names
        kinds = ["run", "session"] if from_next_row or not named else ["run"]
        groups = [name for kind in kinds for name in called(kind, self._free())]
        self.groups = [
            name
            for name in groups
            if given.get("episode") != NONE and self._is_group(name, from_next_row and not named)
        ]
        if "group" in given:
            self.groups = [found["group"]] if "group" in found else []
        if SOURCE in names:
            self.groups.append(SOURCE)
        self.endings: dict[str, list[str]] = {kind: [] for kind in _ENDINGS}
        self.notice(names)
        self._done_is_terminal = bool(called("terminated", [found.get("done", "")]))
        self.fills_down = _named_once(row.get(found.get("episode", "")) for row in sample)
        self._last_episode: str | None = None
        self._first_groups: dict[tuple[str, str], str] = {}
        self._starts: Counter[str] = Counter()
        self.rlds = (
            from_next_row and "is_last" in names and bool({"is_first", "is_terminal"} & {*names})
        )
        """Whether an episode's last row holds only the state that it ended in, as in RLDS."""

    def roles(self) -> dict[str, str]:
        """The columns that are read besides those in `found`, each with what it is read for."""
        endings = (name for names in self.endings.values() for name in names)
        return dict.fromkeys(self.groups, "episodes") | dict.fromkeys(endings, "endings")

    def kinds(self) -> set[str]:
        """Which of `episode`, `group`, `step`, `time` and `done` the columns give."""
        kinds = {key for key in ("episode", "step", "done") if self._found.get(key) in self._names}
        if len(set(map(str, self._values(self._times.column)))) > 1:
            kinds.add("time")
        if self.groups:
            kinds.add("group")
        if self.has_ending():
            kinds.add("done")
        return kinds

    def has_ending(self) -> bool:
        """Whether a column besides `done` shows where episodes end."""
        return any(self.endings.values())

    def notice(self, names: Iterable[str]) -> None:
        """Take up more columns of endings. A log may have them only where they are true."""
        free = [name for name in names if name not in self._found.values()]
        for kind in _ENDINGS:
            key = "done" if kind in ("terminated", "done") else "truncated"
            if key not in self._given:
                self.endings[kind] += [
                    name for name in called(kind, free) if self._is_flag(name, key)
                ]
        if (truncated := self._found.get("truncated", "")) in names:
            self.endings["truncated"].append(truncated)

    def mark(self, entry: LogLine, row: Mapping[str, Any]) -> None:
        """Give an entry its ending, its time and its group. Raises `ValueError`."""
        self._end(entry, row)
        if not is_blank(time := row.get(self._times.column)):
            entry.time_order = self._times(time)
        if self.fills_down:
            entry.episode = self._last_episode = entry.episode or self._last_episode
        group = "/".join(as_name(row.get(name)) or "" for name in self.groups)
        if entry.episode is not None:  # Each run may number its episodes afresh.
            key = entry.world, entry.episode
            if group and self._first_groups.setdefault(key, group) != group:
                entry.episode = f"{group}/{entry.episode}"
            return
        if self.endings["first"]:
            self._starts[group] += bool(self._flag("first", row))
            group = f"{group} episode {self._starts[group]}".strip()
        entry.episode_group = group or entry.episode_group

    def _end(self, entry: LogLine, row: Mapping[str, Any]) -> None:
        """`done` is for an ending that the world brings about, and `cut_off` for any other."""
        if entry.done is None:
            entry.done = self._flag("done", row)
        cut = self._flag("truncated", row)
        for name in _INFO:  # Where Gym before 0.26 and Stable-Baselines3 have it.
            info = row.get(name)
            cut = cut or (isinstance(info, dict) and info.get("TimeLimit.truncated") is True)
        if self.endings["terminated"] or self._done_is_terminal:
            cut = cut or entry.done
            if self.endings["terminated"]:
                entry.done = self._flag("terminated", row)
            cut = cut and not entry.done
        last = self._flag("last", row)
        if last and self.rlds:
            entry.action = None
        if cut or (last and not entry.done):
            entry.cut_off = True

    def _flag(self, kind: str, row: Mapping[str, Any]) -> bool | None:
        flag = None
        for name in self.endings[kind]:
            flag = flag or as_flag(name, row.get(name))
        return flag

    def _choose(self, key: str, fits: Callable[[str], bool]) -> None:
        if key not in self._given and self._found.get(key) not in self._names:
            fitting = (n for n in called(key, self._free()) if self._values(n) and fits(n))
            if name := next(fitting, None):
                self._found[key] = name

    def _free(self) -> list[str]:
        return [name for name in self._names if name not in self._found.values()]

    def _values(self, name: str) -> list[Any]:
        return [row[name] for row in self._sample if not is_blank(row.get(name))]

    def _reads_as(self, read: Callable[[Any], object], name: str) -> bool:
        try:
            for value in self._values(name):
                read(value)
        except ValueError:
            return False
        return True

    def _is_flag(self, name: str, key: str) -> bool:
        """A `timeout` may be a number of seconds, even 1, and a `terminal` a device."""
        if key == "truncated" and all(as_name(r.get(name)) in ("1", "1.0") for r in self._sample):
            return False
        return self._reads_as(lambda value: as_flag(name, value), name)

    def _counts_steps(self, name: str) -> bool:
        """A `t` may be in seconds, and a `turn` may say whose it is or span several steps."""
        read = TimeParser(name, values := self._values(name))
        if not self._reads_as(read, name):
            return False
        if word(name) == "turn":
            episode = self._found.get("episode", "")
            turns = {(as_name(row.get(episode)), as_name(row.get(name))) for row in self._sample}
            return len(turns) == len(values) if episode in self._names else len(turns) > 2
        return word(name) != "t" or all(read(value).is_integer() for value in values)

    def _is_time(self, name: str) -> bool:
        """A small `time` may be a duration or a countdown."""
        read = TimeParser(name, values := self._values(name))
        if not self._reads_as(read, name):
            return False
        return word(name) != "time" or all(read(v) >= LEAST_TIME or ":" in str(v) for v in values)

    def _is_group(self, name: str, needed: bool) -> bool:
        """Unless it is `needed`, an id that no two rows share is taken to be the step's own."""
        values = self._values(name)
        if not (values and all(map(_is_id, values))):
            return False
        return (needed or len(set(values)) < len(values)) and not self._episodes_span(name)

    def _episodes_span(self, name: str) -> bool:
        """Whether episodes go on where a column changes, as when workers take turns at one."""
        sample, found = self._sample, self._found
        keys = [found.get("world", ""), found.get("episode", "")]
        labels = [as_name(row.get(name)) for row in sample]
        pairs = _neighbours(sample, keys)
        across = [(a, b) for a, b in pairs if labels[a] != labels[b]][:SAMPLE_SIZE]
        if not across:
            return False
        within = _neighbours(sample, [*keys, name])[:SAMPLE_SIZE]
        state = found.get("state" if found.get("state") in self._names else "observation", "")
        states = States(lambda row: sample[row].get(state), [])
        if found.get("episode") in self._names and self._steps_are_consecutive(keys):
            return states.verdict(across, within, labels.__getitem__) != "jump"
        if 2 * len(across) < min(len(pairs), SAMPLE_SIZE):
            return False
        distant = [(a, (a + len(sample) // 2) % len(sample)) for a, _ in across]
        return states.further_apart(distant, across) and not states.further_apart(across, within)

    def _steps_are_consecutive(self, keys: list[str]) -> bool:
        """Whether `step` counts the rows of each episode by one, from 0 or 1."""
        steps = defaultdict(list)
        for row in self._sample:
            try:
                steps[_key(row, keys)].append(self.steps(row.get(self.steps.column)))
            except ValueError:
                return False
        return all(
            min(own) <= 1 and all(b - a == 1 for a, b in pairwise(sorted(own)))
            for own in steps.values()
        )


def _key(row: Mapping[str, object], names: list[str]) -> tuple[str | None, ...]:
    return tuple(as_name(row.get(name)) for name in names)


def _neighbours(rows: Sequence[Mapping[str, object]], names: list[str]) -> list[Pair]:
    """Each row with the next one that has the same values in some columns."""
    last: dict[tuple[str | None, ...], int] = {}
    pairs = []
    for position, row in enumerate(rows):
        key = _key(row, names)
        if key in last:
            pairs.append((last[key], position))
        last[key] = position
    return pairs


def _is_id(value: Any) -> bool:
    return not isinstance(value, dict | list | bool)


def _named_once(cells: Iterable[Any]) -> bool:
    """Whether only each episode's first row names it, as with a spreadsheet's merged cells."""
    names = [as_name(cell) for cell in cells]
    given = list(filter(None, names))
    return names[0] is not None and len(set(given)) == len(given) < len(names)
