"""Which changes training showed in which situations. Any other prediction is uncertain.

Each such pair is a signature, and a model stores their hashes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal
from zlib import crc32

from msgspec import UNSET

from nextstate.core.equality import same_value
from nextstate.learner.language.changes import Example
from nextstate.learner.language.compiler import compile_term
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import (
    ABSENT,
    FACTS,
    PLACE,
    WORKS,
    Case,
    Location,
    Slot,
    old_value,
)

Phase = Literal["action", "tick", "score"]
Sort = tuple[str, ...]
"""An object's type, and its flags that are true."""

_HASH_BYTES = 4


def hash_coverage(examples: Mapping[Phase, Iterable[Example]]) -> bytes:
    """The sorted hashes of the examples' signatures, concatenated."""
    found: set[Hashable] = set()
    for phase, of_phase in examples.items():
        for example in of_phase:
            found.update(_signatures(phase, example.case))
    return b"".join(sorted(map(_hash, found)))


class Coverage:
    """Looks cases up in what `hash_coverage` gave."""

    def __init__(self, hashes: bytes) -> None:
        self._known = {hashes[at : at + _HASH_BYTES] for at in range(0, len(hashes), _HASH_BYTES)}

    def covers(self, phase: Phase, case: Case) -> bool:
        """Whether training showed every signature of a decided case."""
        return self._known.issuperset(map(_hash, _signatures(phase, case)))


def _signatures(phase: Phase, case: Case) -> Iterator[Hashable]:
    scene, command = case.scene, case.command
    if not (case.new or phase == "tick"):
        return
    sorts, holders = _sorts(scene)
    if phase == "tick":
        yield from sorts
    if not (changed := _changed(case)):
        return
    outcome = tuple(sorted({slot for slots in changed.values() for slot in slots}))
    verb = (command.verb, *command.words[0][:1])
    yield phase, verb if phase == "action" else (), outcome
    for index, at in enumerate(command.arguments):
        if at is not None:
            yield phase, verb, index, sorts[at], holders[at][:1], outcome
    if phase == "score":
        yield from ((sort, held[:1], outcome) for sort, held in zip(sorts, holders, strict=True))
    for at, slots in changed.items():
        if at is not None and at not in command.arguments:
            yield phase, sorts[at], holders[at], tuple(sorted(slots))


def _sorts(scene: Scene) -> tuple[list[Sort], list[Sort]]:
    """The sort of each object, and that of its holder."""
    if _sorts not in scene.memo:
        sorts = [
            (item.type, *sorted([key for key, value in item.properties.items() if value is True]))
            for item in scene.objects
        ]
        scene.memo[_sorts] = sorts, [() if at is None else sorts[at] for at in scene.holder]
    found: tuple[list[Sort], list[Sort]] = scene.memo[_sorts]
    return found


def _changed(case: Case) -> dict[int | None, set[tuple[str, str]]]:
    """For each object, the slots that get a value other than the one that they have."""
    found: defaultdict[int | None, set[tuple[str, str]]] = defaultdict(set)
    for slot, values in case.new.items():
        if slot.born is None and slot != WORKS:
            for location, value in values.items():
                if not _is_unchanged(case, slot, location, value):
                    found[location[0]].add((slot.kind, slot.key))
    return found


def _is_unchanged(case: Case, slot: Slot, location: Location, value: object) -> bool:
    case.me, case.entry = me, entry = location
    if slot.kind in FACTS:
        held = entry in case.scene.facts.get(slot.key, ())
        if slot.kind == "add":
            return held
        return not held or location in case.new.get(Slot("add", slot.key), ())
    if slot == PLACE:
        return me is not None and case.scene.holder[me] == value
    if (old := old_value(slot)) is None:
        return False
    was = compile_term(old)(case)
    return same_value(ABSENT if was is UNSET else was, value)


@lru_cache(maxsize=2**14)
def _hash(signature: Hashable) -> bytes:
    return crc32(ascii(signature).encode()).to_bytes(_HASH_BYTES)
