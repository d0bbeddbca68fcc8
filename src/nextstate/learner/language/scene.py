"""`Scene`: a state as rules read it. An object is known by its position in the listing."""

import re
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from nextstate.core import json_values
from nextstate.core.formats.objects import tree
from nextstate.core.formats.objects.state import Object

_BRACKETS = re.compile(r"\s*[(\[][^()\[\]0-9]*([0-9]+)[)\]]$")
UUID_MARK = "{uuid}"

Names = tuple[str, ...]
_NO_FACTS: Mapping[str, frozenset[Names]] = {}


class Scene:
    """A state's objects, the tree of their holders, and any relations between them.

    `first` has the position of the first object of each name. `memo` caches what operators compute.
    """

    __slots__ = ("children", "facts", "first", "holder", "memo", "objects", "task_text")

    def __init__(
        self, objects: tuple[Object, ...], task_text: str, children: list[list[int]] | None = None
    ) -> None:
        self.objects = objects
        self.task_text = task_text
        self.children = tree.children(objects) if children is None else children
        self.holder = tree.holders(self.children)
        self.first = {objects[at].name: at for at in range(len(objects) - 1, -1, -1)}
        self.memo: dict[Hashable, Any] = {}
        self.facts: Mapping[str, frozenset[Names]] = _NO_FACTS

    def with_facts(self, facts: Mapping[str, frozenset[Names]]) -> "Scene":
        """A scene of the same objects, with these relations."""
        other = object.__new__(Scene)
        other.objects, other.children, other.holder = self.objects, self.children, self.holder
        other.first, other.task_text, other.memo, other.facts = self.first, "", {}, facts
        return other

    def around(self, position: int) -> Iterator[int]:
        """The holder of an object, its holder, and so on."""
        holder = self.holder[position]
        while holder is not None:
            yield holder
            holder = self.holder[holder]

    def inside(self, position: int) -> list[int]:
        """The contents of an object at any depth."""
        found = list(self.children[position])
        for child in found:
            found += self.children[child]
        return found

    def named_in(self, value: object) -> list[int]:
        """The objects whose names occur anywhere in a JSON value, keys included."""
        if isinstance(value, str):
            return [self.first[value]] if value in self.first else []
        parts = (
            [*value, *value.values()] if isinstance(value, dict) else json_values.children(value)
        )
        return [position for part in parts for position in self.named_in(part)]

    def links(self, position: int) -> list[int]:
        """The objects that an object's properties name."""
        key = ("links", position)
        if key not in self.memo:
            self.memo[key] = self.named_in(list(self.objects[position].properties.values()))
        found: list[int] = self.memo[key]
        return found


@lru_cache(maxsize=2**14)
def split_name(name: str, uuid: int) -> tuple[str, str]:
    """Split `pot (ID: 4)` into a stem and a tag, `pot` and ` (ID: {uuid})`."""
    found = _BRACKETS.search(name[-40:])
    if not found or found[1] != str(uuid):
        return name, ""
    return name[: -len(found[0])], found[0].replace(found[1], UUID_MARK)


def join_name(stem: str, tag: str, uuid: int) -> str:
    """The reverse of `split_name`."""
    return stem + tag.replace(UUID_MARK, str(uuid))


def stem_of(item: Object) -> str:
    """An object's name without its uuid."""
    return split_name(item.name, item.uuid)[0]
