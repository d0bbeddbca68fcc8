"""A state as a set of facts, such as `on(b1, b2)`."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, ClassVar

from nextstate.core.differences import Difference
from nextstate.core.formats import things
from nextstate.core.formats.base import JsonBasedFormat
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import encode
from nextstate.core.schemas import TEXT, listing
from nextstate.core.step import Step

_MARK = re.compile(r"\s*+([,()\[\]{}])\s*+|(\s++)")
_FACT = re.compile(r"\s*+(?:[^\s()]++\(.*|\(\s*+[^\W\d][^()]*+)\)\s*+", re.DOTALL)
_REMEMBERED = 50_000
_WELL_SPELT: set[str] = set()


class _Spellings(dict[str, str]):
    def __missing__(self, fact: str) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
            _WELL_SPELT.clear()
        spelt = self[fact] = _MARK.sub(lambda m: m[1] or m[2], fact.strip()).replace(",", ", ")
        _WELL_SPELT.add(spelt)
        return spelt


spelt = _Spellings().__getitem__
"""A fact with one space after each comma, and no other around commas and brackets."""


def look_like_facts(texts: Collection[Any]) -> bool:
    """Whether the items of some lists are facts. A few may be bare words, such as `handempty`."""
    return all(type(text) is str for text in texts) and (
        2 * sum(_FACT.fullmatch(text) is not None for text in texts) >= len(texts)
    )


class FactsFormat(JsonBasedFormat):
    """Order, repeats and spaces around commas and brackets don't count."""

    diff_schema: ClassVar[dict[str, Any]] = {"add": listing(TEXT), "remove": listing(TEXT)}

    def compare(self, expected: Any, got: Any) -> list[Difference]:
        if expected == got:
            return []
        true = set(expected)
        odd = true.symmetric_difference(got)
        if not (_WELL_SPELT.issuperset(true) and _WELL_SPELT.issuperset(odd)):
            true = set(map(spelt, expected))
            odd = true.symmetric_difference(map(spelt, got))
        return [_difference(fact, fact in true) for fact in sorted(odd)]

    def diff(self, before: Any, after: Any) -> dict[str, Any]:
        if before is after:
            return {"add": [], "remove": []}
        return {"add": _beyond(after, before), "remove": _beyond(before, after)}

    def patched(self, before: Any, answer: dict[str, Any]) -> Any:
        """As in STRIPS, a fact that is both removed and added holds."""
        added, removed = (_facts(answer.get(key, []), f'"{key}"') for key in self.diff_schema)
        kept = _beyond(before, removed)
        return kept + _beyond(added, kept)

    def checked(self, value: Any) -> Any:
        return _facts(value, "a state of facts")

    def canonical(self, value: Any) -> bytes:
        return encode(sorted(set(map(spelt, value))))

    def state_schema(self, value: Any) -> dict[str, Any]:
        return listing(TEXT)

    def as_objects(self, step: Step) -> tuple[Object, ...]:
        return things.of_facts(map(spelt, step.state))

    def lines(self, step: Step) -> list[str]:
        return list(step.state)


@lru_cache(maxsize=_REMEMBERED)
def _difference(fact: str, holds: bool) -> Difference:
    return Difference("fact", things.parse(fact)[0], None, fact, holds, not holds)


def _facts(value: Any, what: str) -> list[str]:
    if not (isinstance(value, list | tuple) and all(isinstance(fact, str) for fact in value)):
        raise ValueError(f"{what} must be a list of strings, not {value!r:.60}")
    "".join(value).encode()  # Half of a surrogate pair is in no true fact, and can't be printed.
    return list(value)


def _beyond(facts: list[str], others: list[str]) -> list[str]:
    known = set(map(spelt, others))
    return [fact for fact in dict.fromkeys(facts) if spelt(fact) not in known]
