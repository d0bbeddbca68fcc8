"""`ToolHost`: opens episodes in one simulator, or in one real world."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count

from nextstate.agents.episode import MOST_CALL_BYTES, Episode, OnStep
from nextstate.core.step import Step
from nextstate.core.tools.schemas import Schema
from nextstate.envs.world import World
from nextstate.simulators.environment import simulate
from nextstate.simulators.protocol import BaseSimulator
from nextstate.util.generic import Closable
from nextstate.util.terminal import tell

_MOST_STARTS = 1000
_MOST_WARNINGS = 20


class ToolHost(Closable):
    """Its `world` is the `simulated` one, or the `real` one. The oracle is the real world itself.

    `tools` stand in for the world's own. `resources` close with the host.
    """

    calls_as_text = False
    """For a log that has its calls as JSON text, since its simulators expect that."""

    def __init__(
        self,
        real: World,
        simulator: BaseSimulator | None = None,
        answer: str = "diff",
        rules: object = None,
        tools: Sequence[Schema] = (),
    ) -> None:
        if simulator and simulator.sees_memory:
            simulator = None
        self.real, self.tools = real, tools or real.schemas
        self.simulated = simulate(simulator, real, answer, rules) if simulator else None
        self.world = self.simulated or real
        self.concurrency = simulator.concurrency if simulator else 1
        self.slots = threading.Semaphore(self.concurrency)
        """One is held while the simulator is asked."""
        self.resources = ExitStack()
        self._starts: dict[int, Step] = {}
        self._lock, self._seeds = threading.Lock(), count()
        self._warnings: set[str] = set()

    def open(
        self,
        variant: int,
        on_step: OnStep | None = None,
        max_call_bytes: int = MOST_CALL_BYTES,
        seed: str | None = None,
    ) -> Episode:
        """Close it when done. Without a `seed`, each episode has the next one."""
        self.world.check_variant(variant)
        seed = str(next(self._seeds)) if seed is None else seed
        return Episode(self, self.start(variant), f"{seed} {variant}", on_step, max_call_bytes)

    def start(self, variant: int) -> Step:
        """For a simulator, each real start is made only once, since it may take a new process."""
        if not self.simulated:
            return self.real.start(variant)
        with self._lock:
            if variant not in self._starts:
                if len(self._starts) >= _MOST_STARTS:
                    self._starts.clear()
                self._starts[variant] = self.simulated.start_from(self.real.first_step(variant))
            return self._starts[variant]

    def won(self, variant: int, at: Step) -> bool:
        """Whether an episode's step wins its variant, by the real world's goal."""
        if self.simulated:
            at = at.without_memory()
            self.real.check_won(at)
        return self.real.won_variant(variant, at)

    def warn(self, message: str) -> None:
        """Tell the operator what an agent should not see, such as why a simulator failed.

        Each of the first few is said once. A pipe that nobody reads would block at more.
        """
        if message not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(message)
            is_last = len(self._warnings) == _MOST_WARNINGS
            tell(f"Warning: {message:.500}" + (" Later ones are not shown." if is_last else ""))

    def close(self) -> None:
        self.resources.close()
