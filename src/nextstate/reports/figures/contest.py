"""Several runs on the same cases, and the paired test of any two: behind rankings and pairs."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs

from nextstate.evaluate.scores import Score, ScoreTable
from nextstate.reports.figures.clusters import Clusters, Column
from nextstate.reports.figures.run_scores import Key, Measure, RunScores
from nextstate.reports.statistics.intervals import Rate
from nextstate.reports.statistics.paired import MeanDifference, Standing


class Paired(Struct, frozen=True):
    """One run's results less another's. There is a gain of -1, 0 or 1 for each of the `cases`."""

    clusters: Clusters
    cases: Column
    gains: Column

    @property
    def gained(self) -> int:
        return int((self.gains > 0).sum())

    @property
    def lost(self) -> int:
        return int((self.gains < 0).sum())

    def over_rows(self) -> MeanDifference | None:
        return self.clusters.difference(self.cases, self.gains)

    def mean_over_games(self) -> MeanDifference | None:
        return self.clusters.difference_by_game(self.cases, self.gains)

    def standing(self, pairs: int = 1) -> Standing | None:
        return self.clusters.standing(self.cases, self.gains, pairs)


class Contest:
    """Runs of one topic, on `keys` that all of them answered."""

    def __init__(self, runs: Sequence[RunScores], keys: Sequence[Key]) -> None:
        self.keys = keys
        self.measures = runs[0].measures
        self.pairs = math.comb(len(runs), 2)
        table = ScoreTable(_with_starts(runs, keys))
        self.worlds = list(table.worlds)
        self.clustering = runs[0].clustering(table, self.pairs)
        self._hits = {
            (run, metric): np.array([run.scores[key].metrics[metric] for key in keys], int)
            for run in runs
            for metric in {measure.metric for measure in self.measures}
        }

    def cases(self, measure: Measure) -> Column:
        """The positions among the keys that a measure counts."""
        return np.flatnonzero(self.clustering.dynamic == measure.dynamic)

    def hits(self, run: RunScores, measure: Measure) -> Column:
        """A 1 or a 0 for every key."""
        return self._hits[run, measure.metric]

    def rate(self, run: RunScores, measure: Measure, clusters: Clusters) -> Rate:
        cases = self.cases(measure)
        return clusters.rate(cases, self.hits(run, measure)[cases])

    def paired(self, run: RunScores, other: RunScores, measure: Measure) -> Paired:
        gains = self.hits(run, measure) - self.hits(other, measure)
        cases = self.cases(measure)
        return Paired(self.clustering.clusters(gains), cases, gains[cases])


def _with_starts(runs: Sequence[RunScores], keys: Sequence[Key]) -> list[Score]:
    """The first run's scores. If no run stored its starts, two differ where any run's do."""
    knowing = [run for run in runs if run.knows_starts][:1] or runs
    scores = [runs[0].scores[key] for key in keys]
    if knowing == [runs[0]]:
        return scores
    return [
        structs.replace(score, cluster=" ".join(run.scores[key].cluster for run in knowing))
        for key, score in zip(keys, scores, strict=True)
    ]
