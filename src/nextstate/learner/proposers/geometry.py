"""Places: the coordinates that a thing moves along, and what lies where it would move next."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from operator import add
from typing import Any, NamedTuple

from nextstate.learner.language.changes import Example
from nextstate.learner.language.operators import compile_term
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case, Term, constant, term
from nextstate.learner.search.space import Attempts, Candidate

_MOST_MOVERS = 3
_MOST_HEADINGS = 12
_MOST_SIZES = 4
_MARGIN = 2
"""If all boards have one size, a number this close to the last place is taken for that size."""
_AGREEING = 0.9

Offset = tuple[tuple[str, int], ...]
Move = tuple[Case, int, Offset]


class BoardTerms(NamedTuple):
    """Terms for the cell of a moving object, and for the two cells ahead of it."""

    roles: tuple[Candidate, ...] = ()
    values: tuple[Candidate, ...] = ()
    limits: tuple[Term, ...] = ()
    """Tests that the next cell is on the board, and that no wall is in the way."""
    far_limits: tuple[Term, ...] = ()
    """Tests that the cell beyond it is on the board."""


NO_BOARD = BoardTerms()


class _Compass(NamedTuple):
    """A thing moves along `axes`, by the step that its `heading` has."""

    mover: Term
    heading: Term
    axes: list[str]
    steps: dict[Any, list[int]]


class Geometry:
    """Finds things that move by an offset which their own attribute, or the action, decides."""

    def __init__(self, examples: Sequence[Example]) -> None:
        moves: dict[Term, list[Move]] = defaultdict(list)
        for example in examples:
            for move in _moves(example.case):
                case, at, _ = move
                kind = case.scene.objects[at].type
                if at in case.command.arguments:
                    moves[term("argument", data=case.command.arguments.index(at))].append(move)
                elif sum(item.type == kind for item in case.scene.objects) == 1:
                    moves[term("the", data=kind)].append(move)
        self._compasses: list[_Compass] = []
        for mover, own in sorted(moves.items(), key=lambda item: -len(item[1]))[:_MOST_MOVERS]:
            for heading, offsets in _compasses(mover, own):
                steps = [dict(offset) for offset in offsets.values()]
                keys = own[0][0].scene.objects[own[0][1]].properties
                axes = [key for key in keys if len({step.get(key, 0) for step in steps}) > 1]
                table = {
                    h: [s.get(a, 0) for a in axes] for h, s in zip(offsets, steps, strict=True)
                }
                self._compasses.append(_Compass(mover, heading, axes, table))
        cases = [example.case for example in examples][:: 1 + len(examples) // 5000]
        sizes = _sizes(examples) if self._compasses else []
        self._edges = [_edges(compass, cases, sizes) for compass in self._compasses]
        self._walls = [
            _walls(compass, edges, examples)
            for compass, edges in zip(self._compasses, self._edges, strict=True)
        ]

    def terms(self, verb: str | None) -> BoardTerms:
        """For one verb, or for the reward."""
        roles: list[Candidate] = []
        values: list[Candidate] = []
        within: tuple[list[Term], list[Term]] = [], []
        for compass, edges, walls in zip(self._compasses, self._edges, self._walls, strict=True):
            here, *ahead = (_place(compass, verb, times) for times in range(3))
            for place, cost in zip((here, *ahead), (1.2, 0.8, 1.6), strict=True):
                roles.append(Candidate(_thing_at(compass, place), cost))
            values += [Candidate(term("list", *here), -1)] * (len(here) > 1)
            for place, cost, tests in zip(ahead, (0.4, 1.2), within, strict=True):
                for now, then, (low, high) in zip(here, place, edges, strict=True):
                    if then != now:
                        values.append(Candidate(then, cost))
                        tests += term("at most", low, then), term("at most", then, high)
            within[0].extend(walls.get(verb, ()))
        return BoardTerms(tuple(roles), tuple(values), tuple(within[0]), tuple(within[1]))


def needed_limits(limits: Sequence[Term], attempts: Attempts) -> tuple[Term, ...]:
    """The limits that every success keeps and some failure breaks.

    If there are any, the board's other edges count too, unless an edge is only the greatest value
    that was seen.
    """
    kept = [test for test in limits if all(map(compile_term(test), attempts.successes))]
    broken = [test for test in kept if not all(map(compile_term(test), attempts.failures))]
    if not broken:
        return ()
    return tuple(test for test in kept if test in broken or test.terms[-1].op != "constant")


def _thing_at(compass: _Compass, place: list[Term]) -> Term:
    return term("placed", compass.mover, *place, data=json.dumps(compass.axes, ensure_ascii=False))


def _walls(
    compass: _Compass, edges: list[tuple[Term, Term]], examples: Sequence[Example]
) -> dict[str | None, list[Term]]:
    """Where the place alone decides whether a move works, each verb's tests of that.

    A place that is never entered is a wall. Any other failure is a wall on that side of a place.
    """
    here = term("list", *_place(compass, None, 0))
    where, heading = compile_term(here), compile_term(compass.heading)
    outcomes: dict[tuple[str, Any, Any], bool] = {}
    entered, tried = set(), []
    for case in (example.case for example in examples):
        if not isinstance(place := where(case), list) or not all(type(at) is int for at in place):
            continue
        entered.add(tuple(place))
        if isinstance(way := heading(case), int | str) and (step := compass.steps.get(way)):
            target, moved = tuple(map(add, place, step)), bool(case.new)
            ahead = _place(compass, case.command.verb, 1)
            if compile_term(_thing_at(compass, ahead))(case) is not None:
                return {}
            if outcomes.setdefault((case.command.verb, way, tuple(place)), moved) != moved:
                return {}
            limits = ((compile_term(low)(case), compile_term(high)(case)) for low, high in edges)
            if moved:
                entered.add(target)
            elif all(_between(at, *limit) for at, limit in zip(target, limits, strict=True)):
                tried.append((case.command.verb, tuple(place), target))
    found: dict[str | None, list[Term]] = {}
    solid = {target for _, _, target in tried} - entered
    for verb in {verb for verb, _, _ in outcomes}:
        sides = {place for own, place, target in tried if own == verb and target not in solid}
        places = ((term("list", *_place(compass, verb, 1)), solid), (here, sides))
        found[verb] = [
            term("not", term("among", place, data=json.dumps(sorted(cells))))
            for place, cells in places
            if cells
        ]
    return found


def _between(at: int, low: Any, high: Any) -> bool:
    return type(low) is type(high) is int and low <= at <= high


def _place(compass: _Compass, verb: str | None, times: int) -> list[Term]:
    """The coordinates of the place that lies some steps ahead."""
    place = []
    for at, axis in enumerate(compass.axes):
        now = term("property", compass.mover, data=axis)
        table = {heading: times * step[at] for heading, step in compass.steps.items()}
        if compass.heading.op == "verb" or not times:
            place.append(_shifted(now, table.get(verb, 0)))
        else:
            data = json.dumps(list(table.items()), ensure_ascii=False)
            place.append(term("plus", now, term("lookup", compass.heading, data=data)))
    return place


def _shifted(value: Term, by: int) -> Term:
    return term("plus" if by > 0 else "minus", value, constant(abs(by))) if by else value


def _edges(compass: _Compass, cases: Sequence[Case], sizes: list[Term]) -> list[tuple[Term, Term]]:
    """The least and the most that each coordinate is seen to be. The most may go with a size."""
    found, unused = [], list(sizes)
    for now in _place(compass, None, 0):
        seen = [(case, at) for case in cases if type(at := compile_term(now)(case)) is int]
        most = constant(max((at for _, at in seen), default=0))
        options: list[tuple[tuple[int, int], Term | None, Term]] = [((1, 0), None, most)]
        for size in sorted(sizes, key=lambda size: size not in unused):
            gaps = [
                (own - at, own) for case, at in seen if type(own := compile_term(size)(case)) is int
            ]
            least = min(gaps, default=(0, 0))[0]
            reached = [own for gap, own in gaps if gap == least]
            if len({*reached}) > 1 or 0 <= least <= _MARGIN:
                options.append(((len({*reached}), len(reached)), size, _shifted(size, -least)))
        _, used, high = max(options, key=lambda option: option[0])
        unused = [size for size in unused if size != used]
        found.append((constant(min((at for _, at in seen), default=0)), high))
    return found


def _moves(case: Case) -> Iterator[Move]:
    offsets: dict[int, dict[str, int]] = defaultdict(dict)
    for slot, locations in case.new.items():
        for (at, _), new in locations.items() if slot.kind == "property" and not slot.born else ():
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


def _sizes(examples: Sequence[Example]) -> list[Term]:
    """Whole numbers that no step changes, as the size of a board does."""
    changing = {slot.key for example in examples for slot in example.case.new}
    values: dict[tuple[str, str], set[int]] = defaultdict(set)
    several: set[str] = set()
    scenes: dict[int, Scene] = {id(example.case.scene): example.case.scene for example in examples}
    for scene in list(scenes.values())[:: 1 + len(scenes) // 500]:
        several.update(kind for kind, n in Counter(i.type for i in scene.objects).items() if n > 1)
        for item in scene.objects:
            for key, value in item.properties.items():
                if type(value) is int and key not in changing:
                    values[item.type, key].add(value)
    return [
        term("property", term("the", data=kind), data=key)
        for (kind, key), _ in sorted(values.items(), key=lambda item: -len(item[1]))
        if kind not in several
    ][:_MOST_SIZES]
