"""The figures that depend only on which rows were answered: the ceiling, and text's baselines."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.data.ceiling import Repeats
from nextstate.data.store import RowKey
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.reports.figures.clusters import Clusters, Column, Means, RatesByKind
from nextstate.util.generic import clipped

_LONGEST_REPLY = 200


class MostCommonReply(Struct, frozen=True):
    """Always giving a world's most common reply among the judged rows. `replies` are abridged."""

    replies: dict[str, str]
    strict: RatesByKind
    word_f1: Means


class RowFigures:
    """Of a log's rows with some `keys`. Those that are `in_words` have a word F1."""

    def __init__(
        self, run: StoredRun, task: TaskName, keys: Sequence[RowKey], in_words: Column
    ) -> None:
        repeats = Repeats(run.row_at, task=task)
        counts: dict[str, Counter[int]] = defaultdict(Counter)
        most: Counter[str] = Counter()
        guesses: dict[str, Step] = {}
        self._replies = {}
        for key, is_text in zip(keys, in_words.tolist(), strict=True):
            row = run.row_at(key)
            repeats.add(key, row, row.dynamic(task))
            if is_text:
                reply = " ".join(row.format.observation(row.truth(task)).split())
                counts[row.world][hash(reply)] += 1
                if counts[row.world][hash(reply)] > most[row.world]:
                    most[row.world] += 1
                    guesses[row.world] = row.truth(task)
                    self._replies[row.world] = clipped(reply, _LONGEST_REPLY)
        self.ceiling = repeats.settle()[0]
        self._results = np.full((len(keys), 3), np.nan)
        for at in np.flatnonzero(in_words).tolist():
            row = run.row_at(keys[at])
            truth, guess, word_f1 = row.truth(task), guesses[row.world], row.format.word_f1
            right = not row.format.differences(task, truth, guess)
            self._results[at] = right, word_f1(truth, guess), word_f1(truth, row.given(task))

    def text_baselines(
        self, clusters: Clusters, positions: Sequence[int]
    ) -> tuple[Means | None, MostCommonReply | None]:
        """Copy's word F1 and the most common reply, given each key's position among the cases."""
        if not self._replies:
            return None, None
        right, common, copied = self._results[np.argsort(positions)].T
        replies = dict(sorted(self._replies.items()))
        commonest = MostCommonReply(replies, clusters.rates_by_kind(right), clusters.means(common))
        return clusters.means(copied), commonest
