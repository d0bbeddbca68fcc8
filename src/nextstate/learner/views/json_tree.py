"""A JSON value as a scene: each object in it is a thing, which holds those within it.

A thing's type is its path, such as `agent.pos`, `boxes[]` or `users.*`, and its name is its key.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any
from zlib import crc32

from msgspec import UNSET

from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import encode, encode_sorted
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.scene import Scene

ROOT = "state as a whole"
_WHOLE = "whole value"
"""The one key of a state that is no object."""
_FIRST_NEW = 2**33
_MOST_PAIRS = 2500
_MOST_FIELDS = 6


def find_layout(values: Iterable[Any]) -> Grammar:
    """Finds lists of objects, lists of a few numbers, and objects whose keys are data."""
    keys: dict[str, set[frozenset[str]]] = {}
    kinds: dict[str, set[type]] = {}
    lists: set[str] = set()
    lengths: dict[str, set[int]] = {}

    def visit(path: str, table: dict[str, Any]) -> None:
        for _, inner, part in _parts(path, table):
            if isinstance(part, dict):
                keys.setdefault(inner, set()).add(frozenset(part))
                kinds.setdefault(inner, set()).update(map(type, part.values()))
                visit(inner, part)
            elif isinstance(part, list):
                numbers = all(type(item) in (int, float) for item in part)
                lengths.setdefault(inner, set()).add(len(part) * numbers)
                if part and all(isinstance(item, dict) for item in part):
                    lists.add(inner)
                    for item in part:
                        visit(f"{inner}[]", item)

    for value in values:
        visit(ROOT, _rooted(value))
    points = (path for path, seen in lengths.items() if len(seen) == 1 and 0 < min(seen) <= 6)
    tables = (
        path
        for path, seen in keys.items()
        if (kinds[path] <= {int, float} or kinds[path] in ({str}, {bool}))
        and len(every := frozenset().union(*seen)) > _MOST_FIELDS
        and (len(seen) > 2 or len(every) > 2 * _MOST_FIELDS)
    )
    return Grammar(lists=(*sorted(lists),), points=(*sorted(points),), tables=(*sorted(tables),))


class JsonTree:
    """Items of lists have no ids: from state to state, each is the one that it is most like."""

    def __init__(self, grammar: Grammar, unordered: frozenset[str]) -> None:
        self._lists, self._points = frozenset(grammar.lists), frozenset(grammar.points)
        self._unordered = unordered
        self._no_things = {*grammar.lists, *grammar.points, *grammar.tables}

    def scene(self, value: Any, earlier: object = UNSET) -> Scene:
        """With an `earlier` value, a thing has the uuid that it has in the scene of that."""
        objects: list[Any] = []
        children: list[list[int]] = []
        new = count(_FIRST_NEW)

        def add(name: str, path: str, part: Any, old: Any, uuid: int) -> int:
            uuid = next(new) if old is UNSET else uuid
            objects.append(None)
            children.append([])
            at, properties = len(objects) - 1, {}
            if path in self._lists and isinstance(part, list):
                pairs = _matched(part, old, name in self._unordered)
                children[at] = [
                    add(
                        name,
                        f"{path}[]",
                        item,
                        old[was] if was >= 0 else UNSET,
                        crc32(b"%d" % was, uuid % 2**32),
                    )
                    for was, item in pairs
                ]
            else:
                same = old is part
                part = _as_table(part)
                old = part if same else {} if old is UNSET else _as_table(old)
                if not same:  # Things that stay keep their order.
                    part = {key: part[key] for key in old if key in part} | part
                for key, inner, item in _parts(path, part):
                    if kind := self._kind(inner, item):
                        was = old.get(key, UNSET)
                        was = was if was is item or self._kind(inner, was) == kind else UNSET
                        children[at].append(
                            add(key, inner, item, was, crc32(key.encode(), uuid % 2**32 ^ 1))
                        )
                    else:
                        properties[key] = item
            held = tuple([objects[child].name for child in children[at]])
            objects[at] = Object(name, uuid, path, properties, held)
            return at

        whole = _rooted(value)
        add(ROOT, ROOT, whole, whole if earlier is UNSET else _rooted(earlier), 0)
        return Scene(tuple(objects), "", children)

    def value(self, scene: Scene, at: int = 0) -> Any:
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

    def _kind(self, path: str, part: Any) -> type | None:
        """Whether a part is a thing, and so not a property."""
        if isinstance(part, dict):
            return None if path in self._no_things else dict
        if isinstance(part, list) and path in self._lists:
            return list if all(isinstance(item, dict) for item in part) else None
        is_point = isinstance(part, list) and path in self._points and 0 < len(part) <= 6
        return list if is_point and all(type(item) in (int, float) for item in part) else None


def _rooted(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {_WHOLE: value}


def _as_table(part: Any) -> dict[str, Any]:
    return part if isinstance(part, dict) else {f"[{at}]": item for at, item in enumerate(part)}


def _parts(path: str, table: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each key, with the path and the value of its part. The objects of a register are one type."""
    register = path != ROOT and all(isinstance(part, dict) for part in table.values())
    prefix = "" if path == ROOT else f"{path}."
    return ((key, prefix + ("*" if register else key), part) for key, part in table.items())


def _matched(items: list[Any], old: Any, unordered: bool) -> list[tuple[int, Any]]:
    """Each item after its index in the old list, or -1. In no order, new ones come last."""
    if old is UNSET:
        return [(-1, item) for item in items]
    if old is items or encode(old) == encode(items) or (len(old) == len(items) and not unordered):
        return list(enumerate(items))
    waiting: dict[bytes, list[int]] = {}
    for index in reversed(range(len(old))):
        waiting.setdefault(encode_sorted(old[index]), []).append(index)
    origins = [(waiting.get(encode_sorted(item)) or [-1]).pop() for item in items]
    left = [index for indexes in waiting.values() for index in indexes]
    strays = [at for at, origin in enumerate(origins) if origin < 0]
    unlike = (
        (sum(items[at].get(key, UNSET) != part for key, part in old[index].items()), at, index)
        for at in (strays if len(left) * len(strays) <= _MOST_PAIRS else ())
        for index in left
    )
    for distance, at, index in sorted(unlike):
        if 2 * distance <= len(old[index]) and origins[at] < 0 and index not in origins:
            origins[at] = index
    pairs = list(zip(origins, items, strict=True))
    return sorted(pairs, key=lambda pair: (pair[0] < 0, pair[0])) if unordered else pairs
