"""Where episodes end and how their steps follow each other, from columns under any usual name."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from nextstate.core.log_line import LogLine
from nextstate.data.readers.columns import NONE, called, names_in, word
from nextstate.data.readers.unrolling import SOURCE
from nextstate.data.readers.values.scalars import LEAST_TIME, Times, as_flag, as_name, is_blank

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
            Times(name, self._values(name))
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

    def has_ending(self) -> bool:
        """Whether a column besides `done` shows where episodes end."""
        return any(self.endings.values())

    def notice(self, names: Iterable[str]) -> None:
        """Take up more columns of endings. A log may have them only where they are true."""
        free = [name for name in names if name not in self._found.values()]
        for kind in _ENDINGS:
            key = "done" if kind in ("terminated", "done") else "truncated"
            if key not in self._given:
                self.endings[kind] += filter(self._is_flag, called(kind, free))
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

    def _is_flag(self, name: str) -> bool:
        """A `timeout` may be a number of seconds, and a `terminal` a device."""
        return self._reads_as(lambda value: as_flag(name, value), name)

    def _counts_steps(self, name: str) -> bool:
        """A `t` may be in seconds, and a `turn` may say whose it is or span several steps."""
        read = Times(name, values := self._values(name))
        if not self._reads_as(read, name):
            return False
        if word(name) == "turn":
            episode = self._found.get("episode", "")
            turns = {(as_name(row.get(episode)), as_name(row.get(name))) for row in self._sample}
            return len(turns) == len(values) if episode in self._names else len(turns) > 2
        return word(name) != "t" or all(read(value).is_integer() for value in values)

    def _is_time(self, name: str) -> bool:
        """A small `time` may be a duration or a countdown."""
        read = Times(name, values := self._values(name))
        if not self._reads_as(read, name):
            return False
        return word(name) != "time" or all(read(v) >= LEAST_TIME or ":" in str(v) for v in values)

    def _is_group(self, name: str, needed: bool) -> bool:
        """Unless it is `needed`, an id that no two rows share is taken to be the step's own."""
        values = self._values(name)
        if not (values and all(map(_is_id, values))):
            return False
        return needed or len(set(values)) < len(values)


def _is_id(value: Any) -> bool:
    return not isinstance(value, dict | list | bool)


def _named_once(cells: Iterable[Any]) -> bool:
    """Whether only each episode's first row names it, as with a spreadsheet's merged cells."""
    names = [as_name(cell) for cell in cells]
    given = list(filter(None, names))
    return names[0] is not None and len(set(given)) == len(given) < len(names)
