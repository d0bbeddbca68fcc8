"""Best-first width search over objects, a few calls from one state at a time.

The states that wait to be explored are in several orders, which share the simulator's calls.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from math import log1p
from typing import Literal

from msgspec import Struct

from nextstate.core.step import Step
from nextstate.planner.model import Route, WorldModel
from nextstate.planner.novelty import STALE, Novelty
from nextstate.planner.objects.features import FeatureIndex, StateFeatures
from nextstate.planner.objects.moves import ActionStats, Move, in_bulk, note_same_effect, peers
from nextstate.planner.queues import SharedQueues

Order = Literal["new atom", "new pair", "dive", "everything"]

SHARES: dict[Order, int] = {"new atom": 3, "new pair": 2, "dive": 4, "everything": 1}
"""Each order's share of the calls.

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
        self.queues = SharedQueues[Order, Node](SHARES)
        self._pushed = 0
        self.add(root)

    def add(self, node: Node) -> bool:
        """Measure and queue a state. False if it was already known."""
        features = node.features
        if features.key in self._seen:
            return False
        self._seen.add(features.key)
        score = features.score
        node.novelty = min(
            self._atoms[score].measure(self._index.atoms(features)),
            self._counts[score].measure(self._index.counts(features)),
        )
        crowded = self._excess_objects(node) and score <= self._start.score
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

    def put_back(self, order: Order, rank: tuple[float, ...], node: Node) -> None:
        """Queue a state again after a visit, if there is more to try."""
        if order == "dive":
            node.visits += 1
            if node.todo:
                self._push(order, node)
        elif node.todo or (order == "everything" and not node.widened):
            self.queues.push(order, rank, node)

    def _push(self, order: Order, node: Node) -> None:
        score = node.features.score
        rank: float = -score
        distance = node.since_new_atom + _COST_OF_DEPTH * node.depth
        if order == "everything":
            rank, distance = 0, node.depth
        elif order == "dive":
            gained = score > self._start.score
            rank = node.visits + node.novelty + self._excess_objects(node) - gained
            rank -= _HINT * any(described.hinted for described in node.features.objects)
            rank += _COST_OF_DEPTH * node.depth + _NOISE * self._random()
        self._pushed += 1
        self.queues.push(order, (rank, distance, self._pushed), node)

    def _excess_objects(self, node: Node) -> int:
        return max(0, len(node.features.objects) - len(self._start.objects) - _SPARE_OBJECTS)


_GAIN = {1: 1.0, 2: 0.4, 3: 0.1}
"""The gain of a move that leads to a state that was not known, by that state's novelty."""
_CALLS_A_VISIT = 4
_COMMANDS_A_CALL = 60
"""Listing thousands of commands takes as long as many calls, so such a state gets longer visits."""


def search(model: WorldModel, start: Step, random: Callable[[], float]) -> Route | None:
    """Where several objects have one type, a second search takes turns with the first.

    It does each command to all such peers at once, so a task that must be done to each of them is
    no harder for it than a task about one.
    """
    index = FeatureIndex(start, model.objects)
    stats = ActionStats(index)
    features = index.features(start)
    searches = [_Search(model, features, index, stats, random, {})]
    if types := peers(features):
        searches.append(_Search(model, features, index, stats, random, types))
    while model.calls_left > 0 and searches[0].frontier.queues:
        search = min((s for s in searches if s.frontier.queues), key=lambda s: s.calls)
        if route := search.visit():
            return route
    return None


class _Search:
    def __init__(
        self,
        model: WorldModel,
        start: StateFeatures,
        index: FeatureIndex,
        stats: ActionStats,
        random: Callable[[], float],
        peers: Mapping[str, str],
    ) -> None:
        self._model = model
        self._index = index
        self._stats = stats
        self._random = random
        self._peers = peers
        self.frontier = Frontier(Node(start), index, random, complete=not peers)
        self.calls = 0

    def visit(self) -> Route | None:
        """Try a few moves from one state."""
        order, rank, node = self.frontier.queues.pop()
        if node.todo is None:
            node.todo = self._moves(node)
        elif order == "everything" and not (node.todo or node.widened):
            node.widened = True
            node.todo = self._moves(node)
        before = self._model.calls_left
        while node.todo and self._model.calls_left > max(0, before - node.calls_a_visit):
            move = node.todo.pop()
            # Asked again, since much may have been learned while the move waited.
            wanted = node.widened or not node.tried or move.promising()
            if wanted and (route := self._try(node, move)):
                return route
        calls = before - self._model.calls_left
        self.calls += calls
        self.frontier.queues.charge(order, calls)
        self.frontier.put_back(order, rank, node)
        return None

    def _moves(self, node: Node) -> list[Move]:
        """What to try, last first: drawn in proportion to the expected gain.

        The first command on offer always leads. It is usually one that only lets time pass, which
        shows what the others add.
        """
        commands = self._model.commands(node.features.state)
        node.widened |= not commands
        node.calls_a_visit = max(_CALLS_A_VISIT, len(commands) // _COMMANDS_A_CALL)
        moves = self._stats.moves(node.features, commands, every=node.widened)
        if self._peers:
            moves = in_bulk(moves, self._peers)
        if node.widened:
            return [move for move in moves if move.commands not in node.tried]
        others = [move for move in moves[1:] if move.promising()]
        others.sort(key=lambda move: log1p(-self._random()) / move.expected_gain())
        return others + moves[:1]

    def _try(self, node: Node, move: Move) -> Route | None:
        node.tried.add(move.commands)
        features = node.features
        arrival: Route = []
        for command in move.commands:
            state = features.state
            after = self._model.predict(state, command) if self._model.calls_left > 0 else None
            if after is not None and (after.state, after.memory) != (state.state, state.memory):
                features = self._index.features(after)
            if after is None or (
                not arrival and features.key in (node.features.key, node.after_waiting)
            ):
                move.note(effect=False)
                return None
            arrival.append((command, features.state))
            if self._model.won(after):
                return node.route() + arrival
            if after.done:
                move.note(effect=True)
                return None
        if len(node.tried) == 1 and not move.names:
            node.after_waiting = features.key
        note_same_effect(node.outcomes.setdefault(features.key, move), move)
        child = Node(features, node, arrival, node.depth + 1)
        move.note(effect=True, gain=_GAIN[child.novelty] if self.frontier.add(child) else 0)
        return None
