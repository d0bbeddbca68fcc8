"""`Explorer`: plays a world as a black box, steered to rare states and to the rules' errors."""

import random
from contextlib import suppress

from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.envs.world import World
from nextstate.learner.exploration.history import History
from nextstate.learner.exploration.playing import Player
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.learner.exploration.wins import search_for_win
from nextstate.learner.predictor import Predictor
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
            node = self._solved(variant)
            if node is None:
                left = min(round(ONE_SEARCH * scale), round(limit - self.steps))
                node = search_for_win(
                    self._tree, self._tree.start(variant), left, self._history.notice
                )
            if node is None:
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
            if self._exclusion.holds(row.before, row.action):
                self.excluded += 1
                continue
            self._history.selection.chosen(traits)
            self._taken += 1
            rows.append(row)
            if len(rows) == count:
                break

    def _solved(self, variant: int) -> Node | None:
        solution: list[str] = []
        if self._solver:
            with suppress(NextstateError):  # A game without a solution can still be played.
                solution = self._tree.table.commands(self._tree.world.solution(variant))
        node = self._tree.start(variant)
        for command in solution:
            node = self._history.step(node, self._tree.move(node, command))
        return node if solution else None
