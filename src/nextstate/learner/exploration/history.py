"""What is remembered of each step: states to return to, and its value as a training row."""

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

_MAX_DEPTH = 80
_MAX_PAIRED = 7


class History:
    """Passes each new step to the move chooser, the archive and the row selector."""

    def __init__(self, tree: Tree, rng: random.Random) -> None:
        self.chooser = MoveChooser(tree, rng)
        self.archive = Archive(rng)
        self.selection = RowSelector(rng)
        self.repeats = 0.0
        """The share of recent steps that had been taken before."""
        self.unfinished: list[Node] = []
        """Nodes in which some commands may be untried."""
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
        """Take a step if it is on offer, and return the node to continue from."""
        if self._tree.offers(node, move):
            child = self._tree.step(node, move)
            self.notice(child)
            if not self._tree.dead_end(child):
                return child
        return structs.replace(node, worked=False, changes=[])

    def notice(self, node: Node) -> None:
        """Record a step that was taken."""
        tree, parent, move = self._tree, node.parent, node.move
        assert parent
        assert move
        repeated = self.tried(parent, move)
        self.repeats = 0.98 * self.repeats + 0.02 * repeated
        if repeated:
            return
        self._tried.add((tree.key(parent), move.command))
        *each, whole = aspects = tree.index.aspects(move, parent.features)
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
            if node.depth < _MAX_DEPTH and not parent.over:
                self._archive(node, parent, places)

    def _errors(self, node: Node, parent: Node) -> list[int]:
        if self._predictor is None:
            return []
        row = self._tree.row(node)
        predicted = self._predictor.predict(row.query("full"), with_uncertainty=False).state
        errors = self._tree.world.format.differences(
            "full", row.after, row.format.to_step(predicted)
        )
        return self._tree.index.changes("wrong", errors, node.features, parent.features)

    def _archive(self, node: Node, parent: Node, places: list[int]) -> None:
        add, score = self.archive.add, self._tree.world.format.progress(node.position).score
        for change in node.changes:
            add("time" if change in node.tick_changes else "effect", change, node)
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
                is_dynamic = holder in self._tree.index.dynamic_types
                add("load" if is_dynamic else "pair", load, node)
        for pair in combinations(places[-_MAX_PAIRED:], 2):
            if pair[0] in fresh or pair[1] in fresh:
                add("pair", pair, node)
