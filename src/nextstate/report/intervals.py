"""Rates with 95% intervals in which the game, not the row, is the unit of chance.

The interval is Gaffke's: the Bayesian bootstrap of the games, with one more game that is all wrong
for the lower end and all right for the upper. Unlike a plain bootstrap it does not collapse at 0%
or 100%, or with few games. A beta distribution with the bootstrap's mean and variance stands in for
the draws, so it needs no seed, and with one row a game it is exactly Clopper and Pearson's.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

TAIL = 0.025
"""The chance left out on each side."""

Counts = tuple[int, int]
"""One game's number of cases, and how many of them are counted (right, say)."""


class Estimate(Struct, frozen=True):
    """A share and its 95% interval."""

    value: float
    low: float
    high: float


class Rate(Struct, frozen=True):
    """`count` of `n` cases, from `games` games. With no cases there is no estimate."""

    n: int = 0
    count: int = 0
    games: int = 0
    over_rows: Estimate | None = None
    mean_over_games: Estimate | None = None


def across_games(counts: Iterable[Counts]) -> Rate:
    """A rate whose intervals say what to expect of games like these."""
    games = sorted(game for game in counts if game[0])
    if not games:
        return Rate()
    n, count = map(sum, zip(*games, strict=True))
    shares = [(1, hits / size) for size, hits in games]
    return Rate(n, count, len(games), _estimate(games), _estimate(shares))


def within_game(n: int, count: int) -> Rate:
    """One game's rate, with Clopper and Pearson's interval, which takes its rows as independent."""
    if not n:
        return Rate()
    low = _beta_tail(count, n - count + 1) if count else 0.0
    high = 1 - _beta_tail(n - count, count + 1) if count < n else 1.0
    return Rate(n, count, 1, Estimate(count / n, low, high))


def _estimate(games: Sequence[tuple[int, float]]) -> Estimate:
    value = math.fsum(hits for _, hits in games) / sum(size for size, _ in games)
    low, high = _lower(games), 1 - _lower([(size, size - hits) for size, hits in games])
    return Estimate(value, min(low, value), max(high, value))


def _lower(games: Sequence[tuple[int, float]]) -> float:
    # The added game is as large as the game of a typical row, so that small games cannot shrink it.
    typical = sum(size**2 for size, _ in games) / sum(size for size, _ in games)
    padded = [*games, (typical, 0.0)]
    total = sum(size for size, _ in padded)
    mean = sum(hits for _, hits in padded) / total
    if mean == 0:
        return 0.0
    spread = sum((hits - mean * size) ** 2 for size, hits in padded) / total**2
    weight = mean * (1 - mean) / (spread * len(padded) / (len(padded) + 1)) - 1
    return _beta_tail(mean * weight, (1 - mean) * weight)


@lru_cache(maxsize=2**14)
def _beta_tail(a: float, b: float) -> float:
    """The `TAIL` quantile of a beta distribution: one function, for which SciPy is too heavy."""
    scale = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    low, high = 0.0, a / (a + b)
    for _ in range(30):
        x = (low + high) / 2
        below = math.exp(scale + a * math.log(x) + b * math.log1p(-x)) / a / _fraction(a, b, x)
        low, high = (x, high) if below < TAIL else (low, x)
    return low


def _fraction(a: float, b: float, x: float) -> float:
    """The incomplete beta function's continued fraction (Lentz's method), for x below the mean."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 2000):
        m = step // 2
        term = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x
        term /= (a + step - 1) * (a + step)
        lower = 1 / (1 + term * lower or 1e-300)
        upper = 1 + term / upper or 1e-300
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-10:
            break
    return value
