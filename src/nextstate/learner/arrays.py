"""Numbers and sets of rows as arrays, for both searches.

A set is a boolean for each row (flags), an integer (a mask), or 64-bit words.
"""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def is_workable(value: object) -> TypeGuard[float]:
    """Whether it is a number that is small enough to compute with."""
    return (type(value) is int or type(value) is float) and abs(value) < 1e100


def as_floats(values: Sequence[object]) -> Array:
    """With NaN for what is not workable."""
    return np.array([value if is_workable(value) else np.nan for value in values], float)


def pack(flags: Array) -> Array:
    """Flags as words, along the last axis."""
    packed = np.packbits(flags, axis=-1, bitorder="little")
    padded = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8) * 8), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view(np.uint64)


def unpack(words: Array, size: int) -> Array:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=size, bitorder="little").view(bool)


def mask_of(flags: ArrayLike) -> int:
    packed = np.packbits(np.asarray(flags, dtype=bool), bitorder="little")
    return int.from_bytes(packed.tobytes(), "little")


def words_of(masks: Sequence[int], size: int) -> Array:
    """A line of words for each mask of a set of some size. A negative mask is a complement."""
    width = size // 64 + 1
    if width == 1:
        return np.array(masks, np.int64).view(np.uint64)[:, None]
    packed = b"".join([mask.to_bytes(8 * width, "little", signed=True) for mask in masks])
    return np.frombuffer(packed, np.uint64).reshape(-1, width)


def flags_of(mask: int, size: int) -> Array:
    return unpack(words_of([mask], size)[0], size)


def count_bits(words: Array) -> int:
    return int(np.bitwise_count(words).sum())


def first_of_each(lines: Array) -> Array:
    """The indexes of the lines of words that differ from all earlier ones."""
    keys = np.ascontiguousarray(lines[::-1]).view(f"V{8 * lines.shape[1]}").ravel().tolist()
    first = dict(zip(keys, reversed(range(len(keys))), strict=True))
    return np.sort(np.fromiter(first.values(), np.intp))
