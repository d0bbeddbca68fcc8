"""One condition's answers as columns, and the units of chance that they fall into."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nextstate.data.logs.log import Log
from nextstate.data.store import RowKey
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.reports.statistics.intervals import Rate, across_episodes, across_games
from nextstate.reports.statistics.paired import FEWEST_CLUSTERS

STRETCHES, SHORTEST_STRETCH = 30, 20
"""One long episode is cut into this many parts, or fewer to leave each this many rows."""

Column = NDArray[Any]


class Unit(Struct, frozen=True):
    """What is taken as independent. There are `count` of them, and none has over `rows` rows."""

    name: Literal["games", "episodes", "stretches"]
    count: int
    rows: int

    def in_words(self, *, counted: bool = False) -> str:
        """What an interval is across."""
        words: str = self.name
        if self.name == "stretches":
            words = f"stretches of up to {self.rows:,} rows"
        elif self.name == "episodes" and self.rows == 1:
            words = "episodes of one row"
        return f"{self.count:,} {words}" if counted and self.count > 1 else words

    def caveat(self) -> str | None:
        """What a reader must know, if anything."""
        if self.name != "stretches":
            return None
        return (
            "A world here has one episode, so intervals are across stretches of its steps. They "
            "say what to expect of more of that episode, and nothing of other ones."
        )


class Rates(Struct, frozen=True):
    """A rate on the rows where something changes, and on the others."""

    dynamic: Rate
    static: Rate


class RatesByKind(Rates, frozen=True):
    """`all` pools the rows, as the paper's Table 3 does, and is never shown alone."""

    all: Rate


def numbering() -> defaultdict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict(count().__next__)


class Answers:
    """A few bytes for each answer, in the order of arrival."""

    def __init__(self) -> None:
        self.worlds = numbering()
        self.world, self.episode, self.dynamic = array("i"), array("i"), array("b")
        self.ids: list[int] = []
        self._episodes = numbering()

    def add(self, key: RowKey, episode: str, dynamic: bool) -> None:
        """A row of a game has no episode."""
        self.world.append(world := self.worlds[key[0]])
        self.episode.append(self._episodes[f"{world} {episode}"])
        self.dynamic.append(dynamic)
        self.ids.append(key[1])

    def in_order(self) -> Iterator[tuple[int, RowKey]]:
        """Each one's place and key, in the order of a log."""
        names = [*self.worlds]
        for place in np.lexsort((self.ids, self.world)).tolist():
            yield place, (names[self.world[place]], self.ids[place])


class Units:
    """A game is a unit, and so is an episode of a log: its worlds are all that it speaks of."""

    def __init__(self, answers: Answers, run: StoredRun) -> None:
        self.world, self.dynamic = np.array(answers.world), np.array(answers.dynamic, bool)
        self.everything = np.arange(len(self.world))
        self._of = np.array(answers.episode)
        episodes = len(np.unique(self._of))
        name: Any = "episodes" if run.about.shapes else "games"
        alone = 0 < episodes == len(answers.worlds) < FEWEST_CLUSTERS
        if name == "episodes" and alone and isinstance(run.rows, Log):
            self._of = _stretches(answers, run.rows)
            name = "stretches" if self._of.max() >= episodes else name
        sizes = np.bincount(self._of)
        self.unit = Unit(name, len(sizes), int(sizes.max(initial=0)))

    def clusters(self, places: Column, values: Column) -> list[tuple[int, Any]]:
        """Each unit's number of cases and sum of values. A case is given by its answer's place."""
        units = np.unique(self._of[places], return_inverse=True)[1]
        totals = np.bincount(units, values).astype(float if values.dtype.kind == "f" else int)
        return list(zip(np.bincount(units).tolist(), totals.tolist(), strict=True))

    def rate(self, places: Column, hits: Column) -> Rate:
        """The share of some cases that are hits."""
        clusters = self.clusters(places, hits)
        if self.unit.name == "games":
            return across_games(clusters)
        return across_episodes(clusters, len(np.unique(self.world[places])))

    def kinds(self, places: Column) -> tuple[Column, Column]:
        """Of some answers, those to dynamic rows and those to static ones."""
        return places[self.dynamic[places]], places[~self.dynamic[places]]

    def rates(self, places: Column, hits: Column) -> Rates:
        """For some answers, where `hits` has a value for every answer."""
        return Rates(*(self.rate(own, hits[own]) for own in self.kinds(places)))

    def rates_by_kind(self, places: Column, hits: Column) -> RatesByKind:
        """As `rates`, and pooled."""
        return RatesByKind(*(self.rate(own, hits[own]) for own in (*self.kinds(places), places)))


def stretch_of(rows: int, in_all: int) -> Column:
    """The stretch of each of an episode's rows, given how many there are in all worlds."""
    parts = max(1, min(rows // SHORTEST_STRETCH, STRETCHES * rows // in_all))
    return np.arange(rows) * parts // rows


def _stretches(answers: Answers, log: Log) -> Column:
    """Each answer's part of its world's one episode. Parts follow the steps, not the file."""
    found, first = np.zeros(len(answers.ids), int), 0
    for world, number in answers.worlds.items():
        turn = dict(zip(chain.from_iterable(log.paths(world)), count()))
        places = np.flatnonzero(np.array(answers.world) == number).tolist()
        places.sort(key=lambda place: turn.get(answers.ids[place], -1))
        found[places] = first + stretch_of(len(places), len(found))
        first = found.max() + 1
    return found
