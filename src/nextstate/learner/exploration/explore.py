"""Playing a world as a black box, steered to what is rare and to what the rules get wrong."""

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

STEPS_A_ROW = 3
"""Real steps of play for each row that is learned from."""
SEARCH, ONE_SEARCH = 1.5, 0.6
"""The same for all searches for a win, and for one."""
PATIENCE = 1000
"""A world has no more to show when this many steps in a row were repeats or excluded."""
_MOST_WINS = 40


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
        rng, self._tree = random.Random(f"{world.name} {seed}"), Tree(world)
        self._history = History(self._tree, rng)
        self._player = Player(self._tree, self._history, self._variants, rng)

    @property
    def steps(self) -> int:
        """Real steps so far, repeats and all."""
        return self._tree.steps

    def find_wins(self, rows: int) -> None:
        """Win some variants, by their solutions or by search, on a budget fit for so many rows."""
        # In a live world, rarity shows less of the way.
        scale = rows * (3 if self._tree.world.shape != "objects" else 1)
        limit, one, failures = self.steps + SEARCH * scale, round(ONE_SEARCH * scale), 0
        for variant in self._variants[:_MOST_WINS]:
            if failures == 2 or self.steps >= limit:
                break
            node = self._solved(variant)
            if node is None:
                left = min(one, round(limit - self.steps))
                node = search_for_win(
                    self._tree, self._tree.start(variant), left, self._history.notice
                )
            failures += node is None

    def steer(self, predictor: Predictor) -> None:
        """From now on, look for what these rules get wrong."""
        self._history.steer(predictor)

    def rows(self, count: int) -> list[Transition]:
        """Play, and give the most telling steps: fewer, if the world stops showing new ones."""
        rows: list[Transition] = []
        fruitful = self.steps
        while len(rows) < count and self.steps - fruitful < PATIENCE:
            had, limit = len(rows), self.steps + max(STEPS_A_ROW * (count - len(rows)), 20)
            while self.steps < limit:
                self._player.play()
            self._take(rows, count)
            fruitful = self.steps if len(rows) > had else fruitful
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
            node = self._history.step(
                node, self._tree.feature_index.move(command, node.features.things)
            )
        return node if solution else None
