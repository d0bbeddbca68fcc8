"""Short stretches of play, each from a state in the archive."""

import random
from collections.abc import Sequence
from itertools import cycle

from nextstate.learner.exploration.features import Move
from nextstate.learner.exploration.history import History
from nextstate.learner.exploration.moves import shared_words
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.util.errors import NextstateError

_RETRACED = {"win": 0.5, "time": 0.7, "effect": 0.25, "event": 0.15}
"""For each category, the chance of replaying the path to a node from another start."""
_MAX_PEERS = 8
_MAX_REPEATS = 0.4
_MAX_WAIT = 30


class Player:
    """Takes the real steps of an exploration. It starts the variants in turn."""

    def __init__(
        self, tree: Tree, history: History, variants: Sequence[int], rng: random.Random
    ) -> None:
        self._tree, self._history, self._chooser, self._rng = tree, history, history.chooser, rng
        self._variants, self._turns = variants, cycle(variants)

    def play(self) -> None:
        """Continue from a rare state, or replay the path to it from another start."""
        rng = self._rng
        began = self._tree.steps
        drawn = self._history.archive.draw() if rng.random() > 0.04 else None
        if self._history.repeats > _MAX_REPEATS and self._history.unfinished:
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
            past_end = self._tree.settings.plays_past_end and (
                category == "over" or rng.random() < 0.4
            )
            while node.parent and ((node.over and not past_end) or rng.random() < 0.3):
                node = node.parent
            self._wander(node, rng.randint(1, 12 if node.over else 6))
        if self._tree.steps == began:
            self._check_offers()

    def _finish(self) -> None:
        """Try the commands that are left in some state. This is for small worlds."""
        tree, waiting = self._tree, self._history.unfinished
        node = waiting.pop(self._rng.randrange(len(waiting)))
        moves = tree.menu(node).by_command.values()
        left = [move for move in moves if not self._history.tried(node, move)]
        for move in self._rng.sample(left, min(len(left), _MAX_PEERS)):
            self._history.step(node, move)
        if len(left) > _MAX_PEERS and node.listed:
            waiting.append(node)

    def _check_offers(self) -> None:
        tree = self._tree
        if not any(tree.menu(tree.start(variant)).by_verb for variant in self._variants):
            raise NextstateError(
                f"{tree.world.name} offers no command at the start of any variant."
            )

    def _retrace(self, path: Sequence[Node], node: Node) -> Node:
        """Replay a path with this state's objects. One step may be skipped or altered."""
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
            if not was.worked:
                node = self._wait_for(was.changes, move, node)
            elif in_bulk:
                node = self._to_all(move, node)
        return node

    def _wait_for(self, changes: list[int], move: Move, node: Node) -> Node:
        """Repeat a command until time brings some changes, which may take longer in this state."""
        for _ in range(10):
            if node.over or not node.changes or set(changes) <= set(node.changes):
                break
            node = self._history.step(node, move)
        return node

    def _to_all(self, move: Move, node: Node) -> Node:
        """Give the same command for each other object of the same type, as many tasks require."""
        others = self._tree.menu(node).by_pattern.get(move.pattern, ())
        peers = [o for o in others if o.names[1:] == move.names[1:] and o.names != move.names]
        if len(peers) > _MAX_PEERS:
            return node
        for peer in peers:
            if not node.over and (after := self._history.step(node, peer)).worked:
                node = after
        return node

    def _counterpart(self, move: Move, node: Node, mapping: dict[str, str]) -> Move | None:
        """The command on offer that is most like `move`, given a `mapping` of old names to new."""
        words, busy = move.command.split(), set(mapping.values())

        def fit(other: Move) -> float:
            pairs = zip(move.names, other.names, strict=True)
            kept = sum(
                [mapping[old] == new if old in mapping else new not in busy for old, new in pairs]
            )
            return 10 * kept + shared_words(words, other.command.split()) + self._rng.random()

        for exact in (False, True):
            others = self._tree.menu(node, exact=exact).by_pattern.get(move.pattern)
            if others:
                best = max(others, key=fit)
                if self._tree.offers(node, best):
                    return best
        return None

    def _wander(self, node: Node, steps: int) -> None:
        """Probe each state, move on by a command that works, and sometimes wait."""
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
            if after.changes:
                node = after

    def _advance(self, node: Node) -> Node:
        """Take a step that has an effect, if a few guesses or a scan find one."""
        for _ in range(3):
            if (after := self._history.step(node, self._chooser.working(node))).worked:
                return after
        searches = not after.changes and self._rng.random() < self._tree.settings.scan_rate
        move = self._chooser.scan(node) if searches else None
        return self._history.step(node, move) if move else after

    def _probe(self, node: Node) -> Move:
        """An untried command, or one like a command that worked, which is often a near miss."""
        rng = self._rng
        if rng.random() < 0.6:
            return self._chooser.untried(node)
        if rng.random() < 0.5:
            return self._chooser.near(self._chooser.working(node), node)
        earlier = node
        while earlier.parent and rng.random() < 0.5:
            earlier = earlier.parent
        move = earlier.move or self._chooser.working(node)
        return self._tree.menu(node).by_command.get(move.command) or self._chooser.near(move, node)

    def _wait(self, node: Node) -> Node:
        """Repeat a command that did nothing, for as long as time changes something."""
        assert node.move
        move = node.move
        for _ in range(self._rng.choice((2, 5, _MAX_WAIT))):
            after = self._history.step(node, move)
            if after.worked or not after.changes:
                break
            node = after
        return node
