"""Finding a route to a win, where the cost that counts is calls to the simulator."""

from random import Random

from nextstate.core.step import Step
from nextstate.planner.atoms import search as atoms
from nextstate.planner.model import Route, WorldModel
from nextstate.planner.objects import search as objects

VERSION = 2
"""Raised whenever a search changes, so that no run mixes the episodes of two planners."""

SEARCHES = {"objects": objects.search, "atoms": atoms.search}

_TRIMMING = 0.1
"""Shortening a route may add this share to the calls that finding it took."""


def find_route(model: WorldModel, start: Step, seed: int = 0) -> Route | None:
    """Commands that the model predicts will win, or None if the calls or the states run out."""
    budget = model.calls_left
    route = SEARCHES[model.search](model, start, Random(seed).random)
    if not route:
        return None
    allowance = max(int((budget - model.calls_left) * _TRIMMING), len(route) ** 2)
    return _trimmed(model, start, route, max(0, model.calls_left - allowance))


def _trimmed(model: WorldModel, start: Step, route: Route, reserve: int) -> Route:
    """Without the commands that the win does not need, as far as the calls above `reserve` go."""
    for position in reversed(range(len(route) - 1)):
        shorter = route[:position]
        state = shorter[-1][1] if shorter else start
        for command, _ in route[position + 1 :]:
            after = model.predict(state, command) if model.calls_left > reserve else None
            if after is None:
                break
            state = after
            shorter.append((command, state))
            won = model.won(state)
            if won and _on_offer(model, start, shorter, position):
                route = shorter
            if won or state.done:
                break
    return route


def _on_offer(model: WorldModel, start: Step, route: Route, position: int) -> bool:
    """Whether a route's commands from a position on are offered: a model may obey any text."""
    states = [start, *(state for _, state in route)]
    return all(route[at][0] in model.commands(states[at]) for at in range(position, len(route)))
