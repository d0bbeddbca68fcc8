"""A state as the search sees it: facts about objects, in no order, and atoms made of those."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator

from msgspec import Struct

from nextstate.core.formats.objects import tree
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import frozen
from nextstate.core.step import Step
from nextstate.planner.novelty import leaves
from nextstate.util.files import to_json


class ObjectFeatures(Struct, frozen=True):
    """An object, shared by all the states that hold it, with numbers that stand for its parts.

    `content` stands for its type and properties. `category` is coarser: its type, its flags, and
    the texts that have changed. It is `hinted` if the task text has one of those texts.
    """

    object: Object
    identity: int
    content: int
    category: int
    hinted: bool


class StateFeatures(Struct, frozen=True):
    """For each object, `holders` has the place of its holder, if any, and `facts` a number.

    Two states have the same `key` if they differ only in order and in new objects' uuids.
    """

    state: Step
    objects: list[ObjectFeatures]
    holders: list[int | None]
    facts: list[int]
    key: Hashable
    score: float


class FeatureIndex:
    """Gives a number to everything that one search meets."""

    def __init__(self, start: Step, objects: Callable[[Step], tuple[Object, ...]]) -> None:
        self._objects = objects
        self._original = {item.uuid for item in objects(start)}
        self.task_text = start.task_text
        self._first: dict[Hashable, Object] = {}
        self._categories: dict[int, set[int]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[bytes, ObjectFeatures] = {}
        self._facts: dict[tuple[int, int, int], int] = {}
        self._atoms: list[tuple[list[int], list[int]]] = []
        """For each fact: its atoms about the object itself, and those about its type."""

    def features(self, state: Step) -> StateFeatures:
        listed = self._objects(state)
        objects = list(map(self._describe, listed))
        holders = tree.holders(tree.children(listed))
        facts = [
            self._fact(described, -1 if holder is None else objects[holder].identity)
            for described, holder in zip(objects, holders, strict=True)
        ]
        key = (*sorted(facts), state.state.progress, state.memory)
        # To save memory, states share their equal objects.
        state = state.replace(state=state.state.replace(objects=[each.object for each in objects]))
        return StateFeatures(state, objects, holders, facts, key, state.state.progress.score)

    def atoms(self, features: StateFeatures) -> list[Hashable]:
        """What each object is like, and where it is."""
        found: list[Hashable] = [atom for fact in features.facts for atom in self._atoms[fact][0]]
        return [*found, ("memory", features.state.memory)]

    def counts(self, features: StateFeatures) -> list[Hashable]:
        """How many objects of each type have each value, or are in each place."""
        counted = Counter([atom for fact in features.facts for atom in self._atoms[fact][1]])
        return [*counted.items(), ("memory", features.state.memory)]

    def number(self, value: Hashable) -> int:
        """The same for equal values."""
        return self._numbers.setdefault(value, len(self._numbers))

    def holdings(self, features: StateFeatures) -> Iterator[Hashable]:
        """For each holder whose flags can change, one atom of its flags and all that it holds.

        A machine acts when several such things are true at once, which no pair of atoms shows.
        """
        holdings: dict[int, list[str]] = {}
        for described, holder in zip(features.objects, features.holders, strict=True):
            if holder is not None and len(self._categories[features.objects[holder].identity]) > 1:
                holdings.setdefault(holder, []).append(described.object.type)
        for holder, types in holdings.items():
            yield features.objects[holder].category, frozenset(types)

    def _describe(self, item: Object) -> ObjectFeatures:
        text = to_json(item)
        if (known := self._known.get(text)) is None:
            # An object made during play gets a new uuid each time, but is the same object.
            made = item.uuid not in self._original
            identity = item.name.replace(str(item.uuid), "") if made else item.uuid
            first = self._first.setdefault(identity, item)
            flags = {
                key: value
                for key, value in item.properties.items()
                if isinstance(value, bool)
                or (isinstance(value, str) and value != first.properties.get(key))
            }
            known = self._known[text] = ObjectFeatures(
                item,
                self.number(("identity", identity)),
                self.number((item.type, "" if made else item.name, frozen(item.properties))),
                self.number((item.type, frozen(flags))),
                any(v and isinstance(v, str) and v in self.task_text for v in flags.values()),
            )
            self._categories.setdefault(known.identity, set()).add(known.category)
        return known

    def _fact(self, described: ObjectFeatures, place: int) -> int:
        key = described.identity, described.content, place
        fact = self._facts.setdefault(key, len(self._facts))
        if fact == len(self._atoms):
            item = described.object
            values = list(leaves(item.properties))
            name = item.name if item.uuid in self._original else ""
            own = self._about(described.identity, [*values, place, name])
            counted = self._about(item.type, [*values, place, (described.category, place)])
            self._atoms.append((own, counted))
        return fact

    def _about(self, subject: Hashable, values: Iterable[Hashable]) -> list[int]:
        return [self.number(("atom", subject, value)) for value in values]
