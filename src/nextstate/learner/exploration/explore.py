"""`Explorer`: plays a world as a black box, steered to rare states and to the rules' errors."""

import random
from collections.abc import Callable
from contextlib import suppress

from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.world import Opaque, World
from nextstate.learner.exploration.history import History
from nextstate.learner.exploration.playing import Player
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.learner.forecast import Predictor
from nextstate.planner.search import find_route
from nextstate.util.errors import NextstateError

STEPS_PER_ROW = 3
"""Real steps of play for each row that is learned from."""
SEARCH, ONE_SEARCH = 1.5, 0.6
"""The same for all searches for a win, and for one."""
PATIENCE = 1000
"""Exploring ends after this many steps in a row that were repeats or excluded."""
_MAX_WINS = 40


class Explorer:
    """A source of distinct rows. With `solver`, it follows the solutions that the world knows."""

    def __init__(
        self,
        world: World,
        variants: int,
        exclusion: Exclusion,
        seed: int = 0,
        *,
        solver: bool = True,
    ) -> None:
        if world.random:
            raise NextstateError(f"Rules cannot say what is left to chance. {world.warnings[0]}")
        self.excluded = self._taken = 0
        self._exclusion, self._solver = exclusion, solver
        self._variants = exclusion.variants(world, variants)
        rng = random.Random(f"{world.name} {seed}")
        self._tree = Tree(world)
        self._history = History(self._tree, rng)
        self._player = Player(self._tree, self._history, self._variants, rng)

    @property
    def steps(self) -> int:
        """The number of real steps so far, repeats included."""
        return self._tree.steps

    def find_wins(self, rows: int) -> None:
        """Win some variants, by their solutions or by search. The budget grows with `rows`."""
        scale = rows * self._tree.settings.search_effort
        limit = self.steps + SEARCH * scale
        failures = 0
        for variant in self._variants[:_MAX_WINS]:
            if failures == 2 or self.steps >= limit:
                break
            if not self._follow_solution(variant):
                left = min(round(ONE_SEARCH * scale), round(limit - self.steps))
                world = _RealWorld(self._tree, left, self._history.notice)
                if not find_route(world, _with_node(self._tree.start(variant))):
                    failures += 1

    def steer(self, predictor: Predictor) -> None:
        """From now on, look for what these rules get wrong."""
        self._history.steer(predictor)

    def rows(self, count: int) -> list[Transition]:
        """Play, and return the most informative steps: fewer, if the world shows no new ones."""
        rows: list[Transition] = []
        last_found = self.steps
        while len(rows) < count and self.steps - last_found < PATIENCE:
            had = len(rows)
            limit = self.steps + max(STEPS_PER_ROW * (count - len(rows)), 20)
            while self.steps < limit:
                self._player.play()
            self._take(rows, count)
            if len(rows) > had:
                last_found = self.steps
        self._history.selection.trim(count)
        return rows

    def _take(self, rows: list[Transition], count: int) -> None:
        for node, traits in self._history.selection.best():
            row = self._tree.row(node, self._taken)
            if self._exclusion.holds(row):
                self.excluded += 1
                continue
            self._history.selection.chosen(traits)
            self._taken += 1
            rows.append(row)
            if len(rows) == count:
                break

    def _follow_solution(self, variant: int) -> bool:
        solution: list[str] = []
        if self._solver:
            with suppress(NextstateError):  # A game without a solution can still be played.
                solution = self._tree.table.commands(self._tree.world.solution(variant))
        node = self._tree.start(variant)
        for command in solution:
            node = self._history.step(node, self._tree.move(node, command))
        return bool(solution)


class _RealWorld:
    """The world as the planner's model. Each state carries its node as its memory."""

    def __init__(self, tree: Tree, steps: int, notice: Callable[[Node], None]) -> None:
        self._tree, self._notice = tree, notice
        self.calls_left = steps
        self.objects = tree.world.format.as_objects
        self.search = tree.world.search

    def commands(self, state: Step) -> list[str]:
        return self._tree.commands(_node(state))

    def predict(self, state: Step, command: str) -> Step | None:
        self.calls_left -= 1
        node, tree = _node(state), self._tree
        child = tree.step(node, tree.move(node, command))
        if tree.dead_end(child):
            return None
        self._notice(child)
        return _with_node(child)

    def won(self, state: Step, /) -> bool:
        return self._tree.world.won(_node(state).position)


def _with_node(node: Node) -> Step:
    return node.position.replace(memory=Opaque(node))


def _node(state: Step) -> Node:
    node: Node = state.memory.content
    return node
