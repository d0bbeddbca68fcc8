"""Solutions for a world that knows none, so that its logs hold wins."""

from collections.abc import Sequence

from nextstate.core.json_values import Json
from nextstate.envs.world import World
from nextstate.evaluate.episodes.search_model import SearchModel
from nextstate.planner.search import find_route
from nextstate.simulators.baselines import OracleSimulator
from nextstate.simulators.environment import simulate

_SEARCH, _AT_FIRST, _FOR_A_WIN = 5000, 15_000, 1500
"""The most steps in one search, the allowance for all of them, and what each win adds to that."""


class Solver:
    """Plans with the oracle. Where that fails or is costly, later variants go without."""

    def __init__(self, world: World) -> None:
        self._world, self._allowance = world, _AT_FIRST

    def __call__(self, variant: int) -> Sequence[Json]:
        world = self._world
        known = world.solution(variant)
        if known or world.random or self._allowance < _SEARCH:
            return known
        model = SearchModel(simulate(OracleSimulator(), world), _SEARCH)
        route = find_route(model, world.start(variant))
        self._allowance -= _SEARCH - model.calls_left
        if not route:
            return []
        self._allowance += _FOR_A_WIN
        return [model.table.action(command) for command, _ in route]
