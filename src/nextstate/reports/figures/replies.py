"""Worlds of text: word F1, and the baseline that gives each world's commonest reply."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from msgspec import Struct

from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import TaskName
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.reports.figures.units import Answers, Column, RatesByKind, Units
from nextstate.reports.statistics.intervals import estimate
from nextstate.util.display.table import Share
from nextstate.util.generic import clipped

_LONGEST_REPLY = 200


class Overlap(Struct, frozen=True):
    """The mean word F1 over rows of text."""

    dynamic: Share | None
    static: Share | None


class Commonest(Struct, frozen=True):
    """Always giving a world's commonest reply among the judged rows, which `replies` begin."""

    replies: dict[str, str]
    strict: RatesByKind
    word_f1: Overlap


def in_text(shape: str) -> bool:
    """Whether a shape's answers are words."""
    return not get_format(shape).answers_in_json


def overlap(units: Units, scores: Column) -> Overlap:
    """From a score for each answer, which is NaN unless that is of text."""
    kinds = units.kinds(np.flatnonzero(~np.isnan(scores)))
    return Overlap(*(estimate(units.clusters(k, scores[k])) if len(k) else None for k in kinds))


def baselines(
    run: StoredRun, task: TaskName, answers: Answers, units: Units
) -> tuple[Overlap, Commonest]:
    """Copy's word F1 on the answered rows, and what the commonest reply scores."""
    shapes = {world: get_format(name) for world, name in run.about.shapes.items() if in_text(name)}
    rows = [(place, key) for place, key in answers.in_order() if key[0] in shapes]
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    best: dict[str, tuple[int, Any, str]] = {}
    for _, (world, number) in rows:
        truth = run.rows[world, number].truth(task)
        reply = " ".join(" ".join(shapes[world].lines(truth)).split())
        counts[world][hash(reply)] += 1
        if (times := counts[world][hash(reply)]) > best.get(world, (0,))[0]:
            best[world] = times, truth, reply
    right = np.zeros(len(answers.ids), bool)
    copied, common = np.full((2, len(answers.ids)), np.nan)
    for place, key in rows:
        row, shape, guess = run.rows[key], shapes[key[0]], best[key[0]][1]
        truth = row.truth(task)
        right[place] = not shape.differences(task, truth, guess)
        copied[place] = shape.word_f1(truth, row.given(task))
        common[place] = shape.word_f1(truth, guess)
    replies = {world: clipped(best[world][2], _LONGEST_REPLY) for world in sorted(best)}
    exact = units.rates_by_kind(np.flatnonzero(~np.isnan(common)), right)
    return overlap(units, copied), Commonest(replies, exact, overlap(units, common))
