"""Whether a difference between two simulators is significant, on cases that both answered.

A case's difference is -1, 0 or 1, and the clusters' differences may be skewed.
A test that takes them as symmetric, as swapping signs does, finds differences in skew alone.
"""

import math
from bisect import bisect
from collections.abc import Iterable, Sequence

from msgspec import Struct

from nextstate.reports.statistics.gaffke import LEVEL, TAIL, Sample, tallied

FEWEST_CLUSTERS = 6
"""With fewer, no outcome is rarer than 1 in 20."""
GAME_REVERSAL = 0.6
"""A missed game is taken to go this far the other way, or four times the mean if that is more.

Where sizes differ, it goes further, since the largest may be the one that was missed.
At 1, not even a gain of ten points on every one of 31 games could be confirmed.
"""
EPISODE_REVERSAL = 1.0
"""An episode may be one row, which goes wholly one way or the other."""
_MOST_FORECAST = 1000
"""No forecast is made of more than so many times the clusters at hand."""


class MeanDifference(Struct, frozen=True):
    """A difference of shares, with its 95% interval, which leaves out 0 just if p is below 0.05."""

    value: float
    low: float
    high: float
    p: float


class Standing(Struct, frozen=True):
    """Of so many `units`, the side that leads is `ahead` in some and `behind` in others.

    About `needed` units like these would settle the lead. It is None if the lead is settled, or is
    next to nothing.
    """

    units: int
    ahead: int
    behind: int
    needed: int | None


def standing(counts: Sequence[tuple[int, float]], reversal: float, pairs: int = 1) -> Standing:
    """From the same counts as `mean_difference`. The test is corrected for so many `pairs`."""
    sample, level = paired_sample(counts, reversal), LEVEL / pairs
    gains, losses = sum(net > 0 for _, net in counts), sum(net < 0 for _, net in counts)
    ahead, behind = (gains, losses) if sample.mean >= 0 else (losses, gains)
    needed = None
    if sample.mean and sample.p(0) >= level:
        more = range(len(counts) + 1, _MOST_FORECAST * len(counts))
        if (at := bisect(more, False, key=lambda count: sample.p_with(count) < level)) < len(more):
            needed = more[at]
    return Standing(len(counts), ahead, behind, needed)


def mean_difference(
    counts: Iterable[tuple[int, float]], reversal: float = GAME_REVERSAL
) -> MeanDifference:
    """From each cluster's (cases, cases gained less cases lost).

    For clusters to count alike, give each as (1, its difference of shares).
    """
    sample = paired_sample(counts, reversal)
    return MeanDifference(sample.mean, *sample.interval(), sample.p(0))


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
