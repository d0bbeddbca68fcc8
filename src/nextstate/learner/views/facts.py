"""A set of facts as a scene: its things are the names in them, and all else is a relation."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from nextstate.core.formats.facts import normalize_fact
from nextstate.core.formats.objects.state import Object
from nextstate.learner.language.scene import Names, Scene

_MOST_KEPT = 20_000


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


def find_kinds(steps: Iterable[tuple[Any, Any]]) -> dict[str, tuple[str, ...]]:
    """Relations of one place that no step changes, and of which no thing is in two."""
    members: dict[str, set[tuple[int, Names]]] = {}
    others = set()
    for number, (before, after) in enumerate(steps):
        old, new = set(map(parse_fact, before)), set(map(parse_fact, after))
        others |= {relation for relation, _ in old ^ new}
        for relation, names in old:
            members.setdefault(relation, set()).add((number, names))
            others |= {relation} if len(names) != 1 else set()
    kinds: list[str] = []
    for relation in sorted(members.keys() - others, key=lambda own: (-len(members[own]), own)):
        if all(members[relation].isdisjoint(members[kind]) for kind in kinds):
            kinds.append(relation)
    steady = sorted(members.keys() - others)
    return {k: tuple(own for own in steady if members[own] == members[k]) for k in sorted(kinds)}


class FactView:
    """Scenes share their things and those relations that are equal, which most are."""

    def __init__(self, kinds: Collection[str] = ()) -> None:
        self._kinds = kinds
        self._casts: dict[Hashable, Scene] = {}
        self._relations: dict[frozenset[Names], tuple[frozenset[Names], frozenset[str]]] = {}

    def scene(self, value: Any, earlier: Any = None, named: Iterable[str] = ()) -> Scene:
        """What an action has `named` is a thing even if no fact is about it."""
        found: dict[str, list[Names]] = {}
        for relation, names in map(parse_fact, value):
            found.setdefault(relation, []).append(names)
        return self._made({key: frozenset(own) for key, own in found.items()}, named)

    def changed(
        self, value: Any, scene: Scene, gone: Mapping[str, Any], new: Mapping[str, Any]
    ) -> tuple[Any, Scene]:
        """The value and the scene after some tuples have left their relations, and some joined."""
        facts, lost, gained = dict(scene.facts), set[tuple[str, Names]](), []
        for relation in {**gone, **new}:
            was = facts.get(relation, frozenset())
            now = facts[relation] = was.difference(gone.get(relation, ())).union(
                new.get(relation, ())
            )
            lost.update((relation, names) for names in was - now)
            gained += [spell_fact(relation, names) for names in sorted(now - was)]
        if not (lost or gained):
            return value, scene
        kept = [fact for fact in value if parse_fact(fact) not in lost]
        return kept + gained, self._made(facts, ())

    def _made(self, facts: dict[str, frozenset[Names]], named: Iterable[str]) -> Scene:
        if len(self._relations) > _MOST_KEPT:
            self._relations.clear()
            self._casts.clear()
        names = set(named)
        for relation, tuples in facts.items():
            if (known := self._relations.get(tuples)) is None:
                known = self._relations[tuples] = tuples, frozenset().union(*tuples)
            facts[relation] = known[0]
            names |= known[1]
        key = frozenset(names), *map(facts.get, self._kinds)
        if (cast := self._casts.get(key)) is None:
            types = {own: kind for kind in self._kinds for own in facts.get(kind, ())}
            things = tuple(Object(n, -1, types.get((n,), ""), {}, ()) for n in sorted(names))
            cast = self._casts[key] = Scene(things, "", [[] for _ in things])
        return cast.with_facts(facts)
