"""From two scenes to the changes between them, and from a scene and changes to the next."""

from typing import Any

from msgspec import UNSET, Struct

from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object
from nextstate.core.step import Progress
from nextstate.learner.language.commands import Command
from nextstate.learner.language.operators import compile_term
from nextstate.learner.language.scene import Scene, join_name, split_name, stem_of
from nextstate.learner.language.terms import (
    ABSENT,
    BEYOND,
    BIRTHS,
    FACTS,
    NOWHERE,
    PLACE,
    WORKS,
    Case,
    Changes,
    Location,
    Slot,
    old_value,
)

PROGRESS_KEYS = ("score", "won", "over")


class Example(Struct):
    """One phase of one row: the case, whose `new` holds the true changes."""

    case: Case
    already_last: frozenset[int] = frozenset()
    """Objects that stayed last in their holder: a move to where they are would not show."""

    def accepts(self, slot: Slot, location: Location, value: Any) -> bool:
        """Whether giving this value to a slot agrees with what happened."""
        case, me = self.case, location[0]
        true = case.new.get(slot, {}).get(location, UNSET)
        if slot.kind in FACTS and true is UNSET:  # What is so already may be made so again.
            undone = location in case.new.get(Slot(FACTS[slot.kind == "add"], slot.key), ())
            held = location[1] in case.scene.facts.get(slot.key, ())
            return not undone and held == (slot.kind == "add")
        if slot == PLACE and me is not None:
            scene, moves = case.scene, case.new.get(PLACE, {})
            if true is UNSET:
                lost = any(moves.get((at, None)) == NOWHERE for at in scene.around(me))
                return lost or (me in self.already_last and value == scene.holder[me])
            # What is put inside itself is cut off from the world.
            return bool(value == true or (true == NOWHERE and value in (me, *scene.inside(me))))
        if true is UNSET:
            case.me, case.entry = location
            old = old_value(slot)
            true = UNSET if old is None else compile_term(old)(case)
            true = ABSENT if true is UNSET else true
        return same_value(true, value)


def observe_changes(before: Scene, after: Scene, command: Command) -> Example:
    """What changed from one scene to the next."""
    changes: Changes = {}

    def note(slot: Slot, location: Location, value: Any) -> None:
        changes.setdefault(slot, {})[location] = value

    was = {item.uuid: position for position, item in enumerate(before.objects)}
    origin = [was.get(item.uuid) for item in after.objects]
    already_last = set()
    for item, me, children in zip(after.objects, origin, after.children, strict=True):
        if me is None:
            continue
        if item is not before.objects[me]:
            for slot, entry, value in _differences(before.objects[me], item):
                note(slot, (me, entry), value)
        # Whatever moves goes to the end, so those that stayed are a prefix, still in order.
        unmoved, arrivals = iter(before.children[me]), False
        stayed = None
        for child in children:
            if (source := origin[child]) is not None:
                arrivals = arrivals or source not in unmoved
                if arrivals:
                    note(PLACE, (source, None), me)
                else:
                    stayed = source
        if stayed is not None and not arrivals:
            already_last.add(stayed)

    kept = set(origin)
    for me, holder in enumerate(before.holder):
        if me not in kept and (holder is None or holder in kept):
            note(PLACE, (me, None), NOWHERE)

    newborn = [at for at, source in enumerate(origin) if source is None]
    newborn.sort(key=lambda at: after.objects[at].uuid)
    for at in newborn:
        item, holder = after.objects[at], after.holder[at]
        me = None if holder is None else origin[holder]
        if holder is not None and me is None:
            continue
        birth = Slot("loose" if holder is None else "birth", item.type)
        nth = changes.get(birth, {}).get((me, None), 0)
        note(birth, (me, None), nth + 1)
        stem, tag = split_name(item.name, item.uuid)
        note(Slot("name", "", item.type), (me, nth), stem)
        note(Slot("tag", "", item.type), (me, nth), tag)
        for key, value in item.properties.items():
            note(Slot("property", key, item.type), (me, nth), value)
    if after is not before:
        # Whatever was not noted above would otherwise look like a row that the rules get right.
        rebuilt, _ = apply(before, after.objects[newborn[0]].uuid if newborn else 0, changes)
        if object_differences(after.objects, rebuilt.objects):
            note(BEYOND, (None, None), True)
    return Example(Case(before, changes, command), frozenset(already_last))


def observe_progress(before: Progress, after: Progress) -> Changes:
    """The changes from one progress to the next."""
    return {
        Slot("progress", key): {(None, None): getattr(after, key)}
        for key in PROGRESS_KEYS
        if not same_value(getattr(before, key), getattr(after, key))
    }


def _differences(old: Object, new: Object) -> list[tuple[Slot, str | None, Any]]:
    found: list[tuple[Slot, str | None, Any]] = []
    if old.name != new.name:
        found.append((Slot("name"), None, stem_of(new)))
    if old.type != new.type:
        found.append((Slot("type"), None, new.type))
    for key, was, value in _changed_keys(old.properties, new.properties):
        if isinstance(was, dict) and isinstance(value, dict):
            found += [(Slot("entry", key), at, part) for at, _, part in _changed_keys(was, value)]
        else:
            found.append((Slot("property", key), None, value))
    return found


def _changed_keys(old: dict[str, Any], new: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    if old is new:
        return []
    triples = ((key, old.get(key, ABSENT), new.get(key, ABSENT)) for key in old | new)
    return [triple for triple in triples if not same_value(triple[1], triple[2])]


def apply(scene: Scene, next_uuid: int, changes: Changes) -> tuple[Scene, int]:
    """The scene after some changes, and the next free uuid."""
    if not changes:
        return scene, next_uuid
    objects, children = list(scene.objects), list(scene.children)
    holders: dict[int, int | None] = {}
    newborn: dict[tuple[str, Location], int] = {}
    loose: list[int] = []
    reshaped = False
    for slot, values in sorted(changes.items(), key=lambda change: change[0].born is not None):
        reshaped = reshaped or slot.kind in ("place", "name", *BIRTHS)
        for (me, entry), value in values.items():
            if slot.kind == "place":
                assert me is not None
                if (holder := scene.holder[me]) is not None:
                    children[holder] = [child for child in children[holder] if child != me]
                if value != NOWHERE:
                    children[value] = [*children[value], me]
                holders[me] = value
            elif slot.kind in BIRTHS:
                for nth in range(value):
                    newborn[slot.key, (me, nth)] = len(objects)
                    if me is None:
                        loose.append(len(objects))
                    else:
                        children[me] = [*children[me], len(objects)]
                    objects.append(Object(slot.key, next_uuid, slot.key, {}, ()))
                    children.append([])
                    next_uuid += 1
            elif slot not in (BEYOND, WORKS):
                at = me if slot.born is None else newborn[slot.born, (me, entry)]
                assert at is not None
                objects[at] = _edited(objects[at], slot, entry, value)
    if not reshaped:
        return Scene(tuple(objects), scene.task_text, children), next_uuid
    roots = [at for at, holder in enumerate(scene.holder) if holder is None and at not in holders]
    return _relisted(objects, children, roots + loose, scene.task_text), next_uuid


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


def _with_key(table: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    table = {**table, key: value}
    if value is ABSENT:
        del table[key]
    return table


def _relisted(
    objects: list[Object], children: list[list[int]], roots: list[int], text: str
) -> Scene:
    """List depth first from the roots, which drops whatever is no longer attached to one."""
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
