"""Several orders of the same states, which share the simulator's calls."""

from collections.abc import Mapping
from heapq import heappop, heappush
from typing import Generic

from nextstate.util.generic import K, T


class SharedQueues(Generic[K, T]):
    """A priority queue for each order, so that an endless supply in one starves no other."""

    def __init__(self, shares: Mapping[K, int]) -> None:
        self._shares = shares
        self._heaps: dict[K, list[tuple[tuple[float, ...], T]]] = {order: [] for order in shares}
        self._spent = dict.fromkeys(shares, 0.0)

    def __bool__(self) -> bool:
        return any(self._heaps.values())

    def push(self, order: K, rank: tuple[float, ...], item: T) -> None:
        """No two items of an order may have the same rank."""
        heappush(self._heaps[order], (rank, item))

    def pop(self) -> tuple[K, tuple[float, ...], T]:
        """The order whose turn it is, with its lowest rank and the item of that."""
        spent = self._spent
        order = min(filter(self._heaps.__getitem__, spent), key=spent.__getitem__)
        for other in spent:
            if spent[other] < spent[order]:  # An order that was empty has saved nothing up.
                spent[other] = spent[order]
        return order, *heappop(self._heaps[order])

    def charge(self, order: K, calls: int) -> None:
        self._spent[order] += calls / self._shares[order]

    def clear(self) -> None:
        """What each order has spent still counts."""
        for heap in self._heaps.values():
            heap.clear()
