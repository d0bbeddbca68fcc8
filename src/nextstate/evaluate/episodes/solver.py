"""Solutions for a world that knows none, so that its logs hold wins."""

from nextstate.envs.world import World
from nextstate.evaluate.episodes.imagination import imagine
from nextstate.evaluate.episodes.plan import Plans
from nextstate.simulators.oracle import OracleSimulator

_SEARCH, _AT_FIRST, _FOR_A_WIN = 5000, 15_000, 1500
"""The most steps in one search, the allowance for all of them, and what each win adds to that."""


class Solver:
    """Plans with the oracle. Where that fails or is costly, later variants go without."""

    def __init__(self, world: World) -> None:
        self._world, self._saved = world, _AT_FIRST

    def __call__(self, variant: int) -> list[str]:
        known = self._world.solution(variant)
        if known or self._world.random or self._saved < _SEARCH:
            return known
        plan = Plans(_SEARCH).play(imagine(OracleSimulator(), self._world, "diff"), variant, "")
        self._saved += _FOR_A_WIN * bool(plan.plan) - plan.calls
        return plan.plan
