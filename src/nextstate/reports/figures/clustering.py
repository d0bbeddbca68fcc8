"""Choosing the clusters of a run: the largest of which there are enough for a test."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from msgspec import structs

from nextstate.data.origins import ORIGINS_FILE, UNNAMED, Origin
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.scores import ScoreTable
from nextstate.reports.figures.clusters import Clusters, Column, UnitName
from nextstate.reports.statistics.paired import FEWEST_CLUSTERS, fewest_clusters
from nextstate.reports.statistics.pooling import differ_by_group

MOST_STRETCHES = 32
"""A few episodes are cut into so many stretches, or fewer to leave each `SHORTEST_STRETCH` rows."""
SHORTEST_STRETCH = 20
FEWEST_STRETCHES = 12
_MOST_CORRELATION = 0.2
"""Neighbouring stretches that correlate by no more are taken as independent."""

RunT = TypeVar("RunT", bound=StoredRun | StoredEpisodes)


class Clustering(ABC, Generic[RunT]):
    """Finds the clusters of a run's scores. A test of several `pairs` needs more of them."""

    def __init__(self, scores: ScoreTable, run: RunT, pairs: int = 1) -> None:
        self.scores = scores
        self.run = run
        self.fewest = fewest_clusters(pairs)
        self.world = np.array(scores.world(), int)
        self.dynamic = np.array(scores.dynamic(), bool)

    @abstractmethod
    def choose(self, results: Column) -> tuple[UnitName, Column]:
        """What the clusters are, and each case's. The results show which cases go together."""

    def clusters(self, results: Column) -> Clusters:
        name, cluster = self.choose(results)
        return Clusters(name, cluster, self.world, self.dynamic)

    def too_few(self, cluster: Column) -> bool:
        """Whether so few clusters have a dynamic case that no test could be significant."""
        counted = cluster[self.dynamic] if self.dynamic.any() else cluster
        return 0 < len(np.unique(counted)) < self.fewest


class EpisodeClustering(Clustering[StoredEpisodes]):
    """The episodes of a rollout or a plan that begin alike are one cluster."""

    def choose(self, results: Column) -> tuple[UnitName, Column]:
        starts = self.scores.cluster()
        variants = set(zip(self.scores.world(), self.scores.ids, strict=True))
        name: UnitName = "starts" if len(variants) > len(set(starts)) else "episodes"
        return name, np.array(starts, int)


class LogClustering(Clustering[StoredRun]):
    """Rows are clustered by start if results go by the start; else by episode, or by stretch."""

    def choose(self, results: Column) -> tuple[UnitName, Column]:
        world, kinds = self.world, (self.dynamic, ~self.dynamic)
        if not len(world):
            return "episodes", world
        if self._origins is None:
            return "worlds", world
        start, episode, turn, chained, partial = self._origins
        if any(differ_by_group(results[k], episode[k], start[k], world[k]) for k in kinds):
            return "starts", start
        sizes = np.bincount(episode)
        if self.too_few(episode):
            stretches = _stretches(world, turn, results)
            if stretches.max() > episode.max():
                return "stretches", stretches
        elif chained.any() and sizes.sum() ** 2 < self.fewest * (sizes @ sizes):
            # In a small world most episodes meet, which leaves one huge chain and a few scraps.
            return "stretches", _stretches(world, turn, results)
        pieces = (kind & (partial > 0) for kind in kinds)
        if any(differ_by_group(results[k], turn[k], episode[k], world[k]) for k in pieces):
            # Rows that join go together, so those of one episode that do not join will too.
            return "worlds", world
        return "episodes", episode

    @cached_property
    def _origins(self) -> Column | None:
        """A row for each field of `Origin`. No start, episode or turn is in two worlds."""
        if _lacks_origins(self.run):
            return None
        known = [self.run.origins(world) for world in self.scores.worlds]
        keys = zip(self.scores.world(), self.scores.ids, strict=True)
        fields = [structs.astuple(known[world][number]) for world, number in keys]
        found = np.array(fields, int).reshape(-1, len(Origin.__struct_fields__)).T
        for numbers in found[:3]:
            apart = self.world * (numbers.max(initial=0) + 1) + numbers
            numbers[:] = np.unique(apart, return_inverse=True)[1]
        return found


def stretch_of(results: Column, in_all: int) -> Column:
    """The stretch of each row of an episode, given their results and the rows of all worlds.

    Stretches are made twice as long for as long as one resembles the next.
    """
    rows = len(results)
    parts = min(rows // SHORTEST_STRETCH, MOST_STRETCHES * rows // in_all)
    parts = max(1, parts, min(rows // 2, -(-FEWEST_STRETCHES * rows // in_all)))
    while True:
        found = np.arange(rows) * parts // rows
        apart = np.bincount(found, results) / np.bincount(found) - results.mean()
        if parts < FEWEST_CLUSTERS or apart[1:] @ apart[:-1] <= _MOST_CORRELATION * (apart @ apart):
            return found
        parts //= 2


def _stretches(world: Column, turn: Column, results: Column) -> Column:
    """Each row's stretch of its world's episodes. Copies of a step are in the same one."""
    by_turn = np.bincount(turn, results) / np.bincount(turn)
    found = np.zeros(len(by_turn), int)
    first = 0
    for number in np.unique(world):
        turns = np.unique(turn[world == number])
        found[turns] = first + stretch_of(by_turn[turns], len(by_turn))
        first = found.max() + 1
    return found[turn]


def _lacks_origins(run: StoredRun) -> bool:
    """Whether an earlier release kept a sample of a shuffled log, and not its episodes."""
    if (run.folder / ORIGINS_FILE).exists() or len(run.rows) == run.about.source_rows:
        return False
    firsts = sum(row.episode == f"{UNNAMED}{row.id}" for row in run.rows)
    return 2 * firsts > len(run.rows)
