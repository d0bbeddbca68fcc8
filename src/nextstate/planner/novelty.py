"""Novelty: the size of the smallest set of a state's atoms that no earlier state had."""

from collections.abc import Hashable, Iterable

STALE = 3
"""The novelty of a state in which every pair of atoms has been seen before."""


class Novelty:
    """Remembers, for each atom, the atoms that were true with it, as the bits of an integer."""

    def __init__(self) -> None:
        self._bits: dict[Hashable, int] = {}
        self._seen_with: list[int] = []

    def measure(self, atoms: Iterable[Hashable]) -> int:
        """1 for a new atom, 2 for a new pair, otherwise `STALE`. Then they count as seen."""
        bits, seen_with = self._bits, self._seen_with
        positions = [bits.setdefault(atom, len(bits)) for atom in atoms]
        novelty = 1 if len(bits) > len(seen_with) else STALE
        seen_with += [0] * (len(bits) - len(seen_with))
        together = 0
        for position in positions:
            together |= 1 << position
        for position in positions:
            if (joined := seen_with[position] | together) != seen_with[position]:
                seen_with[position] = joined
                novelty = min(novelty, 2)
        return novelty
