"""Places worth going back to: those with something that few others have."""

import random
from collections import Counter
from collections.abc import Hashable
from typing import Literal

from nextstate.learner.exploration.tree import Node

Category = Literal["win", "time", "effect", "event", "place", "load", "pair", "wrong", "over"]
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
"""Each shelf's share of the returns, so that an endless supply of one kind of news starves none."""
PER_KIND = 8
_RIVALS = 6


class Archive:
    """Keeps a few nodes for each kind of thing seen, from different variants and by short ways."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._kinds: dict[Category, list[Hashable]] = {category: [] for category in SHARES}
        self._nodes: dict[Hashable, dict[int, Node]] = {}
        self._met: Counter[Hashable] = Counter()

    def add(self, category: Category, kind: Hashable, node: Node) -> None:
        """Note that a node is of a kind."""
        key = (category, kind)
        self._met[key] += 1
        if (kept := self._nodes.get(key)) is None:
            kept = self._nodes[key] = {}
            self._kinds[category].append(key)
        rival = kept.get(node.variant)
        if rival is None and len(kept) == PER_KIND:
            del kept[next(iter(kept))]
        if rival is None or node.depth <= rival.depth or category == "wrong":
            kept[node.variant] = node

    def clear(self, category: Category) -> None:
        """Forget a shelf."""
        for key in self._kinds[category]:
            del self._nodes[key], self._met[key]
        self._kinds[category] = []

    def any(self, category: Category) -> Node | None:
        """A node of any kind on a shelf, or on that of what time does, short of an ending."""
        if not (kinds := self._kinds[category] + self._kinds["time"] * (category == "effect")):
            return None
        node = self._rng.choice(list(self._nodes[self._rng.choice(kinds)].values()))
        return node.parent if node.over else node

    def draw(self) -> tuple[Category, Node] | None:
        """Of a few kinds on one shelf, the one that was least met or gone back to."""
        rng, categories = self._rng, [category for category, kinds in self._kinds.items() if kinds]
        if not categories:
            return None
        category = rng.choices(categories, [SHARES[category] for category in categories])[0]
        key = min(rng.choices(self._kinds[category], k=_RIVALS), key=self._met.__getitem__)
        self._met[key] += 2
        return category, rng.choice(list(self._nodes[key].values()))
