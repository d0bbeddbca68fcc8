"""Proposers of roles and tests for facts.

Both are proposed from the facts of a few cases, and then evaluated in all.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from nextstate.learner.arrays import Array
from nextstate.learner.language.relations import ANY, GIVEN, SOUGHT, pattern
from nextstate.learner.language.scene import Names, Scene
from nextstate.learner.language.terms import Case, Term, names_in_changed_facts, term
from nextstate.learner.search.columns import Columns, is_per_object
from nextstate.learner.search.space import Candidate

MAX_DETERMINED = 30
MAX_LITERALS = 2500
CONSTANT_COST, FILLER_COST, WILDCARD_COST = 1.5, 1.5, 0.7
"""The costs of a particular name, of a step through a relation, and of "anything"."""

_PROPOSING_CASES = 60
_MAX_ROLES_PER_OBJECT = 4
_MAX_COST = 9.0
_MIXERS = np.random.default_rng(0).integers(2**62, size=64, dtype=np.uint64) * 2 + 1

Operands = tuple[Candidate | None, ...]


def constants(cases: Sequence[Case], share: float) -> dict[str, Candidate]:
    """Terms for the names that occur in at least a share of the distinct sets of objects."""
    listings = {id(case.scene.objects): case.scene.first for case in cases}.values()
    counts = Counter(name for names in listings for name in names)
    common = (name for name, count in counts.items() if count >= share * len(listings))
    return {name: Candidate(term("thing", data=name), CONSTANT_COST) for name in common}


def determined(
    table: Columns, known: list[Candidate], depth: int, per_object: bool = False
) -> list[Candidate]:
    """Roles such as the room that the player is in, and at depth 2 the room to the north of that.

    Those come first that stand for an object whose facts change.
    """
    named = constants(table.cases, 0.9)
    found: list[Candidate] = []
    seen = {table.positions(role.term).tobytes() for role in known}
    for level in range(depth):
        proposed = _fillers(table, known + found, named, from_names=level == 0)
        proposed = [role for role in proposed if is_per_object(role.term) == per_object]
        usable = [role for role in proposed[: 4 * MAX_DETERMINED] if _is_function(table, role.term)]
        for role in sorted(usable[: 2 * MAX_DETERMINED], key=lambda role: role.cost):
            if (column := table.positions(role.term).tobytes()) not in seen:
                seen.add(column)
                found.append(role)
        ranks = {role: rank for rank, role in enumerate(usable)}
        found.sort(key=lambda role: ranks.get(role, -1))
        del found[(level + 1) * MAX_DETERMINED // 2 :]
    return found


def _fillers(
    table: Columns, roles: list[Candidate], named: dict[str, Candidate], from_names: bool
) -> list[Candidate]:
    """Roles one relation away from some others, or `from_names`, the most promising first."""
    votes: Counter[tuple[str, str, Operands]] = Counter()
    for case, roles_of, changing in _proposing(table, roles):
        starts = {*roles_of, *named} if from_names else set(roles_of)
        for relation, names in _facts_about(case.scene, starts):
            if not 1 < len(names) < 5:
                continue
            for at, sought in enumerate(names):
                weight = 5 if sought in changing and sought not in roles_of else 1
                options = [_options(name, roles_of, named) for name in names]
                options[at] = [None]
                for operands in product(*options):
                    marks = _marks(operands)
                    votes[relation, marks[:at] + SOUGHT + marks[at + 1 :], operands] += weight
    found = [
        (_candidate("filler", relation, marks, operands, FILLER_COST), count)
        for (relation, marks, operands), count in votes.items()
        if GIVEN in marks
    ]
    found.sort(key=lambda pair: (-pair[1] / pair[0].cost ** 2, str(pair[0].term)))
    return [role for role, _ in found]


def literals(
    table: Columns, roles: list[Candidate], per_object: bool = False, proposing: int | None = None
) -> tuple[list[Candidate], Array]:
    """Tests of whether a fact holds, with their truth in each case.

    `proposing` is how many of the first cases may propose them.
    """
    named = constants(table.cases, 0.3)
    proposed: Counter[tuple[str, str, Operands]] = Counter()
    for case, roles_of, _ in _proposing(table, roles, proposing):
        own = [case.scene.objects[case.me].name] if per_object and case.me is not None else roles_of
        for relation, names in _facts_about(case.scene, set(own), nullary=not per_object):
            wide = len(names) > 3
            for operands in product(*(_options(n, roles_of, {} if wide else named) for n in names)):
                used = [role for role in operands if role]
                is_complete = len(used) == len(names)
                has_role = any(role.term.op != "thing" for role in used)
                if is_complete or (has_role and not (wide and len(used) > 2)):
                    proposed[relation, _marks(operands), operands] += 1
    tests = [(_candidate("holds", *key, 1), count) for key, count in proposed.items()]
    tests = [t for t in tests if t[0].cost <= _MAX_COST and is_per_object(t[0].term) == per_object]
    tests.sort(key=lambda pair: (-(pair[1] ** 0.5) / pair[0].cost ** 2, str(pair[0].term)))
    kept = [test for test, _ in tests[:MAX_LITERALS]]
    index = _FactIndex(table)
    truths = np.array([index.of(test.term) for test in kept], bool)
    return kept, truths.reshape(-1, len(table.cases))


def inclusions(cases: Sequence[Case]) -> list[Candidate]:
    """Tests that one relation is a subset of another, as goal facts are of true facts at a win.

    Each part of the progress gets one test, of all the inclusions that hold wherever it changes.
    """
    every = [case.scene.facts for case in cases]
    static = {relation for facts in every for relation in facts}
    for case in cases:
        before = case.earlier or case.scene
        static -= {key for key in static if before.facts.get(key) != case.scene.facts.get(key)}
    found = []
    for slot in dict.fromkeys(slot for case in cases for slot in case.new):
        met = [case.scene.facts for case in cases if slot in case.new]
        pairs = []
        for part in sorted(static):
            having = [facts for facts in met if facts.get(part)]
            wholes = [w for w in sorted(having[0]) if w != part] if having else []
            wholes = [w for w in wholes if all(f[part] <= f.get(w, set()) for f in having)]
            failures = {
                whole: sum(not f.get(part, set()) <= f.get(whole, set()) for f in every)
                for whole in wholes
            }
            if any(failures.values()):
                pairs.append((part, max(failures, key=failures.__getitem__)))
        if pairs:
            found.append(Candidate(term("within", data=json.dumps(pairs, ensure_ascii=False)), 1))
    return found


class _FactIndex:
    """The facts of a table's scenes as sorted hashes, to evaluate a test in all cases at once."""

    def __init__(self, table: Columns) -> None:
        self._table = table
        self._scenes = table.scenes()
        number = {scene: at for at, scene in enumerate(self._scenes)}
        self._scene_of = np.array([number[case.scene] for case in table.cases], np.uint64)
        self._tuples: dict[tuple[str, int], Array] = {}
        self._keys: dict[str, Array] = {}

    def of(self, test: Term) -> Array:
        if (keys := self._keys.get(test.data)) is None:
            relation, marks = json.loads(test.data)
            rows = self._rows(relation, len(marks))
            places = [0, *(at for at, mark in enumerate(marks, 1) if mark == GIVEN)]
            keys = self._keys[test.data] = np.unique(_hashed([rows[:, at] for at in places]))
        asked = _hashed([self._scene_of, *map(self._table.positions, test.terms)])
        return np.asarray(keys[np.minimum(keys.searchsorted(asked), len(keys) - 1)] == asked)

    def _rows(self, relation: str, arity: int) -> Array:
        if (relation, arity) not in self._tuples:
            rows = [
                (number, *map(scene.first.__getitem__, names))
                for number, scene in enumerate(self._scenes)
                for names in scene.facts.get(relation, ())
                if len(names) == arity
            ]
            self._tuples[relation, arity] = np.array(rows, np.int64).reshape(-1, arity + 1)
        return self._tuples[relation, arity]


