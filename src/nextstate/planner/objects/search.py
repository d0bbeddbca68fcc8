"""Best-first width search over objects, a few calls from one state at a time."""

from collections.abc import Callable, Mapping
from math import log1p

from nextstate.core.step import Step
from nextstate.planner.model import Route, WorldModel
from nextstate.planner.objects.features import FeatureIndex, StateFeatures
from nextstate.planner.objects.frontier import Frontier, Node
from nextstate.planner.objects.moves import ActionStats, Move, in_bulk, note_same_effect, peers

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
    while model.calls_left > 0 and searches[0].frontier:
        search = min((s for s in searches if s.frontier), key=lambda s: s.calls)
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
        order, node = self.frontier.take()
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
        self.frontier.put_back(order, node, calls)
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
