"""Intervals of rates, and paired tests, over cases that come in clusters.

Both use Gaffke's bound: the Bayesian bootstrap of the clusters, with one more cluster at the worst
value that a case can have. That one stands for the rare clusters that a sample may miss, so the
bound holds with few clusters, where all agree, and under skew, in which a test that swaps signs
finds false differences. With one right-or-wrong case a cluster, it is Clopper and Pearson's.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from nextstate.util.display.table import Share

LEVEL = 0.05
"""A difference is significant if its p is lower."""
TAIL = LEVEL / 2
"""The chance left out on each side."""
MOST_EXACT = 250
"""The exact tail costs the square of the number of clusters, so past this it is approximated."""

ClusterCounts = tuple[tuple[tuple[int, float], int], ...]
"""Each kind of cluster, smallest first, as (cases, their sum), and how many there are of it."""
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


class Sample(Struct, frozen=True, dict=True):
    """A value lies between `least` and `most`. The added cluster has `unseen` cases."""

    clusters: ClusterCounts
    unseen: float
    least: float
    most: float

    @cached_property
    def mean(self) -> float:
        """The mean over all cases."""
        each = [cluster for cluster, n in self.clusters for _ in range(n)]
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


class Rate(Struct, frozen=True):
    """`count` of `n` cases, from `games` games or worlds. With no cases there is no estimate.

    The intervals are across `units` of the kind that a `Unit` names.
    A log has no mean over games. For a proper score, `count` is the sum of the cases' scores.
    """

    n: int = 0
    count: float = 0
    games: int = 0
    over_rows: Share | None = None
    mean_over_games: Share | None = None
    units: int = 0


def across_games(counts: Iterable[tuple[int, int]]) -> Rate:
    """From each game's (cases, hits). The intervals say what to expect of games like these."""
    games = [game for game in counts if game[0]]
    mean = estimate((1, hits / size) for size, hits in games) if games else None
    return structs.replace(across_units(games, len(games)), mean_over_games=mean)


def across_units(units: Sequence[tuple[int, int]], worlds: int) -> Rate:
    """A rate whose interval says what to expect of more such units of the same worlds."""
    if not units:
        return Rate()
    n, count = sum(size for size, _ in units), sum(hits for _, hits in units)
    return Rate(n, count, worlds, estimate(units), None, len(units))


def within_game(n: int, count: int) -> Rate:
    """One game's rate, with Clopper and Pearson's interval, which takes its rows as independent."""
    from scipy.special import betaincinv

    if not n:
        return Rate()
    low = float(betaincinv(count, n - count + 1, TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, n - count, 1 - TAIL)) if count < n else 1.0
    return Rate(n, count, 1, Share(count / n, low, high), None, n)


def rate_sample(clusters: Iterable[tuple[int, float]]) -> Sample:
    """The added cluster is as large as the largest, since large ones are often the hard ones."""
    kinds = tuple(sorted(Counter(clusters).items()))
    return Sample(kinds, kinds[-1][0][0], 0, 1)


def estimate(clusters: Iterable[tuple[int, float]]) -> Share:
    """The mean of values from 0 to 1, given each cluster's number of them and their sum."""
    sample = rate_sample(clusters)
    return Share(sample.mean, *sample.interval())


class MeanDifference(Share, frozen=True):
    """A difference of shares, with its 95% interval, which leaves out 0 just if p is below 0.05."""

    p: float


def in_points(difference: Share) -> str:
    """A difference of shares, with its interval rounded outwards, as every interval is."""
    low, high = math.floor(100 * difference.low + 1e-6), math.ceil(100 * difference.high - 1e-6)
    return f"{100 * difference.value:.1f} ({low} to {high})"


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
    clusters = tuple(sorted(Counter(counts).items()))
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
