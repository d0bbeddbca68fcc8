"""Whether a difference between two simulators is real, with the game as the unit of chance.

If neither is better, each game's net gain is as likely to have had the other sign. The test counts
the ways of swapping signs that give as large a total. The interval holds the differences that this
test would not reject, which are the middle 95% of the means of the subsets of games (Hartigan).
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from nextstate.report.intervals import TAIL

FEWEST_GAMES = 6
"""With fewer games that differ, no outcome is rarer than 1 in 20."""

_EXACT_UP_TO = 16
"""Games whose subsets are all tried. With more, that many subsets are drawn, with a fixed seed."""


class Shift(Struct, frozen=True):
    """A difference of shares, with its 95% interval, if the games allow one, and two-sided p."""

    value: float
    low: float | None
    high: float | None
    p: float


def shift(games: Sequence[tuple[int, float]]) -> Shift:
    """From each game's (rows, rows gained less rows lost)."""
    games = sorted(games)
    value = sum(net for _, net in games) / sum(size for size, _ in games)
    # Games that tie do not move the test, and without them it is exact more often.
    differing = [game for game in games if game[1]]
    means = _subset_means(differing)
    rarer = min(np.count_nonzero(means <= 1e-12), np.count_nonzero(means >= -1e-12))
    p = min(1.0, 2 * (int(rarer) + 1) / (len(means) + 1))
    if len(differing) < FEWEST_GAMES:
        return Shift(value, None, None, p)
    means = np.sort(_subset_means(games))
    outside = int(TAIL * (len(means) + 1)) - 1
    low, high = float(means[outside]), float(means[-1 - outside])
    # Where the games all agree, they show no spread, which is not to say that there is none.
    return Shift(value, low, high, p) if high - low > 1e-12 else Shift(value, None, None, p)


def _subset_means(games: Sequence[tuple[int, float]]) -> np.ndarray:
    subsets = np.arange(2 ** min(len(games), _EXACT_UP_TO))
    dice = np.random.RandomState(0)  # Its stream is the same in every version of NumPy.
    sizes, nets = np.zeros(len(subsets)), np.zeros(len(subsets))
    for place, (size, net) in enumerate(games):
        exact = len(games) <= _EXACT_UP_TO
        member = subsets >> place & 1 if exact else dice.randint(2, size=len(subsets))
        sizes += size * member
        nets += net * member
    means: np.ndarray = nets[sizes > 0] / sizes[sizes > 0]
    return means
