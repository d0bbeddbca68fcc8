"""Planning under chance: value iteration over the states that are nearest."""

from collections.abc import Hashable
from typing import Protocol

import numpy as np

from nextstate.core.step import Step
from nextstate.planner.model import Route, WorldModel

Outcomes = list[tuple[float, Step]]

_DISCOUNT = 0.999
"""Just under 1, so that of two equally safe routes the shorter is chosen."""
_TOLERANCE = 1e-9
_MOST_SWEEPS = 5000
_MOST_STATES = 500
"""The new ones that are tried at a time."""


class ChanceModel(WorldModel, Protocol):
    """A world model that gives the odds of a step."""

    def outcomes(self, state: Step, command: str) -> Outcomes: ...

    def key(self, state: Step) -> Hashable: ...


class Policy:
    """The commands that make a win likeliest, within the states that `most_calls` could try."""

    def __init__(self, model: ChanceModel, most_calls: int) -> None:
        self._model, self._reserve = model, model.calls_left - most_calls
        self._moves: dict[Hashable, dict[str, Outcomes]] = {}
        self._best: dict[Hashable, tuple[str, Step] | None] = {}

    def route(self, start: Step) -> Route | None:
        """The policy's commands if luck is best. None if it knows no way to win."""
        model = self._model
        if model.key(start) not in self._best:
            if model.calls_left <= self._reserve:
                return None
            self._explore(start)
            self._solve()
        route: Route = []
        at = start
        while len(route) < len(self._best) and (best := self._best.get(model.key(at))):
            route.append(best)
            at = best[1]
            if model.won(at):
                return route
        return None

    def forget(self, state: Step) -> None:
        """Ask the model about a state again, since it has been corrected."""
        self._moves.pop(self._model.key(state), None)
        self._best.clear()

    def _explore(self, start: Step) -> None:
        """Breadth first. A state that is not tried counts as lost."""
        model, most = self._model, len(self._moves) + _MOST_STATES
        states, seen = [start], {model.key(start)}
        for state in states:
            if (key := model.key(state)) not in self._moves:
                moves = {}
                for command in model.commands(state):
                    if model.calls_left <= self._reserve or len(self._moves) >= most:
                        return
                    moves[command] = model.outcomes(state, command)
                self._moves[key] = moves
            for outcomes in self._moves[key].values():
                for _, after in outcomes:
                    if not (model.key(after) in seen or after.done or model.won(after)):
                        seen.add(model.key(after))
                        states.append(after)

    def _solve(self) -> None:
        model = self._model
        numbers = {key: number for number, key in enumerate(self._moves)}
        won, lost = len(numbers), len(numbers) + 1

        def number_of(state: Step) -> int:
            if model.won(state):
                return won
            return lost if state.done else numbers.get(model.key(state), lost)

        moves = [(key, *move) for key, own in self._moves.items() for move in own.items()]
        edges = [(n, p, number_of(to)) for n, (*_, own) in enumerate(moves) for p, to in own]
        self._best = dict.fromkeys(numbers)
        if not edges:
            return
        sources = np.array([numbers[key] for key, _, _ in moves])
        of_move, odds, targets = map(np.array, zip(*edges, strict=True))
        values = np.zeros(lost + 1)
        values[won] = 1
        for _ in range(_MOST_SWEEPS):
            gains = _DISCOUNT * np.bincount(of_move, odds * values[targets], len(moves))
            earlier = values.copy()
            np.maximum.at(values, sources, gains)
            if np.all(values - earlier <= _TOLERANCE * values):
                break
        for (key, command, outcomes), gain in zip(moves, gains, strict=True):
            if self._best[key] is None and 0 < gain == values[numbers[key]]:
                luckiest = max((to for _, to in outcomes), key=lambda to: values[number_of(to)])
                self._best[key] = command, luckiest
