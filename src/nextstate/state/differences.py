"""A difference between two states, and its wording."""

import json
from collections import Counter
from typing import Any, Literal

from msgspec import UNSET, Struct

from nextstate.state.equality import same_value
from nextstate.state.values import Progress

Kind = Literal[
    "missing", "extra", "name", "type", "property", "contains", "progress", "fact", "value", "reply"
]


class Difference(Struct, frozen=True, omit_defaults=True):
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
        if self.kind == "fact":  # It has been through JSON, so it is printable.
            return self.name + (" is missing" if self.expected else " should not hold")
        value = f"is {shown(self.got)}, should be {shown(self.expected)}"
        return printable(self._sentence("is missing", "should not be there", value))

    def as_change(self) -> str:
        """As a step from the state `expected` to the state `got`."""
        if self.kind == "fact":
            return f"{self.name} {'comes to hold' if self.got else 'no longer holds'}"
        value = f"goes from {shown(self.expected)} to {shown(self.got)}"
        return self._sentence("is gone", "appears", value)

    def in_brief(self) -> str:
        """As a change, without what a container keeps."""
        if self.kind != "contains":
            return self.as_change()
        moves = zip(("loses", "gains"), traffic(self.expected, self.got), strict=True)
        return f"{self.name} " + " and ".join(f"{v} {', '.join(n)}" for v, n in moves if n)

    def _sentence(self, missing: str, extra: str, value: str) -> str:
        if self.kind in ("missing", "extra"):
            return f"{self.name} {missing if self.kind == 'missing' else extra}"
        if self.kind == "value":
            return f"{self.name} {value}"
        return f"{self.name}: {self.key} {value}" if self.name else f"{self.key} {value}"


def traffic(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    """What a container loses, and what it gains."""
    old, new = Counter(before), Counter(after)
    return list((old - new).elements()), list((new - old).elements())


def printable(text: str) -> str:
    """Text with any half of a surrogate pair spelt out, as no encoding can write one."""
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


def shown(value: Any) -> str:
    """A value in a sentence."""
    if type(value) is int:
        return str(value)
    return "absent" if value is UNSET else _as_json(value)


_as_json = json.JSONEncoder(ensure_ascii=False, default=repr).encode
