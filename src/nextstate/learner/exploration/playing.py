"""Short stretches of play, each from a place that the archive holds."""

import random
from collections.abc import Sequence
from itertools import cycle

from nextstate.learner.exploration.features import Move
from nextstate.learner.exploration.history import History
from nextstate.learner.exploration.moves import shared
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.util.errors import NextstateError

_RETRACED = {"win": 0.5, "time": 0.7, "effect": 0.25, "event": 0.15}
"""How often the way to a place on each shelf is taken again."""
_MOST_PEERS = 8
_MOST_REPEATS = 0.4
_LONGEST_WAIT = 30


class Player:
    """Starts the variants in turn."""

    def __init__(
        self, tree: Tree, history: History, variants: Sequence[int], rng: random.Random
    ) -> None:
        self._tree, self._history, self._chooser, self._rng = tree, history, history.chooser, rng
        self._variants, self._turns = variants, cycle(variants)
        self._peeks = 0.3 if tree.world.shape != "objects" else 0.02

    def play(self) -> None:
        """Go on from somewhere rare, or take the way there again from another start."""
        rng, began = self._rng, self._tree.steps
        drawn = self._history.archive.draw() if rng.random() > 0.04 else None
        if self._history.repeats > _MOST_REPEATS and self._history.unfinished:
            self._finish()
            return
        if drawn is None:
            self._wander(self._tree.start(next(self._turns)), 25)
        else:
            category, node = drawn
            if rng.random() < _RETRACED.get(category, 0):
                start = self._tree.start(next(self._turns))
                if category == "time" and rng.random() < 0.7:
                    start = self._history.archive.any(rng.choice(("place", "effect"))) or start
                node = self._retrace(node.path(), start)
            elif category == "win" and rng.random() < 0.5:
                node = rng.choice(node.path() or [node])
            # A game goes on after its end, and so do rollouts.
            beyond = self._tree.world.shape == "objects" and (
                category == "over" or rng.random() < 0.4
            )
            while node.parent and (node.over > beyond or rng.random() < 0.3):
                node = node.parent
            self._wander(node, rng.randint(1, 12 if node.over else 6))
        if self._tree.steps == began:
            self._check_offers()

    def _finish(self) -> None:
        """In a small world, try what is left to try in some state."""
        tree, waiting = self._tree, self._history.unfinished
        node = waiting.pop(self._rng.randrange(len(waiting)))
        moves = tree.menu(node).by_command.values()
        left = [move for move in moves if not self._history.tried(node, move)]
        for move in self._rng.sample(left, min(len(left), _MOST_PEERS)):
            self._history.step(node, move)
        waiting += [node] * (len(left) > _MOST_PEERS and node.listed)

    def _check_offers(self) -> None:
        tree = self._tree
        if not any(tree.menu(tree.start(variant)).by_verb for variant in self._variants):
            raise NextstateError(
                f"{tree.world.name} offers no command at the start of any variant."
            )

    def _retrace(self, path: Sequence[Node], node: Node) -> Node:
        """Do as was done, with the things that are here. A slip gives a near miss."""
        rng, chooser = self._rng, self._chooser
        slip = rng.randrange(len(path)) if path and rng.random() < 0.6 else None
        mapping: dict[str, str] = {}
        in_bulk = rng.random() < 0.35
        for index, was in enumerate(path):
            if not self._tree.menu(node).by_verb or node.over:
                break
            assert was.move
            move = self._counterpart(was.move, node, mapping)
            if move is None or (index == slip and rng.random() < 0.5):
                continue
            if index == slip:
                move = chooser.near(move, node)
            mapping |= zip(was.move.names, move.names, strict=False)
            node = self._history.step(node, move)
            if in_bulk and was.worked:
                node = self._to_all(move, node)
            for _ in range(0 if was.worked else 10):  # What was waited for may take longer here.
                if node.over or not node.changes or set(was.changes) <= set(node.changes):
                    break
                node = self._history.step(node, move)
        return node

    def _to_all(self, move: Move, node: Node) -> Node:
        """Do the same to each of a thing's peers, as many tasks ask."""
        others = self._tree.menu(node).by_pattern.get(move.pattern, ())
        peers = [o for o in others if o.names[1:] == move.names[1:] and o.names != move.names]
        for peer in peers if len(peers) <= _MOST_PEERS else ():
            if not node.over and (after := self._history.step(node, peer)).worked:
                node = after
        return node

    def _counterpart(self, move: Move, node: Node, mapping: dict[str, str]) -> Move | None:
        words, busy = move.command.split(), set(mapping.values())

        def fit(other: Move) -> float:
            pairs = zip(move.names, other.names, strict=True)
            kept = sum(
                [mapping[old] == new if old in mapping else new not in busy for old, new in pairs]
            )
            return 10 * kept + shared(words, other.command.split()) + self._rng.random()

        for exact in (False, True):
            others = self._tree.menu(node, exact=exact).by_pattern.get(move.pattern)
            if others and self._tree.offers(node, best := max(others, key=fit)):
                return best
        return None

    def _wander(self, node: Node, steps: int) -> None:
        """Try a thing or two in each state, go on by a command that works, and at times wait."""
        rng = self._rng
        for _ in range(steps):
            if not self._tree.menu(node).by_verb or (node.over and rng.random() < 0.1):
                break
            after = self._history.step(node, self._probe(node))
            if after.changes and not after.worked and rng.random() < 0.25:
                after = self._wait(after)
            elif not after.worked or rng.random() < 0.5:
                after = self._advance(node)
            if after.worked and after.move and rng.random() < 0.15:
                after = self._to_all(after.move, after)
            node = after if after.changes else node

    def _advance(self, node: Node) -> Node:
        """Where few commands ever work, guesses may not be enough to find one."""
        for _ in range(3):
            if (after := self._history.step(node, self._chooser.working(node))).worked:
                return after
        searches = not after.changes and self._rng.random() < self._peeks
        move = self._chooser.sure(node) if searches else None
        return self._history.step(node, move) if move else after

    def _probe(self, node: Node) -> Move:
        """What worked a moment ago, or something like it, is often a near miss."""
        rng, earlier = self._rng, node
        if rng.random() < 0.6:
            return self._chooser.untried(node)
        if rng.random() < 0.5:
            return self._chooser.near(self._chooser.working(node), node)
        while earlier.parent and rng.random() < 0.5:
            earlier = earlier.parent
        move = earlier.move or self._chooser.working(node)
        return self._tree.menu(node).by_command.get(move.command) or self._chooser.near(move, node)

    def _wait(self, node: Node) -> Node:
        """Repeat a command that did nothing, for as long as time changes something."""
        assert node.move
        move = node.move
        for _ in range(self._rng.choice((2, 5, _LONGEST_WAIT))):
            after = self._history.step(node, move)
            if after.worked or not after.changes:
                break
            node = after
        return node
