"""The clusters of the games: each game, or with too few of them something smaller."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from nextstate.data.inputs import action_key
from nextstate.evaluate.scores import numbering
from nextstate.reports.figures.clustering import Clustering, RowClustering
from nextstate.reports.figures.clusters import Clusters, Column, Rates, UnitName
from nextstate.reports.statistics import (
    GAME_REVERSAL,
    MeanDifference,
    Rate,
    estimate,
    mean_difference,
    within_game,
)


class WithinGames(Clusters):
    """Clusters that each lie in one game. Figures also come as a mean over games."""

    def rate(self, cases: Column, hits: Column) -> Rate:
        rate = super().rate(cases, hits)
        if not len(cases):
            return rate
        return structs.replace(rate, mean_over_games=estimate(self._weighted(cases, hits)))

    def difference_by_game(self, cases: Column, gains: Column) -> MeanDifference | None:
        return mean_difference(self._weighted(cases, gains), self.reversal) if len(cases) else None

    def _weighted(self, cases: Column, values: Column) -> list[tuple[Any, float]]:
        """The clusters' totals, weighted so that each game counts once."""
        games = self.world[cases]
        firsts = np.unique(self.cluster[cases], return_index=True)[1]
        sizes = np.bincount(games)[games[firsts]].tolist()
        pairs = zip(self.totals(cases, values), sizes, strict=True)
        return [(n / size, total / size) for (n, total), size in pairs]


class WholeGames(WithinGames):
    """Each game is a cluster."""

    reversal = GAME_REVERSAL

    def rates_in_world(self, cases: Column, hits: Column) -> Rates:
        dynamic, static = (within_game(len(k), int(hits[k].sum())) for k in self.by_kind(cases))
        return Rates(dynamic, static)


class GameClustering(Clustering):
    """By game. With too few games, episodes go by variant, or by all variants that begin alike."""

    def clusters(self, results: Column) -> Clusters:
        if not self.too_few(self.world):
            return WholeGames("games", self.world, self.world, self.dynamic)
        name, cluster = self.choose(results)
        name = "variants" if name == "episodes" else name
        return WithinGames(name, cluster, self.world, self.dynamic)


class GameRowClustering(GameClustering, RowClustering):
    """With too few games: the start state, or if too few have a change, the state and command."""

    def choose(self, results: Column) -> tuple[UnitName, Column]:
        by_state, by_input = self._numbered
        if self.too_few(by_state) and by_input.max() > by_state.max():
            return "inputs", by_input
        return "start states", by_state

    @cached_property
    def _numbered(self) -> Column:
        states: dict[object, int] = numbering()
        inputs: dict[object, int] = numbering()
        found = np.zeros((2, len(self.scores)), int)
        for position, key in self.scores.keys_in_order():
            row = self.run.row_at(key)
            start = row.world, row.before.task_text, row.format.key(row.before.state)
            found[:, position] = states[start], inputs[start, action_key(0, row.action)]
        return found
