"""Rates with 95% intervals in which the game, not the row, is the unit of chance."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from nextstate.display.table import Share
from nextstate.reports.statistics.clusters import TAIL, Sample

Counts = tuple[int, int]
"""One game's number of cases, and how many of them are counted (right, say)."""


class Rate(Struct, frozen=True):
    """`count` of `n` cases, from `games` games. With no cases there is no estimate."""

    n: int = 0
    count: int = 0
    games: int = 0
    over_rows: Share | None = None
    mean_over_games: Share | None = None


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
    from scipy.special import betaincinv

    if not n:
        return Rate()
    low = float(betaincinv(count, n - count + 1, TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, n - count, 1 - TAIL)) if count < n else 1.0
    return Rate(n, count, 1, Share(count / n, low, high))


def rate_sample(games: Sequence[tuple[int, float]]) -> Sample:
    """The added game is as large as the largest, since large games are often the hard ones."""
    return Sample(tuple(games), max(size for size, _ in games), 0, 1)


def _estimate(games: Sequence[tuple[int, float]]) -> Share:
    sample = rate_sample(games)
    return Share(sample.mean(), *sample.interval())
