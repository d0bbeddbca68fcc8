"""Finding the changes from one scene to the next, and applying them."""

from typing import Any

from msgspec import UNSET, Struct

from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.tree import depth_first
from nextstate.core.step import Progress
from nextstate.learner.language.commands import Command
from nextstate.learner.language.operators import compile_term
from nextstate.learner.language.scene import Scene, join_name, split_name, stem_of
from nextstate.learner.language.terms import (
    ABSENT,
    CREATIONS,
    FACTS,
    INEXPRESSIBLE,
    NOWHERE,
    PLACE,
    PROGRESS_KEYS,
    WORKS,
    Case,
    Changes,
    Location,
    Slot,
    old_value,
)


class Example(Struct):
    """A training example: one phase of one row. The `new` of its case holds the true changes."""

    case: Case
    already_last: frozenset[int] = frozenset()
    """Objects that stayed last in their holder, so that a move to that holder would not show."""

    def accepts(self, slot: Slot, location: Location, value: object) -> bool:
        """Whether giving this value to a slot agrees with what happened."""
        case, me = self.case, location[0]
        true = case.new.get(slot, {}).get(location, UNSET)
        if slot == PLACE and me is not None:
            return self._accepts_move(me, value, true)
        if true is not UNSET:
            return same_value(true, value)
        if slot.kind in FACTS:
            opposite = Slot("remove" if slot.kind == "add" else "add", slot.key)
            held = location[1] in case.scene.facts.get(slot.key, ())
            return held == (slot.kind == "add") and location not in case.new.get(opposite, ())
        # Nothing changed here, so the value must be the one that the slot has.
        return same_value(value_before(case, slot, location), value)

    def _accepts_move(self, me: int, place: object, true_place: object) -> bool:
        scene, moves = self.case.scene, self.case.new.get(PLACE, {})
        if true_place is UNSET:
            if any(moves.get((holder, None)) == NOWHERE for holder in scene.around(me)):
                return True
            return me in self.already_last and place == scene.holder[me]
        # An object that is put inside itself leaves the world.
        return place == true_place or (true_place == NOWHERE and place in (me, *scene.inside(me)))


def value_before(case: Case, slot: Slot, location: Location) -> object:
    """The value that a slot has before a case's changes, or else `ABSENT`."""
    case.me, case.entry = location
    old = old_value(slot)
    was = UNSET if old is None else compile_term(old)(case)
    return ABSENT if was is UNSET else was


def observe_changes(before: Scene, after: Scene, command: Command) -> Example:
    changes: Changes = {}
    position = {item.uuid: at for at, item in enumerate(before.objects)}
    origins = [position.get(item.uuid) for item in after.objects]
    already_last = set()
    for item, me, children in zip(after.objects, origins, after.children, strict=True):
        if me is None:
            continue
        if item is not before.objects[me]:
            for slot, entry, value in _differences(before.objects[me], item):
                changes.setdefault(slot, {})[me, entry] = value
        if held := [origin for child in children if (origin := origins[child]) is not None]:
            arrivals = _arrivals(before.children[me], held)
            for child in arrivals:
                changes.setdefault(PLACE, {})[child, None] = me
            if not arrivals:
                already_last.add(held[-1])

    kept = set(origins)
    for me, holder in enumerate(before.holder):
        if me not in kept and (holder is None or holder in kept):
            changes.setdefault(PLACE, {})[me, None] = NOWHERE

    created = [at for at, origin in enumerate(origins) if origin is None]
    created.sort(key=lambda at: after.objects[at].uuid)
    for at in created:
        holder = after.holder[at]
        if holder is None:
            _add_creation(changes, after.objects[at], None)
        elif origins[holder] is not None:
            _add_creation(changes, after.objects[at], origins[holder])

    # Without this, a change that no slot expresses would look like one that the rules get right.
    if after is not before:
        rebuilt, _ = apply(before, after.objects[created[0]].uuid if created else 0, changes)
        if object_differences(after.objects, rebuilt.objects):
            changes[INEXPRESSIBLE] = {(None, None): True}
    return Example(Case(before, changes, command), frozenset(already_last))


def _arrivals(old: list[int], new: list[int]) -> list[int]:
    """The contents that moved in. A move appends, so the others are a prefix in their old order."""
    remaining = iter(old)
    for index, child in enumerate(new):
        if child not in remaining:
            return new[index:]
    return []


def _add_creation(changes: Changes, item: Object, holder: int | None) -> None:
    counts = changes.setdefault(Slot("loose" if holder is None else "birth", item.type), {})
    index = counts.get((holder, None), 0)
    counts[holder, None] = index + 1
    stem, tag = split_name(item.name, item.uuid)
    changes.setdefault(Slot("name", "", item.type), {})[holder, index] = stem
    changes.setdefault(Slot("tag", "", item.type), {})[holder, index] = tag
    for key, value in item.properties.items():
        changes.setdefault(Slot("property", key, item.type), {})[holder, index] = value


def observe_progress(before: Progress, after: Progress) -> Changes:
    return {
        Slot("progress", key): {(None, None): getattr(after, key)}
        for key in PROGRESS_KEYS
        if not same_value(getattr(before, key), getattr(after, key))
    }


def _differences(old: Object, new: Object) -> list[tuple[Slot, str | None, object]]:
    found: list[tuple[Slot, str | None, object]] = []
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


def _changed_keys(
    old: dict[str, object], new: dict[str, object]
) -> list[tuple[str, object, object]]:
    if old is new:
        return []
    triples = ((key, old.get(key, ABSENT), new.get(key, ABSENT)) for key in old | new)
    return [triple for triple in triples if not same_value(triple[1], triple[2])]


def apply(scene: Scene, next_uuid: int, changes: Changes) -> tuple[Scene, int]:
    """The scene after some changes, and the next free uuid."""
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
    order = depth_first(children, roots)
    position = {at: index for index, at in enumerate(order)}
    listed, held = [], []
    for at in order:
        item = objects[at]
        if children[at] or item.contains:
            contains = tuple([objects[child].name for child in children[at]])
            if contains != item.contains:
                item = Object(item.name, item.uuid, item.type, item.properties, contains)
        listed.append(item)
        held.append([position[child] for child in children[at]])
    return Scene(tuple(listed), text, held)
