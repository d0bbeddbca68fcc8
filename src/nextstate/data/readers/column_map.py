"""Which of a log's columns holds each of our keys."""

import re
from collections.abc import Collection, Mapping, Sequence

from nextstate.data.readers.columns import FIELDS, KEYS, NONE, columns_flag
from nextstate.data.readers.names import SUGGESTED, USUAL, columns_for, matching, normalized
from nextstate.data.readers.records import Row, column_names
from nextstate.data.readers.values.cells import is_prose
from nextstate.data.readers.values.scalars import is_blank
from nextstate.util.generic import first_few

_SPARSE = ("reward", "done", "truncated", "observation")
"""Keys that the first rows may well lack, though later ones have them."""


class ColumnMap:
    """`found` gives each key's column, which the log may lack. `names` are the columns so far."""

    def __init__(self, sample: Sequence[Row], given: Mapping[str, str], lax: bool) -> None:
        self.given = given
        self.names = dict.fromkeys(column_names(sample))
        self.found = find_columns(self.names, given, lax)
        self._required = [] if lax else list(_named(given).values())
        self._synonyms: dict[str, str] = {}
        self._settle_observations(sample)

    def present(self) -> dict[str, str]:
        """The keys whose column the log has."""
        return {key: name for key, name in self.found.items() if name in self.names}

    def unread(self) -> list[str]:
        """The columns that hold none of our keys."""
        return [name for name in self.names if name not in self.found.values()]

    def missing(self) -> list[str]:
        """The columns that `--columns` names, and that no row has had."""
        return sorted(name for name in self._required if name not in self.names)

    def add_names(self, new: list[str]) -> None:
        """Take up columns that the sample lacked."""
        rewards = columns_for("reward", new)
        if rewards and "reward" not in self.given and "reward" not in self.present():
            self.found["reward"] = rewards[0]
        self.watch(new)
        self.names |= dict.fromkeys(new)

    def watch(self, late: list[str]) -> None:
        """Note which of some columns, which the first row lacks, may be synonyms of its own."""
        for key, name in suggestions(late, self.found).items():
            if key in ("next_state", "next_observation", "reward") and key not in self.given:
                self._synonyms[name] = key

    def check_synonyms(self, row: Row) -> None:
        """Raises `ValueError` if a row seems to have one of our keys under another name."""
        for name, key in self._synonyms.items():
            usual = self.found.get(key)
            if name in row and usual in self.names and usual not in row:
                raise ValueError(
                    f"the row has `{name}`, which the first has not. If it is `{key}`, call it so "
                    f"in every row, or give {columns_flag({key: name})}"
                )

    def _settle_observations(self, sample: Sequence[Row]) -> None:
        """Minari's `observations` and RLDS's `observation` are states, unless they are text."""
        if "state" in self.given or "observation" in self.given:
            return
        found, present = self.found, self.present()
        name = present.get("state") or present.get("observation", "")
        is_text = all(is_prose(row[name]) for row in sample if not is_blank(row.get(name)))
        if normalized(name) == "observations" and is_text:
            found["observation"] = found.pop("state")
            if "next_state" in present:
                found["next_observation"] = found.pop("next_state")
        elif name and "state" not in present and "is_last" in self.names and not is_text:
            found["state"] = found.pop("observation")


def find_columns(names: Collection[str], given: Mapping[str, str], lax: bool) -> dict[str, str]:
    """Each of our keys with the column that holds it. Raises `ValueError` unless that makes a log.

    Other names for episodes, steps and endings are left to `EpisodeMarkers`, which sees the values.
    """
    named = {key: name for key, name in _named(given).items() if name in names or not lax}
    for key, name in named.items():
        if name not in names and key not in _SPARSE:
            raise ValueError(f"--columns names {name!r}, but {_listed(names)}")
    free = [name for name in names if name not in named.values()]
    found = {
        key: key if key in free else next(iter(matching([normalized(key)], free)), key)
        for key in FIELDS
        if key not in named.values() and given.get(key) != NONE
    }
    found |= named
    suggested = suggestions(names, found)
    for key in ("state", "action", "reward", "next_state", "next_observation"):
        if key not in given and found.get(key) not in names:
            unread = [name for name in free if name not in found.values()]
            if others := matching(_other_names(key, found, names), unread):
                found[key] = others[0]
    present = {key for key, name in found.items() if name in names}
    if present & {"observation", "next_observation"}:
        present.add("state")
    lacking = [key for key in ("state", "action") if key not in present]
    if lacking and "messages" not in present:
        parts = [name for name in names if re.match(rf"{lacking[0]}[._\[]", str(name))]
        if len(parts) > 1:
            raise ValueError(
                f"`{lacking[0]}` seems to be spread over the columns {', '.join(first_few(parts))}."
                " Put them in one, as a list or an object, or name one with --columns"
            )
        advice = named | dict.fromkeys(lacking, "NAME") | suggested
        raise ValueError(
            f"a log needs one column for {' and one for '.join(f'`{key}`' for key in lacking)}, "
            f"but {_listed(names)}. Say which is which, as in {columns_flag(advice)}"
        )
    return found


def suggestions(names: Collection[str], found: Mapping[str, str]) -> dict[str, str]:
    """Columns that are not read, each by the missing key that it may stand for."""
    unread = [name for name in names if name not in found.values()]
    suggested = {}
    for key, words in SUGGESTED.items():
        candidates = columns_for(key, unread) + matching(words.split(), unread)
        if candidates and found.get(key) not in names:
            suggested[key] = candidates[0]
    return suggested


def _named(given: Mapping[str, str]) -> dict[str, str]:
    """The part of `--columns` that names columns."""
    return {key: name for key, name in given.items() if key in KEYS and name != NONE}


def _other_names(key: str, found: Mapping[str, str], names: Collection[str]) -> list[str]:
    """What follows a step is named after what precedes it: `obs` and `next_obs`, `s` and `s2`."""
    words = USUAL.get(key, "").split()
    if key == "state" and found.get("observation") not in names:
        words.append("observations")
    elif key == "reward" and found.get("action") == "a":
        words.append("r")
    elif key.startswith("next_"):
        before = found.get(key.removeprefix("next_"), "")
        if before not in names:
            return []
        stem = normalized(before)
        words += [f"next{stem}", f"new{stem}", f"{stem}next", f"{stem}2", f"{stem}prime"]
        words += [f"{stem}after", stem.replace("before", "after"), stem.replace("current", "next")]
        if key == "next_state" and not matching(["obs", "observation"], set(names) - {before}):
            words += ["nextobs", "newobs"]
    return words


def _listed(names: Collection[str]) -> str:
    return f"its keys are {', '.join(first_few([f'{name!s:.60}' for name in names], 30)) or 'none'}"
