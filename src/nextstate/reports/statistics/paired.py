"""Whether a difference between two simulators is real, from clusters of cases that both answered.

A case's difference is -1, 0 or 1, and the clusters' differences may be skewed.
A test that takes them as symmetric, as swapping signs does, finds differences in skew alone.
"""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from nextstate.reports.statistics.clusters import TAIL, Sample, tallied

FEWEST_CLUSTERS = 6
"""With fewer, no outcome is rarer than 1 in 20."""
GAME_REVERSAL = 0.6
"""A missed game is taken to go this far the other way, or four times the mean if that is more.

Where sizes differ, it goes further, since the largest may be the one that was missed.
At 1, not even a gain of ten points on every one of 31 games could be confirmed.
"""
EPISODE_REVERSAL = 1.0
"""An episode may be one row, which goes wholly one way or the other."""


class Shift(Struct, frozen=True):
    """A difference of shares, with its 95% interval, which leaves out 0 just if p is below 0.05."""

    value: float
    low: float
    high: float
    p: float


def shift(counts: Iterable[tuple[int, float]], reversal: float = GAME_REVERSAL) -> Shift:
    """From each cluster's (cases, cases gained less cases lost).

    For clusters to count alike, give each as (1, its difference of shares).
    """
    sample = paired_sample(counts, reversal)
    return Shift(sample.mean, *sample.interval(), sample.p(0))


def paired_sample(counts: Iterable[tuple[int, float]], reversal: float = GAME_REVERSAL) -> Sample:
    """The added cluster is as large as that of a typical case, so small ones cannot shrink it.

    Were it as large as the largest, one outsize cluster would hide even a gain on all of them.
    """
    clusters = tallied(counts)
    cases = sum(size * n for (size, _), n in clusters)
    typical = sum(size**2 * n for (size, _), n in clusters) / cases
    values = [net / size for (size, net), _ in clusters]
    mean = sum(net for (_, net), n in clusters for _ in range(n)) / cases
    reach = max(reversal * clusters[-1][0][0] / typical, 4 * abs(mean))
    return Sample(clusters, typical, max(-1, min(-reach, *values)), min(1, max(reach, *values)))


def fewest_clusters(pairs: int) -> int:
    """With fewer, no outcome passes the correction for so many pairs."""
    return math.floor(math.log2(pairs / TAIL)) + 1


def holm(ps: Sequence[float]) -> list[float]:
    """Each p, corrected so that the chance of any false finding among them keeps to its level."""
    corrected, highest = [1.0] * len(ps), 0.0
    for smaller, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        corrected[place] = highest = min(1.0, max(highest, (len(ps) - smaller) * ps[place]))
    return corrected
