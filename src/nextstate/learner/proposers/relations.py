"""Among facts: the things that a state determines, and the facts about things that can be tested.

Both are proposed by the facts of a few cases, and then read in all.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from nextstate.learner.language.relations import ANY, GIVEN, SOUGHT
from nextstate.learner.language.scene import Names, Scene
from nextstate.learner.language.terms import Case, Term, names_in_changed_facts, term
from nextstate.learner.search.columns import Array, Columns, is_per_object
from nextstate.learner.search.space import Candidate

MAX_DETERMINED = 30
MAX_LITERALS = 2500
CONSTANT, FILLER, WILDCARD = 1.5, 1.5, 0.7
"""Prices: of a particular thing, of a step from one thing to another, and of `anything`."""

_PROPOSING = 60
_ROLES_A_THING = 4
_DEAREST = 9.0
_MIXERS = np.random.default_rng(0).integers(2**62, size=64, dtype=np.uint64) * 2 + 1

Operands = tuple[Candidate | None, ...]


def constants(cases: Sequence[Case], share: float) -> dict[str, Candidate]:
    """The things that a share of all casts have, and so may be spoken of by name."""
    casts = {id(case.scene.objects): case.scene.first for case in cases}.values()
    counts = Counter(name for names in casts for name in names)
    common = (name for name, count in counts.items() if count >= share * len(casts))
    return {name: Candidate(term("thing", data=name), CONSTANT) for name in common}


def determined(
    table: Columns, known: list[Candidate], depth: int, per_object: bool = False
) -> list[Candidate]:
    """Roles such as the room that the player is in, and at depth 2 the room to the north of that.

    Those come first that stand for a thing whose facts change.
    """
    named, found = constants(table.cases, 0.9), list[Candidate]()
    seen = {table.positions(role.term).tobytes() for role in known}
    for level in range(depth):
        proposed: Counter[tuple[str, str, Operands]] = Counter()
        for case, meanings, changing in _proposing(table, known + found):
            for relation, names in _facts_about(case.scene, {*meanings, *(() if level else named)}):
                for at in range(len(names) * (1 < len(names) < 5)):
                    others = [_options(name, meanings, named) for name in names]
                    others[at] = [None]
                    for operands in product(*others):
                        marks = _marks(operands)
                        key = relation, f"{marks[:at]}{SOUGHT}{marks[at + 1 :]}", operands
                        proposed[key] += 1 + 4 * (
                            names[at] in changing and names[at] not in meanings
                        )
        roles = [
            (_candidate("filler", *key, FILLER), count)
            for key, count in proposed.items()
            if GIVEN in key[1]
        ]
        roles.sort(key=lambda pair: (-pair[1] / pair[0].cost ** 2, str(pair[0].term)))
        level_roles = []
        for role, _ in [r for r in roles if is_per_object(r[0].term) == per_object][
            : 4 * MAX_DETERMINED
        ]:
            column = table.positions(role.term)
            if (column >= 0).any() and _functional(table, role.term, column):
                level_roles.append(role)
        for role in sorted(level_roles[: 2 * MAX_DETERMINED], key=lambda role: role.cost):
            if (key_ := table.positions(role.term).tobytes()) not in seen:
                seen.add(key_)
                found.append(role)
        ranks = {role: rank for rank, role in enumerate(level_roles)}
        found = sorted(found, key=lambda role: ranks.get(role, -1))[
            : (level + 1) * MAX_DETERMINED // 2
        ]
    return found


def literals(
    table: Columns, roles: list[Candidate], per_object: bool = False, proposing: int | None = None
) -> tuple[list[Candidate], Array]:
    """Tests of whether a fact holds, with their truth in each case.

    `proposing` is how many of the first cases may propose them.
    """
    named = constants(table.cases, 0.3)
    proposed: Counter[tuple[str, str, Operands]] = Counter()
    for case, meanings, _ in _proposing(table, roles, proposing):
        own = [case.scene.objects[case.me].name] if per_object and case.me is not None else meanings
        for relation, names in _facts_about(case.scene, set(own), bare=not per_object):
            wide = len(names) > 3
            for operands in product(*(_options(n, meanings, {} if wide else named) for n in names)):
                used = [role for role in operands if role]
                spoken = not names or any(role.term.op != "thing" for role in used)
                if (spoken or len(used) == len(names)) and not (
                    wide and 2 < len(used) < len(names)
                ):
                    proposed[relation, _marks(operands), operands] += 1
    tests = [(_candidate("holds", *key, 1), count) for key, count in proposed.items()]
    tests = [t for t in tests if t[0].cost <= _DEAREST and is_per_object(t[0].term) == per_object]
    tests.sort(key=lambda pair: (-(pair[1] ** 0.5) / pair[0].cost ** 2, str(pair[0].term)))
    kept = [test for test, _ in tests[:MAX_LITERALS]]
    truths = _Relations(table)
    return kept, np.array([truths.of(test.term) for test in kept], bool).reshape(
        -1, len(table.cases)
    )


def inclusions(cases: Sequence[Case]) -> list[Candidate]:
    """Tests that one relation lies within another, as what is wanted does within what is so.

    For each change of the progress there is one test, of all that is so wherever it happens.
    """
    scenes = [case.scene for case in cases]
    steady = {relation for scene in scenes for relation in scene.facts}
    for case in cases:
        before = case.earlier or case.scene
        steady -= {key for key in steady if before.facts.get(key) != case.scene.facts.get(key)}
    found = []
    for slot in dict.fromkeys(slot for case in cases for slot in case.new):
        met = [case.scene.facts for case in cases if slot in case.new]
        pairs = []
        for part in sorted(steady):
            having = [facts for facts in met if facts.get(part)]
            wholes = [w for w in sorted(having[0]) if w != part] if having else []
            wholes = [w for w in wholes if all(f[part] <= f.get(w, set()) for f in having)]
            failures = {
                whole: sum(
                    not s.facts.get(part, set()) <= s.facts.get(whole, set()) for s in scenes
                )
                for whole in wholes
            }
            if any(failures.values()):
                pairs.append((part, max(failures, key=failures.__getitem__)))
        found += [Candidate(term("within", data=json.dumps(pairs, ensure_ascii=False)), 1)] * bool(
            pairs
        )
    return found


class _Relations:
    """The facts of a table's scenes as sorted hashes, to read a test in all cases at once."""

    def __init__(self, table: Columns) -> None:
        self._table = table
        scenes = {id(case.scene): case.scene for case in table.cases}
        number = {key: at for at, key in enumerate(scenes)}
        self._scenes = list(scenes.values())
        self._scene_of = np.array([number[id(case.scene)] for case in table.cases], np.uint64)
        self._tuples: dict[tuple[str, int], Array] = {}
        self._keys: dict[str, Array] = {}

    def of(self, test: Term) -> Array:
        if (keys := self._keys.get(test.data)) is None:
            relation, marks = json.loads(test.data)
            rows = self._rows(relation, len(marks))
            places = [0, *(at for at, mark in enumerate(marks, 1) if mark == GIVEN)]
            keys = self._keys[test.data] = np.unique(_mixed([rows[:, at] for at in places]))
        asked = _mixed([self._scene_of, *map(self._table.positions, test.terms)])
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


