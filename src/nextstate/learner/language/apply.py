"""Applying changes to a tree of objects."""

from typing import Any

from nextstate.core.formats.objects.state import Object
from nextstate.learner.language.scene import Scene, join_name, split_name, stem_of
from nextstate.learner.language.terms import (
    ABSENT,
    CREATIONS,
    INEXPRESSIBLE,
    NOWHERE,
    WORKS,
    Changes,
    Location,
    Slot,
)


def apply(scene: Scene, next_uuid: int, changes: Changes) -> tuple[Scene, int]:
    """The scene after some changes, and the next free uuid."""
    if not changes:
        return scene, next_uuid
    objects, children = list(scene.objects), list(scene.children)
    moved: set[int] = set()
    created: dict[tuple[str, Location], int] = {}
    new_roots: list[int] = []
    relist = False
    # Objects are created before their parts are set.
    for slot, values in sorted(changes.items(), key=lambda change: change[0].born is not None):
        relist = relist or slot.kind in ("place", "name", *CREATIONS)
        for (me, entry), value in values.items():
            if slot.kind == "place":
                assert me is not None
                if (holder := scene.holder[me]) is not None:
                    children[holder] = [child for child in children[holder] if child != me]
                if value != NOWHERE:
                    children[value] = [*children[value], me]
                moved.add(me)
            elif slot.kind in CREATIONS:
                for index in range(value):
                    created[slot.key, (me, index)] = len(objects)
                    if me is None:
                        new_roots.append(len(objects))
                    else:
                        children[me] = [*children[me], len(objects)]
                    objects.append(Object(slot.key, next_uuid, slot.key, {}, ()))
                    children.append([])
                    next_uuid += 1
            elif slot not in (INEXPRESSIBLE, WORKS):
                at = me if slot.born is None else created[slot.born, (me, entry)]
                assert at is not None
                objects[at] = _edited(objects[at], slot, entry, value)
    if not relist:
        return Scene(tuple(objects), scene.task_text, children), next_uuid
    roots = [at for at, holder in enumerate(scene.holder) if holder is None and at not in moved]
    return _relisted(objects, children, roots + new_roots, scene.task_text), next_uuid


def _edited(item: Object, slot: Slot, entry: Any, value: Any) -> Object:
    name, kind, properties = item.name, item.type, item.properties
    if slot.kind == "name":
        name = join_name(value, split_name(name, item.uuid)[1], item.uuid)
    elif slot.kind == "tag":
        name = join_name(stem_of(item), value, item.uuid)
    elif slot.kind == "type":
        kind = value
    elif slot.kind == "entry":
        if isinstance(table := properties.get(slot.key), dict):
            properties = _with_key(properties, slot.key, _with_key(table, entry, value))
    else:
        properties = _with_key(properties, slot.key, value)
    return Object(name, item.uuid, kind, properties, item.contains)


def _with_key(table: dict[str, object], key: str, value: object) -> dict[str, object]:
    table = {**table, key: value}
    if value is ABSENT:
        del table[key]
    return table


def _relisted(
    objects: list[Object], children: list[list[int]], roots: list[int], text: str
) -> Scene:
    """List objects depth first from the roots. That drops any that are attached to no root."""
    order, pending = [], roots[::-1]
    while pending:
        order.append(at := pending.pop())
        pending += children[at][::-1]
    position = {at: index for index, at in enumerate(order)}
    listed, held = [], []
    for at in order:
        item = objects[at]
        if children[at] or item.contains:
            contains = tuple([objects[child].name for child in children[at]])
            if contains != item.contains:
                item = Object(item.name, item.uuid, item.type, item.properties, contains)
            held.append([position[child] for child in children[at]])
        else:
            held.append([])
        listed.append(item)
    return Scene(tuple(listed), text, held)
