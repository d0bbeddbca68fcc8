"""One condition's answers as columns, and the units of chance that they fall into."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, Literal

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from nextstate.data.inputs import action_key
from nextstate.data.store import RowKey
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.reports.figures.origins import lacks_origins, run_origins
from nextstate.reports.statistics.intervals import Rate, across_games, across_units, estimate
from nextstate.reports.statistics.paired import (
    EPISODE_REVERSAL,
    FEWEST_CLUSTERS,
    GAME_REVERSAL,
    Shift,
    Standing,
    fewest_clusters,
    shift,
    standing,
)
from nextstate.reports.statistics.pooling import differ_by_group

STRETCHES, SHORTEST_STRETCH, FEWEST_STRETCHES = 32, 20, 12
"""A few episodes are cut into the first number of parts; or fewer, to leave each 20 rows."""
_MOST_ALIKE = 0.2
"""The correlation of neighbouring stretches that still passes for none."""

_ACROSS = "95% intervals across "
_COVERS = {
    "start states": "more states of these games, and nothing of other games",
    "inputs": "other commands in the same few states, and nothing of other states or games",
    "variants": "more variants of these games, and nothing of other games",
    "stretches": "more steps of the same few episodes, and nothing of other ones",
}
_CAVEATS = {
    "starts": (
        "Episodes that begin alike are one problem, and count once in the intervals and tests "
        "across starts."
    ),
    "worlds": (
        "The log has no `episode`, and too many of its rows are missing to tell which are of one "
        "episode, so intervals and tests are across worlds. If an earlier release took the sample, "
        "run its command again: that finds the episodes in the whole log, and asks nothing twice."
    ),
}

Column = NDArray[Any]
UnitName = Literal[
    "games", "start states", "inputs", "variants", "worlds", "starts", "episodes", "stretches"
]


class Unit(Struct, frozen=True):
    """What is taken as independent. There are `count` of them, and none has over `rows` rows."""

    name: UnitName
    count: int
    rows: int

    def in_words(self, *, counted: bool = False) -> str:
        """What an interval is across."""
        words: str = self.name
        if self.name == "stretches":
            words = f"stretches of up to {self.rows:,} rows"
        elif self.name == "episodes" and self.rows == 1 and counted:
            words = "episodes of one row"
        return f"{self.count:,} {words}" if counted and self.count > 1 else words

    @property
    def singular(self) -> str:
        """The name of one."""
        return "stretch" if self.name == "stretches" else self.name.removesuffix("s")

    @property
    def intervals(self) -> str:
        """For a caption."""
        return f"{_ACROSS}{self.in_words()}"

    def caveat(self) -> str | None:
        """What a claim covers, where that is less than a reader expects."""
        if self.name in _CAVEATS:
            return _CAVEATS[self.name]
        few = "episodes" if self.name == "stretches" else "games"
        return _COVERS.get(self.name) and (
            f"Intervals and tests across {self.name}, used where {few} are few, say what to expect "
            f"of {_COVERS[self.name]}."
        )


def intervals_of(results: Iterable[Any]) -> str:
    """The `intervals` of several results, for their one caption."""
    return _ACROSS + " or ".join(dict.fromkeys(r.intervals.removeprefix(_ACROSS) for r in results))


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

    def __init__(self, pairs: int = 1) -> None:
        self.fewest = fewest_clusters(pairs)
        self.worlds = numbering()
        self.world, self.episode, self.dynamic = array("i"), array("i"), array("b")
        self.ids: list[int] = []
        self.starts: tuple[Column, UnitName] | None = None
        self.origins: Column | None = None
        self._episodes = numbering()

    def add(self, key: RowKey, episode: str, dynamic: bool) -> None:
        """`episode` names the start of a rollout or a plan. A row's is not used."""
        self.world.append(world := self.worlds[key[0]])
        self.episode.append(self._episodes[f"{world} {episode}"])
        self.dynamic.append(dynamic)
        self.ids.append(key[1])

    def too_few(self, units: Column) -> bool:
        """Whether so few units have a dynamic row that no test of those could settle anything."""
        dynamic = np.array(self.dynamic, bool)
        return 0 < len(np.unique(units[dynamic] if dynamic.any() else units)) < self.fewest

    def in_order(self) -> Iterator[tuple[int, RowKey]]:
        """Each one's place and key, in the order of a log."""
        names = [*self.worlds]
        for place in np.lexsort((self.ids, self.world)).tolist():
            yield place, (names[self.world[place]], self.ids[place])


