"""Wrappers for a step's `memory`, which a search must be able to hash and compare."""

from collections.abc import Hashable
from typing import Generic, Self

from nextstate.util.generic import T


class Opaque(Generic[T]):
    """All of these are equal, so that a search tells steps apart by their states alone."""

    def __init__(self, content: T) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque)

    def __hash__(self) -> int:
        return 0

    def __deepcopy__(self, _: object) -> Self:
        return self


def comparable(memory: object) -> Hashable:
    """An immutable value as it is, and anything else as `Opaque`."""
    if memory is None or isinstance(memory, str | int | float | tuple | frozenset):
        try:
            hash(memory)
        except TypeError:
            return Opaque(memory)
        return memory
    return Opaque(memory)
