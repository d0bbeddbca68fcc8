"""Places worth going back to: those with something that few others have."""

import random
from collections import Counter
from collections.abc import Hashable
from typing import Literal

from nextstate.learner.exploration.tree import Visit

Shelf = Literal["win", "time", "effect", "event", "place", "load", "pair", "wrong", "over"]
SHARES: dict[Shelf, int] = {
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

    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._kinds: dict[Shelf, list[Hashable]] = {shelf: [] for shelf in SHARES}
        self._nodes: dict[Hashable, dict[int, Visit]] = {}
        self._met: Counter[Hashable] = Counter()

    def add(self, shelf: Shelf, kind: Hashable, node: Visit) -> None:
        """Note that a node is of a kind."""
        key = (shelf, kind)
        self._met[key] += 1
        if (kept := self._nodes.get(key)) is None:
            kept = self._nodes[key] = {}
            self._kinds[shelf].append(key)
        rival = kept.get(node.variant)
        if rival is None and len(kept) == PER_KIND:
            del kept[next(iter(kept))]
        if rival is None or node.depth <= rival.depth or shelf == "wrong":
            kept[node.variant] = node

    def clear(self, shelf: Shelf) -> None:
        """Forget a shelf."""
        for key in self._kinds[shelf]:
            del self._nodes[key], self._met[key]
        self._kinds[shelf] = []

    def any(self, shelf: Shelf) -> Visit | None:
        """A node of any kind on a shelf, or on that of what time does, short of an ending."""
        if not (kinds := self._kinds[shelf] + self._kinds["time"] * (shelf == "effect")):
            return None
        node = self._dice.choice(list(self._nodes[self._dice.choice(kinds)].values()))
        return node.parent if node.over else node

    def draw(self) -> tuple[Shelf, Visit] | None:
        """Of a few kinds on one shelf, the one that was least met or gone back to."""
        dice, shelves = self._dice, [shelf for shelf, kinds in self._kinds.items() if kinds]
        if not shelves:
            return None
        shelf = dice.choices(shelves, [SHARES[shelf] for shelf in shelves])[0]
        key = min(dice.choices(self._kinds[shelf], k=_RIVALS), key=self._met.__getitem__)
        self._met[key] += 2
        return shelf, dice.choice(list(self._nodes[key].values()))
