"""The keys and values of the tokens read so far. Sequences store a shared prefix once."""

from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from numpy.typing import NDArray

_SPARE_TOKENS = 1024


class KVCache:
    """One buffer for each layer, with a slot for each token of all sequences.

    It grows as needed, and beyond `budget` tokens by as little as it can.
    """

    def __init__(self, budget: float) -> None:
        self._budget = budget
        self._size = 0
        self._free = np.empty(0, np.int32)
        self._sequences: WeakSet[Sequence] = WeakSet()
        self._layers: dict[int, torch.Tensor] = {}  # (slot, keys or values, head, feature)

    def sequence(self) -> "Sequence":
        """An empty sequence. Its slots are free again once nothing refers to it."""
        sequence = Sequence(self)
        self._sequences.add(sequence)
        return sequence

    def allocate(self, count: int) -> NDArray[np.int32]:
        if count > len(self._free):
            self._reclaim(count)
        slots, self._free = self._free[:count], self._free[count:]
        return slots

    def write(self, layer: int, slots: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
        """Store keys and values, and return all of the layer's."""
        stored = self._layers.get(layer, new[:0])
        if len(stored) < self._size:
            grown = new.new_empty(self._size, *new.shape[1:])
            grown[: len(stored)] = stored
            stored = self._layers[layer] = grown
        return stored.index_copy_(0, slots, new)

    def _reclaim(self, count: int) -> None:
        used = np.zeros(self._size, np.bool_)
        for sequence in self._sequences:
            used[sequence.slots] = True
        needed = int(used.sum()) + count + _SPARE_TOKENS
        if needed > 0.8 * self._size:
            self._size = max(self._size, needed, int(min(1.5 * needed, self._budget)))
        free = np.ones(self._size, np.bool_)
        free[: len(used)] = ~used
        self._free = np.flatnonzero(free).astype(np.int32)


class Sequence:
    """The slot of each token of a text, in a cache."""

    def __init__(self, cache: KVCache) -> None:
        self._cache = cache
        self.slots = np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self.slots)

    def branch(self, count: int) -> "Sequence":
        """A new sequence that shares the first tokens of this one."""
        sequence = self._cache.sequence()
        sequence.slots = self.slots[:count]
        return sequence

    def extend(self, count: int) -> None:
        """Add slots, which the next pass of the network has to fill."""
        if count:
            self.slots = np.concatenate([self.slots, self._cache.allocate(count)])

    def keep(self, count: int) -> None:
        """Forget all but the first tokens."""
        self.slots = self.slots[:count]


def bytes_per_token(network: Any) -> int:
    config = network.config
    width = network.model.layers[0].self_attn.head_dim
    numbers = 2 * config.num_hidden_layers * config.num_key_value_heads * width
    return int(numbers * network.dtype.itemsize)
