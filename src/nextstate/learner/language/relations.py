"""The text of facts, and the functions of the operators on relations."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from msgspec.json import Decoder

from nextstate.core.formats.facts import normalize_fact
from nextstate.learner.language.scene import Names
from nextstate.learner.language.terms import Case

GIVEN, SOUGHT, ANY = "o", "?", "_"
"""What a pattern has at each place of a relation: the next operand, the result, or anything."""

Pattern = tuple[str, str]
"""A relation, and one of those three marks for each of its places."""

pattern = Decoder(tuple[str, Annotated[str, Meta(pattern=r"^[o?_]*\Z")]]).decode
"""Parses the parameter of `holds` and `filler` into a `Pattern`."""

_NONE: frozenset[Names] = frozenset()


@lru_cache(maxsize=2**17)
def parse_fact(text: str) -> tuple[str, Names]:
    """A relation and its names. The relation of `(on a b)` is `(on`, and that of `on` is `=on`."""
    fact = normalize_fact(text)
    if fact.startswith("(") and fact.endswith(")") and (words := fact[1:-1].split()):
        return f"({words[0]}", tuple(words[1:])
    relation, bracket, rest = fact.partition("(")
    if not (relation and bracket and rest.endswith(")")) or relation[0] == "=":
        return f"={fact}", ()
    return relation, tuple(rest[:-1].split(", ")) if rest[:-1] else ()


def spell_fact(relation: str, names: Iterable[str]) -> str:
    """The reverse of `parse_fact`."""
    if relation.startswith("("):
        return " ".join((relation, *names)) + ")"
    return relation[1:] if relation.startswith("=") else f"{relation}({', '.join(names)})"


def holds(case: Case, data: Pattern, *objects: int | None) -> bool:
    """Whether some fact fits a pattern."""
    names, tuples = _names(case, objects), case.scene.facts.get(data[0], _NONE)
    return names in (tuples if len(objects) == len(data[1]) else _index(tuples, data[1]))


def filler(case: Case, data: Pattern, *objects: int | None) -> int | None:
    """The object at the sought place of a pattern, if exactly one fits."""
    found = _index(case.scene.facts.get(data[0], _NONE), data[1]).get(_names(case, objects))
    return None if found is None else case.scene.first[found]


def _names(case: Case, objects: tuple[int | None, ...]) -> tuple[str | None, ...]:
    return tuple([None if at is None else case.scene.objects[at].name for at in objects])


@lru_cache(maxsize=2**12)
def _index(tuples: frozenset[Names], marks: str) -> dict[tuple[str | None, ...], str | None]:
    """Maps a pattern's given names to the sought one, or to None if there is not exactly one."""
    given = [at for at, mark in enumerate(marks) if mark == GIVEN]
    sought = marks.find(SOUGHT)
    index: dict[tuple[str | None, ...], str | None] = {}
    for names in tuples:
        if len(names) == len(marks):
            key = tuple([names[at] for at in given])
            name = names[sought] if sought >= 0 else None
            index[key] = name if index.get(key, name) == name else None
    return index


def within(case: Case, data: tuple[tuple[str, str], ...]) -> bool:
    """Whether, for each pair of relations, every tuple of the first is in the second."""
    facts = case.scene.facts
    return all(facts.get(part, _NONE) <= facts.get(whole, _NONE) for part, whole in data)
