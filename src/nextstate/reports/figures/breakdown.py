"""Where a simulator fails: by world, action, part of the state and size of step."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from msgspec import Struct

from nextstate.core.actions import verb_of
from nextstate.core.tools.calls import tool_name
from nextstate.core.transition import Transition
from nextstate.evaluate.one_step.records import Record
from nextstate.evaluate.scores import ScoreTable, numbering
from nextstate.reports.domain import OTHERS, Domain
from nextstate.reports.figures.changes import Change, ChangeOutcome
from nextstate.reports.figures.clusters import Clusters, Column, Rates
from nextstate.reports.statistics import Rate
from nextstate.util.generic import clipped, grouped

SIZES = ("0", "1", "2", "3", "4", "5+")
"""How many things change in a step."""

_OUTCOMES = get_args(ChangeOutcome)
_NO_FIGURE = -1
_LONGEST_ACTION = 80
_MOST_MISTAKES = 12
_MISTAKES = {
    "wrong": "wrong value",
    "unaltered": "left unaltered",
    "undue": "changed without cause",
}


class ChangeCounts(Struct, frozen=True):
    """What became of the changes that were due. `errors` counts all but the right ones."""

    due: int
    right: int
    wrong: int
    unaltered: int
    unreadable: int
    errors: Rate


class CommonMistake(Struct, frozen=True):
    """In so many `rows` of one `verb`, the change to one `key` had the outcome `fate`.

    Without a `key`, `fate` is the outcome of the whole answer. Task `tick` and answers without a
    prediction have no `verb`.
    """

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
    properties: dict[str, ChangeCounts]
    groups: dict[str, ChangeCounts]
    other_changes: dict[str, ChangeCounts]
    undue_rows: Rates
    """Of the readable answers, those that change something that should stay."""
    undue_changes: dict[str, int]
    by_changes: dict[str, Rates]
    part: str
    """What the keys of `properties` are: property, predicate or path."""
    pooled: dict[str, int]
    """For a field with the key `OTHERS`, how many names that stands for."""
    mistakes: list[CommonMistake]
    """The most common ones."""


def verb_name(row: Transition) -> str:
    """What a row's action is counted under."""
    name = tool_name(row.action) if row.judged_on("full") != "state" else verb_of(row.action)
    return clipped(name, _LONGEST_ACTION) or "(none)"


