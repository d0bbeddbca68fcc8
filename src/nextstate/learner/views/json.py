"""The view of a JSON value as a tree of objects. It serves only models of format 2.

Each dict is an `Object` that holds those within it. Its type is its path, such as `agent.pos`,
`boxes[]` or `users.*`, and its name is its key.
"""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any
from zlib import crc32

from msgspec import UNSET, UnsetType

from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.registry import unordered_keys
from nextstate.core.json_values import Json, encode, encode_sorted
from nextstate.learner.language.changes import apply
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Changes
from nextstate.learner.views.base import Snapshot
from nextstate.learner.views.steps import StepView
from nextstate.util.generic import grouped

ROOT = "state as a whole"
_WHOLE = "whole value"
"""The key under which a state that is no dict is kept."""
_FIRST_NEW_UUID, _FIRST_CREATED_UUID = 2**33, 2**34
"""For objects that the previous state lacks, and for those that laws create."""
_MAX_PAIRS = 2500


class JsonView(StepView[Json]):
    """Converts values to scenes and back. List items are matched by similarity."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self._lists, self._points = frozenset(grammar.lists), frozenset(grammar.points)
        self._unordered = unordered_keys([shape])
        self._not_objects = {*grammar.lists, *grammar.points, *grammar.tables}

    def apply(self, now: Snapshot[Json], changes: Changes) -> Snapshot[Json]:
        scene, _ = apply(now.scene, _FIRST_CREATED_UUID, changes)
        return now if scene.objects == now.scene.objects else Snapshot(self.value(scene), scene)

    def scene(self, state: Json, previous: Json | UnsetType = UNSET) -> Scene:
        objects: dict[int, Object] = {}
        children: list[list[int]] = []
        new_uuids = count(_FIRST_NEW_UUID)

        def add(name: str, path: str, part: Any, old: Any, uuid: int) -> int:
            if old is UNSET:
                uuid = next(new_uuids)
            at = len(children)
            children.append([])
            properties = {}
            if path in self._lists and isinstance(part, list):
                for index, item in _matched(part, old, name in self._unordered):
                    was = old[index] if index >= 0 else UNSET
                    item_uuid = crc32(b"%d" % index, uuid % 2**32)
                    children[at].append(add(name, f"{path}[]", item, was, item_uuid))
            else:
                table = old_table = _as_table(part)
                if old is not part:  # Keys that stay keep their order.
                    old_table = {} if old is UNSET else _as_table(old)
                    table = {key: table[key] for key in old_table if key in table} | table
                for key, inner, field in _parts(path, table):
                    if kind := self._kind(inner, field):
                        was = old_table.get(key, UNSET)
                        if was is not field and self._kind(inner, was) != kind:
                            was = UNSET
                        field_uuid = crc32(key.encode(), (uuid % 2**32) ^ 1)
                        children[at].append(add(key, inner, field, was, field_uuid))
                    else:
                        properties[key] = field
            contains = tuple([objects[child].name for child in children[at]])
            objects[at] = Object(name, uuid, path, properties, contains)
            return at

        whole = _rooted(state)
        add(ROOT, ROOT, whole, whole if previous is UNSET else _rooted(previous), 0)
        return Scene(tuple([objects[at] for at in range(len(children))]), "", children)

    def value(self, scene: Scene, at: int = 0) -> Json:
        """The reverse of `scene`."""
        if not scene.objects:
            return {}
        item, children = scene.objects[at], scene.children[at]
        if item.type in self._lists:
            return [self.value(scene, child) for child in children]
        if item.type in self._points:
            return [part for _, part in sorted(item.properties.items())]
        table = item.properties | {
            scene.objects[child].name: self.value(scene, child) for child in children
        }
        return table.get(_WHOLE, table) if at == 0 else table

    def _kind(self, path: str, part: object) -> type | None:
        """`dict` or `list` if a part is an object of its own, and None if it is a property."""
        if isinstance(part, dict):
            return None if path in self._not_objects else dict
        if isinstance(part, list) and path in self._lists:
            return list if all(isinstance(item, dict) for item in part) else None
        if isinstance(part, list) and path in self._points and 0 < len(part) <= 6:
            return list if all(type(item) in (int, float) for item in part) else None
        return None


def _rooted(value: Json) -> Mapping[str, Json]:
    return value if isinstance(value, dict) else {_WHOLE: value}


def _as_table(part: dict[str, Json] | list[Json]) -> dict[str, Json]:
    return part if isinstance(part, dict) else {f"[{at}]": item for at, item in enumerate(part)}


def _parts(path: str, table: Mapping[str, Json]) -> Iterator[tuple[str, str, Json]]:
    """Each key, with the path and the value of its part. In a dict of dicts, all share one path."""
    is_keyed_by_id = path != ROOT and all(isinstance(part, dict) for part in table.values())
    prefix = "" if path == ROOT else f"{path}."
    return ((key, prefix + ("*" if is_keyed_by_id else key), part) for key, part in table.items())


def _matched(
    items: list[dict[str, Json]], old: list[dict[str, Json]] | UnsetType, unordered: bool
) -> list[tuple[int, dict[str, Json]]]:
    """Each item with its index in the old list, or -1. If `unordered`, new items come last."""
    if old is UNSET:
        return [(-1, item) for item in items]
    if old is items or encode(old) == encode(items) or (len(old) == len(items) and not unordered):
        return list(enumerate(items))
    waiting = grouped(reversed(range(len(old))), lambda index: encode_sorted(old[index]))
    origins = [(waiting.get(encode_sorted(item)) or [-1]).pop() for item in items]
    left = [index for indexes in waiting.values() for index in indexes]
    unmatched = [at for at, origin in enumerate(origins) if origin < 0]
    if len(left) * len(unmatched) > _MAX_PAIRS:
        unmatched = []
    distances = (
        (sum(items[at].get(key, UNSET) != part for key, part in old[index].items()), at, index)
        for at in unmatched
        for index in left
    )
    for distance, at, index in sorted(distances):
        if 2 * distance <= len(old[index]) and origins[at] < 0 and index not in origins:
            origins[at] = index
    pairs = list(zip(origins, items, strict=True))
    return sorted(pairs, key=lambda pair: (pair[0] < 0, pair[0])) if unordered else pairs
