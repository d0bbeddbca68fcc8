"""Best-first width search, in which the cost that counts is calls to the simulator."""

from collections import defaultdict
from collections.abc import Hashable
from heapq import heappop, heappush
from typing import Protocol

from msgspec import Struct

from nextstate.evaluate.search.facts import Scene, Vocabulary
from nextstate.evaluate.search.habits import Habits
from nextstate.evaluate.search.novelty import STALE, Novelty
from nextstate.state.values import State

Route = list[tuple[str, State]]
"""Commands, each with the state that is predicted to follow it."""


class WorldModel(Protocol):
    """All that the planner is given."""

    calls_left: int

    def commands(self, state: State) -> list[str]:
        """What the state offers."""

    def predict(self, state: State, command: str) -> State | None:
        """The next state, or None if there is no usable prediction."""


class _Node(Struct):
    scene: Scene
    parent: "_Node | None"
    command: str
    depth: int
    tried: set | None = None
    outcomes: set | None = None


SHARES = {"atoms 1": 4, "counts 1": 4, "atoms 2": 2, "counts 2": 4, "stale": 1, "put off": 1}


def find_route(model: WorldModel, start: State, seed: int = 0) -> Route | None:
    vocabulary = Vocabulary(start)
    habits = Habits(vocabulary)
    tables = defaultdict(Novelty)
    queues = {name: [] for name in SHARES}
    spent = dict.fromkeys(SHARES, 0.0)
    seen = set()

    def add(node):
        scene = node.scene
        seen.add(scene.key)
        score = scene.state.progress.score
        a = tables[0, score].measure(vocabulary.atoms(scene))
        c = tables[1, score].measure(vocabulary.counts(scene))
        entry = (-score, node.depth, len(seen), node)
        if a < STALE:
            heappush(queues[f"atoms {a}"], entry)
        if c < STALE:
            heappush(queues[f"counts {c}"], entry)
        if a == c == STALE:
            heappush(queues["stale"], entry)

    add(_Node(vocabulary.scene(start), None, "", 0))
    while live := [n for n in queues if queues[n]]:
        name = min(live, key=spent.get)
        for n in spent:
            spent[n] = max(spent[n], spent[name])
        entry = heappop(queues[name])
        node = entry[-1]
        state = node.scene.state
        first = name != "put off"
        if first:
            if node.outcomes is not None:
                continue
            node.outcomes = {node.scene.key}
            node.tried = set()
            todo = list(habits.situations(node.scene, model.commands(state)))
        else:
            todo = [
                t
                for t in habits.situations(node.scene, model.commands(state))
                if t[0] not in node.tried
            ]
        for i, (command, form, situation) in enumerate(todo):
            if first and i and not situation.promising():
                continue
            node.tried.add(command)
            if model.calls_left <= 0:
                return None
            spent[name] += 1 / SHARES[name]
            after = model.predict(state, command)
            situation.tries += 1
            if after is None or after == state:
                continue
            scene = vocabulary.scene(after)
            if scene.key in node.outcomes:
                continue
            node.outcomes.add(scene.key)
            situation.effects += 1
            child = _Node(scene, node, command, node.depth + 1)
            if after.progress.won:
                route = []
                while child.parent:
                    route.append((child.command, child.scene.state))
                    child = child.parent
                return route[::-1]
            if scene.key not in seen and not after.progress.over:
                add(child)
        if first and len(node.tried) < len(todo):
            heappush(queues["put off"], entry)
    return None