def _hashed(columns: Sequence[Array]) -> Array:
    total = np.zeros(len(columns[0]), np.uint64)
    for at, column in enumerate(columns):
        total += column.astype(np.uint64) * _MIXERS[at % len(_MIXERS)]
    return total


def _proposing(
    table: Columns, roles: Sequence[Candidate], first: int | None = None
) -> Iterator[tuple[Case, dict[str, list[Candidate]], set[str]]]:
    """A sample of each kind of change: the case, each name's roles, and the names that change."""
    kinds: dict[object, list[tuple[int, set[str]]]] = {}
    for index, case in enumerate(table.cases[:first]):
        changing = names_in_changed_facts(case)
        mine = case.me is not None and case.scene.objects[case.me].name in changing
        kinds.setdefault((frozenset(case.new), mine), []).append((index, changing))
    roles = sorted(roles, key=lambda role: role.cost)
    for some in kinds.values():
        for index, changing in some[:: 1 + len(some) * len(kinds) // _PROPOSING_CASES]:
            case = table.cases[index]
            roles_of: dict[str, list[Candidate]] = {}
            for role in roles:
                if (at := table.positions(role.term)[index]) >= 0:
                    roles_of.setdefault(case.scene.objects[at].name, []).append(role)
            yield case, roles_of, changing


def _facts_about(
    scene: Scene, objects: set[str], nullary: bool = False
) -> Iterator[tuple[str, Names]]:
    for relation, tuples in scene.facts.items():
        for names in tuples:
            if not objects.isdisjoint(names) or (nullary and not names):
                yield relation, names


def _options(
    name: str, roles_of: dict[str, list[Candidate]], named: dict[str, Candidate]
) -> list[Candidate | None]:
    """The terms that can stand for a name. None stands for anything."""
    options = [None, *roles_of.get(name, ())[:_MAX_ROLES_PER_OBJECT]]
    if name in named:
        options.append(named[name])
    return options


def _marks(operands: Operands) -> str:
    return "".join([GIVEN if role else ANY for role in operands])


def _candidate(op: str, relation: str, marks: str, operands: Operands, cost: float) -> Candidate:
    roles = [role for role in operands if role]
    data = json.dumps([relation, marks], ensure_ascii=False)
    total = cost + sum(role.cost for role in roles) + WILDCARD_COST * marks.count(ANY)
    return Candidate(term(op, *(role.term for role in roles), data=data), total)


def _is_function(table: Columns, role: Term) -> bool:
    """Whether a `filler` exists in some case, and is nearly always unique where anything fits."""
    unique = (table.positions(role) >= 0).sum()
    relation, marks = pattern(role.data)
    fits = term("holds", *role.terms, data=json.dumps([relation, marks.replace(SOUGHT, ANY)]))
    return bool(unique and unique >= 0.95 * sum(table.column(fits)))
