"""Places: the coordinates that a thing moves along, and what lies where it would move next."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from nextstate.learn.language.changes import Lesson
from nextstate.learn.language.terms import Case, Term, term
from nextstate.learn.search.prices import Hints, Priced
from nextstate.learn.view.scene import Scene

_MOST_MOVERS = 3
_MOST_HEADINGS = 12
_MOST_BOUNDS = 4
_AGREEING = 0.9

Offset = tuple[tuple[str, int], ...]
Move = tuple[Case, int, Offset]


def geometry(lessons: Sequence[Lesson]) -> Hints:
    """Terms for things that move by an offset which their own attribute, or the verb, decides."""
    moves: dict[Term, list[Move]] = defaultdict(list)
    for lesson in lessons:
        for move in _moves(lesson.case):
            case, at, _ = move
            kind = case.scene.objects[at].type
            if at in case.command.arguments:
                moves[term("argument", data=case.command.arguments.index(at))].append(move)
            elif sum(item.type == kind for item in case.scene.objects) == 1:
                moves[term("the", data=kind)].append(move)
    roles: list[Priced] = []
    values: list[Priced] = []
    for mover, own in sorted(moves.items(), key=lambda item: -len(item[1]))[:_MOST_MOVERS]:
        for heading, offsets in _compasses(mover, own):
            steps = [dict(offset) for offset in offsets.values()]
            keys = sorted({key for step in steps for key in step})
            axes = [key for key in keys if len({step.get(key, 0) for step in steps}) > 1]
            here = [term("property", mover, data=axis) for axis in axes]
            places = [here]
            for times in (1, 2):
                tables = (
                    json.dumps(
                        [[h, times * s.get(axis, 0)] for h, s in zip(offsets, steps, strict=True)],
                        ensure_ascii=False,
                    )
                    for axis in axes
                )
                shifts = [term("lookup", heading, data=table) for table in tables]
                places.append([term("plus", *pair) for pair in zip(here, shifts, strict=True)])
            for place, price in zip(places, (1.2, 0.8, 2.2), strict=True):
                data = json.dumps(axes, ensure_ascii=False)
                roles.append(Priced(term("placed", mover, *place, data=data), price))
            values += [Priced(value, 0.4) for value in places[1]]
            values += [Priced(value, 2.2) for value in places[2]]
            for bound in _bounds(lessons):
                values += [Priced(term("minus", bound, value), 1) for value in places[1]]
    return Hints(tuple(roles), tuple(values))


def _moves(case: Case) -> Iterator[Move]:
    offsets: dict[int, dict[str, int]] = defaultdict(dict)
    for slot, spots in case.new.items():
        for (at, _), new in spots.items() if slot.kind == "property" and not slot.born else ():
            assert at is not None
            if type(new) is type(old := case.scene.objects[at].properties.get(slot.key)) is int:
                offsets[at][slot.key] = new - old
    return ((case, at, tuple(sorted(offset.items()))) for at, offset in offsets.items())


def _compasses(mover: Term, moves: Sequence[Move]) -> Iterator[tuple[Term, dict[Any, Offset]]]:
    """Each value that tells offsets apart, with the offset for each thing that it may be."""
    seen: dict[tuple[Term, str], dict[Hashable, Counter[Offset]]] = {}
    for case, at, offset in moves:
        verb = case.command.verb
        headings = {(term("verb"), ""): verb} | {
            (heading, verb): value for heading, value in _headings(mover, case, at, offset)
        }
        for key, value in headings.items():
            seen.setdefault(key, {}).setdefault(value, Counter())[offset] += 1
    found = []
    for (heading, verb), by_value in seen.items():
        usual = {value: counts.most_common(1)[0] for value, counts in by_value.items()}
        steady = {v: own for v, (own, n) in usual.items() if n >= _AGREEING * by_value[v].total()}
        whole = not verb or len(steady) == len(usual) <= _MOST_HEADINGS
        if whole and len(set(steady.values())) > 1:
            support = sum(usual[value][1] for value in steady)
            found.append((-support, len(steady), heading, dict(sorted(steady.items(), key=str))))
    return (entry[2:] for entry in sorted(found, key=lambda entry: entry[:2])[:1])


def _headings(mover: Term, case: Case, at: int, offset: Offset) -> Iterator[tuple[Term, Any]]:
    scene, moved = case.scene, dict(offset)
    for role, owner in ((mover, at), (term("holder", mover), scene.holder[at])):
        for key, value in () if owner is None else scene.objects[owner].properties.items():
            if type(value) in (int, str) and key not in moved:
                yield term("property", role, data=key), value
    for key, value in case.command.fields.items():
        if type(value) in (int, str):
            yield term("field", data=key), value


def _bounds(lessons: Sequence[Lesson]) -> list[Term]:
    """Whole numbers that differ between episodes and never change, as the size of a board does."""
    changing = {slot.key for lesson in lessons for slot in lesson.case.new}
    values: dict[tuple[str, str], set[int]] = defaultdict(set)
    several: set[str] = set()
    scenes: dict[int, Scene] = {id(lesson.case.scene): lesson.case.scene for lesson in lessons}
    for scene in list(scenes.values())[:: 1 + len(scenes) // 500]:
        several.update(kind for kind, n in Counter(i.type for i in scene.objects).items() if n > 1)
        for item in scene.objects:
            for key, value in item.properties.items():
                if type(value) is int and key not in changing:
                    values[item.type, key].add(value)
    return [
        term("property", term("the", data=kind), data=key)
        for (kind, key), seen in values.items()
        if kind not in several and len(seen) > 1
    ][:_MOST_BOUNDS]
