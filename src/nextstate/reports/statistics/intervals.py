"""Rates with 95% intervals that take the game or the episode, not the row, as independent."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from nextstate.reports.statistics.gaffke import TAIL, Sample, tallied
from nextstate.util.display.table import Share

Counts = tuple[int, int]
"""One game's number of cases, and how many of them are counted (right, say)."""


class Rate(Struct, frozen=True):
    """`count` of `n` cases, from `games` games or worlds. With no cases there is no estimate.

    The intervals are across `units` of the kind that a `Unit` names.
    A log has no mean over games.
    """

    n: int = 0
    count: int = 0
    games: int = 0
    over_rows: Share | None = None
    mean_over_games: Share | None = None
    units: int = 0


def across_games(counts: Iterable[Counts]) -> Rate:
    """A rate whose intervals say what to expect of games like these."""
    games = sorted(game for game in counts if game[0])
    if not games:
        return Rate()
    n, count = map(sum, zip(*games, strict=True))
    shares = [(1, hits / size) for size, hits in games]
    return Rate(n, count, len(games), estimate(games), estimate(shares), len(games))


def across_units(units: Sequence[Counts], worlds: int) -> Rate:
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
    kinds = tallied(clusters)
    return Sample(kinds, kinds[-1][0][0], 0, 1)


def estimate(clusters: Iterable[tuple[int, float]]) -> Share:
    """The mean of values from 0 to 1, given each cluster's number of them and their sum."""
    sample = rate_sample(clusters)
    return Share(sample.mean, *sample.interval())
