"""Which changes training showed in which situations. A prediction of any other is doubted."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Literal
from zlib import crc32

from msgspec import UNSET

from nextstate.core.equality import same_value
from nextstate.learner.language.operators import compile_term
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import ABSENT, PLACE, WORKS, Case, Slot, old_value

Phase = Literal["action", "tick", "score"]
Sort = tuple[str, ...]
"""A thing's type, and its flags that are true."""

_BYTES = 4


def precedents(phases: Iterable[tuple[Phase, Iterable[Case]]]) -> bytes:
    """The hashes of all that some cases show, in order, end to end."""
    found = {mark for phase, cases in phases for case in cases for mark in _marks(phase, case)}
    return b"".join(sorted(map(_hash, found)))


class Coverage:
    """What `precedents` gave, ready to be asked."""

    def __init__(self, hashes: bytes) -> None:
        self._known = {hashes[at : at + _BYTES] for at in range(0, len(hashes), _BYTES)}

    def cover(self, phase: Phase, case: Case) -> bool:
        """Whether training showed all that a decided case does."""
        return self._known.issuperset(map(_hash, _marks(phase, case)))


def _marks(phase: Phase, case: Case) -> Iterator[Hashable]:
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
    """Of each thing, and of its holder."""
    if _sorts not in scene.memo:
        sorts = [
            (item.type, *sorted([key for key, value in item.properties.items() if value is True]))
            for item in scene.objects
        ]
        scene.memo[_sorts] = sorts, [() if at is None else sorts[at] for at in scene.holder]
    found: tuple[list[Sort], list[Sort]] = scene.memo[_sorts]
    return found


def _changed(case: Case) -> dict[int | None, set[tuple[str, str]]]:
    """The slots of each thing that really change: a rule may give one the value that it has."""
    found: defaultdict[int | None, set[tuple[str, str]]] = defaultdict(set)
    for slot, locations in case.new.items():
        old = old_value(slot)
        for (me, entry), value in locations.items() if slot.born is None and slot != WORKS else ():
            case.me, case.entry = me, entry
            if slot.kind in ("add", "remove"):
                same = (entry in case.scene.facts.get(slot.key, ())) == (slot.kind == "add")
                same |= slot.kind == "remove" and (me, entry) in case.new.get(
                    Slot("add", slot.key), ()
                )
            elif slot == PLACE:
                same = me is not None and case.scene.holder[me] == value
            else:
                was = compile_term(old)(case) if old else UNSET
                same = bool(old) and same_value(ABSENT if was is UNSET else was, value)
            if not same:
                found[me].add((slot.kind, slot.key))
    return found


@lru_cache(maxsize=2**14)
def _hash(mark: Hashable) -> bytes:
    return crc32(ascii(mark).encode()).to_bytes(_BYTES)
