"""Best-first width search, in which the cost that counts is calls to the simulator."""

from collections.abc import Callable, Mapping
from math import log1p
from random import Random

from nextstate.core.formats.objects.state import State
from nextstate.core.step import Step
from nextstate.planner.facts import Numbering, Picture
from nextstate.planner.frontier import Frontier, Node
from nextstate.planner.model import Route, WorldModel
from nextstate.planner.moves import Habits, Move, in_bulk, note_same_effect, peers
from nextstate.planner.steps import StepSearch

VERSION = 2
"""Raised whenever the search changes, so that no run mixes the episodes of two planners."""

_NEWS = {1: 1.0, 2: 0.4, 3: 0.1}
"""What a move earns for a state that was not known, by that state's novelty."""
_CALLS_A_VISIT = 4
_COMMANDS_A_CALL = 60
"""Listing thousands of commands takes as long as many calls, so such a state gets longer visits."""
_TRIMMING = 0.1
"""Shortening a route may add this share to the calls that finding it took."""


def find_route(model: WorldModel, start: Step, seed: int = 0) -> Route | None:
    """Commands that the model predicts will win, or None if the calls or the states run out."""
    budget, random = model.calls_left, Random(seed).random
    if not isinstance(start.state, State):
        route = StepSearch(model, start, random).run()
    else:
        route = _among_objects(model, start, random)
    if not route:
        return None
    allowance = max(int((budget - model.calls_left) * _TRIMMING), len(route) ** 2)
    return _trimmed(model, start, route, max(0, model.calls_left - allowance))


def _among_objects(model: WorldModel, start: Step, random: Callable[[], float]) -> Route | None:
    """Where objects have peers, a second search takes turns with the first.

    It treats peers alike, so a task that must be done to each of them is no wider for it than a
    task about one.
    """
    vocabulary = Numbering(start, model.objects)
    habits, scene = Habits(vocabulary), vocabulary.scene(start)
    searches = [_Search(model, scene, vocabulary, habits, random, {})]
    if types := peers(scene):
        searches.append(_Search(model, scene, vocabulary, habits, random, types))
    while model.calls_left > 0 and searches[0].frontier:
        search = min((s for s in searches if s.frontier), key=lambda s: s.calls)
        if route := search.visit():
            return route
    return None


class _Search:
    def __init__(
        self,
        model: WorldModel,
        start: Picture,
        vocabulary: Numbering,
        habits: Habits,
        random: Callable[[], float],
        peers: Mapping[str, str],
    ) -> None:
        self._model = model
        self._vocabulary = vocabulary
        self._habits = habits
        self._random = random
        self._peers = peers
        self.frontier = Frontier(Node(start), vocabulary, random, complete=not peers)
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
        self.frontier.give_back(order, node, calls)
        return None

    def _moves(self, node: Node) -> list[Move]:
        """What to try, last first: drawn in proportion to worth.

        The first command on offer always leads. It is usually one that only lets time pass, which
        shows what the others add.
        """
        commands = self._model.commands(node.scene.state)
        node.widened |= not commands
        node.calls_a_visit = max(_CALLS_A_VISIT, len(commands) // _COMMANDS_A_CALL)
        moves = self._habits.moves(node.scene, commands, every=node.widened)
        if self._peers:
            moves = in_bulk(moves, self._peers)
        if node.widened:
            return [move for move in moves if move.commands not in node.tried]
        others = [move for move in moves[1:] if move.promising()]
        others.sort(key=lambda move: log1p(-self._random()) / move.worth())
        return others + moves[:1]

    def _try(self, node: Node, move: Move) -> Route | None:
        node.tried.add(move.commands)
        scene = node.scene
        arrival: Route = []
        for command in move.commands:
            state = scene.state
            after = self._model.predict(state, command) if self._model.calls_left > 0 else None
            if after is not None and (after.state, after.memory) != (state.state, state.memory):
                scene = self._vocabulary.scene(after)
            if after is None or (not arrival and scene.key in (node.scene.key, node.waited)):
                move.note(effect=False)
                return None
            arrival.append((command, scene.state))
            if self._model.won(after):
                return node.route() + arrival
            if after.done:
                move.note(effect=True)
                return None
        if len(node.tried) == 1 and not move.names:
            node.waited = scene.key
        note_same_effect(node.outcomes.setdefault(scene.key, move), move)
        child = Node(scene, node, arrival, node.depth + 1)
        move.note(effect=True, news=_NEWS[child.novelty] if self.frontier.add(child) else 0)
        return None


def _trimmed(model: WorldModel, start: Step, route: Route, reserve: int) -> Route:
    """Without the commands that the win does not need, as far as the calls above `reserve` go."""
    for position in reversed(range(len(route) - 1)):
        shorter = route[:position]
        state = shorter[-1][1] if shorter else start
        for command, _ in route[position + 1 :]:
            after = model.predict(state, command) if model.calls_left > reserve else None
            if after is None:
                break
            shorter.append((command, state := after))
            if (won := model.won(state)) and _on_offer(model, start, shorter, position):
                route = shorter
            if won or state.done:
                break
    return route


def _on_offer(model: WorldModel, start: Step, route: Route, position: int) -> bool:
    """Whether a route's commands from a position on are offered: a model may obey any text."""
    states = [start, *(state for _, state in route)]
    return all(route[at][0] in model.commands(states[at]) for at in range(position, len(route)))
