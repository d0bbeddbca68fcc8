"""What is remembered of each step: states to return to, and its value as a training row."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations

from msgspec import structs

from nextstate.learner.exploration.archive import Archive
from nextstate.learner.exploration.features import Move
from nextstate.learner.exploration.moves import MoveChooser
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.learner.forecast import Predictor

Traits = Sequence[tuple[Hashable, float]]
"""The features of a step, each with a weight."""
_Entry = tuple[float, int, Node, Traits, float]
_MAX_DEPTH = 80
_MAX_PAIRED = 7


class RowSelector:
    """A trait counts for less with each step that was chosen for it."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._shown: Counter[Hashable] = Counter()
        self._waiting: list[_Entry] = []
        self._reserve: list[_Entry] = []
        self._offered = 0

    def offer(self, node: Node, traits: Traits) -> None:
        self._offered += 1
        noise = self._rng.random() ** 8
        self._waiting.append((-self._quality(traits, noise), self._offered, node, traits, noise))

    def best(self) -> Iterator[tuple[Node, Traits]]:
        """The candidates, best first. Call `chosen` for each that is taken."""
        heapify(waiting := self._waiting)
        while waiting:
            _, number, node, traits, noise = heappop(waiting)
            quality = self._quality(traits, noise)
            if waiting and quality < -0.8 * waiting[0][0]:
                heappush(waiting, (-quality, number, node, traits, noise))
            else:
                yield node, traits
        while self._reserve:
            yield self._reserve.pop()[2:4]

    def chosen(self, traits: Traits) -> None:
        """Count a step as learned from."""
        self._shown.update(trait for trait, _ in traits)

    def trim(self, most: int) -> None:
        """Keep the best candidates. The others are a reserve for when no new steps are found."""
        self._waiting.sort()
        self._reserve += reversed(self._waiting[most:])
        del self._waiting[most:]

    def _quality(self, traits: Traits, noise: float) -> float:
        shown = self._shown.get
        return noise + sum([weight / (1 + shown(trait, 0)) for trait, weight in traits])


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
