"""Rules that add tuples to a relation, or remove them. All that apply take effect."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from nextstate.learner.language.changes import Lesson
from nextstate.learner.language.laws import Rule
from nextstate.learner.language.terms import ME, Slot, constant, term
from nextstate.learner.search.beam import LEAST_WORTH, RULE_PRICE, Clause, grow
from nextstate.learner.search.columns import Array, Columns, is_personal, pack, unpack
from nextstate.learner.search.conditions import Conditions
from nextstate.learner.search.prices import Priced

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
    roles: Sequence[Priced]
    tests: Callable[[], Conditions]


class _Template(NamedTuple):
    """A tuple of roles and names, the change that it is in each case (or -1), and its errors."""

    then: Priced
    stage: Stage
    changes: Array
    wrong: Array


def tuple_rules(
    slot: Slot, lessons: Sequence[Lesson], stages: Sequence[Stage]
) -> tuple[tuple[Rule, ...], int]:
    """Rules, and how many changes they miss or make wrongly."""
    numbers: dict[Change, int] = {}
    for row, lesson in enumerate(lessons):
        for _, names in sorted(lesson.case.new.get(slot, ())):
            numbers[row, names] = len(numbers)
    templates = [found for stage in stages for found in _templates(slot, lessons, stage, numbers)]
    left = np.append(np.ones(len(numbers), bool), False)
    rules: list[Rule] = []
    errors = 0
    while left.any() and len(rules) < MAX_RULES:
        roots = [
            (Clause((), RULE_PRICE + each.then.price, pack(left[each.changes]), each.wrong), each)
            for each in templates
        ]
        roots.sort(key=lambda root: -(left[root[1].changes].sum() ** 2) / root[0].price)
        best: tuple[Clause, _Template] | None = None
        for root, each in roots[:_TRIED]:
            floor = best[0].worth if best else LEAST_WORTH
            if left[each.changes].sum() ** 2 / root.price > floor:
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
    slot: Slot, lessons: Sequence[Lesson], stage: Stage, numbers: dict[Change, int]
) -> list[_Template]:
    table, rows = stage.table, stage.table.row_of.tolist()
    roles = sorted(stage.roles, key=lambda role: role.price)
    names = [Priced(term("name", role.term), role.price) for role in roles]
    columns = [table.column(name.term) for name in names]
    personal = any(role.term == ME for role in roles)
    proposed: Counter[tuple[Priced, ...]] = Counter()
    for index, case in enumerate(table.cases):
        for _, changed in sorted(case.new.get(slot, ())):
            assert isinstance(changed, tuple)
            if personal and case.scene.objects[case.me or 0].name not in changed:
                continue
            options = [
                [
                    *[n for n, own in zip(names, columns, strict=True) if own[index] == name][:4],
                    Priced(constant(name), _NAME),
                ]
                for name in changed
            ]
            proposed.update(islice(product(*options), 2000))
    priced = [
        (
            Priced(term("list", *(part.term for part in parts)), sum(part.price for part in parts)),
            count,
        )
        for parts, count in proposed.items()
        if not personal or any(part.term.terms == (ME,) for part in parts)
    ]
    priced.sort(key=lambda pair: -(pair[1] ** 2) / (RULE_PRICE + pair[0].price))
    found = []
    for then, _ in [pair for pair in priced if is_personal(pair[0].term) == personal][:_TEMPLATES]:
        made = [tuple(each) if isinstance(each, list) else None for each in table.column(then.term)]
        changes = [numbers.get((row, own), -1) for row, own in zip(rows, made, strict=True)]  # type: ignore[arg-type]
        wrong = [
            own is not None and not lessons[row].accepts(slot, (None, own), True)
            for row, own in zip(rows, made, strict=True)
        ]
        found.append(_Template(then, stage, np.array(changes), pack(np.array(wrong))))
    return found
