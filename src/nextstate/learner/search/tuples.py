"""Rules that add tuples to a relation, or remove them. All that apply take effect."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Rule
from nextstate.learner.language.terms import ME, Slot, constant, term
from nextstate.learner.search.beam import MIN_QUALITY, RULE_COST, Clause, grow
from nextstate.learner.search.columns import Array, Columns, is_per_object, pack, unpack
from nextstate.learner.search.conditions import Conditions
from nextstate.learner.search.space import Candidate

MAX_RULES = 12
_TEMPLATES = 24
_TRIED = 6
_NAME = 1.4
"""The price of a particular name."""

Change = tuple[int, tuple[str, ...]]
"""A lesson's place, and a tuple that changed in it."""


class Stage(NamedTuple):
    """Where rules are tried: on each row, or on each thing in it. `tests` are made if needed."""

    table: Columns
    roles: Sequence[Candidate]
    tests: Callable[[], Conditions]


class _Template(NamedTuple):
    """A tuple of roles and names, the change that it is in each case (or -1), and its errors."""

    then: Candidate
    stage: Stage
    changes: Array
    wrong: Array


def tuple_rules(
    slot: Slot, examples: Sequence[Example], stages: Sequence[Stage]
) -> tuple[tuple[Rule, ...], int]:
    """Rules, and how many changes they miss or make wrongly."""
    numbers: dict[Change, int] = {}
    for row, example in enumerate(examples):
        for _, names in sorted(example.case.new.get(slot, ())):
            numbers[row, names] = len(numbers)
    templates = [found for stage in stages for found in _templates(slot, examples, stage, numbers)]
    left = np.append(np.ones(len(numbers), bool), False)
    rules: list[Rule] = []
    errors = 0
    while left.any() and len(rules) < MAX_RULES:
        roots = [
            (Clause((), RULE_COST + each.then.cost, pack(left[each.changes]), each.wrong), each)
            for each in templates
        ]
        roots.sort(key=lambda root: -(left[root[1].changes].sum() ** 2) / root[0].cost)
        best: tuple[Clause, _Template] | None = None
        for root, each in roots[:_TRIED]:
            floor = best[0].quality if best else MIN_QUALITY
            if left[each.changes].sum() ** 2 / root.cost > floor:
                found = grow(root, each.stage.tests() if root.bad.any() else _NO_TESTS, floor)
                best = (found, each) if found else best
        if best is None:
            break
        clause, each = best
        when = tuple(each.stage.tests().build(test) for test in clause.tests)
        rules.append(Rule(when, each.then.term))
        left[each.changes[unpack(clause.good, len(each.changes))]] = False
        errors += int(np.bitwise_count(clause.bad).sum())
    return tuple(rules), errors + int(left.sum())


_NO_TESTS = Conditions(np.empty(0), np.empty(0), np.empty(0), lambda _: ME)


def _templates(
    slot: Slot, examples: Sequence[Example], stage: Stage, numbers: dict[Change, int]
) -> list[_Template]:
    table, rows = stage.table, stage.table.row_of.tolist()
    roles = sorted(stage.roles, key=lambda role: role.cost)
    names = [Candidate(term("name", role.term), role.cost) for role in roles]
    columns = [table.column(name.term) for name in names]
    per_object = any(role.term == ME for role in roles)
    proposed: Counter[tuple[Candidate, ...]] = Counter()
    for index, case in enumerate(table.cases):
        for _, changed in sorted(case.new.get(slot, ())):
            assert isinstance(changed, tuple)
            if per_object and case.scene.objects[case.me or 0].name not in changed:
                continue
            options = [
                [
                    *[n for n, own in zip(names, columns, strict=True) if own[index] == name][:4],
                    Candidate(constant(name), _NAME),
                ]
                for name in changed
            ]
            proposed.update(islice(product(*options), 2000))
    candidates = [
        (
            Candidate(
                term("list", *(part.term for part in parts)), sum(part.cost for part in parts)
            ),
            count,
        )
        for parts, count in proposed.items()
        if not per_object or any(part.term.terms == (ME,) for part in parts)
    ]
    candidates.sort(key=lambda pair: -(pair[1] ** 2) / (RULE_COST + pair[0].cost))
    found = []
    for then, _ in [pair for pair in candidates if is_per_object(pair[0].term) == per_object][
        :_TEMPLATES
    ]:
        made = [tuple(each) if isinstance(each, list) else None for each in table.column(then.term)]
        changes = [numbers.get((row, own), -1) for row, own in zip(rows, made, strict=True)]  # type: ignore[arg-type]
        wrong = [
            own is not None and not examples[row].accepts(slot, (None, own), True)
            for row, own in zip(rows, made, strict=True)
        ]
        found.append(_Template(then, stage, np.array(changes), pack(np.array(wrong))))
    return found
