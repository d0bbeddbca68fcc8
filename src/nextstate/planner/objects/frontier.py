"""The states that wait to be explored, in several orders that share the simulator's calls."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from heapq import heappop, heappush
from typing import Literal

from msgspec import Struct

from nextstate.planner.model import Route
from nextstate.planner.novelty import STALE, Novelty
from nextstate.planner.objects.features import FeatureIndex, StateFeatures
from nextstate.planner.objects.moves import Move

Order = Literal["new atom", "new pair", "dive", "everything"]

SHARES: dict[Order, int] = {"new atom": 3, "new pair": 2, "dive": 4, "everything": 1}
"""Each order's share of the calls, so that an endless supply of one kind of state starves none.

The first two are best-first width search: states of novelty 1 and 2, by score and then by how
lately a new atom appeared on the way to them, which treats each new atom as a subgoal reached.
`dive` prefers states that were little explored, and so goes deep quickly. `everything` is breadth
first and also tries unpromising commands, so that no guess of ours rules a win out.
"""

# A dive ranks states in visits: these are what chance, a hint and one move of depth are worth.
_NOISE = 2.0
_HINT = 1.5
_COST_OF_DEPTH = 0.05
_SPARE_OBJECTS = 4
"""A game may make things without end. Past this many, each further one counts against a state."""


class Node(Struct):
    """A state, the way to it, and how far it has been explored.

    `since_new_atom` counts moves on the way. `after_waiting` is the key of the state that
    follows if time only passes.
    """

    features: StateFeatures
    parent: "Node | None" = None
    arrival: Route = []
    depth: int = 0
    novelty: int = STALE
    since_new_atom: int = 0
    visits: int = 0
    todo: list[Move] | None = None
    calls_a_visit: int = 0
    widened: bool = False
    tried: set[tuple[str, ...]] = set()
    after_waiting: Hashable = None
    outcomes: dict[Hashable, Move] = {}

    def route(self) -> Route:
        """The whole way from the start."""
        parts, node = [], self
        while node.parent is not None:
            parts.append(node.arrival)
            node = node.parent
        return [step for part in reversed(parts) for step in part]


_Entry = tuple[float, float, int, Node]


class Frontier:
    """Holds each distinct state once. Novelty is measured among the states of the same score."""

    def __init__(
        self, root: Node, index: FeatureIndex, random: Callable[[], float], *, complete: bool
    ) -> None:
        self._index = index
        self._random = random
        self._complete = complete
        self._start = root.features
        self._seen: set[Hashable] = set()
        self._holdings: set[Hashable] = set()
        self._atoms: defaultdict[float, Novelty] = defaultdict(Novelty)
        self._counts: defaultdict[float, Novelty] = defaultdict(Novelty)
        self._queues: dict[Order, list[_Entry]] = {o: [] for o in SHARES}
        self._spent: dict[Order, float] = dict.fromkeys(SHARES, 0.0)
        self._pushed = 0
        self._taken: _Entry = (0, 0, 0, root)
        self.add(root)

    def __bool__(self) -> bool:
        return any(self._queues.values())

    def add(self, node: Node) -> bool:
        """Measure and queue a state. False if it was already known."""
        features = node.features
        if features.key in self._seen:
            return False
        self._seen.add(features.key)
        score = features.state.state.progress.score
        node.novelty = min(
            self._atoms[score].measure(self._index.atoms(features)),
            self._counts[score].measure(self._index.counts(features)),
        )
        crowded = self._excess_objects(node) and score <= self._start.state.state.progress.score
        if node.parent and (crowded or node.novelty > 1):
            node.since_new_atom = node.parent.since_new_atom + 1
        holdings = {(score, holding) for holding in self._index.holdings(features)}
        if crowded:
            node.novelty = STALE
        elif not holdings <= self._holdings:
            node.novelty = 1
            self._holdings |= holdings
        if node.novelty < STALE:
            self._push("new atom" if node.novelty == 1 else "new pair", node)
        self._push("dive", node)
        if self._complete:
            self._push("everything", node)
        return True

    def take(self) -> tuple[Order, Node]:
        """The best state of the order whose turn it is. `put_back` must follow."""
        order = min((o for o in SHARES if self._queues[o]), key=self._spent.__getitem__)
        for other in SHARES:  # An order that was empty has saved nothing up.
            self._spent[other] = max(self._spent[other], self._spent[order])
        self._taken = heappop(self._queues[order])
        return order, self._taken[-1]

    def put_back(self, order: Order, node: Node, calls: int) -> None:
        """Charge a visit to its order, and queue the state again if there is more to try."""
        self._spent[order] += calls / SHARES[order]
        if order == "dive":
            node.visits += 1
            if node.todo:
                self._push(order, node)
        elif node.todo or (order == "everything" and not node.widened):
            heappush(self._queues[order], self._taken)

    def _push(self, order: Order, node: Node) -> None:
        score = node.features.state.state.progress.score
        rank: float = -score if order != "everything" else 0
        if order == "dive":
            gained = score > self._start.state.state.progress.score
            rank = node.visits + node.novelty + self._excess_objects(node) - gained
            rank -= _HINT * any(described.hinted for described in node.features.objects)
            rank += _COST_OF_DEPTH * node.depth + _NOISE * self._random()
        self._pushed += 1
        distance = (
            node.depth
            if order == "everything"
            else node.since_new_atom + _COST_OF_DEPTH * node.depth
        )
        heappush(self._queues[order], (rank, distance, self._pushed, node))

    def _excess_objects(self, node: Node) -> int:
        return max(0, len(node.features.objects) - len(self._start.objects) - _SPARE_OBJECTS)
