"""The keys that mark an answer in a text."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeGuard

from msgspec import Struct

from nextstate.core.json_values import is_container


class Keys(Struct, frozen=True):
    """The keys of an answer form. An object with any of `marks` is an attempt at an answer.

    `optional` says that a key may be left out, to mean no change. `others` are further keys, too
    common to mark an answer, each with the value that changes nothing.
    """

    marks: tuple[str, ...]
    optional: bool = False
    others: dict[str, object] = {}

    def match(self, word: str) -> str | None:
        """The key that a word spells, or nearly spells."""
        return _nearest(word, (*self.marks, *self.others)) if len(word) < 40 else None

    def is_attempt(self, value: object) -> TypeGuard[dict[str, object]]:
        if not isinstance(value, dict):
            return False
        if any(mark in value for mark in self.marks):
            return True
        return bool(value) and all(
            key in self.others and is_container(item) == is_container(self.others[key])
            for key, item in value.items()
        )

    def changes_nothing(self, key: str, value: object) -> bool:
        """Whether an entry says no more than leaving it out would."""
        return self.optional and (not value or value == self.others.get(key))


@lru_cache(maxsize=1024)
def _nearest(word: str, keys: tuple[str, ...]) -> str | None:
    word, spellings = re.sub(r"\W", "", word.lower()), {key.lower(): key for key in keys}
    close = get_close_matches(word, spellings, n=1, cutoff=0.79)
    # "unmodified" and "isRemoved" are other words.
    return spellings[close[0]] if close and len(word) <= len(close[0]) + 1 else None
