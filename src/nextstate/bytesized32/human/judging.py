"""Judging an annotation: as the authors' analysis does, and also more leniently."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from nextstate.bytesized32.human.annotations import Entry, Item
from nextstate.core.formats.objects.state import Object

Ticking = set[tuple[str, str]]
"""The (type, property) pairs that time changes."""


def matches(truth: Sequence[Object], answer: Sequence[Entry]) -> bool:
    """The authors' test: the same uuids, properties and `contains`. Names are not compared."""
    given = {entry.uuid: entry for entry in answer}
    return given.keys() == {true.uuid for true in truth} and all(
        given[true.uuid].properties == true.properties
        and sorted(given[true.uuid].contains) == sorted(true.contains)
        for true in truth
    )


def ticking_properties(items: Iterable[Item]) -> Ticking:
    """What a `look` changes somewhere among a game's items. Only its tick can have done that."""
    found = set()
    for item in items:
        before = {old.uuid: old.properties for old in item.before}
        for new in item.looked:
            old = before.get(new.uuid, new.properties)
            found |= {(new.type, key) for key in old if old[key] != new.properties.get(key)}
    return found


def before_tick(item: Item, ticking: Ticking) -> tuple[Object, ...]:
    """The true state, with each property that time changes put back as it was."""
    before = {old.uuid: old.properties for old in item.before}

    def undone(true: Object) -> Object:
        old = before.get(true.uuid, {})
        return true.with_properties(**{k: v for k, v in old.items() if (true.type, k) in ticking})

    return tuple(map(undone, item.truth))


def matches_renumbered(item: Item, truth: Sequence[Object], answer: Sequence[Entry]) -> bool:
    """`matches`, whatever the uuids of new objects. No spare object may hide under a new uuid."""
    return len(answer) == len(truth) and matches(truth, _renumbered(item, answer))


def without_leftovers(item: Item, answer: Sequence[Entry]) -> tuple[Entry, ...]:
    """The answer without the removed objects that it took from their holder but left listed."""
    gone = {old.uuid for old in item.before} - {true.uuid for true in item.truth}
    was_held = {name for old in item.before for name in old.contains}
    freed = was_held - {name for entry in answer for name in entry.contains}
    return tuple(entry for entry in answer if entry.uuid not in gone or entry.name not in freed)


def _renumbered(item: Item, answer: Sequence[Entry]) -> tuple[Entry, ...]:
    """The answer, with each object that the action creates under its true uuid and name.

    A match has the true name, apart from the ID, and the true properties. It may have taken
    any uuid: a free one, that of the object that it replaces, or one that is still in use.
    """
    old = {found.uuid for found in item.before}
    staying = {(true.uuid, true.name) for true in item.truth if true.uuid in old}
    entries = list(answer)
    free = [n for n, entry in enumerate(entries) if (entry.uuid, entry.name) not in staying]
    names: dict[str, str] = {}
    for true in item.truth:
        if true.uuid not in old and (position := _matching_entry(true, entries, free)) is not None:
            free.remove(position)
            names[entries[position].name] = true.name
            entries[position] = structs.replace(entries[position], uuid=true.uuid, name=true.name)
    # A name that an old object still has, in a holder that still holds it, is not renamed.
    held = {(true.uuid, name) for true in item.truth for name in true.contains}
    return tuple(
        structs.replace(
            entry,
            contains=tuple(
                name if (entry.uuid, name) in held else names.get(name, name)
                for name in entry.contains
            ),
        )
        for entry in entries
    )


def _matching_entry(true: Object, entries: Sequence[Entry], free: Sequence[int]) -> int | None:
    fitting = [
        n
        for n in free
        if _label(entries[n].name) == _label(true.name) and entries[n].properties == true.properties
    ]
    return min(fitting, key=lambda n: entries[n].name != true.name, default=None)


def _label(name: str) -> str:
    return name.partition(" (ID: ")[0]
