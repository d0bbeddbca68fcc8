"""What is kept of each step: where to go back to, and how much it would teach as a row."""

import random
from collections.abc import Hashable
from itertools import combinations

from msgspec import structs

from nextstate.learner.exploration.archive import Archive
from nextstate.learner.exploration.features import Move
from nextstate.learner.exploration.moves import MoveChooser
from nextstate.learner.exploration.selection import RowSelector
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.learner.predictor import Predictor

_DEEPEST = 80
_MOST_PAIRED = 7


class History:
    """`repeats` is the share of the last steps that were taken before.

    `unfinished` are the states that were reached, in which something may be left to try.
    """

    def __init__(self, tree: Tree, rng: random.Random) -> None:
        self.chooser, self.archive = MoveChooser(tree, rng), Archive(rng)
        self.selection = RowSelector(rng)
        self.repeats = 0.0
        self.unfinished: list[Node] = []
        self._tree = tree
        self._tried: set[Hashable] = set()
        self._predictor: Predictor | None = None
        self._stage = 0

    def steer(self, predictor: Predictor) -> None:
        """From now on, note what these rules get wrong."""
        self._predictor = predictor
        self._stage += 1
        self.archive.clear("wrong")

    def tried(self, node: Node, move: Move) -> bool:
        """Whether a command was given in such a state before."""
        return (self._tree.key(node), move.command) in self._tried

    def step(self, node: Node, move: Move) -> Node:
        """Take a step if it is on offer, and give the place to go on from."""
        if self._tree.offers(node, move):
            self.notice(child := self._tree.step(node, move))
            if not self._tree.dead_end(child):
                return child
        return structs.replace(node, worked=False, changes=[])

    def notice(self, node: Node) -> None:
        """Keep a step that was taken."""
        tree, parent, move = self._tree, node.parent, node.move
        assert parent
        assert move
        repeated = self.tried(parent, move)
        self.repeats = 0.98 * self.repeats + 0.02 * repeated
        if repeated:
            return
        self._tried.add((tree.key(parent), move.command))
        *each, whole = aspects = tree.feature_index.aspects(move, parent.features)
        self.chooser.note(node, aspects)
        places = sorted(node.features.places - tree.start(node.variant).features.places)
        traits: list[tuple[Hashable, float]] = [
            *(((aspect, node.worked), 1) for aspect in each),
            ((whole, node.worked), 0.3),
            ((move.pattern, node.worked), 1),
            ((move.verb, (parent.over, *node.changes)), 3),
            *((change, 20) for change in node.changes),
            *(((change, node.variant), 0.5) for change in node.changes),
            *(((place, node.over), 1) for place in places),
        ]
        for error in self._errors(node, parent):
            traits += [((self._stage, error), 60), ((self._stage, error, move.verb), 10)]
            self.archive.add("wrong", (error, move.verb), parent)
        self.selection.offer(node, traits)
        if node.changes and not tree.dead_end(node):
            self.unfinished.append(node)
            if node.depth < _DEEPEST and not parent.over:
                self._archive(node, parent, places)

    def _errors(self, node: Node, parent: Node) -> list[int]:
        if self._predictor is None:
            return []
        row = self._tree.row(node)
        guess = self._predictor.predict(row.query("full"), doubting=False).state
        errors = self._tree.shape.differences("full", row.after, row.format.to_step(guess))
        return self._tree.feature_index.changes("wrong", errors, node.features, parent.features)

    def _archive(self, node: Node, parent: Node, places: list[int]) -> None:
        add, score = self.archive.add, self._tree.shape.progress(node.position).score
        for change in node.changes:
            add("time" if change in node.unprompted else "effect", change, node)
        add("event", (score, *node.changes), node)
        if self._tree.world.won(node.position):
            add("win", node.variant, node)
        if node.over:
            add("over", (score, *node.changes), node)
            return
        fresh = [place for place in places if place not in parent.features.places]
        for place in fresh:
            add("place", place, node)
        for load, holder in node.features.loads.items():
            if load not in parent.features.loads:
                add(
                    "load" if holder in self._tree.feature_index.dynamic_types else "pair",
                    load,
                    node,
                )
        for pair in combinations(places[-_MOST_PAIRED:], 2):
            if pair[0] in fresh or pair[1] in fresh:
                add("pair", pair, node)
