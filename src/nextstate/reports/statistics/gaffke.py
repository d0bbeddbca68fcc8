"""Gaffke's bound on a mean over cases that come in clusters.

It is the Bayesian bootstrap of the clusters, with one more cluster at the worst value that a case
can have. That one stands for the rare clusters that a sample may miss, so the bound holds under
skew, with few clusters, and where all agree. With one right-or-wrong case a cluster, it is Clopper
and Pearson's.
"""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain, repeat

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

LEVEL = 0.05
"""A difference is significant if its p is lower."""
TAIL = LEVEL / 2
"""The chance left out on each side."""
MOST_EXACT = 250
"""The exact tail costs the square of the number of clusters, so past this it is approximated."""

ClusterCounts = tuple[tuple[tuple[int, float], int], ...]
"""Each kind of cluster, as its number of cases and their sum, and how many there are of it."""


def tallied(clusters: Iterable[tuple[int, float]]) -> ClusterCounts:
    """From the smallest to the largest."""
    return tuple(sorted(Counter(clusters).items()))


class Sample(Struct, frozen=True, dict=True):
    """A value lies between `least` and `most`. The added cluster has `unseen` cases."""

    clusters: ClusterCounts
    unseen: float
    least: float
    most: float

    @cached_property
    def mean(self) -> float:
        """The mean over all cases."""
        each = list(chain.from_iterable(repeat(cluster, n) for cluster, n in self.clusters))
        return math.fsum(total for _, total in each) / math.fsum(size for size, _ in each)

    @cached_property
    def columns(self) -> NDArray[np.float64]:
        """Sizes, totals and how many clusters have them."""
        return np.array([(*cluster, n) for cluster, n in self.clusters], float).T

    def interval(self) -> tuple[float, float]:
        """The means whose `p` is at least `LEVEL`."""
        end = _end if len(self.clusters) <= MOST_EXACT else _end.__wrapped__
        return end(self, self.least), end(self, self.most)

    def p(self, supposed: float) -> float:
        """The two-sided p of a supposed mean."""
        worst = self.least if supposed < self.mean else self.most
        return min(1.0, 2 * _tail(supposed, self, worst))

    def p_with(self, count: int) -> float:
        """The p of a mean of 0, were there so many clusters, in the same proportions."""
        _, totals, times = self.columns
        worst = self.least if self.mean > 0 else self.most
        points = np.sign(self.mean) * np.append(totals, self.unseen * worst)
        return 2 * _tail_of_many(points, np.append(times * count / times.sum(), 1))


@lru_cache(maxsize=2**14)
def _end(sample: Sample, worst: float) -> float:
    from scipy.optimize import brentq

    if sample.mean == worst:
        return float(worst)
    return brentq(lambda at: _tail(at, sample, worst) - TAIL, worst, sample.mean)


def _tail(at: float, sample: Sample, worst: float) -> float:
    """The chance that the bootstrap's mean is at `at`, or beyond it towards `worst`."""
    from scipy.interpolate import BSpline

    side = 1 if worst == sample.least else -1
    sizes, totals, times = sample.columns
    points = side * np.append(totals - sizes * at, sample.unseen * worst - sample.unseen * at)
    times = np.append(times, 1).astype(int)
    if (n := int(times.sum()) - 1) > MOST_EXACT:
        return _tail_of_many(points, times)
    # A mean of points under flat Dirichlet weights has the B-spline on those points as its density
    # (Curry and Schoenberg). This spline is its integral, so nothing is drawn or approximated.
    inner = np.sort(np.repeat(points, times))
    knots = np.concatenate([[inner[0] - 1] * n, inner, [max(inner[-1], 0) + 1] * (n + 1)])
    return float(BSpline.construct_fast(knots, np.array([0.0] * n + [1.0] * (n + 1)), n)(0.0))


def _tail_of_many(points: NDArray[np.float64], times: NDArray[np.float64]) -> float:
    """The chance that a sum of points, each with a weight from Gamma(times), is at most 0.

    For one value on each side of 0 it is exact, and otherwise Lugannani and Rice's saddlepoint.
    """
    from scipy.optimize import brentq
    from scipy.special import betainc, ndtr

    low, high = points.min(), points.max()
    if high <= 0 or low >= 0:
        return float(high <= 0)
    if np.isin(points, (low, 0, high)).all():
        above, below = times[points > 0].sum(), times[points < 0].sum()
        return float(betainc(above, below, low / (low - high)))
    points, near = points / max(high, -low), 1 - 1e-12
    poles = near / points.min(), near / points.max()

    def slope(s: float) -> float:
        return float(times @ (points / (1 - s * points)))

    if not slope(poles[0]) < 0 < slope(poles[1]):  # One side is next to nothing.
        return float(slope(0) < 0)
    saddle = brentq(slope, *poles, xtol=1e-15, maxiter=500)
    w = math.copysign(math.sqrt(max(0, 2 * times @ np.log1p(-saddle * points))), saddle)
    if abs(w) < 1e-4:  # The formula's limit at the mean.
        skew = 2 * (times @ points**3) / (times @ points**2) ** 1.5
        return float(0.5 + skew / (6 * math.sqrt(2 * math.pi)))
    u = saddle * math.sqrt(times @ (points / (1 - saddle * points)) ** 2)
    found = ndtr(w) + math.exp(-w * w / 2) / math.sqrt(2 * math.pi) * (1 / w - 1 / u)
    return float(min(1, max(0, found)))
