"""The baselines for worlds of text: repeating the last reply, and giving the most common one."""

from collections import Counter, defaultdict

import numpy as np
from msgspec import Struct

from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.scores import ScoreTable
from nextstate.reports.figures.clusters import Clusters, Means, RatesByKind
from nextstate.util.generic import clipped

_LONGEST_REPLY = 200


class MostCommonReply(Struct, frozen=True):
    """Always giving a world's most common reply among the judged rows. `replies` are abridged."""

    replies: dict[str, str]
    strict: RatesByKind
    word_f1: Means


def text_baselines(
    run: StoredRun, task: TaskName, scores: ScoreTable, clusters: Clusters
) -> tuple[Means, MostCommonReply]:
    """Copy's word F1, and what the most common reply scores, on the rows that have a word F1."""
    in_words = ~np.isnan(scores.column("word_f1"))
    rows = [(position, key) for position, key in scores.keys_in_order() if in_words[position]]
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    most: Counter[str] = Counter()
    guesses: dict[str, Step] = {}
    replies = {}
    for _, key in rows:
        row = run.rows[key]
        reply = " ".join(" ".join(row.format.lines(row.truth(task))).split())
        counts[row.world][hash(reply)] += 1
        if counts[row.world][hash(reply)] > most[row.world]:
            most[row.world] += 1
            guesses[row.world] = row.truth(task)
            replies[row.world] = clipped(reply, _LONGEST_REPLY)
    right, copied, common = np.full((3, len(scores)), np.nan)
    for position, key in rows:
        row = run.rows[key]
        truth, guess = row.truth(task), guesses[row.world]
        right[position] = not row.format.differences(task, truth, guess)
        copied[position] = row.format.word_f1(truth, row.given(task))
        common[position] = row.format.word_f1(truth, guess)
    return clusters.means(copied), MostCommonReply(
        dict(sorted(replies.items())), clusters.rates_by_kind(right), clusters.means(common)
    )
