"""Choosing the clusters of a run: the largest of which there are enough for a test."""

from functools import cached_property

import numpy as np
from msgspec import structs

from nextstate.data.origins import ORIGINS_FILE, UNNAMED, Origin
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.scores import ScoreTable
from nextstate.reports.figures.clusters import Clusters, Column, UnitName
from nextstate.reports.statistics import FEWEST_CLUSTERS, fewest_clusters

MOST_BLOCKS = 32
"""A few episodes are cut into so many blocks, or fewer to leave each `SHORTEST_BLOCK` rows."""
SHORTEST_BLOCK = 20
FEWEST_BLOCKS = 12
_MOST_CORRELATION = 0.2
"""Neighbouring blocks that correlate by no more are taken as independent."""
_F_TEST_LEVEL = 0.1
"""Above the usual 0.05, since it is worse to miss that units go together than to imagine it."""
_ROUNDING = 1e-12


class Clustering:
    """Finds the clusters of some scores. A test of several `pairs` needs more of them.

    The episodes of a rollout or a plan that begin alike are one cluster.
    """

    def __init__(self, scores: ScoreTable, pairs: int = 1) -> None:
        self.scores = scores
        self.fewest = fewest_clusters(pairs)
        self.world = np.array(scores.world(), int)
        self.dynamic = np.array(scores.dynamic(), bool)

    def choose(self, results: Column) -> tuple[UnitName, Column]:
        """What the clusters are, and each case's. The results show which cases go together."""
        starts = self.scores.cluster()
        variants = set(zip(self.scores.world(), self.scores.ids, strict=True))
        name: UnitName = "starts" if len(variants) > len(set(starts)) else "episodes"
        return name, np.array(starts, int)

    def clusters(self, results: Column) -> Clusters:
        return Clusters(*self.choose(results), self.world, self.dynamic)

    def too_few(self, cluster: Column) -> bool:
        """Whether so few clusters have a dynamic case that no test could be significant."""
        counted = cluster[self.dynamic] if self.dynamic.any() else cluster
        return 0 < len(np.unique(counted)) < self.fewest


class RowClustering(Clustering):
    """A log's rows are clustered by start if results go by it; else by episode, or by block.

    In a trace the start is the agent's task, whose runs go together wherever tasks are many enough.
    """

    def __init__(self, scores: ScoreTable, run: StoredRun, pairs: int = 1) -> None:
        super().__init__(scores, pairs)
        self.run = run

    def choose(self, results: Column) -> tuple[UnitName, Column]:
        world, kinds = self.world, (self.dynamic, ~self.dynamic)
        if not len(world):
            return "episodes", world
        if self._origins is None:
            return "worlds", world
        start, episode, turn, chained, partial = self._origins
        is_trace = all(self.run.judged_on(name) == "reply" for name in self.scores.worlds)
        if is_trace and start.max() < episode.max() and not self._uneven(start):
            return "tasks", start
        if any(_differ_by_group(results[k], episode[k], start[k], world[k]) for k in kinds):
            return "tasks" if is_trace else "starts", start
        if self.too_few(episode):
            blocks = _blocks(world, turn, results)
            if blocks.max() > episode.max():
                return "stretches", blocks
        elif chained.any() and self._uneven(episode):
            # In a small world most episodes meet, which leaves one huge chain and a few scraps.
            return "stretches", _blocks(world, turn, results)
        pieces = (kind & (partial > 0) for kind in kinds)
        if any(_differ_by_group(results[k], turn[k], episode[k], world[k]) for k in pieces):
            # Rows that join go together, so those of one episode that do not join will too.
            return "worlds", world
        return "episodes", episode

    def _uneven(self, cluster: Column) -> bool:
        """Whether so few clusters hold most rows that they count as too few."""
        sizes = np.bincount(cluster)
        return bool(sizes.sum() ** 2 < self.fewest * (sizes @ sizes))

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


def block_of(results: Column, in_all: int) -> Column:
    """The block of each row of an episode, given their results and the rows of all worlds.

    Blocks are made twice as long for as long as one resembles the next.
    """
    rows = len(results)
    parts = min(rows // SHORTEST_BLOCK, MOST_BLOCKS * rows // in_all)
    parts = max(1, parts, min(rows // 2, -(-FEWEST_BLOCKS * rows // in_all)))
    while True:
        found = np.arange(rows) * parts // rows
        apart = np.bincount(found, results) / np.bincount(found) - results.mean()
        if parts < FEWEST_CLUSTERS or apart[1:] @ apart[:-1] <= _MOST_CORRELATION * (apart @ apart):
            return found
        parts //= 2


def _blocks(world: Column, turn: Column, results: Column) -> Column:
    """Each row's block of its world's episodes. Copies of a step are in the same one."""
    by_turn = np.bincount(turn, results) / np.bincount(turn)
    found = np.zeros(len(by_turn), int)
    first = 0
    for number in np.unique(world):
        turns = np.unique(turn[world == number])
        found[turns] = first + block_of(by_turn[turns], len(by_turn))
        first = found.max() + 1
    return found[turn]


def _lacks_origins(run: StoredRun) -> bool:
    """Whether an earlier release kept a sample of a shuffled log, and not its episodes."""
    if (run.folder / ORIGINS_FILE).exists() or len(run.rows) == run.about.source_rows:
        return False
    firsts = sum(row.episode == f"{UNNAMED}{row.id}" for row in run.rows)
    return 2 * firsts > len(run.rows)


def _differ_by_group(values: Column, unit: Column, group: Column, stratum: Column) -> bool:
    """The F test of the units' means, between the groups of each stratum and within them.

    Each array has an entry for each case. A unit lies in one group, and a group in one stratum.
    """
    from scipy.special import fdtrc

    _, first, unit = np.unique(unit, return_index=True, return_inverse=True)
    means = np.bincount(unit, values) / np.bincount(unit)
    within, groups = _spread(means, group[first])
    total, strata = _spread(means, stratum[first])
    if not strata < groups < len(means) or total - within < _ROUNDING:
        return False
    freedom = groups - strata, len(means) - groups
    ratio = (total - within) / freedom[0] / (max(within, _ROUNDING) / freedom[1])
    return bool(fdtrc(*freedom, ratio) < _F_TEST_LEVEL)


def _spread(values: Column, labels: Column) -> tuple[float, int]:
    """The sum of squares about each label's mean, and the number of labels."""
    names, of = np.unique(labels, return_inverse=True)
    apart = values - (np.bincount(of, values) / np.bincount(of))[of]
    return float(apart @ apart), len(names)
