"""Novelty: the size of the smallest set of a state's atoms that no earlier state had.

`leaves` and `parts` both cut JSON into atoms. Each search was tuned with its own one of them.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from nextstate.core.json_values import frozen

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


def leaves(table: Mapping[str, object], *path: str) -> Iterator[Hashable]:
    """Each value that is no further table, with its path. A list is one value."""
    for key, value in table.items():
        if value and isinstance(value, dict):
            yield from leaves(value, *path, key)
        else:
            yield *path, key, frozen(value)


def parts(value: object, *path: Hashable) -> Iterator[Hashable]:
    """Each value at any depth, and each item of a list. A record's place in one does not count."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield (*path, frozen(item)) if isinstance(item, dict) else (*path, index, frozen(item))
        return
    yield *path, frozen(value)
    if isinstance(value, dict):
        for key, part in value.items():
            yield from parts(part, *path, key)
