"""Where a simulator fails: by world, action, part of the state and size of step."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

import numpy as np
from msgspec import Struct

from nextstate.core.actions import verb_of
from nextstate.core.transition import Transition
from nextstate.evaluate.one_step.records import Record
from nextstate.reports.figures.changes import NOT_PROPERTIES, STEP_KEYS, Change, Fate, changes
from nextstate.reports.figures.groups import GROUPS, group_of
from nextstate.reports.figures.units import Answers, Column, Rates, Units, numbering
from nextstate.reports.statistics.intervals import Rate, within_game
from nextstate.simulators.protocol import predicted_step
from nextstate.util.errors import Unreadable
from nextstate.util.generic import clipped

MOST_NAMES, OTHERS = 50, "(others)"
"""A log's worlds, actions and parts are named up to this many each, and the rarest pooled."""
SIZES = ("0", "1", "2", "3", "4", "5+")
"""How many things change in a step."""

_FATES = get_args(Fate)
_PARTS = {"fact": "predicate", "value": "path"}
_LONGEST_ACTION = 80
_MOST_MISTAKES = 12
_MISTAKES = {
    "wrong": "wrong value",
    "unaltered": "left unaltered",
    "undue": "changed without cause",
}


class Fates(Struct, frozen=True):
    """What became of the changes that were due. `errors` counts all but the right ones."""

    due: int
    right: int
    wrong: int
    unaltered: int
    unreadable: int
    errors: Rate


class CommonMistake(Struct, frozen=True):
    """So many rows of one verb in which one part had one fate. Without a `key`, the `fate` is the
    answer's outcome. Task `tick` and answers without a prediction have no `verb`."""

    verb: str
    key: str
    fate: str
    rows: int

    def __str__(self) -> str:
        words = _MISTAKES.get(self.fate, f"no prediction: {self.fate.replace('_', ' ')}")
        what = f"{self.key}, {words}" if self.key else words.replace("value", "reply")
        return f"{self.verb}: {what}" if self.verb else what


class Breakdown(Struct, frozen=True):
    """One condition in detail. Only the `by_` figures depend on the choice of verdict."""

    by_game: dict[str, Rates]
    by_verb: dict[str, Rates]
    properties: dict[str, Fates]
    groups: dict[str, Fates]
    other_changes: dict[str, Fates]
    undue_rows: Rates
    """Of the readable answers, those that change something that should stay."""
    undue_changes: dict[str, int]
    by_changes: dict[str, Rates]
    part: str
    """What the keys of `properties` are: property, predicate or path."""
    pooled: dict[str, int]
    """For a field with the key `OTHERS`, how many names that stands for."""
    mistakes: list[CommonMistake]
    """The commonest."""


def changes_of(row: Transition, record: Record) -> list[Change]:
    """The changes that a stored answer should have made, and did make."""
    task, truth = record.task, row.truth(record.task)
    try:
        query = row.query(task, record.answer)
        predicted = truth if record.strict else predicted_step(query, record.reply)
    except Unreadable:
        predicted = None
    return changes(row.format, task, row.given(task), truth, predicted)


def verb_name(row: Transition) -> str:
    """What a row's action is counted under."""
    verb = verb_of(row.action)
    return clipped(verb, _LONGEST_ACTION) or "(none)" if row.episode else verb


