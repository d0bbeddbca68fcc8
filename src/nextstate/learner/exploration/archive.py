"""An archive of rare states to return to, as in Go-Explore."""

import random
from collections import Counter
from collections.abc import Hashable
from typing import Literal

from nextstate.learner.exploration.tree import Node

Category = Literal["win", "time", "effect", "event", "place", "load", "pair", "wrong", "over"]
"""Why a node is kept.

It is a win; the tick or the action made a change, or a combination of changes (`event`); an object
is in a new place; a holder has new contents (`load`); two places occur together (`pair`); the rules
are wrong there; or the game is over.
"""
SHARES: dict[Category, int] = {
    "win": 3,
    "time": 4,
    "effect": 4,
    "event": 2,
    "place": 2,
    "load": 5,
    "pair": 3,
    "wrong": 4,
    "over": 1,
}
"""Each category's weight in `draw`, so that one with endless novelty does not starve the others."""
PER_KIND = 8
_TOURNAMENT_SIZE = 6


class Archive:
    """Keeps a few nodes of each kind, from different variants and with short paths."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._kinds: dict[Category, list[Hashable]] = {category: [] for category in SHARES}
        self._nodes: dict[Hashable, dict[int, Node]] = {}
        self._met: Counter[Hashable] = Counter()

    def add(self, category: Category, kind: Hashable, node: Node) -> None:
        """Offer a node as an instance of a kind."""
        key = (category, kind)
        self._met[key] += 1
        if (kept := self._nodes.get(key)) is None:
            kept = self._nodes[key] = {}
            self._kinds[category].append(key)
        previous = kept.get(node.variant)
        if previous is None and len(kept) == PER_KIND:
            del kept[next(iter(kept))]
        if previous is None or node.depth <= previous.depth or category == "wrong":
            kept[node.variant] = node

    def clear(self, category: Category) -> None:
        for key in self._kinds[category]:
            del self._nodes[key], self._met[key]
        self._kinds[category] = []

    def any(self, category: Category) -> Node | None:
        """A random node of a category, or an ending's parent. `effect` includes `time`."""
        kinds = self._kinds[category]
        if category == "effect":
            kinds = kinds + self._kinds["time"]
        if not kinds:
            return None
        node = self._rng.choice(list(self._nodes[self._rng.choice(kinds)].values()))
        return node.parent if node.over else node

    def draw(self) -> tuple[Category, Node] | None:
        """A node of the rarest of a few kinds. Being drawn makes a kind less rare."""
        rng = self._rng
        categories = [category for category, kinds in self._kinds.items() if kinds]
        if not categories:
            return None
        category = rng.choices(categories, [SHARES[category] for category in categories])[0]
        key = min(rng.choices(self._kinds[category], k=_TOURNAMENT_SIZE), key=self._met.__getitem__)
        self._met[key] += 2
        return category, rng.choice(list(self._nodes[key].values()))
