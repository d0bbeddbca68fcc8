"""`ToolHost`: opens episodes in one simulator, or in one real world."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack

from nextstate.agents.episode import Episode, OnStep
from nextstate.core.step import Step
from nextstate.core.tools.schemas import Schema
from nextstate.envs.world import World
from nextstate.simulators.environment import SimulatedEnvironment
from nextstate.util.errors import NextstateError

_MOST_STARTS = 1000


class ToolHost(AbstractContextManager["ToolHost"]):
    """`world` is a `SimulatedEnvironment`, or the real one. `resources` close with the host."""

    def __init__(self, world: World, tools: Sequence[Schema]) -> None:
        self.world, self.tools = world, tools
        self.resources = ExitStack()
        self._starts: dict[int, Step] = {}
        self._lock = threading.Lock()

    def open(self, variant: int, on_step: OnStep | None = None) -> Episode:
        """Close it when done."""
        world, most = self.world, self.world.variants
        if variant < 0 or (most is not None and variant >= most):
            there = "from 0 on" if most is None else f"0 to {most - 1}"
            raise NextstateError(f"{world.name} has no variant {variant}, only {there}.")
        if isinstance(world, SimulatedEnvironment):
            return Episode(world, self._simulated_start(world, variant), self.tools, on_step)
        return Episode(world, world.start(variant), self.tools, on_step)

    def __exit__(self, *_: object) -> None:
        self.resources.close()

    def _simulated_start(self, world: SimulatedEnvironment, variant: int) -> Step:
        """The real world is asked once for each variant, since a start may take a new process."""
        with self._lock:
            if variant not in self._starts:
                if len(self._starts) >= _MOST_STARTS:
                    self._starts.clear()
                real = world.inner.start(variant)
                world.inner.release(real)
                self._starts[variant] = world.start_from(real)
            return self._starts[variant]
