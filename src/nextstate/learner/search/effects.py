"""Terms that might give a slot its new value, each with the cases in which it does."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET

from nextstate.learner.language.changes import Example
from nextstate.learner.language.terms import (
    ABSENT,
    BIRTHS,
    PLACE,
    Slot,
    Term,
    constant,
    old_value,
    term,
)
from nextstate.learner.proposers.formulas import arithmetic, most_common, tallies
from nextstate.learner.proposers.vocabulary import MAX_PARTS, Vocabulary
from nextstate.learner.search.columns import Array, Columns, as_floats
from nextstate.learner.search.space import Candidate

MAX_CONSTANTS = 40


class Effect(NamedTuple):
    """A candidate for the `then` of a rule."""

    term: Term
    cost: float
    right: Array


def effects(
    slot: Slot,
    table: Columns,
    examples: Sequence[Example],
    words: Vocabulary,
    of_steps: bool = False,
) -> tuple[list[Effect], Array]:
    """The candidates, cheapest first, and which cases changed. There is a lesson for each case."""
    news = [case.new.get(slot, {}).get((case.me, case.entry), UNSET) for case in table.cases]
    changed = np.array([new is not UNSET for new in news], bool)
    if slot == PLACE:
        found = list(_moves(table, examples, words.roles, changed))
    else:
        old = old_value(slot)
        olds = table.column(old) if old else [UNSET] * len(news)
        truths = [
            new if new is not UNSET else ABSENT if was is UNSET else was
            for new, was in zip(news, olds, strict=True)
        ]
        target = table.codebook.of(truths)
        found = []
        for item in _candidates(slot, table, words, truths, target, changed, of_steps):
            codes = table.codes(item.term)
            # A rule whose value does not exist changes nothing.
            found.append(Effect(item.term, item.cost, (codes == target) | ~changed & (codes == 0)))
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


def _candidates(
    slot: Slot,
    table: Columns,
    words: Vocabulary,
    truths: list[Any],
    target: Array,
    changed: Array,
    of_steps: bool,
) -> Iterator[Candidate]:
    news = [table.codebook.values[code] for code in most_common(target[changed], MAX_CONSTANTS)]
    for new in news:
        plain = new is None or new is ABSENT or isinstance(new, bool) or len(news) == 1
        yield Candidate(constant(new), 0.5 if plain else 2)
    # One flag that happens to equal another is better said with a condition.
    if all(isinstance(new, bool) for new in news) or slot.kind in ("tag", *BIRTHS):
        return
    for value in words.values:
        # Any number that is 0 or 1 would pass for a score; a copy must be seen to vary.
        copied = set(target[changed & (table.codes(value.term) == target)].tolist())
        if len(copied) > 2 * (slot.kind == "progress") and value.term.op != "count":
            yield value._replace(cost=value.cost + 1)
    old = old_value(slot)
    if any(isinstance(new, list | tuple) for new in news):
        yield from _lists(table, words.values, truths, changed, old)
    numbers = as_floats(truths)
    if slot.kind == "progress" and of_steps:  # A reward starts from nothing at each step.
        yield from arithmetic(table, words.values, numbers, changed, None)
    elif slot.kind == "progress" and old:
        yield from arithmetic(table, [], numbers, changed, old)
        yield from tallies(table, words, numbers, old)
    elif not np.isnan(numbers[changed]).all():
        yield from arithmetic(table, words.values, numbers, changed, old)
    if len(news) > 2 and all(isinstance(new, str) for new in news):
        for mark in (mark for mark in " _-/:" if any(mark in new for new in news)):
            yield from _phrases(table, words.values, truths, changed, mark)


def _phrases(
    table: Columns, values: Sequence[Candidate], truths: list[Any], changed: Array, mark: str
) -> Iterator[Candidate]:
    """Texts of two parts, split at their last `mark`, each of which is a value."""
    splits = [truth.rpartition(mark) if isinstance(truth, str) else "   " for truth in truths]
    halves = []
    for side in (0, 2):
        half = table.codebook.of([split[side] for split in splits])
        hits = [((table.codes(value.term) == half)[changed].sum(), value) for value in values]
        hits.sort(key=lambda hit: (-hit[0], hit[1].cost))
        halves.append([value for count, value in hits[:2] if count])
    for left, right in product(*halves):
        yield Candidate(term("joined", left.term, right.term, data=mark), left.cost + right.cost)


def _lists(
    table: Columns, values: Sequence[Candidate], truths: list[Any], changed: Array, old: Term | None
) -> Iterator[Candidate]:
    """Lists put together from values: for each example not yet explained, the likeliest parts."""
    lists = [truth if isinstance(truth, list | tuple) else () for truth in truths]
    parts = [
        table.codebook.of([whole[index] if index < len(whole) else ABSENT for whole in lists])
        for index in range(MAX_PARTS)
    ]
    lengths = np.array(list(map(len, lists)))
    values = [value for value in values if value.term.op != "count"]
    pending = changed & (lengths > 0) & (lengths <= MAX_PARTS)
    for _ in range(8):
        if not pending.any():
            break
        seed = int(np.argmax(pending))
        agreeing, chosen = pending & (lengths == lengths[seed]), []
        for index, part in enumerate(lists[seed]):
            options = [
                (value, agreeing & (table.codes(value.term) == parts[index]))
                for value in (Candidate(constant(part), 3), *values)
                if table.codes(value.term)[seed] == parts[index][seed]
            ]
            best, agreeing = max(options, key=lambda option: (option[1].sum(), -option[0].cost))
            chosen.append(best)
        pending &= ~agreeing
        whole = term("list", *(part.term for part in chosen))
        yield Candidate(whole, 1 + sum(part.cost for part in chosen) / len(chosen))
    for value in values if old else ():
        if value.term.op in ("name", "stem", "word", "number", "field") and old:
            yield Candidate(term("with", old, value.term), value.cost + 1)
            yield Candidate(term("without", old, value.term), value.cost + 1)
            yield Candidate(term("without one", old, value.term), value.cost + 1.2)
