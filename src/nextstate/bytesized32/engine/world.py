"""The working copy of a state that a game's rules read and change during one step."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, Self

from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.objects.tree import ImpossibleState, children
from nextstate.core.step import Progress
from nextstate.util.generic import T

CONTAINER = {"isContainer": True, "isOpenable": False, "isOpen": True, "containerPrefix": "in"}
SURFACE = CONTAINER | {"containerPrefix": "on"}
CLOSED = CONTAINER | {"isOpenable": True, "isOpen": False}
FIXED = {"isMoveable": False}
UNUSED = {"isUsable": False, "isActivatable": False, "temperature": 20.0}
"""What every object starts with in three of the games, whether or not it matters."""


@dataclass(frozen=True)
class Kind:
    """A type of object: its rule in prose, its starting properties and what it does on a tick.

    `reading` adds to the object's description what a player can see of it, such as a dial.
    """

    type: str
    rule: str
    properties: Mapping[str, object] = field(default_factory=dict)
    tick: Callable[["World", "Thing"], None] | None = None
    reading: Callable[["World", "Thing"], str] | None = None


ROOM = Kind("World", "The place that holds everything else.", CONTAINER)
AGENT = Kind("Agent", "The player. What it directly contains is the inventory.", CONTAINER)


PLAIN = Kind("GameObject", "An ordinary object.")
BOX = Kind("Container", "An open container.", CONTAINER)


@lru_cache(maxsize=1024)
def _mentions(text: str, label: str) -> bool:
    return re.search(rf"\b{re.escape(label)}(?!\w)", text) is not None


_last_tree: tuple[tuple[Object, ...], list[list[int]]] = (), []


def _tree(objects: tuple[Object, ...]) -> list[list[int]]:
    """`children`, kept for the latest objects: crawls and searches reopen a state many times."""
    global _last_tree
    last = _last_tree
    if last[0] is not objects:
        last = _last_tree = objects, children(objects)
    return last[1]


class Thing:
    """An object in a `World`. `thing["isOn"]` reads or sets a property; `str` gives a referent."""

    __slots__ = ("contents", "name", "parent", "properties", "source", "type", "uuid", "world")

    def __init__(self, world: "World", source: Object) -> None:
        self.world = world
        self.source = source
        self.name = source.name
        self.uuid = source.uuid
        self.type = source.type
        self.properties = source.properties
        self.parent: Thing | None = None
        self.contents: list[Thing] = []

    def __getitem__(self, key: str) -> Any:
        return self.properties[key]

    def __setitem__(self, key: str, value: object) -> None:
        """Set a property. A list or a dict is shared with older states: replace it, whole."""
        old = self.properties.get(key, self)
        if old != value or type(old) is not type(value):
            self.properties = {**self.properties, key: value}
            self.world.touch()

    def __str__(self) -> str:
        return self.world.referents(self)[0]

    def get(self, key: str, default: Any = False) -> Any:
        """A property that the object may lack."""
        return self.properties.get(key, default)

    @property
    def label(self) -> str:
        """The name without its ID."""
        return self.name.partition(" (ID: ")[0]

    @property
    def held(self) -> bool:
        """Whether it is directly in the inventory."""
        return self.parent is not None and self.parent.type == "Agent"

    def holding(self, type: str) -> list["Thing"]:
        """Its direct contents of one type."""
        return [thing for thing in self.contents if thing.type == type]

    def inside(self, type: str | None = None) -> list["Thing"]:
        """Its contents at any depth, in listing order; of one type if that is given."""
        found = []
        pending = self.contents[::-1]
        while pending:
            thing = pending.pop()
            if type is None or thing.type == type:
                found.append(thing)
            if thing.contents:
                pending += thing.contents[::-1]
        return found

    def rename(self, label: str, *, with_id: bool = True) -> None:
        """Change the name, and with it the entry in the parent's `contains`."""
        name = f"{label} (ID: {self.uuid})" if with_id else label
        if name != self.name:
            self.name = name
            self.world.touch()

    def move_to(self, holder: "Thing") -> None:
        """Go to the end of a holder's contents, without any check."""
        self.remove()
        self.parent = holder
        holder.contents.append(self)

    def remove(self) -> None:
        """Leave the world, with everything inside."""
        if self.parent is not None:
            self.parent.contents.remove(self)
            self.parent = None
        self.world.touch()

    def freeze(self) -> Object:
        """As a value: the very one it came from, if nothing changed."""
        source = self.source
        contains = tuple([thing.name for thing in self.contents]) if self.contents else ()
        same = self.properties is source.properties and self.name is source.name
        if not same or contains != source.contains:
            self.source = Object(self.name, self.uuid, self.type, self.properties, contains)
        return self.source


