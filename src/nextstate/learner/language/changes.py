"""`Example`: the changes from one scene to the next."""

from msgspec import UNSET, Struct

from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object
from nextstate.core.step import Progress
from nextstate.learner.language.apply import apply
from nextstate.learner.language.commands import Command
from nextstate.learner.language.compiler import compile_term
from nextstate.learner.language.scene import Scene, split_name, stem_of
from nextstate.learner.language.terms import (
    ABSENT,
    FACTS,
    INEXPRESSIBLE,
    NOWHERE,
    PLACE,
    PROGRESS_KEYS,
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
        case, (me, entry) = self.case, location
        true = case.new.get(slot, {}).get(location, UNSET)
        if slot == PLACE and me is not None:
            return self._accepts_move(me, value, true)
        if true is not UNSET:
            return same_value(true, value)
        # Nothing changed here, so the value must be the one that the slot has.
        if slot.kind in FACTS:
            opposite = Slot("remove" if slot.kind == "add" else "add", slot.key)
            held = entry in case.scene.facts.get(slot.key, ())
            return held == (slot.kind == "add") and location not in case.new.get(opposite, ())
        case.me, case.entry = location
        old = old_value(slot)
        was = UNSET if old is None else compile_term(old)(case)
        return same_value(ABSENT if was is UNSET else was, value)

    def _accepts_move(self, me: int, place: object, true_place: object) -> bool:
        scene, moves = self.case.scene, self.case.new.get(PLACE, {})
        if true_place is UNSET:
            if any(moves.get((holder, None)) == NOWHERE for holder in scene.around(me)):
                return True
            return me in self.already_last and place == scene.holder[me]
        # An object that is put inside itself leaves the world.
        return place == true_place or (true_place == NOWHERE and place in (me, *scene.inside(me)))


def observe_changes(before: Scene, after: Scene, command: Command) -> Example:
    """The changes from one tree of objects to the next."""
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
    """The changes from one progress to the next."""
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
