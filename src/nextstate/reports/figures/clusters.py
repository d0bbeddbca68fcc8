"""Rates and differences over cases that come in clusters.

Cases (rows or episodes) of one cluster tend to be right or wrong together, so every interval and
test takes the cluster as one observation. A case is given by its position in a `ScoreTable`.
"""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nextstate.reports.statistics import (
    EPISODE_REVERSAL,
    MeanDifference,
    Rate,
    across_units,
    estimate,
    mean_difference,
)
from nextstate.util.display.table import Share

Column = NDArray[Any]
UnitName = Literal[
    "games",
    "start states",
    "inputs",
    "variants",
    "worlds",
    "starts",
    "tasks",
    "episodes",
    "stretches",
]

_FEW_GAMES = "There are too few games to draw conclusions about games in general."
_CAVEATS = {
    "start states": f"{_FEW_GAMES} Intervals and tests are across start states (the different "
    "states that rows begin in), so they hold only for more states of these games.",
    "inputs": f"{_FEW_GAMES} Intervals and tests are across inputs (a state with a command), so "
    "they hold only for other commands in the same few states.",
    "variants": f"{_FEW_GAMES} Intervals and tests are across variants, so they hold only for more "
    "variants of these games.",
    "stretches": "There are too few episodes to draw conclusions about episodes in general. "
    "Intervals and tests are across blocks of consecutive steps, so they hold only for more "
    "steps of the same few episodes.",
    "starts": "Episodes that begin alike are one problem, and count once in the intervals and "
    "tests across starts.",
    "tasks": "Runs of one task are not independent, so intervals and tests are across tasks.",
    "worlds": "The log has no `episode`, and too many of its rows are missing to tell which are of "
    "one episode, so intervals and tests are across worlds. If an earlier release took the sample, "
    "run its command again: that finds the episodes in the whole log, and asks nothing twice.",
}


class Unit(Struct, frozen=True):
    """What a cluster is. There are `count` of them, and none has more than `rows` rows."""

    name: UnitName
    count: int
    rows: int

    @property
    def plural(self) -> str:
        """The name in text. JSON and CSV keep `stretches`, which programs may test for."""
        return "blocks" if self.name == "stretches" else self.name

    @property
    def singular(self) -> str:
        return self.plural.removesuffix("s")

    def in_words(self, *, counted: bool = False) -> str:
        words = self.plural
        if words == "blocks":
            words += f" of up to {self.rows:,} rows"
        elif words == "episodes" and self.rows == 1 and counted:
            words += " of one row"
        return f"{self.count:,} {words}" if counted and self.count > 1 else words

    @property
    def intervals(self) -> str:
        return intervals_across([self])

    def caveat(self) -> str | None:
        """What the intervals hold for, where that is less than a reader expects."""
        return _CAVEATS.get(self.name)


def intervals_across(units: Iterable[Unit]) -> str:
    """For a caption."""
    return "95% intervals across " + " or ".join(dict.fromkeys(u.in_words() for u in units))


class Rates(Struct, frozen=True):
    """A rate on the rows where something changes, and on the others."""

    dynamic: Rate
    static: Rate


class RatesByKind(Rates, frozen=True):
    """`all` pools the rows, as the paper's Table 3 does, and is never shown alone."""

    all: Rate


class Means(Struct, frozen=True):
    """A metric's mean. It has an interval if the metric lies between 0 and 1."""

    dynamic: Share | float | None
    static: Share | float | None


class Clusters:
    """The `cluster`, the `world` and the kind of each case."""

    reversal = EPISODE_REVERSAL

    def __init__(self, name: UnitName, cluster: Column, world: Column, dynamic: Column) -> None:
        self.cluster = cluster
        self.world = world
        self.dynamic = dynamic
        self.cases = np.arange(len(world))
        sizes = np.bincount(cluster)
        self.unit = Unit(name, len(sizes), int(sizes.max(initial=0)))

    def totals(self, cases: Column, values: Column) -> list[tuple[int, Any]]:
        """Each cluster's number of cases and sum of values. There is a value for each case."""
        clusters = np.unique(self.cluster[cases], return_inverse=True)[1]
        sums = np.bincount(clusters, values).astype(float if values.dtype.kind == "f" else int)
        return list(zip(np.bincount(clusters).tolist(), sums.tolist(), strict=True))

    def rate(self, cases: Column, hits: Column) -> Rate:
        """The share of some cases that are hits."""
        return across_units(self.totals(cases, hits), len(np.unique(self.world[cases])))

    def difference(self, cases: Column, gains: Column) -> MeanDifference | None:
        """The mean of some cases' paired differences."""
        return mean_difference(self.totals(cases, gains), self.reversal) if len(cases) else None

    def difference_by_game(self, cases: Column, gains: Column) -> MeanDifference | None:
        """The same where each game counts once. Only games have one."""
        return None

    # From here on, a column of results has an entry for every case, not only for those chosen.

    def by_kind(self, cases: Column) -> tuple[Column, Column]:
        """The dynamic ones of some cases, and the static ones."""
        return cases[self.dynamic[cases]], cases[~self.dynamic[cases]]

    def rates(self, cases: Column, hits: Column) -> Rates:
        dynamic, static = self.by_kind(cases)
        return Rates(self.rate(dynamic, hits[dynamic]), self.rate(static, hits[static]))

    def rates_in_world(self, cases: Column, hits: Column) -> Rates:
        """For cases that are all of one world."""
        return self.rates(cases, hits)

    def rates_by_kind(self, hits: Column) -> RatesByKind:
        """Of the cases whose result is not NaN."""
        cases, hits = np.flatnonzero(~np.isnan(hits)), hits == 1
        rates = self.rates(cases, hits)
        return RatesByKind(rates.dynamic, rates.static, self.rate(cases, hits[cases]))

    def means(self, values: Column, *, intervals: bool = True) -> Means:
        """Of the cases whose value is not NaN."""

        def mean(cases: Column) -> Share | float | None:
            if not len(cases):
                return None
            own = values[cases]
            return estimate(self.totals(cases, own)) if intervals else float(own.mean())

        dynamic, static = self.by_kind(np.flatnonzero(~np.isnan(values)))
        return Means(mean(dynamic), mean(static))
