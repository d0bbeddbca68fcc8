"""A checkable reward for reinforcement learning, from the `truth` of an exported line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from nextstate.data.truths import read_truth
from nextstate.errors import NextstateError, Unreadable
from nextstate.state.differences import Difference, same_value
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Query

MOST_FOR_A_PART = 0.8
MOST_FOR_WORDS = 0.2

_read_truth = lru_cache(maxsize=64)(read_truth)  # A trainer asks about one prompt many times.


@dataclass(frozen=True)
class Reward:
    """See `reward`."""

    partial: bool = False
    __name__ = "nextstate"
    """What TRL logs it as."""

    def __call__(self, completions: Sequence[Any], truth: Any = None, **_: Any) -> list[float]:
        if isinstance(truth, str | None) or len(truth) != len(completions):
            raise NextstateError(
                "A reward needs the column `truth` of `nextstate data export`, as a list with an "
                "entry for each completion."
            )
        return [
            self._one(_text(c), *_read_truth(t)) for c, t in zip(completions, truth, strict=True)
        ]

    def _one(self, text: str, query: Query, true: Any) -> float:
        shape = get_shape(query.shape)
        try:
            predicted = shape.read(query, text)
        except Unreadable:
            return 0.0
        if not (errors := shape.differences(query.task, true, predicted)):
            return 1.0
        if not self.partial:
            return 0.0
        if (words := shape.overlap(true, predicted)) is not None:
            return MOST_FOR_WORDS * words
        given = shape.given(query)
        due, claimed = (shape.differences(query.task, given, end) for end in (true, predicted))
        hits = _hits(due, claimed, errors)
        return hits and MOST_FOR_A_PART * hits / len(due) * 0.5 ** (len(claimed) - hits)


def reward(*, partial: bool = False) -> Reward:
    """A function from `completions` and the columns of `data export` to a float each, from 0 to 1.

    An answer that is right under `strict` earns 1. With `partial`, a wrong one earns 0.8 times the
    share of the true changes that it has, halved for each change that it makes up.
    """
    return Reward(bool(partial))


def _hits(due: list[Difference], claimed: list[Difference], errors: list[Difference]) -> int:
    """A new object counts only if nothing in it is wrong."""
    true = {change.place: change for change in due}
    wrong = {error.place for error in errors}
    flawed = {error.uuid for error in errors}
    return len(
        {
            change.place
            for change in claimed
            if change.place in true
            and change.place not in wrong
            and (change.kind == "contains" or same_value(change.got, true[change.place].got))
            and not (change.kind == "extra" and change.uuid in flawed)
        }
    )


def _text(completion: Any) -> str:
    """Of a chat, the last message. Of a list of blocks, their texts."""
    match completion:
        case str():
            return completion
        case {"content": content} | {"text": content} | [*_, {"role": _, "content": content}]:
            return _text(content)
        case [*blocks]:
            return "".join(map(_text, blocks))
    return ""