class Units:
    """The largest unit of which there are enough: for games the game, and for a log the episode."""

    def __init__(self, answers: Answers, values: Column, run: StoredRun | StoredEpisodes) -> None:
        """`values` are the results, which show how far the rows of a log go together."""
        self.world, self.dynamic = np.array(answers.world), np.array(answers.dynamic, bool)
        self.everything = np.arange(len(self.world))
        self._of = np.array(answers.episode, int)
        self.of_games = (
            not run.about.shapes if isinstance(run, StoredRun) else run.about.setting == "games"
        )
        name: UnitName = "episodes"
        if self.of_games and not answers.too_few(self.world):
            self._of, name = self.world.astype(int), "games"
        elif isinstance(run, StoredEpisodes):
            if len(set(zip(answers.world, answers.ids, strict=True))) > len(set(answers.episode)):
                name = "starts"
            elif self.of_games:
                name = "variants"
        elif self.of_games:
            self._of, name = answers.starts = answers.starts or _starts(answers, run)
        elif len(self.world):
            self._of, name = _of_log(answers, values, run)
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
        rate = across_units(clusters, len(np.unique(self.world[places])))
        if not (self.of_games and clusters):
            return rate
        return structs.replace(rate, mean_over_games=estimate(self._games_alike(places, hits)))

    def shift(self, places: Column, gains: Column, *, by_game: bool = False) -> Shift | None:
        """The mean of paired differences: over cases, or for games also as a mean `by_game`."""
        if not len(places) or (by_game and not self.of_games):
            return None
        clusters = self._games_alike if by_game else self.clusters
        return shift(clusters(places, gains), self._reversal)

    def standing(self, places: Column, gains: Column, pairs: int = 1) -> Standing | None:
        """Where the side that leads over the cases is ahead, and what would settle its lead."""
        if not len(places):
            return None
        return standing(self.clusters(places, gains), self._reversal, pairs)

    @property
    def _reversal(self) -> float:
        return GAME_REVERSAL if self.unit.name == "games" else EPISODE_REVERSAL

    def _games_alike(self, places: Column, values: Column) -> list[tuple[Any, Any]]:
        """The clusters, weighted so that each game counts once."""
        worlds, first = self.world[places], np.unique(self._of[places], return_index=True)[1]
        sizes = np.bincount(worlds)[worlds[first]].tolist()
        pairs = zip(self.clusters(places, values), sizes, strict=True)
        return [(n / size, total / size) for (n, total), size in pairs]

    def kinds(self, places: Column) -> tuple[Column, Column]:
        """Of some answers, those to dynamic rows and those to static ones."""
        return places[self.dynamic[places]], places[~self.dynamic[places]]

    def rates(self, places: Column, hits: Column) -> Rates:
        """For some answers, where `hits` has a value for every answer."""
        return Rates(*(self.rate(own, hits[own]) for own in self.kinds(places)))

    def rates_by_kind(self, places: Column, hits: Column) -> RatesByKind:
        """As `rates`, and pooled."""
        return RatesByKind(*(self.rate(own, hits[own]) for own in (*self.kinds(places), places)))


def stretch_of(values: Column, in_all: int) -> Column:
    """The stretch of each row of an episode, given their results and the rows of all worlds.

    Stretches are made twice as long for as long as one resembles the next.
    """
    rows = len(values)
    parts = min(rows // SHORTEST_STRETCH, STRETCHES * rows // in_all)
    parts = max(1, parts, min(rows // 2, -(-FEWEST_STRETCHES * rows // in_all)))
    while True:
        found = np.arange(rows) * parts // rows
        apart = np.bincount(found, values) / np.bincount(found) - values.mean()
        if parts < FEWEST_CLUSTERS or apart[1:] @ apart[:-1] <= _MOST_ALIKE * (apart @ apart):
            return found
        parts //= 2


def _starts(answers: Answers, run: StoredRun) -> tuple[Column, UnitName]:
    """Each row's start state; or if too few have a change, its state and command."""
    states, inputs = numbering(), numbering()
    found = np.zeros((2, len(answers.ids)), int)
    for place, key in answers.in_order():
        row = run.row_at(key)
        start = row.world, row.before.task_text, row.format.key(row.before.state)
        found[:, place] = states[start], inputs[start, action_key(0, row.action)]
    enough = not answers.too_few(found[0]) or len(inputs) == len(states)
    return (found[0], "start states") if enough else (found[1], "inputs")


def _of_log(answers: Answers, values: Column, run: StoredRun) -> tuple[Column, UnitName]:
    """Each row's start, if results go by the start; else its episode, or a stretch of that."""
    if answers.origins is None:
        if lacks_origins(run):
            return np.array(answers.world, int), "worlds"
        answers.origins = _origins(answers, run)
    start, episode, turn, chained, partial = answers.origins
    world, dynamic = np.array(answers.world), np.array(answers.dynamic, bool)
    kinds = dynamic, ~dynamic
    if any(differ_by_group(values[k], episode[k], start[k], world[k]) for k in kinds):
        return start, "starts"
    sizes = np.bincount(episode)
    if answers.too_few(episode):
        if (parts := _stretches(world, turn, values)).max() > episode.max():
            return parts, "stretches"
    elif chained.any() and sizes.sum() ** 2 < answers.fewest * (sizes @ sizes):
        # In a small world most episodes meet, which leaves one huge chain and a few scraps.
        return _stretches(world, turn, values), "stretches"
    pieces = (kind & (partial > 0) for kind in kinds)
    if any(differ_by_group(values[k], turn[k], episode[k], world[k]) for k in pieces):
        # Rows that join go together, so those of one episode that do not join will too.
        return world, "worlds"
    return episode, "episodes"


def _origins(answers: Answers, run: StoredRun) -> Column:
    """A row for each field of `Origin`. No start, episode or turn is in two worlds."""
    known = [run_origins(run, world) for world in answers.worlds]
    each = (known[world][number] for world, number in zip(answers.world, answers.ids, strict=True))
    found = np.array(list(map(structs.astuple, each)), int).reshape(-1, 5).T
    for numbers in found[:3]:
        apart = np.array(answers.world, int) * (numbers.max(initial=0) + 1) + numbers
        numbers[:] = np.unique(apart, return_inverse=True)[1]
    return found


def _stretches(world: Column, turn: Column, values: Column) -> Column:
    """Each answer's part of its world's episodes. Copies of a step are in the same part."""
    results = np.bincount(turn, values) / np.bincount(turn)
    found, first = np.zeros(len(results), int), 0
    for number in np.unique(world):
        turns = np.unique(turn[world == number])
        found[turns] = first + stretch_of(results[turns], len(results))
        first = found.max() + 1
    return found[turn]
