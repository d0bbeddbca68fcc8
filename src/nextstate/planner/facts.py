"""A state as the search sees it: facts about objects, in no order, and atoms made of those."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.tree import children
from nextstate.core.json_values import frozen
from nextstate.core.step import Step
from nextstate.util.files import to_json


class Described(Struct, frozen=True):
    """An object, shared by all the states that hold it, with numbers that stand for its parts.

    `who` is its identity, `what` its type and properties, and `sort` the same without the
    details: it has only the flags, and the texts that have changed. `hinted` is whether the task
    text has one of those texts in it.
    """

    object: Object
    who: int
    what: int
    sort: int
    hinted: bool


class Picture(Struct, frozen=True):
    """Two scenes have the same `key` if they differ only in order and in new objects' uuids."""

    state: Step
    things: list[Described]
    holders: list[int]
    facts: list[int]
    key: Hashable


class Numbering:
    """Gives a number to everything that one search meets."""

    def __init__(self, start: Step, objects: Callable[[Any], tuple[Object, ...]]) -> None:
        self._objects = objects
        self._original = {item.uuid for item in objects(start)}
        self._task_text = start.task_text
        self._first: dict[Hashable, Object] = {}
        self._sorts: dict[int, set[int]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._described: dict[bytes, Described] = {}
        self._facts: dict[tuple[int, int, int], int] = {}
        self._atoms: list[tuple[list[int], list[int]]] = []
        """For each fact: its atoms about the object itself, and those about its type."""

    def scene(self, state: Step) -> Picture:
        """Describe a state."""
        objects = self._objects(state)
        things = list(map(self._describe, objects))
        holders = [-1] * len(things)
        for holder, positions in enumerate(children(objects)):
            for position in positions:
                holders[position] = holder
        facts = [
            self._fact(thing, things[holder].who if holder >= 0 else -1)
            for thing, holder in zip(things, holders, strict=True)
        ]
        key = (*sorted(facts), state.state.progress, state.memory)
        # To save memory, states share their equal objects.
        state = state.replace(state=state.state.replace(objects=[each.object for each in things]))
        return Picture(state, things, holders, facts, key)

    def atoms(self, scene: Picture) -> list[Hashable]:
        """What each object is like, and where it is."""
        found: list[Hashable] = [atom for fact in scene.facts for atom in self._atoms[fact][0]]
        return [*found, ("memory", scene.state.memory)]

    def counts(self, scene: Picture) -> list[Hashable]:
        """How many objects of each type have each value, or are in each place."""
        counted = Counter([atom for fact in scene.facts for atom in self._atoms[fact][1]])
        return [*counted.items(), ("memory", scene.state.memory)]

    def in_task(self, name: str) -> bool:
        """Whether the task text has this name, or what comes before a bracket in it."""
        return name.partition(" (")[0] in self._task_text

    def number(self, value: Hashable) -> int:
        """The same for equal values."""
        return self._numbers.setdefault(value, len(self._numbers))

    def loads(self, scene: Picture) -> Iterator[Hashable]:
        """For each holder whose flags can change, one atom of its flags and all that it holds.

        A machine acts when several such things are true at once, which no pair of atoms shows.
        """
        loads: dict[int, list[str]] = {}
        for thing, holder in zip(scene.things, scene.holders, strict=True):
            if holder >= 0 and len(self._sorts[scene.things[holder].who]) > 1:
                loads.setdefault(holder, []).append(thing.object.type)
        for holder, types in loads.items():
            yield scene.things[holder].sort, frozenset(types)

    def _describe(self, item: Object) -> Described:
        text = to_json(item)
        if (known := self._described.get(text)) is None:
            # Whatever is made during play gets a new uuid each time, which alone is no news.
            made = item.uuid not in self._original
            who = item.name.replace(str(item.uuid), "") if made else item.uuid
            first = self._first.setdefault(who, item)
            plain = {
                key: value
                for key, value in item.properties.items()
                if isinstance(value, bool)
                or (isinstance(value, str) and value != first.properties.get(key))
            }
            known = self._described[text] = Described(
                item,
                self.number(("who", who)),
                self.number((item.type, "" if made else item.name, frozen(item.properties))),
                self.number((item.type, frozen(plain))),
                any(v and isinstance(v, str) and v in self._task_text for v in plain.values()),
            )
            self._sorts.setdefault(known.who, set()).add(known.sort)
        return known

    def _fact(self, thing: Described, place: int) -> int:
        fact = self._facts.setdefault((thing.who, thing.what, place), len(self._facts))
        if fact == len(self._atoms):
            item = thing.object
            values = list(_leaves(item.properties))
            name = item.name if item.uuid in self._original else ""
            own = self._about(thing.who, [*values, place, name])
            counted = self._about(item.type, [*values, place, (thing.sort, place)])
            self._atoms.append((own, counted))
        return fact

    def _about(self, subject: Hashable, claims: Iterable[Any]) -> list[int]:
        return [self.number(("atom", subject, claim)) for claim in claims]


def _leaves(table: dict[str, Any], *path: str) -> Iterator[Hashable]:
    for key, value in table.items():
        if value and isinstance(value, dict):
            yield from _leaves(value, *path, key)
        else:
            yield *path, key, frozen(value)
