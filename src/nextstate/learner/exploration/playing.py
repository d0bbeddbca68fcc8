"""Short stretches of play, each from a place that the archive holds."""

import random
from collections.abc import Sequence
from itertools import cycle

from nextstate.learner.exploration.moves import shared
from nextstate.learner.exploration.notes import Logbook
from nextstate.learner.exploration.sight import Try
from nextstate.learner.exploration.tree import Tree, Visit
from nextstate.util.errors import NextstateError

_RETRACED = {"win": 0.5, "time": 0.7, "effect": 0.25, "event": 0.15}
"""How often the way to a place on each shelf is taken again."""
_MOST_PEERS = 8
_MOST_REPEATS = 0.4
_LONGEST_WAIT = 30


class Player:
    """Starts the variants in turn."""

    def __init__(
        self, tree: Tree, notes: Logbook, variants: Sequence[int], dice: random.Random
    ) -> None:
        self._tree, self._notes, self._chooser, self._dice = tree, notes, notes.chooser, dice
        self._variants, self._turns = variants, cycle(variants)
        self._peeks = 0.3 if tree.world.plain else 0.02

    def play(self) -> None:
        """Go on from somewhere rare, or take the way there again from another start."""
        dice, began = self._dice, self._tree.steps
        drawn = self._notes.archive.draw() if dice.random() > 0.04 else None
        if self._notes.repeats > _MOST_REPEATS and self._notes.unfinished:
            self._finish()
            return
        if drawn is None:
            self._wander(self._tree.start(next(self._turns)), 25)
        else:
            shelf, node = drawn
            if dice.random() < _RETRACED.get(shelf, 0):
                start = self._tree.start(next(self._turns))
                if shelf == "time" and dice.random() < 0.7:
                    start = self._notes.archive.any(dice.choice(("place", "effect"))) or start
                node = self._retrace(node.trail(), start)
            elif shelf == "win" and dice.random() < 0.5:
                node = dice.choice(node.trail() or [node])
            # A game goes on after its end, and so do rollouts.
            beyond = not self._tree.world.plain and (shelf == "over" or dice.random() < 0.4)
            while node.parent and (node.over > beyond or dice.random() < 0.3):
                node = node.parent
            self._wander(node, dice.randint(1, 12 if node.over else 6))
        if self._tree.steps == began:
            self._check_offers()

    def _finish(self) -> None:
        """In a small world, try what is left to try in some state."""
        tree, waiting = self._tree, self._notes.unfinished
        node = waiting.pop(self._dice.randrange(len(waiting)))
        moves = tree.menu(node).by_command.values()
        left = [move for move in moves if not self._notes.tried(node, move)]
        for move in self._dice.sample(left, min(len(left), _MOST_PEERS)):
            self._notes.step(node, move)
        waiting += [node] * (len(left) > _MOST_PEERS and node.listed)

    def _check_offers(self) -> None:
        tree = self._tree
        if not any(tree.menu(tree.start(variant)).by_verb for variant in self._variants):
            raise NextstateError(
                f"{tree.world.name} offers no command at the start of any variant."
            )

    def _retrace(self, trail: Sequence[Visit], node: Visit) -> Visit:
        """Do as was done, with the things that are here. A slip gives a near miss."""
        dice, chooser = self._dice, self._chooser
        slip = dice.randrange(len(trail)) if trail and dice.random() < 0.6 else None
        cast: dict[str, str] = {}
        in_bulk = dice.random() < 0.35
        for index, was in enumerate(trail):
            if not self._tree.menu(node).by_verb or node.over:
                break
            assert was.move
            move = self._counterpart(was.move, node, cast)
            if move is None or (index == slip and dice.random() < 0.5):
                continue
            if index == slip:
                move = chooser.near(move, node)
            cast |= zip(was.move.names, move.names, strict=False)
            node = self._notes.step(node, move)
            if in_bulk and was.worked:
                node = self._to_all(move, node)
            for _ in range(0 if was.worked else 10):  # What was waited for may take longer here.
                if node.over or not node.changes or set(was.changes) <= set(node.changes):
                    break
                node = self._notes.step(node, move)
        return node

    def _to_all(self, move: Try, node: Visit) -> Visit:
        """Do the same to each of a thing's peers, as many tasks ask."""
        others = self._tree.menu(node).by_pattern.get(move.pattern, ())
        peers = [o for o in others if o.names[1:] == move.names[1:] and o.names != move.names]
        for peer in peers if len(peers) <= _MOST_PEERS else ():
            if not node.over and (after := self._notes.step(node, peer)).worked:
                node = after
        return node

    def _counterpart(self, move: Try, node: Visit, cast: dict[str, str]) -> Try | None:
        words, busy = move.command.split(), set(cast.values())

        def fit(other: Try) -> float:
            pairs = zip(move.names, other.names, strict=True)
            kept = sum([cast[old] == new if old in cast else new not in busy for old, new in pairs])
            return 10 * kept + shared(words, other.command.split()) + self._dice.random()

        for exact in (False, True):
            others = self._tree.menu(node, exact=exact).by_pattern.get(move.pattern)
            if others and self._tree.offers(node, best := max(others, key=fit)):
                return best
        return None

    def _wander(self, node: Visit, steps: int) -> None:
        """Try a thing or two in each state, go on by a command that works, and at times wait."""
        dice = self._dice
        for _ in range(steps):
            if not self._tree.menu(node).by_verb or (node.over and dice.random() < 0.1):
                break
            after = self._notes.step(node, self._probe(node))
            if after.changes and not after.worked and dice.random() < 0.25:
                after = self._wait(after)
            elif not after.worked or dice.random() < 0.5:
                after = self._advance(node)
            if after.worked and after.move and dice.random() < 0.15:
                after = self._to_all(after.move, after)
            node = after if after.changes else node

    def _advance(self, node: Visit) -> Visit:
        """Where few commands ever work, guesses may not be enough to find one."""
        for _ in range(3):
            if (after := self._notes.step(node, self._chooser.working(node))).worked:
                return after
        searches = not after.changes and self._dice.random() < self._peeks
        move = self._chooser.sure(node) if searches else None
        return self._notes.step(node, move) if move else after

    def _probe(self, node: Visit) -> Try:
        """What worked a moment ago, or something like it, is often a near miss."""
        dice, earlier = self._dice, node
        if dice.random() < 0.6:
            return self._chooser.untried(node)
        if dice.random() < 0.5:
            return self._chooser.near(self._chooser.working(node), node)
        while earlier.parent and dice.random() < 0.5:
            earlier = earlier.parent
        move = earlier.move or self._chooser.working(node)
        return self._tree.menu(node).by_command.get(move.command) or self._chooser.near(move, node)

    def _wait(self, node: Visit) -> Visit:
        """Repeat a command that did nothing, for as long as time changes something."""
        assert node.move
        move = node.move
        for _ in range(self._dice.choice((2, 5, _LONGEST_WAIT))):
            after = self._notes.step(node, move)
            if after.worked or not after.changes:
                break
            node = after
        return node
