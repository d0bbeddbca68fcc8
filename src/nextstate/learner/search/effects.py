"""The candidate effects for a law, each with the cases in which it is right."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from nextstate.learner.language.changes import Example
from nextstate.learner.language.terms import (
    ABSENT,
    CREATIONS,
    PLACE,
    Slot,
    Term,
    constant,
    old_value,
    term,
)
from nextstate.learner.search.columns import Array, Columns, most_common
from nextstate.learner.search.space import Candidate, Goal, SearchSpace, Vocabulary

MAX_CONSTANTS = 40


class Effect(NamedTuple):
    """A candidate for the `then` of a rule."""

    term: Term
    cost: float
    right: Array


def effects(
    space: SearchSpace,
    slot: Slot,
    table: Columns,
    examples: Sequence[Example],
    vocabulary: Vocabulary,
) -> tuple[list[Effect], Array]:
    """The distinct candidates, cheapest first, and which cases changed.

    `examples` has the example of each of the table's cases.
    """
    new_values = [case.new.get(slot, {}).get((case.me, case.entry), UNSET) for case in table.cases]
    changed = np.array([new is not UNSET for new in new_values], bool)
    if slot == PLACE:
        found = list(_moves(table, examples, vocabulary.roles, changed))
    else:
        old = old_value(slot)
        old_values = table.column(old) if old else [UNSET] * len(new_values)
        truths = [_true_value(was, new) for was, new in zip(old_values, new_values, strict=True)]
        target = table.codebook.of(truths)
        common = [
            table.codebook.values[code] for code in most_common(target[changed], MAX_CONSTANTS)
        ]
        found = []
        for item in _candidates(
            space, Goal(slot, table, vocabulary, truths, target, changed, common)
        ):
            codes = table.codes(item.term)
            # A rule whose value does not exist changes nothing.
            found.append(
                Effect(item.term, item.cost, (codes == target) | (~changed & (codes == 0)))
            )
    distinct: dict[bytes, Effect] = {}
    for effect in sorted(found, key=lambda effect: effect.cost):
        if (effect.right & changed).any():
            distinct.setdefault(effect.right.tobytes(), effect)
    return list(distinct.values()), changed


def _moves(
    table: Columns, examples: Sequence[Example], roles: Sequence[Candidate], changed: Array
) -> Iterator[Effect]:
    def accepts(index: int, place: int | None) -> bool:
        if place is None:
            return not changed[index]
        return examples[index].accepts(PLACE, (table.cases[index].me, None), place)

    moved = np.flatnonzero(changed).tolist()
    for role in (Candidate(term("nowhere"), 0), *roles):
        places = table.column(role.term)
        if role.term.op != "me" and any(accepts(index, places[index]) for index in moved):
            right = np.array(list(map(accepts, range(len(places)), places)), bool)
            yield Effect(role.term, role.cost, right)


def _true_value(old: object, new: object) -> object:
    if new is not UNSET:
        return new
    return ABSENT if old is UNSET else old


def _candidates(space: SearchSpace, goal: Goal) -> Iterator[Candidate]:
    for value in goal.common:
        is_simple = value is None or value is ABSENT or isinstance(value, bool)
        yield Candidate(constant(value), 0.5 if is_simple or len(goal.common) == 1 else 2)
    # A flag that happens to equal another is better expressed with a condition.
    is_flag = all(isinstance(value, bool) for value in goal.common)
    if not is_flag and goal.slot.kind not in ("tag", *CREATIONS):
        for propose in space.effect_proposers:
            yield from propose(goal)
