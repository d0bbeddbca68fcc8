"""Guess whether the states of a world are sets of facts."""

from nextstate.core.formats.facts import look_like_facts

_MAX_FACTS = 50_000


class FactsGuess:
    """Collects the items of states, for as long as they all are lists."""

    def __init__(self) -> None:
        self.possible = True
        self._items: set[str] = set()

    def add(self, state: object) -> None:
        """Note a state, or nothing for None."""
        if type(state) is list:
            try:
                self._items.update(state)
            except TypeError:
                self.possible = False
        elif state is not None:
            self.possible = False
        if len(self._items) > _MAX_FACTS:
            self.possible = self.all_text()
            self._items = set(sorted(self._items)[::10]) if self.possible else set()

    def all_text(self) -> bool:
        """Whether every state is a list of strings."""
        return self.possible and all(type(item) is str for item in self._items)

    def are_facts(self) -> bool:
        """Whether those strings are written as facts are."""
        return self.all_text() and look_like_facts(self._items)