def _mixed(columns: Sequence[Array]) -> Array:
    total = np.zeros(len(columns[0]), np.uint64)
    for at, column in enumerate(columns):
        total += column.astype(np.uint64) * _MIXERS[at % len(_MIXERS)]
    return total


def _proposing(
    table: Columns, roles: Sequence[Candidate], first: int | None = None
) -> Iterator[tuple[Case, dict[str, list[Candidate]], set[str]]]:
    """Cases of each kind of change in turn, with each thing's roles and the things that change."""
    kinds: dict[object, list[tuple[int, set[str]]]] = {}
    for index, case in enumerate(table.cases[:first]):
        changing = names_in_changed_facts(case)
        mine = case.me is not None and case.scene.objects[case.me].name in changing
        kinds.setdefault((frozenset(case.new), mine), []).append((index, changing))
    roles = sorted(roles, key=lambda role: role.cost)
    for some in kinds.values():
        for index, changing in some[:: 1 + len(some) * len(kinds) // _PROPOSING]:
            case, meanings = table.cases[index], dict[str, list[Candidate]]()
            for role in roles:
                if (at := table.positions(role.term)[index]) >= 0:
                    meanings.setdefault(case.scene.objects[at].name, []).append(role)
            yield case, meanings, changing


def _facts_about(scene: Scene, things: set[str], bare: bool = False) -> Iterator[tuple[str, Names]]:
    for relation, tuples in scene.facts.items():
        for names in tuples:
            if not things.isdisjoint(names) or (bare and not names):
                yield relation, names


def _options(
    name: str, meanings: dict[str, list[Candidate]], named: dict[str, Candidate]
) -> list[Candidate | None]:
    return [None, *meanings.get(name, ())[:_ROLES_A_THING], *filter(None, [named.get(name)])]


def _marks(operands: Operands) -> str:
    return "".join([GIVEN if role else ANY for role in operands])


def _candidate(op: str, relation: str, marks: str, operands: Operands, cost: float) -> Candidate:
    roles = [role for role in operands if role]
    data = json.dumps([relation, marks], ensure_ascii=False)
    total = cost + sum(role.cost for role in roles) + WILDCARD * marks.count(ANY)
    return Candidate(term(op, *(role.term for role in roles), data=data), total)


def _functional(table: Columns, role: Term, column: Array) -> bool:
    """Whether it seldom fails for there being several things that fit."""
    relation, marks = json.loads(role.data)
    some = term("holds", *role.terms, data=json.dumps([relation, marks.replace(SOUGHT, ANY)]))
    return bool((column >= 0).sum() >= 0.95 * sum(table.column(some)))
