"""`ToolHost`: opens episodes in one simulator, or in one real world."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import count

from nextstate.agents.episode import MOST_CALL_BYTES, Episode, OnStep
from nextstate.agents.goals import check_won
from nextstate.core.step import Step
from nextstate.core.tools.schemas import Schema
from nextstate.envs.world import World
from nextstate.simulators.environment import SimulatedEnvironment
from nextstate.util.terminal import tell

_MOST_STARTS = 1000
_MOST_WARNINGS = 20


class ToolHost(AbstractContextManager["ToolHost"]):
    """`world` is a `SimulatedEnvironment`, or the real one. `resources` close with the host.

    `calls_as_text` is for a log that has its calls as JSON text, since its simulators expect that.
    """

    def __init__(self, world: World, tools: Sequence[Schema], calls_as_text: bool = False) -> None:
        self.world, self.tools, self._calls_as_text = world, tools, calls_as_text
        self.resources = ExitStack()
        self._starts: dict[int, Step] = {}
        self._lock, self._seeds = threading.Lock(), count()
        self.real, simulator = world, None
        if isinstance(world, SimulatedEnvironment):
            self.real, simulator = world.inner, world.simulator
        self.is_simulated = simulator is not None
        self.is_uncapped = bool(simulator and simulator.cost_warning(1))
        """Whether calls cost money, and nothing caps that."""
        self.concurrency = simulator.concurrency if simulator else 1
        """How many calls the simulator takes at once. Others wait."""
        self._slots = threading.Semaphore(self.concurrency)
        self._warnings: set[str] = set()

    def open(
        self,
        variant: int,
        on_step: OnStep | None = None,
        max_call_bytes: int = MOST_CALL_BYTES,
        seed: str | None = None,
    ) -> Episode:
        """Close it when done. Without a `seed`, each episode has the next one."""
        world = self.world
        world.check_variant(variant)
        if isinstance(world, SimulatedEnvironment):
            start = self._simulated_start(world, variant)
        else:
            start = world.start(variant)
        seed = str(next(self._seeds)) if seed is None else seed
        return self.resume(start, f"{seed} {variant}", on_step, max_call_bytes)

    def resume(
        self,
        at: Step,
        seed: str,
        on_step: OnStep | None = None,
        max_call_bytes: int = MOST_CALL_BYTES,
    ) -> Episode:
        """An episode that goes on from a step."""
        return Episode(
            self.world,
            at,
            self.tools,
            on_step,
            seed=seed,
            calls_as_text=self._calls_as_text,
            max_call_bytes=max_call_bytes,
            slots=self._slots,
            warn=self.warn,
        )

    def won(self, variant: int, at: Step) -> bool:
        """Whether an episode's step wins its variant, by the real world's goal."""
        if self.is_simulated:
            at = at.without_memory()
            check_won(self.real, at)
        return self.real.won_variant(variant, at)

    def warn(self, message: str) -> None:
        """Say each of the first few once. A pipe that nobody reads would block at more."""
        if message not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(message)
            is_last = len(self._warnings) == _MOST_WARNINGS
            tell(f"Warning: {message:.500}" + (" Later ones are not shown." if is_last else ""))

    def __exit__(self, *_: object) -> None:
        self.resources.close()

    def _simulated_start(self, world: SimulatedEnvironment, variant: int) -> Step:
        """The real world is asked once for each variant, since a start may take a new process."""
        with self._lock:
            if variant not in self._starts:
                if len(self._starts) >= _MOST_STARTS:
                    self._starts.clear()
                self._starts[variant] = world.start_from(world.inner.first_step(variant))
            return self._starts[variant]
