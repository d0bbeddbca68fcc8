"""A text as edits of an earlier one, so that an episode need not store each state whole."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from nextstate.core.excerpts import shared_end, shared_start

Edit = tuple[int, int, str]
"""The earlier text's characters from one index up to another, and what replaces them."""


def edits(old: str, new: str) -> list[Edit]:
    """From the end of the text to its start, so that none moves the place of the next."""
    return [] if old == new else list(_edits(old, new))[::-1]


def _edits(old: str, new: str) -> Iterator[Edit]:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, before))]
    for tag, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            continue
        lines = after[new_first:new_last]
        if len(lines) == last - first:
            for number, line in enumerate(lines, first):
                yield _trimmed(starts[number], before[number], line)
        else:
            yield _trimmed(starts[first], "".join(before[first:last]), "".join(lines))


def _trimmed(at: int, old: str, new: str) -> Edit:
    head = shared_start(old, new)
    tail = shared_end(old[head:], new[head:])
    return at + head, at + len(old) - tail, new[head : len(new) - tail]
