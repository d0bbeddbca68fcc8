"""Keeping the inputs that will be evaluated out of training."""

from collections.abc import Hashable, Iterable

from nextstate.state.transition import Row
from nextstate.state.values import State, frozen


class Exclusion:
    """Inputs of one game, known by their objects and action.

    The task text, the progress, the next uuid and every order are ignored, so that a row is left
    out even if it is worded or listed differently.
    """

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._states: dict[str, set[Hashable]] = {}
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        """Keep this row's input out."""
        self._states.setdefault(row.action, set()).add(_content(row.before))

    def holds(self, state: State, action: str) -> bool:
        """Whether this input must not be learned from."""
        return action in self._states and _content(state) in self._states[action]


def _content(state: State) -> Hashable:
    return frozenset(
        (item.uuid, item.name, item.type, frozen(item.properties), tuple(sorted(item.contains)))
        for item in state.objects
    )