class Counts:
    """Columns beside those of `Answers`, and others with an entry for each change that was due."""

    def __init__(self) -> None:
        self._verbs, self._keys = numbering(), numbering()
        self._verb, self._size, self._meddled = array("i"), array("b"), array("b")
        self._answer, self._key, self._fate = array("i"), array("i"), array("b")
        self._undue: Counter[str] = Counter()
        self._kinds: set[str] = set()
        self._mistakes: Counter[tuple[str, str, str]] = Counter()

    def add(self, row: Transition, record: Record, found: Sequence[Change]) -> None:
        """Count an answer. A reply has no parts to count, and -1 stands for no figure."""
        has_parts, size, meddled = row.format.answers_in_json, 0, False
        for change in found if has_parts else ():
            self._kinds.add(change.kind)
            if change.fate == "undue":
                self._undue[change.key] += 1
                meddled = True
            else:
                self._answer.append(len(self._verb))
                self._key.append(self._keys[change.key])
                self._fate.append(_FATES.index(change.fate))
                size += change.kind != "progress"
        self._verb.append(self._verbs[verb := verb_name(row)])
        if record.outcome == "wrong":
            verb *= record.task != "tick"
            parts = {(verb, c.key, c.fate) for c in found if c.fate != "right"}
            self._mistakes.update(parts if has_parts else [(verb, "", "wrong")])
        elif record.outcome != "right":
            self._mistakes["", "", record.outcome] += 1
        self._size.append(min(size, len(SIZES) - 1) if has_parts and record.task != "score" else -1)
        self._meddled.append(meddled if has_parts and record.outcome in ("right", "wrong") else -1)

    def breakdown(self, answers: Answers, units: Units, right: Column) -> Breakdown:
        """The figures so far."""
        games = units.of_games
        answer, fate = np.array(self._answer), np.array(self._fate)
        size, meddled = np.array(self._size), np.array(self._meddled)
        pooled: dict[str, int] = {}

        def named(field: str, counts: Mapping[str, int]) -> list[str]:
            names = sorted(counts, key=lambda name: (-counts[name], name))
            if games or len(names) <= MOST_NAMES:
                return names
            kept = [name for name in names if name != OTHERS][: MOST_NAMES - 1]
            pooled[field] = len(names) - len(kept)
            return [*kept, OTHERS]

        def split(field: str, numbers: Mapping[str, int], column: Column) -> dict[str, Column]:
            times = np.bincount(column).tolist()
            names = named(field, {name: times[number] for name, number in numbers.items()})
            found = _split(column, numbers, dict(zip(names, names, strict=True)).get)
            return {name: found[name] for name in names}

        def fates(own: Column) -> Fates:
            counts = np.bincount(fate[own], minlength=len(_FATES)).tolist()
            errors = units.rate(answer[own], fate[own] != _FATES.index("right"))
            return Fates(len(own), *counts[: _FATES.index("undue")], errors=errors)  # type: ignore[misc]

        def of_world(own: Column) -> Rates:
            if units.unit.name != "games":
                return units.rates(own, right)
            return Rates(*(within_game(len(k), int(right[k].sum())) for k in units.kinds(own)))

        key = np.array(self._key)
        apart = [k for k in (NOT_PROPERTIES if games else STEP_KEYS) if k in self._keys]
        parts = {name: number for name, number in self._keys.items() if name not in apart}
        properties = split("properties", parts, key)
        worlds = split("by_game", answers.worlds, units.world)
        verbs = split("by_verb", self._verbs, np.array(self._verb))
        groups = _split(key, parts, group_of) if games else {}
        order = sorted(properties, key=property_order) if games else properties
        undue = {name: self._undue[name] for name in named("undue_changes", self._undue)}
        if "undue_changes" in pooled:
            undue[OTHERS] += self._undue.total() - sum(undue.values())
        sizes = {name: np.flatnonzero(size == number) for number, name in enumerate(SIZES)}
        words = [word for kind, word in _PARTS.items() if kind in self._kinds]
        known = {"", *properties, *apart, *undue}  # A pooled name could not lead to its rows.
        mistakes = [
            CommonMistake(*kind, rows)
            for kind, rows in self._mistakes.items()
            if kind[1] in known and (kind[0] in verbs or not kind[0])
        ]
        mistakes.sort(key=lambda each: (-each.rows, str(each)))
        return Breakdown(
            by_game={name: of_world(worlds[name]) for name in _by_name(worlds)},
            by_verb={name: units.rates(verbs[name], right) for name in _by_name(verbs)},
            properties={name: fates(properties[name]) for name in order},
            groups={name: fates(groups[name]) for name in GROUPS if name in groups},
            other_changes={name: fates(np.flatnonzero(key == self._keys[name])) for name in apart},
            undue_rows=units.rates(np.flatnonzero(meddled >= 0), meddled > 0),
            undue_changes=undue,
            by_changes={name: units.rates(own, right) for name, own in sizes.items() if len(own)},
            part="property" if games else " or ".join(words),
            pooled=pooled,
            mistakes=mistakes[:_MOST_MISTAKES],
        )


def property_order(name: str) -> tuple[int, str, str]:
    """By group, then by name."""
    return GROUPS.index(group_of(name)), name.lower(), name


def _by_name(names: Iterable[str]) -> Sequence[str]:
    return sorted(names, key=lambda name: (name == OTHERS, name))


def _split(
    column: Column, numbers: Mapping[str, int], label: Callable[[str], str | None]
) -> dict[str, Column]:
    """The places in a column of numbered names, by the names' labels."""
    labels = numbering()
    codes = np.full(column.max(initial=0) + 1, -1)
    for name, number in numbers.items():
        found = label(name)
        codes[number] = labels[OTHERS if found is None else found]
    coded = codes[column]
    return {name: np.flatnonzero(coded == code) for name, code in labels.items()}
