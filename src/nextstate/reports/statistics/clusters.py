"""Gaffke's bound on a mean over cases that come in clusters, which are the unit of chance.

It is the Bayesian bootstrap of the clusters, with one more cluster at the worst value that a case
can have. That one stands for the rare clusters that a sample may miss, so the bound holds under
skew, with few clusters, and where all agree. With one right-or-wrong case a cluster, it is Clopper
and Pearson's.
"""

import math
from functools import lru_cache

from msgspec import Struct

TAIL = 0.025
"""The chance left out on each side."""


class Sample(Struct, frozen=True):
    """`clusters` holds each one's number of cases and the sum of their values.

    A value lies between `least` and `most`. The added cluster has `unseen` cases.
    """

    clusters: tuple[tuple[int, float], ...]
    unseen: float
    least: float
    most: float

    def mean(self) -> float:
        """The mean over all cases."""
        sizes, totals = zip(*self.clusters, strict=True)
        return math.fsum(totals) / math.fsum(sizes)

    def interval(self) -> tuple[float, float]:
        """The means whose `p` is at least `2 * TAIL`."""
        return _end(self, self.least), _end(self, self.most)

    def p(self, supposed: float) -> float:
        """The two-sided p of a supposed mean."""
        worst = self.least if supposed < self.mean() else self.most
        return min(1.0, 2 * _tail(supposed, self, worst))


@lru_cache(maxsize=2**14)
def _end(sample: Sample, worst: float) -> float:
    from scipy.optimize import brentq

    if sample.mean() == worst:
        return float(worst)
    return brentq(lambda at: _tail(at, sample, worst) - TAIL, worst, sample.mean())


def _tail(at: float, sample: Sample, worst: float) -> float:
    """The chance that the bootstrap's mean is at `at`, or beyond it towards `worst`."""
    import numpy as np
    from scipy.interpolate import BSpline

    side = 1 if worst == sample.least else -1
    clusters = (*sample.clusters, (sample.unseen, sample.unseen * worst))
    points = sorted(side * (total - size * at) for size, total in clusters)
    # A mean of points under flat Dirichlet weights has the B-spline on those points as its density
    # (Curry and Schoenberg). This spline is its integral, so nothing is drawn or approximated.
    n = len(sample.clusters)
    knots = np.array([points[0] - 1] * n + points + [max(points[-1], 0) + 1] * (n + 1), float)
    return float(BSpline.construct_fast(knots, np.array([0.0] * n + [1.0] * (n + 1)), n)(0.0))
