"""A simulated environment as the planner is given it, and solutions found that way."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from nextstate.core.chance import Chance
from nextstate.core.json_values import Json, encode, hash_bytes
from nextstate.core.step import Step
from nextstate.envs.commands import CommandTable
from nextstate.envs.world import Opaque, World
from nextstate.planner.search import find_route
from nextstate.simulators.baselines import OracleSimulator
from nextstate.simulators.environment import (
    Fault,
    SimulatedEnvironment,
    UnusablePrediction,
)
from nextstate.util.errors import WorldError

_SEARCH, _AT_FIRST, _FOR_A_WIN = 5000, 15_000, 1500
"""The most steps in one search, the allowance for all of them, and what each win adds to that."""
_SAMPLES = 50
"""For the odds of one step, from a simulator that does not list them."""


class SearchModel:
    """A `WorldModel` with a budget of calls. It counts the predictions that cannot be used.

    Under a `seed`, each state and command has one draw of its own.
    """

    def __init__(self, env: SimulatedEnvironment, budget: int) -> None:
        self.seed = ""
        self.env, self.calls_left = env, budget
        self.search, self.objects, self.won = env.search, env.format.as_objects, env.won
        self.table = CommandTable()
        self.faults: Counter[Fault] = Counter()
        self.first_crash = ""
        self.responses: dict[tuple[Step, str], str] = {}
        self._corrections: dict[str, list[tuple[Step, Step]]] = {}

    def correct(self, before: Step, command: str, after: Step) -> None:
        """Let a real step overrule the simulator from now on."""
        self._corrections.setdefault(command, []).append((before, after))

    def commands(self, state: Step) -> list[str]:
        try:
            return self.table.commands(self.env.commands(state))
        except WorldError:
            self.faults["impossible"] += 1
            return []

    def key(self, state: Step) -> Hashable:
        return self.env.format.key(state.state), state.memory

    def outcomes(self, state: Step, command: str) -> list[tuple[float, Step]]:
        """The usable outcomes of a command, each after its probability."""
        if corrected := self._corrected(state, command):
            return [(1, corrected)]
        action, seed = self.table.action(command), self._seed_of(state, command)
        shares: defaultdict[Step, float] = defaultdict(float)
        for share, outcome in self.env.outcomes(state, action, seed, _SAMPLES, self._count_call):
            shares[outcome.step] += share
        return [(share, step) for step, share in shares.items()]

    def _count_call(self) -> None:
        self.calls_left -= 1

    def _seed_of(self, state: Step, command: str) -> str:
        return f"{self.seed} {self.env.format.key(state.state)} {command}"

    def _corrected(self, state: Step, command: str) -> Step | None:
        differences = self.env.format.differences
        for before, after in self._corrections.get(command, ()):
            if before.memory == state.memory and not differences("full", before, state):
                return after
        return None

    def predict(self, state: Step, command: str) -> Step | None:
        env = self.env
        if corrected := self._corrected(state, command):
            return corrected
        self.calls_left -= 1
        try:
            if self.seed:
                with Chance(self._seed_of(state, command)):
                    predicted = env.predict(state, self.table.action(command))
            else:
                predicted = env.predict(state, self.table.action(command))
            after = predicted.step
            # Listing actions is slow, so other states are checked only if the search visits them.
            if after != state and (env.won(after) or env.inner.suspect(state, after)):
                env.check_playable(predicted)
        except UnusablePrediction as error:
            self.faults[error.fault] += 1
            if error.fault == "crashed" and not self.first_crash:
                self.first_crash = error.reason
            return None
        if predicted.response:
            self.responses[state, command] = predicted.response
        return after


class Solver(SearchModel):
    """Plans with the oracle, so that logs hold wins. If that fails or is costly, it gives up.

    Searches share their steps and their routes. One that is known still counts its calls, so the
    solutions are those that each search would find alone.
    """

    def __init__(self, world: World) -> None:
        super().__init__(SimulatedEnvironment(OracleSimulator([world]), world), _SEARCH)
        self._allowance = _AT_FIRST
        self._variant, self._borrowed = 0, False
        self._steps: dict[Hashable, tuple[Step | None, int]] = {}
        """Each outcome, with the variant whose search found it."""
        self._routes: dict[Hashable, tuple[list[Json], int]] = {}

    def __call__(self, variant: int) -> Sequence[Json]:
        world = self.env.inner
        known = world.solution(variant)
        if known or world.random or world.has_chance or self._allowance < _SEARCH:
            return known
        self._variant, self._borrowed = variant, False
        actions, calls = self._solution(variant)
        if self._borrowed and not self._wins(variant, actions):
            # The variants may differ in something that the world keeps to itself.
            self._steps, self._routes = {}, {}
            actions, calls = self._solution(variant)
        self._allowance += (_FOR_A_WIN if actions else 0) - calls
        return actions

    def _solution(self, variant: int) -> tuple[list[Json], int]:
        """The actions, and the calls that finding them took."""
        start = self.env.inner.start(variant)
        key = _exact_key(start)
        if key is not None and key in self._routes:
            self._borrowed = True
        else:
            self.calls_left = _SEARCH
            actions = [self.table.action(command) for command, _ in find_route(self, start) or ()]
            self._routes[key] = actions, _SEARCH - self.calls_left
        return self._routes[key]

    def _wins(self, variant: int, actions: list[Json]) -> bool:
        try:
            path = self.env.inner.replay(variant, actions)
            return len(path) > len(actions) and self.won(path[-1])
        except WorldError:
            return False

    def predict(self, state: Step, command: str) -> Step | None:
        if (key := _exact_key(state)) is None:
            return super().predict(state, command)
        if (key, command) in self._steps:
            self.calls_left -= 1
        else:
            if len(self._steps) > _SEARCH:
                self._steps.clear()
            self._steps[key, command] = super().predict(state, command), self._variant
        after, variant = self._steps[key, command]
        self._borrowed |= variant != self._variant
        return after


def _exact_key(step: Step) -> Hashable | None:
    """Equal for steps from which all goes alike. None if the memory cannot be compared."""
    if isinstance(step.memory, Opaque):
        return None
    return hash_bytes(encode(step.state)), step.task_text, step.memory
