"""The text of facts, and the functions of the operators on relations."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from msgspec.json import Decoder

from nextstate.core.formats.facts import normalize_fact
from nextstate.learner.language.meanings import of_scene
from nextstate.learner.language.scene import Names, Scene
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
    if None in objects:
        return False
    scene = case.scene
    names = tuple([scene.objects[at].name for at in objects if at is not None])
    if len(names) == len(data[1]):
        return names in scene.facts.get(data[0], _NONE)
    return names in _index(case, data)


def filler(case: Case, data: Pattern, *objects: int | None) -> int | None:
    """The object at the sought place of a pattern, if exactly one fits."""
    if None in objects:
        return None
    scene = case.scene
    names = tuple([scene.objects[at].name for at in objects if at is not None])
    found = _index(case, data).get(names)
    return None if found is None else scene.first[found]


@of_scene
def _index(scene: Scene, data: Pattern) -> dict[Names, str | None]:
    """Maps a pattern's given names to the sought one, or to None if there is not exactly one."""
    relation, marks = data
    given = [at for at, mark in enumerate(marks) if mark == GIVEN]
    sought = marks.find(SOUGHT)
    index: dict[Names, str | None] = {}
    for names in scene.facts.get(relation, _NONE):
        if len(names) == len(marks):
            key = tuple([names[at] for at in given])
            name = names[sought] if sought >= 0 else None
            index[key] = name if index.get(key, name) == name else None
    return index


def within(case: Case, data: tuple[tuple[str, str], ...]) -> bool:
    """Whether, for each pair of relations, every tuple of the first is in the second."""
    facts = case.scene.facts
    return all(facts.get(part, _NONE) <= facts.get(whole, _NONE) for part, whole in data)
