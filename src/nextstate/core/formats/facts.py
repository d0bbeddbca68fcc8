"""A state as a set of facts, such as `on(b1, b2)`."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import ClassVar

from nextstate.core.actions import action_text
from nextstate.core.differences import Difference
from nextstate.core.formats.base import JsonBasedFormat, named_object
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import encode
from nextstate.core.query import Query
from nextstate.core.renaming import texts_in
from nextstate.core.schemas import TEXT, Schema, array
from nextstate.core.state_format import Rendering, Wording
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.util.generic import grouped

Facts = list[str]

_WORDS = re.compile(r"[^\s(),]+").findall
_MARK = re.compile(r"\s*+([,()\[\]{}])\s*+|(\s++)")
_FACT = re.compile(r"\s*+(?:[^\s()]++\(.*|\(\s*+[^\W\d][^()]*+)\)\s*+", re.DOTALL)
_CACHE_SIZE = 50_000
_NORMALIZED: set[str] = set()


class _NormalForms(dict[str, str]):
    def __missing__(self, fact: str) -> str:
        if len(self) > _CACHE_SIZE:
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


def look_like_facts(texts: Collection[object]) -> bool:
    """Whether the items of some lists are facts. A few may be bare words, such as `handempty`."""
    strings = [text for text in texts if type(text) is str]
    facts = sum(_FACT.fullmatch(text) is not None for text in strings)
    return len(strings) == len(texts) and 2 * facts >= len(texts)


class FactsFormat(JsonBasedFormat[Facts]):
    """Order, repeats and spaces around commas and brackets don't count."""

    wording = Wording(
        state="a JSON list of all the facts that hold, in any order",
        diff='"add": [facts that come to hold], "remove": [facts that no longer hold]',
    )
    diff_schema: ClassVar[Schema] = {"add": array(TEXT), "remove": array(TEXT)}

    def compare(self, expected: Facts, got: Facts) -> list[Difference]:
        if expected == got:
            return []
        true = set(expected)
        differing = true.symmetric_difference(got)
        if not (_NORMALIZED.issuperset(true) and _NORMALIZED.issuperset(differing)):
            true = set(map(normalize_fact, expected))
            differing = true.symmetric_difference(map(normalize_fact, got))
        return [_difference(fact, fact in true) for fact in sorted(differing)]

    def diff(self, before: Facts, after: Facts) -> dict[str, object]:
        if before is after:
            return {"add": [], "remove": []}
        return {"add": _without(after, before), "remove": _without(before, after)}

    def apply_diff(self, before: Facts, answer: Mapping[str, object]) -> Facts:
        """As in STRIPS, a fact that is both removed and added holds."""
        added, removed = (_facts(answer.get(key, []), f'"{key}"') for key in self.diff_schema)
        kept = _without(before, removed)
        return kept + _without(added, kept)

    def check_state(self, value: object) -> Facts:
        return _facts(value, "a state of facts")

    def canonical(self, state: Facts) -> bytes:
        return encode(sorted(set(map(normalize_fact, state))))

    def atoms(self, state: Facts) -> list[tuple[str, str]]:
        return [(parse_fact(fact)[0], fact) for fact in state]

    def state_schema(self, state: Facts) -> Schema:
        return array(TEXT)

    def render(self, query: Query, history: int) -> Rendering:
        """The facts that are `near` name an argument of the action, or have no arguments."""
        named = _arguments(action_text(query.action))
        near = [fact for fact in query.state if not (own := _arguments(fact)) or own & named]
        rendering = super().render(query, history)
        rendering.fields.update(facts=query.state, near=near)
        return rendering

    def speller(self, rows: Iterable[Transition[Facts]]) -> Callable[[Step[Facts]], Step[Facts]]:
        """It gives `(at hall)` where the rows have only that for `at(hall)`."""
        facts = {fact for row in rows for step in (row.before, row.after) for fact in step.state}
        alike = grouped(set(map(normalize_fact, facts)), fold_fact)
        spelt = {key: own[0] for key, own in alike.items() if len(own) == 1}
        return lambda step: step.replace(state=[spelt.get(fold_fact(f), f) for f in step.state])

    def names(self, transition: Transition[Facts]) -> Iterator[str]:
        """Here a word in capitals is a name too."""
        steps = transition.before, transition.truth("action"), transition.after
        return texts_in([transition.action, *(step.state for step in steps)], skip_capitals=False)

    def as_objects(self, step: Step[Facts]) -> tuple[Object, ...]:
        """Each fact is a property of its first argument."""
        properties: dict[str, dict[str, object]] = {}
        for fact in map(normalize_fact, step.state):
            arguments = parse_fact(fact)[1]
            properties.setdefault(arguments[0] if arguments else "", {})[fact] = True
        return tuple(named_object(name, own) for name, own in sorted(properties.items()))

    def lines(self, step: Step[Facts]) -> list[str]:
        return list(step.state)


@lru_cache(maxsize=_CACHE_SIZE)
def _arguments(phrase: str) -> frozenset[str]:
    return frozenset(_WORDS(phrase)[1:])


@lru_cache(maxsize=_CACHE_SIZE)
def _difference(fact: str, holds: bool) -> Difference:
    return Difference("fact", parse_fact(fact)[0], None, fact, holds, not holds)


def _facts(value: object, what: str) -> Facts:
    if not (isinstance(value, list | tuple) and all(isinstance(fact, str) for fact in value)):
        raise ValueError(f"{what} must be a list of strings, not {value!r:.60}")
    "".join(value).encode()  # Half of a surrogate pair is in no true fact, and can't be printed.
    return list(value)


def _without(facts: Facts, others: Facts) -> Facts:
    known = set(map(normalize_fact, others))
    return [fact for fact in dict.fromkeys(facts) if normalize_fact(fact) not in known]
