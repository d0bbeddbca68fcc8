"""Whether a difference between two simulators is real, from clusters of cases that both answered.

A case's difference is -1, 0 or 1, and the clusters' differences may be skewed.
A test that takes them as symmetric, as swapping signs does, finds differences in skew alone.
"""

from collections.abc import Iterable

from msgspec import Struct

from nextstate.reports.statistics.clusters import Sample

FEWEST_CLUSTERS = 6
"""With fewer, no outcome is rarer than 1 in 20."""
_LEAST_REVERSAL = 0.6
"""A missed cluster is taken to go this far the other way, or four times the mean if that is more.

Where sizes differ, it goes further, since the largest may be the one that was missed.
At 1, not even a gain of ten points on every one of 31 clusters could be confirmed.
"""


class Shift(Struct, frozen=True):
    """A difference of shares, with its 95% interval, which leaves out 0 just if p is below 0.05."""

    value: float
    low: float
    high: float
    p: float


def shift(counts: Iterable[tuple[int, float]]) -> Shift:
    """From each cluster's (cases, cases gained less cases lost).

    For clusters to count alike, give each as (1, its difference of shares).
    """
    sample = paired_sample(counts)
    return Shift(sample.mean(), *sample.interval(), sample.p(0))


def paired_sample(counts: Iterable[tuple[int, float]]) -> Sample:
    """The added cluster is as large as that of a typical case, so small ones cannot shrink it.

    Were it as large as the largest, one outsize cluster would hide even a gain on all of them.
    """
    clusters = tuple(sorted(counts))
    typical = sum(size**2 for size, _ in clusters) / sum(size for size, _ in clusters)
    values = [net / size for size, net in clusters]
    mean = sum(net for _, net in clusters) / sum(size for size, _ in clusters)
    reach = max(_LEAST_REVERSAL * clusters[-1][0] / typical, 4 * abs(mean))
    return Sample(clusters, typical, max(-1, min(-reach, *values)), min(1, max(reach, *values)))