class World:
    """A tree of `Thing`s. A game subclasses it where it names, reaches or lists things its own way.

    `before` is the state at the start of the step. `said` carries a value from the action to the
    scoring of the same step, such as an answer. `memory` lasts, but no row can show it.
    """

    unlisted_root: ClassVar[Object | None] = None
    """A root that is left out of the list of objects."""

    def __init__(
        self, state: State, common: Mapping[str, object], kinds: Mapping[str, Kind]
    ) -> None:
        self.kinds = kinds
        self.before = state
        self.task_text = state.task_text
        self.next_uuid = state.next_uuid
        self.memory = state.memory
        self.said: Any = None
        self.changed = False
        self._common = common
        self._cache: dict[object, Any] = {}
        things = [Thing(self, item) for item in state.objects]
        for thing, positions in zip(things, _tree(state.objects), strict=True):
            for position in positions:
                things[position].parent = thing
                thing.contents.append(things[position])
        roots = [thing for thing in things if thing.parent is None]
        if self.unlisted_root is not None:
            roots.insert(0, Thing(self, self.unlisted_root))
        if roots:
            self.root = roots[0]
            for orphan in roots[1:]:
                orphan.parent = self.adopter(orphan)
                orphan.parent.contents.append(orphan)

    # What a game may do its own way.

    def adopter(self, orphan: Thing) -> Thing:
        """The holder of an object that no `contains` mentions."""
        if self.unlisted_root is None:
            raise ImpossibleState(f"{orphan.name} is not in any container")
        return self.root

    def listing(self) -> list[Thing]:
        """Everything, in the order of the state's objects and of the tick."""
        return self.root.inside() if self.unlisted_root else [self.root, *self.root.inside()]

    def reach(self) -> list[Thing]:
        """What a command can name."""
        return [thing for thing in self.things if thing is not self.root]

    def referents(self, thing: Thing) -> Sequence[str]:
        """The words by which a command names a thing."""
        return ("yourself",) if thing.type == "Agent" else (thing.name,)

    def accepts(self, holder: Thing, thing: Thing) -> bool:
        """Whether a container lets a thing be put in."""
        return bool(holder.get("isOpen"))

    def releases(self, holder: Thing, thing: Thing) -> bool:
        """Whether a thing can be taken from its holder."""
        return bool(holder.get("isOpen") and thing.get("isMoveable"))

    def taking(self, thing: Thing) -> None:
        """Called just before a `take` moves a thing."""

    def placed(self, thing: Thing) -> None:
        """Called just after a `put` has moved a thing."""

    def freeze(self) -> tuple[Object, ...]:
        """The list of objects."""
        return tuple([thing.freeze() for thing in self.things])

    # What rules use.

    @property
    def things(self) -> list[Thing]:
        """The current listing. Do not change the list itself."""
        return self.cached(type(self).listing)

    @property
    def agent(self) -> Thing:
        """The player."""
        return self.one("Agent")

    def all(self, type: str) -> list[Thing]:
        """Every thing of a type, in listing order."""
        return [thing for thing in self.things if thing.type == type]

    def one(self, type: str) -> Thing:
        """The first thing of a type."""
        for thing in self.things:
            if thing.type == type:
                return thing
        raise ImpossibleState(f"there is no object of type {type}")

    def named(self, label: str) -> Thing:
        """The first thing with this name, with or without its ID."""
        for thing in self.things:
            if label in (thing.name, thing.label):
                return thing
        raise ImpossibleState(f"there is no object called {label}")

    def target(self, type: str) -> Thing:
        """The first thing of a type whose name, with or without its ID, is in the task text."""
        for thing in self.things:
            if thing.type == type and _mentions(self.task_text, thing.label):
                return thing
        raise ImpossibleState(f"the task text names no object of type {type}")

    def add(
        self,
        kind: Kind,
        label: str,
        holder: Thing | None = None,
        *,
        with_id: bool = True,
        **properties: object,
    ) -> Thing:
        """Create a thing with the next uuid, at the end of a holder (by default, the root)."""
        if holder is None and not hasattr(self, "root"):
            raise ImpossibleState("there is no room yet: call world.begin first")
        thing = self.create(kind, label, with_id=with_id, **properties)
        thing.move_to(holder or self.root)
        return thing

    def create(
        self, kind: Kind, label: str, *, with_id: bool = True, **properties: object
    ) -> Thing:
        """Create a thing with the next uuid, and leave it nowhere."""
        uuid = self.next_uuid
        self.next_uuid += 1
        self.touch()
        base = {"isContainer": False, "isMoveable": True, **self._common, **kind.properties}
        name = f"{label} (ID: {uuid})" if with_id else label
        return Thing(self, Object(name, uuid, kind.type, base | properties, ()))

    def begin(self, room: str, agent: Kind = AGENT) -> None:
        """Start a layout: the agent is uuid 0, and stands in the room, which is uuid 1."""
        player = self.create(agent, "agent")
        self.root = self.create(ROOM, room)
        player.move_to(self.root)

    def say(self, value: object) -> None:
        """Hand a value to the scoring of this step."""
        self.said = value
        self.touch()

    def remember(self, memory: str | None) -> None:
        """Keep something that no object shows."""
        self.memory = memory
        self.touch()

    def undecided(self, score: float = 0) -> Progress:
        """A new score, with the flags as they were."""
        return Progress(score, self.before.progress.over, self.before.progress.won)

    def cached(self, compute: Callable[[Self], T]) -> T:
        """`compute(world)`, worked out once between changes."""
        found: T | None = self._cache.get(compute)
        if found is None:
            found = self._cache[compute] = compute(self)
        return found

    def touch(self) -> None:
        """Note that something changed."""
        self.changed = True
        if self._cache:
            self._cache = {}