class ChangeTable:
    """Columns with an entry for each answer of a `ScoreTable`, or for each change that was due."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._verbs: dict[str, int] = numbering()
        self._keys: dict[str, int] = numbering()
        self._verb, self._size, self._any_undue = array("i"), array("b"), array("b")
        self._answer, self._key, self._outcome = array("i"), array("i"), array("b")
        self._undue: Counter[str] = Counter()
        self._kinds: set[str] = set()
        self._mistakes: Counter[tuple[str, str, str]] = Counter()
        self._pooled: dict[str, int] = {}

    def add(self, row: Transition, record: Record, changes: Sequence[Change]) -> None:
        verb = verb_name(row)
        size = any_undue = _NO_FIGURE
        wrong_parts = {("", "wrong")}
        if row.format.answers_in_json:  # A reply in words has no parts to count.
            due = [change for change in changes if change.outcome != "undue"]
            self._add_changes(changes)
            wrong_parts = {(c.key, c.outcome) for c in changes if c.outcome != "right"}
            if record.task != "score":
                size = min(sum(change.kind != "progress" for change in due), len(SIZES) - 1)
            if record.outcome in ("right", "wrong"):
                any_undue = len(due) < len(changes)
        self._verb.append(self._verbs[verb])
        self._size.append(size)
        self._any_undue.append(any_undue)
        if record.outcome == "wrong":
            cause = "" if record.task == "tick" else verb
            self._mistakes.update((cause, key, outcome) for key, outcome in wrong_parts)
        elif record.outcome != "right":
            self._mistakes["", "", record.outcome] += 1

    def _add_changes(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self._kinds.add(change.kind)
            if change.outcome == "undue":
                self._undue[change.key] += 1
            else:
                self._answer.append(len(self._verb))
                self._key.append(self._keys[change.key])
                self._outcome.append(_OUTCOMES.index(change.outcome))

    def breakdown(self, scores: ScoreTable, clusters: Clusters, right: Column) -> Breakdown:
        domain = self._domain
        answer, outcome = np.array(self._answer), np.array(self._outcome)
        size, any_undue = np.array(self._size), np.array(self._any_undue)

        def counted(changes: Column) -> ChangeCounts:
            counts = np.bincount(outcome[changes], minlength=len(_OUTCOMES)).tolist()
            errors = clusters.rate(answer[changes], outcome[changes] != _OUTCOMES.index("right"))
            right, wrong, unaltered, unreadable, _ = counts
            return ChangeCounts(len(changes), right, wrong, unaltered, unreadable, errors)

        by_key = _positions(self._keys, np.array(self._key, int))
        others = {key: by_key.pop(key) for key in domain.other_keys if key in by_key}
        groups = grouped(by_key, domain.group_of)
        parts = self._pool("properties", by_key)
        worlds = self._pool("by_game", _positions(scores.worlds, clusters.world))
        verbs = self._pool("by_verb", _positions(self._verbs, np.array(self._verb, int)))
        undue = {
            label: sum(self._undue[name] for name in names)
            for label, names in self._labelled("undue_changes", self._undue).items()
        }
        sizes = {name: np.flatnonzero(size == number) for number, name in enumerate(SIZES)}
        keys = {"", *parts, *others, *undue}  # A pooled name could not lead to its rows.
        mistakes = [
            CommonMistake(verb, key, fate, rows)
            for (verb, key, fate), rows in self._mistakes.items()
            if key in keys and (verb in verbs or not verb)
        ]
        mistakes.sort(key=lambda each: (-each.rows, str(each)))
        return Breakdown(
            by_game={w: clusters.rates_in_world(worlds[w], right) for w in _by_name(worlds)},
            by_verb={verb: clusters.rates(verbs[verb], right) for verb in _by_name(verbs)},
            properties={part: counted(parts[part]) for part in domain.order_parts(parts)},
            groups={
                group: counted(np.concatenate([by_key[key] for key in groups[group]]))
                for group in domain.groups
                if group in groups
            },
            other_changes={key: counted(changes) for key, changes in others.items()},
            undue_rows=clusters.rates(np.flatnonzero(any_undue != _NO_FIGURE), any_undue > 0),
            undue_changes=undue,
            by_changes={
                n: clusters.rates(cases, right) for n, cases in sizes.items() if len(cases)
            },
            part=domain.part_noun(self._kinds),
            pooled=self._pooled,
            mistakes=mistakes[:_MOST_MISTAKES],
        )

    def _pool(self, field: str, positions: Mapping[str, Column]) -> dict[str, Column]:
        labelled = self._labelled(field, {name: len(own) for name, own in positions.items()})
        return {
            label: np.concatenate([positions[name] for name in names])
            for label, names in labelled.items()
        }

    def _labelled(self, field: str, counts: Mapping[str, int]) -> dict[str, list[str]]:
        """The names that each line stands for, most common first. The rarest share the last."""
        names = sorted(counts, key=lambda name: (-counts[name], name))
        most = self._domain.most_names
        if most is None or len(names) <= most:
            return {name: [name] for name in names}
        kept = {name: [name] for name in [name for name in names if name != OTHERS][: most - 1]}
        self._pooled[field] = len(names) - len(kept)
        return kept | {OTHERS: [name for name in names if name not in kept]}


def _positions(numbers: Mapping[str, int], column: Column) -> dict[str, Column]:
    """Where each name is in a column of their numbers, which count from 0."""
    if not numbers:
        return {}
    ends = np.cumsum(np.bincount(column))
    return dict(zip(numbers, np.split(np.argsort(column, kind="stable"), ends[:-1]), strict=True))


def _by_name(names: Mapping[str, Column]) -> list[str]:
    return sorted(names, key=lambda name: (name == OTHERS, name))
