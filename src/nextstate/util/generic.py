"""Type variables, a base class, and small helpers for lists and texts."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest
from typing import Self, TypeVar

K = TypeVar("K")
T = TypeVar("T")
R = TypeVar("R")


class Closable:
    """A `with` block closes it."""

    def close(self) -> None:
        """Release connections and files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Items by a key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def in_turn(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    """One item from each source, round and round until all are empty."""
    return (item for item in chain.from_iterable(zip_longest(*sources)) if item is not None)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def both_ends(text: str, most: int) -> str:
    """A text, or about that many characters from its start and its end."""
    if len(text) <= most:
        return text
    gap = f"\n\n[{len(text) - most:,} characters left out]\n\n"
    return text[: most // 2] + gap + text[-(most // 2) :]


def first_few(lines: list[str], most: int = 10, total: int | None = None) -> list[str]:
    """Some lines, and a count of the rest. With a `total`, only the first need be given."""
    rest = (len(lines) if total is None else total) - most
    return [*lines[:most], f"and {rest} more"] if rest > 0 else lines
