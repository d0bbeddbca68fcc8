"""The figures of a random world: the proper score's interval, and how often each outcome came."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from msgspec import UNSET, Struct, structs

from nextstate.core.actions import verb_of
from nextstate.core.differences import Difference
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.evaluate.one_step.proper_score import PROPER_SCORE, Draw, predicted_outcomes
from nextstate.evaluate.one_step.records import Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.scores import ScoreTable
from nextstate.reports.domain import domain_of_rows
from nextstate.reports.statistics import estimate
from nextstate.util.display.table import Share
from nextstate.util.files import spaced_json
from nextstate.util.generic import clipped

ShareT = TypeVar("ShareT", bound=Share)

_MOST_ACTIONS = 10
_MOST_OUTCOMES = 12
_LONGEST_NAME = 100
_NO_PREDICTION = "(no prediction)"


def stretched(share: ShareT, least: float = -1) -> ShareT:
    """Intervals are for values from 0 to 1. This undoes the halving that fits a score to that."""
    value, low, high = (2 * each + least for each in (share.value, share.low, share.high))
    return structs.replace(share, value=value, low=low, high=high)


def mean_proper_score(run: StoredRun, scores: ScoreTable) -> Share:
    """With its interval across the run's clusters."""
    halved = (np.array(scores.column(PROPER_SCORE)) + 1) / 2
    clusters = domain_of_rows(run.about.shapes).row_clustering(scores, run).clusters(halved)
    return stretched(estimate(clusters.totals(clusters.cases, halved)))


class Frequency(Struct, frozen=True):
    """In what share of an action's `n` rows an outcome was `predicted`, and was `observed`."""

    action: str
    outcome: str
    n: int
    predicted: float
    observed: float


class _Counts(Struct):
    predicted: defaultdict[str, float]
    observed: Counter[str]


class OutcomeTable:
    """Counts outcomes by action under each way to name them, and shows the way with the fewest."""

    def __init__(self) -> None:
        self._actions: dict[str, dict[int, _Counts]] = {}
        self._rows: Counter[str] = Counter()

    def add(self, row: Transition, record: Record) -> None:
        query, action = row.query(record.task, record.answer), verb_of(row.action)
        if action not in self._actions:
            self._actions[action] = {n: _Counts(defaultdict(float), Counter()) for n in range(3)}
        ways = self._actions[action]
        self._rows[action] += 1
        true = _names(query, row.truth(record.task))
        outcomes = predicted_outcomes(row, query, record.draws or [Draw.of(record.reply)])
        named = [
            (true if each.right else _names(query, step), each.share)
            for each in outcomes
            if (step := each.answer.predicted) is not None
        ]
        if len(true[0]) > _LONGEST_NAME:
            ways.pop(0, None)
        for way, counts in ways.items():
            counts.observed[true[way]] += 1
            for names, share in named:
                counts.predicted[names[way]] += share
            if (unread := 1 - sum(share for _, share in named)) > 1e-9:
                counts.predicted[_NO_PREDICTION] += unread

    def frequencies(self) -> Iterator[Frequency]:
        """Of the commonest actions. Their rarest outcomes are pooled."""
        for action, rows in sorted(self._rows.items(), key=lambda item: (-item[1], item[0]))[
            :_MOST_ACTIONS
        ]:
            counts = min(self._actions[action].values(), key=lambda own: len(own.observed))
            shares = {
                name: (counts.predicted[name] / rows, counts.observed[name] / rows)
                for name in sorted({*counts.predicted, *counts.observed})
            }
            names = sorted(shares, key=lambda name: -round(max(shares[name]), 9))
            for name in names[:_MOST_OUTCOMES]:
                yield Frequency(action, clipped(name, _LONGEST_NAME), rows, *shares[name])
            if rare := [shares[name] for name in names[_MOST_OUTCOMES:]]:
                predicted, observed = map(sum, zip(*rare, strict=True))
                yield Frequency(action, "(others)", rows, predicted, observed)


def _names(query: Query, step: Step) -> tuple[str, str, str]:
    """An outcome as its whole state, as the values that it sets, and as what it adds to them."""
    state_format = query.format
    reply = [] if query.judge == "state" else [f"reply: {state_format.observation(step)}"]
    if query.judge == "reply":
        return reply[0], reply[0], reply[0]
    changes = state_format.differences(query.task, step, state_format.given(query))
    progress = [_change(each, False) for each in changes if each.kind == "progress"]
    whole = state_format.lines(step) if "state" in query.judged else []
    values, sums = (sorted(_change(each, adds) for each in changes) for adds in (False, True))
    one, two, three = (
        ", ".join(parts + reply) or "no change" for parts in (whole + progress, values, sums)
    )
    return one, two, three


def _change(change: Difference, adds: bool) -> str:
    name = change.name.lstrip("/") or (change.key if change.key != "/" else "state")
    if change.kind == "property":
        name += f" {change.key}"
    new, old = change.expected, change.got
    if adds and change.kind != "progress" and {type(new), type(old)} <= {int, float}:
        return f"{name} {new - old:+g}"
    return f"{name} is gone" if new is UNSET else f"{name}: {spaced_json(new)}"
