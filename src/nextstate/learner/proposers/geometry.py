"""Movement on a board: the coordinates that an object moves along, and what lies ahead of it."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from operator import add
from typing import NamedTuple

from nextstate.learner.language.changes import Example
from nextstate.learner.language.operators import compile_term
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case, Term, constant, shifted, term
from nextstate.learner.search.space import Attempts, Candidate

_MAX_MOVERS = 3
_MAX_HEADINGS = 12
_MAX_SIZES = 4
_MARGIN = 2
"""If all boards have one size, a number this close to the last cell is taken for that size."""
_MIN_AGREEMENT = 0.9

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


class _Motion(NamedTuple):
    """An object moves along `axes`, by the entry of `steps` for its `heading`."""

    mover: Term
    heading: Term
    axes: list[str]
    steps: dict[Hashable, list[int]]


class Geometry:
    """Finds objects that move by an offset that a property or the action decides."""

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
        self._motions: list[_Motion] = []
        for mover, own in sorted(moves.items(), key=lambda item: -len(item[1]))[:_MAX_MOVERS]:
            for heading, offsets in _motions(mover, own):
                steps = [dict(offset) for offset in offsets.values()]
                keys = own[0][0].scene.objects[own[0][1]].properties
                axes = [key for key in keys if len({step.get(key, 0) for step in steps}) > 1]
                table = {
                    h: [s.get(a, 0) for a in axes] for h, s in zip(offsets, steps, strict=True)
                }
                self._motions.append(_Motion(mover, heading, axes, table))
        cases = [example.case for example in examples][:: 1 + len(examples) // 5000]
        sizes = _sizes(examples) if self._motions else []
        self._edges = [_edges(motion, cases, sizes) for motion in self._motions]
        self._walls = [
            _walls(motion, edges, examples)
            for motion, edges in zip(self._motions, self._edges, strict=True)
        ]

    def terms(self, verb: str | None) -> BoardTerms:
        """The terms for one verb, or with None for the reward."""
        roles: list[Candidate] = []
        values: list[Candidate] = []
        limits: list[Term] = []
        far_limits: list[Term] = []
        for motion, edges, walls in zip(self._motions, self._edges, self._walls, strict=True):
            here, *ahead = (_cell(motion, verb, times) for times in range(3))
            for cell, cost in zip((here, *ahead), (1.2, 0.8, 1.6), strict=True):
                roles.append(Candidate(_object_at(motion, cell), cost))
            if len(here) > 1:
                values.append(Candidate(term("list", *here), -1))
            for cell, cost, tests in zip(ahead, (0.4, 1.2), (limits, far_limits), strict=True):
                for now, then, (low, high) in zip(here, cell, edges, strict=True):
                    if then != now:
                        values.append(Candidate(then, cost))
                        tests += term("at most", low, then), term("at most", then, high)
            limits.extend(walls.get(verb, ()))
        return BoardTerms(tuple(roles), tuple(values), tuple(limits), tuple(far_limits))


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


def _offset(value: Term, by: int) -> Term:
    return shifted(value, by) if by else value


def _object_at(motion: _Motion, cell: list[Term]) -> Term:
    return term("placed", motion.mover, *cell, data=json.dumps(motion.axes, ensure_ascii=False))


def _walls(
    motion: _Motion, edges: list[tuple[Term, Term]], examples: Sequence[Example]
) -> dict[str | None, list[Term]]:
    """For each verb, tests for walls. There are none unless the cell alone decides if a move works.

    A cell that is never entered is a wall. Any other failure is a wall on that side of a cell.
    """
    here = term("list", *_cell(motion, None, 0))
    where, heading = compile_term(here), compile_term(motion.heading)
    outcomes: dict[tuple[str, Hashable, Hashable], bool] = {}
    entered = set()
    tried = []
    for example in examples:
        case = example.case
        if not isinstance(cell := where(case), list) or not all(type(at) is int for at in cell):
            continue
        entered.add(tuple(cell))
        if isinstance(way := heading(case), int | str) and (step := motion.steps.get(way)):
            target, moved = tuple(map(add, cell, step)), bool(case.new)
            ahead = _cell(motion, case.command.verb, 1)
            if compile_term(_object_at(motion, ahead))(case) is not None:
                return {}
            if outcomes.setdefault((case.command.verb, way, tuple(cell)), moved) != moved:
                return {}
            limits = ((compile_term(low)(case), compile_term(high)(case)) for low, high in edges)
            if moved:
                entered.add(target)
            elif all(_between(at, *limit) for at, limit in zip(target, limits, strict=True)):
                tried.append((case.command.verb, tuple(cell), target))
    found: dict[str | None, list[Term]] = {}
    solid = {target for _, _, target in tried} - entered
    for verb in {verb for verb, _, _ in outcomes}:
        sides = {cell for own, cell, target in tried if own == verb and target not in solid}
        cells_by_term = ((term("list", *_cell(motion, verb, 1)), solid), (here, sides))
        found[verb] = [
            term("not", term("among", cell, data=json.dumps(sorted(cells))))
            for cell, cells in cells_by_term
            if cells
        ]
    return found


def _between(at: int, low: object, high: object) -> bool:
    return type(low) is int and type(high) is int and low <= at <= high


def _cell(motion: _Motion, verb: str | None, times: int) -> list[Term]:
    """The coordinates of the cell that lies some steps ahead."""
    cell = []
    for at, axis in enumerate(motion.axes):
        now = term("property", motion.mover, data=axis)
        table = {heading: times * step[at] for heading, step in motion.steps.items()}
        if motion.heading.op == "verb" or not times:
            cell.append(_offset(now, table.get(verb, 0)))
        else:
            data = json.dumps(list(table.items()), ensure_ascii=False)
            cell.append(term("plus", now, term("lookup", motion.heading, data=data)))
    return cell


def _edges(motion: _Motion, cases: Sequence[Case], sizes: list[Term]) -> list[tuple[Term, Term]]:
    """The least and the greatest value of each coordinate. The greatest may depend on a size."""
    found = []
    unused = list(sizes)
    for now in _cell(motion, None, 0):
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
                options.append(((len({*reached}), len(reached)), size, _offset(size, -least)))
        _, used, high = max(options, key=lambda option: option[0])
        unused = [size for size in unused if size != used]
        found.append((constant(min((at for _, at in seen), default=0)), high))
    return found


def _moves(case: Case) -> Iterator[Move]:
    """Each object whose integer properties change, with the differences."""
    offsets: dict[int, dict[str, int]] = defaultdict(dict)
    for slot, values in case.new.items():
        if slot.kind != "property" or slot.born:
            continue
        for (at, _), new in values.items():
            assert at is not None
            old = case.scene.objects[at].properties.get(slot.key)
            if type(new) is int and type(old) is int:
                offsets[at][slot.key] = new - old
    return ((case, at, tuple(sorted(offset.items()))) for at, offset in offsets.items())


def _motions(mover: Term, moves: Sequence[Move]) -> Iterator[tuple[Term, dict[Hashable, Offset]]]:
    """The heading that best predicts the offset, if any does, with each value's offset."""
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
        consistent = {
            v: own for v, (own, n) in usual.items() if n >= _MIN_AGREEMENT * by_value[v].total()
        }
        whole = not verb or len(consistent) == len(usual) <= _MAX_HEADINGS
        if whole and len(set(consistent.values())) > 1:
            support = sum(usual[value][1] for value in consistent)
            found.append(
                (-support, len(consistent), heading, dict(sorted(consistent.items(), key=str)))
            )
    return (entry[2:] for entry in sorted(found, key=lambda entry: entry[:2])[:1])


def _headings(mover: Term, case: Case, at: int, offset: Offset) -> Iterator[tuple[Term, Hashable]]:
    """The values that might decide the direction of a move."""
    scene, moved = case.scene, dict(offset)
    for role, owner in ((mover, at), (term("holder", mover), scene.holder[at])):
        if owner is None:
            continue
        for key, value in scene.objects[owner].properties.items():
            if type(value) in (int, str) and key not in moved:
                yield term("property", role, data=key), value
    for key, value in case.command.fields.items():
        if type(value) in (int, str):
            yield term("field", data=key), value


def _sizes(examples: Sequence[Example]) -> list[Term]:
    """Integers that no step changes, which might be the size of the board."""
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
    ][:_MAX_SIZES]
