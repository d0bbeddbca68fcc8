"""`Work`: the budget of a search."""

from dataclasses import dataclass


@dataclass
class Work:
    """A unit is about one value computed. Unlike time, that is the same in every run."""

    spent: int = 0
    _left: int = 0
    _granted: int = 0

    def grant(self, amount: int) -> None:
        """Set the budget of the next part of a search, however much earlier parts took."""
        self._left = self._granted = amount

    def spend(self, amount: int) -> None:
        self._left -= amount
        self.spent += amount

    @property
    def is_within_budget(self) -> bool:
        """Once it is not, the search opens no more loops and compares fewer columns."""
        return self._left > 0

    @property
    def is_exhausted(self) -> bool:
        """Whether twice the budget is spent. Then no more targets are taken apart."""
        return self._left < -self._granted
