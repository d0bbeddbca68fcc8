"""Rules that add tuples to a relation or remove them. All that apply take effect."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from nextstate.learner.arrays import Array, count_bits, pack, unpack
from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Rule
from nextstate.learner.language.terms import ME, Slot, constant, term
from nextstate.learner.search.beam import RULE_COST, Clause, best_clause
from nextstate.learner.search.candidates import Conditions
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.space import Candidate

MAX_RULES = 12
_MAX_TEMPLATES = 24
_TEMPLATES_TRIED = 6
_NAME_COST = 1.4

Change = tuple[int, tuple[str, ...]]
"""An example's index, and a tuple that changed in it."""


class Scope(NamedTuple):
    """Where rules are applied: to each example, or to each of its objects. `tests` is lazy."""

    table: Columns
    roles: Sequence[Candidate]
    tests: Callable[[], Conditions]


class _Template(NamedTuple):
    """A tuple of roles and names, the change that it gives in each case (or -1), and its errors."""

    then: Candidate
    scope: Scope
    changes: Array
    wrong: Array


def tuple_rules(
    slot: Slot, examples: Sequence[Example], scopes: Sequence[Scope]
) -> tuple[tuple[Rule, ...], int]:
    """Rules, and how many changes they miss or make wrongly."""
    numbers: dict[Change, int] = {}
    for row, example in enumerate(examples):
        for _, names in sorted(example.case.new.get(slot, ())):
            numbers[row, names] = len(numbers)
    templates = [found for scope in scopes for found in _templates(slot, examples, scope, numbers)]
    # The extra last entry is for the index -1, which stands for no change.
    unexplained = np.append(np.ones(len(numbers), bool), False)
    rules: list[Rule] = []
    errors = 0
    while unexplained.any() and len(rules) < MAX_RULES:
        roots = [
            Clause((), RULE_COST + t.then.cost, pack(unexplained[t.changes]), t.wrong)
            for t in templates
        ]
        best = best_clause(roots, lambda at: templates[at].scope.tests(), _TEMPLATES_TRIED)
        if best is None:
            break
        clause, template = best[0], templates[best[1]]
        when = tuple(template.scope.tests().build(test) for test in clause.tests)
        rules.append(Rule(when, template.then.term))
        unexplained[template.changes[unpack(clause.good, len(template.changes))]] = False
        errors += count_bits(clause.bad)
    return tuple(rules), errors + int(unexplained.sum())


def _templates(
    slot: Slot, examples: Sequence[Example], scope: Scope, numbers: dict[Change, int]
) -> list[_Template]:
    table, rows = scope.table, scope.table.row_of.tolist()
    roles = sorted(scope.roles, key=lambda role: role.cost)
    names = [Candidate(term("name", role.term), role.cost) for role in roles]
    columns = [table.column(name.term) for name in names]
    per_object = any(role.term == ME for role in roles)
    proposed: Counter[tuple[Candidate, ...]] = Counter()
    for index, case in enumerate(table.cases):
        for _, changed in sorted(case.new.get(slot, ())):
            assert isinstance(changed, tuple)
            if per_object and case.scene.objects[case.me or 0].name not in changed:
                continue
            options = []
            for name in changed:
                known = [n for n, own in zip(names, columns, strict=True) if own[index] == name]
                options.append([*known[:4], Candidate(constant(name), _NAME_COST)])
            proposed.update(islice(product(*options), 2000))
    candidates = []
    for parts, count in proposed.items():
        if not per_object or any(part.term.terms == (ME,) for part in parts):
            whole = term("list", *(part.term for part in parts))
            candidates.append((Candidate(whole, sum(part.cost for part in parts)), count))
    candidates.sort(key=lambda pair: -(pair[1] ** 2) / (RULE_COST + pair[0].cost))
    found = []
    for then, _ in candidates[:_MAX_TEMPLATES]:
        changes, wrong = np.full(len(rows), -1), np.zeros(len(rows), bool)
        for at, (row, value) in enumerate(zip(rows, table.column(then.term), strict=True)):
            if isinstance(value, list):
                changes[at] = numbers.get((row, tuple(value)), -1)
                wrong[at] = not examples[row].accepts(slot, (None, tuple(value)), True)
        found.append(_Template(then, scope, changes, pack(wrong)))
    return found
