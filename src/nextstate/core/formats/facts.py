"""A state as a set of facts, such as `on(b1, b2)`."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, ClassVar

from nextstate.core.differences import Difference
from nextstate.core.formats.base import JsonBasedFormat, named_object
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import encode
from nextstate.core.schemas import TEXT, listing
from nextstate.core.step import Step

_MARK = re.compile(r"\s*+([,()\[\]{}])\s*+|(\s++)")
_FACT = re.compile(r"\s*+(?:[^\s()]++\(.*|\(\s*+[^\W\d][^()]*+)\)\s*+", re.DOTALL)
_REMEMBERED = 50_000
_NORMALIZED: set[str] = set()


class _NormalForms(dict[str, str]):
    def __missing__(self, fact: str) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
            _NORMALIZED.clear()
        normal = _MARK.sub(lambda m: m[1] or m[2], fact.strip()).replace(",", ", ")
        self[fact] = normal
        _NORMALIZED.add(normal)
        return normal


normalize_fact = _NormalForms().__getitem__
"""A fact with one space after each comma, and no other around commas and brackets."""


@lru_cache(maxsize=100_000)
def parse_fact(fact: str) -> tuple[str, tuple[str, ...]]:
    """The predicate and the arguments of `on(b1, b2)`, `(on b1 b2)` or a bare word."""
    if fact.startswith("("):
        name, *arguments = fact.strip("()").split() or [""]
        return name, tuple(arguments)
    name, _, rest = fact.partition("(")
    return name.strip(), tuple(filter(None, re.split(r",\s*", rest.removesuffix(")"))))


@lru_cache(maxsize=100_000)
def fold_fact(fact: str) -> str:
    """`on(a, b)` for any of `On(A,B)`, `(on a b)` and `on a b`, which PDDL does not tell apart."""
    text = fact.strip().lower()
    name, arguments = parse_fact(text if "(" in text else f"({text})")
    return f"{name}({', '.join(' '.join(arguments).split())})"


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
        if not (_NORMALIZED.issuperset(true) and _NORMALIZED.issuperset(odd)):
            true = set(map(normalize_fact, expected))
            odd = true.symmetric_difference(map(normalize_fact, got))
        return [_difference(fact, fact in true) for fact in sorted(odd)]

    def diff(self, before: Any, after: Any) -> dict[str, Any]:
        if before is after:
            return {"add": [], "remove": []}
        return {"add": _beyond(after, before), "remove": _beyond(before, after)}

    def apply_diff(self, before: Any, answer: dict[str, Any]) -> Any:
        """As in STRIPS, a fact that is both removed and added holds."""
        added, removed = (_facts(answer.get(key, []), f'"{key}"') for key in self.diff_schema)
        kept = _beyond(before, removed)
        return kept + _beyond(added, kept)

    def check_state(self, value: Any) -> Any:
        return _facts(value, "a state of facts")

    def canonical(self, value: Any) -> bytes:
        return encode(sorted(set(map(normalize_fact, value))))

    def atoms(self, state: list[str]) -> list[tuple[str, str]]:
        return [(parse_fact(fact)[0], fact) for fact in state]

    def state_schema(self, value: Any) -> dict[str, Any]:
        return listing(TEXT)

    def as_objects(self, step: Step) -> tuple[Object, ...]:
        """Each fact is a property of its first argument."""
        properties: dict[str, dict[str, object]] = {}
        for fact in map(normalize_fact, step.state):
            arguments = parse_fact(fact)[1]
            properties.setdefault(arguments[0] if arguments else "", {})[fact] = True
        return tuple(named_object(name, own) for name, own in sorted(properties.items()))

    def lines(self, step: Step) -> list[str]:
        return list(step.state)


@lru_cache(maxsize=_REMEMBERED)
def _difference(fact: str, holds: bool) -> Difference:
    return Difference("fact", parse_fact(fact)[0], None, fact, holds, not holds)


def _facts(value: Any, what: str) -> list[str]:
    if not (isinstance(value, list | tuple) and all(isinstance(fact, str) for fact in value)):
        raise ValueError(f"{what} must be a list of strings, not {value!r:.60}")
    "".join(value).encode()  # Half of a surrogate pair is in no true fact, and can't be printed.
    return list(value)


def _beyond(facts: list[str], others: list[str]) -> list[str]:
    known = set(map(normalize_fact, others))
    return [fact for fact in dict.fromkeys(facts) if normalize_fact(fact) not in known]
