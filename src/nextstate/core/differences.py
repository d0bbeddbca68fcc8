"""A difference between two states, and its wording."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any, Literal

from msgspec import UNSET, Struct

from nextstate.core.equality import same_value
from nextstate.core.excerpts import IN_A_LINE, ExcerptSize, abridged, contrast, distinguish
from nextstate.core.step import Progress
from nextstate.util.generic import first_few

_WHOLE = int, bool
_TEXTS = str, list, tuple, dict

Kind = Literal[
    "missing", "extra", "name", "type", "property", "contains", "progress", "fact", "value", "reply"
]


class Difference(Struct, frozen=True, omit_defaults=True, gc=False):
    """One disagreement. `expected` or `got` is `UNSET` where that side lacks the property.

    `key` is the property's name, or a key of the progress, or else the same word as `kind`. A
    `fact` is its own `name`, has its predicate as `key`, and is true or false on each side. A
    `value` has its JSON Pointer as `name`, and as `key` the same with `*` for indexes and ids.
    """

    kind: Kind
    key: str
    uuid: int | None = None
    name: str = ""
    expected: Any = UNSET
    got: Any = UNSET

    @property
    def place(self) -> tuple[int | str, str, str]:
        """Equal for differences in the same part of a state."""
        return self.name if self.uuid is None else self.uuid, self.kind, self.key

    def __str__(self) -> str:
        """As an error in a prediction."""
        if type(self.expected) in _WHOLE and type(self.got) in _WHOLE:
            return _recurring_error(self, self.expected, self.got)
        return self._worded()

    def as_change(self) -> str:
        """As a step from the state `expected` to the state `got`."""
        name = abridged(self.name)
        if self.kind == "fact":
            return f"{name} {'comes to hold' if self.got else 'no longer holds'}"
        before, after = self.excerpts()
        return self._sentence(name, "is gone", "appears", f"goes from {before} to {after}")

    def in_brief(self) -> str:
        """As a change, without what a container keeps."""
        if self.kind != "contains":
            return self.as_change()
        lost, gained = lost_and_gained(self.expected, self.got)
        moves = {"loses": lost, "gains": gained}
        parts = [f"{verb} {', '.join(names)}" for verb, names in moves.items() if names]
        return f"{self.name} {' and '.join(parts)}"

    def excerpts(self, size: ExcerptSize = IN_A_LINE) -> tuple[str, str]:
        """`expected` and `got` as text, in which only what a verdict counts is marked."""
        expected, got = self.expected, self.got
        if self.kind == "reply" and max(len(expected), len(got)) > size.short - 2:
            expected, got = " ".join(words_of(expected)), " ".join(words_of(got))
        elif self.kind == "contains" and max(len(shown(expected)), len(shown(got))) > size.short:
            kept = list((Counter(expected) & Counter(got)).elements())
            lacking, extra = lost_and_gained(expected, got)
            expected, got = kept + lacking, kept + extra
        return contrasted(expected, got, size)

    def _worded(self) -> str:
        values = ("", "") if self.kind in ("fact", "missing", "extra") else self.excerpts()
        return self._error(abridged(self.name), *values)

    def _error(self, name: str, expected: str, got: str) -> str:
        if self.kind == "fact":  # It has been through JSON, so it is printable.
            return name + (" is missing" if self.expected else " should not hold")
        value = f"is {got}, should be {expected}"
        return printable(self._sentence(name, "is missing", "should not be there", value))

    def _sentence(self, name: str, missing: str, extra: str, value: str) -> str:
        if self.kind in ("missing", "extra"):
            return f"{name} {missing if self.kind == 'missing' else extra}"
        if self.kind == "value":
            return f"{name} {value}"
        key = abridged(self.key)
        return f"{name}: {key} {value}" if name else f"{key} {value}"


@lru_cache(maxsize=4096, typed=True)
def _recurring_error(difference: Difference, *_: int) -> str:
    """Facts, flags and counts go wrong in few ways. The cache tells 1 from true by `_`."""
    return difference._worded()


def as_errors(differences: Sequence[Difference], size: ExcerptSize) -> list[str]:
    """A sentence for each. What is missing is told apart from what stands in its place."""
    names = distinguish([each.name for each in differences], size)
    alone = [each for each in differences if (each.expected is UNSET) != (each.got is UNSET)]
    values = [shown(each.got if each.expected is UNSET else each.expected) for each in alone]
    excerpts = dict(zip(map(id, alone), distinguish(values, size), strict=True))
    sentences = []
    for name, each in zip(names, differences, strict=True):
        expected, got = each.excerpts(size)
        if value := excerpts.get(id(each)):
            expected, got = (expected, value) if each.expected is UNSET else (value, got)
        sentences.append(each._error(name, expected, got))
    return sentences


def first_errors(differences: Sequence[Difference], size: ExcerptSize, most: int = 10) -> list[str]:
    """A few in words, and a count of the rest."""
    return first_few(as_errors(differences[:most], size), most, len(differences))


@lru_cache(maxsize=4)
def words_of(text: str) -> list[str]:
    """A text, split at white space. The list is shared, and must stay as it is.

    One row's true reply is the next row's input, which a simulator often repeats.
    """
    return text.split()


def contrasted(left: object, right: object, size: ExcerptSize = IN_A_LINE) -> tuple[str, str]:
    """Two values as JSON. Long ones are cut down to their first differences, which are marked."""
    one, other = shown(left), shown(right)
    long = len(one) > size.short or len(other) > size.short
    comparable = isinstance(left, _TEXTS) and isinstance(right, _TEXTS)
    if not (comparable or (long and type(left) is type(right))):
        return abridged(one, size), abridged(other, size)
    if long and not isinstance(right, str):
        other = shown(_written_like(left, right))
    return contrast(one, other, size)


def _written_like(model: object, value: object) -> object:
    """A value with the model's order of keys, and its way of writing numbers that agree."""
    if same_value(model, value):
        return model
    if isinstance(model, dict) and isinstance(value, dict):
        shared = {
            key: _written_like(part, value[key]) for key, part in model.items() if key in value
        }
        return shared | {key: part for key, part in value.items() if key not in model}
    if isinstance(model, list | tuple) and isinstance(value, list | tuple):
        return [*map(_written_like, model, value), *value[len(model) :]]
    return value


def lost_and_gained(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    old, new = Counter(before), Counter(after)
    return list((old - new).elements()), list((new - old).elements())


def printable(text: str) -> str:
    """Text with any half of a surrogate pair escaped, as no encoding can write one."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def progress_differences(expected: Progress, got: Progress) -> list[Difference]:
    """Differences in the score and the two flags."""
    pairs = (
        ("score", expected.score, got.score),
        ("gameOver", expected.over, got.over),
        ("gameWon", expected.won, got.won),
    )
    return [
        Difference("progress", key, expected=true, got=other)
        for key, true, other in pairs
        if not same_value(true, other)
    ]


def shown(value: object) -> str:
    """A value in a sentence."""
    if type(value) is str:
        return encode_basestring(value)
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return str(value)
    return "absent" if value is UNSET else _as_json(value)


_as_json = json.JSONEncoder(ensure_ascii=False, default=repr).encode
