"""The cost cap: a request is sent only if its worst cost still fits."""

from collections.abc import Callable

from nextstate.errors import Stopped
from nextstate.models.ledger import Ledger
from nextstate.models.prices import Price


class Budget:
    """Counts what was paid, what is in flight, and what may have been billed without a reply."""

    def __init__(self, ledger: Ledger, cap: float | None, price: Price | None) -> None:
        self._ledger = ledger
        self._cap = cap
        # Replies from before the user gave a price count at that price.
        self._earlier = price.cost(ledger.unpriced) if price else 0.0

    def room(self) -> float:
        ledger = self._ledger
        if self._cap is None:
            return float("inf")
        with ledger.changed:
            return self._cap - self._earlier - ledger.paid - ledger.lost - sum(ledger.held.values())

    def reserve(self, digest: str, dollars: float, check: Callable[[], None]) -> None:
        """Hold the money, after waiting for requests in flight if they leave too little."""
        if not dollars:
            return
        with self._ledger.changed:
            while dollars > self.room():
                if not self._ledger.held:
                    raise self.exhausted(dollars)
                self._ledger.changed.wait(0.2)
                check()
            self._ledger.hold(digest, dollars)

    def exhausted(self, dollars: float) -> Stopped:
        lost = self._ledger.lost
        maybe = f", up to ${lost:.4f} more on replies that never came" if lost else ""
        return Stopped(
            f"Stopped at the cost cap of ${self._cap:g}: "
            f"${self._ledger.paid + self._earlier:.4f} is spent{maybe}, and the next request "
            f"could cost up to ${dollars:.4f}. Raise --max-cost to go on."
        )
