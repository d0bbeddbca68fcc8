"""Proposers of values, texts and lists: see `EffectProposer`. Numbers are in `formulas`."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from nextstate.learner.language.meanings import is_list
from nextstate.learner.language.terms import ABSENT, constant, old_value, term
from nextstate.learner.proposers.vocabulary import MAX_PARTS
from nextstate.learner.search.space import Candidate, Goal

_SEPARATORS = " _-/:"
_MAX_LISTS = 8


def copies(goal: Goal) -> Iterator[Candidate]:
    """A value of the vocabulary, as it is."""
    # Any number that is 0 or 1 would pass for a score, so there a copy must be seen to vary.
    min_values = 3 if goal.slot.kind == "progress" else 1
    for value in goal.vocabulary.values:
        copied = goal.codes[goal.changed & (goal.table.codes(value.term) == goal.codes)]
        if len(set(copied.tolist())) >= min_values and value.term.op != "count":
            yield value.costlier(1)


def joined_texts(goal: Goal) -> Iterator[Candidate]:
    """Two values with a separator between them."""
    texts = [value for value in goal.common if isinstance(value, str)]
    if len(texts) <= 2 or len(texts) < len(goal.common):
        return
    for mark in _SEPARATORS:
        if any(mark in text for text in texts):
            splits = [t.rpartition(mark) if isinstance(t, str) else "   " for t in goal.truths]
            lefts = _best_matches(goal, [split[0] for split in splits])
            rights = _best_matches(goal, [split[2] for split in splits])
            for left, right in product(lefts, rights):
                joined = term("joined", left.term, right.term, data=mark)
                yield Candidate(joined, left.cost + right.cost)


def new_lists(goal: Goal) -> Iterator[Candidate]:
    """A short list of values. Each is built to match a case that the earlier ones do not."""
    if not any(map(is_list, goal.common)):
        return
    table = goal.table
    lists = [truth if is_list(truth) else () for truth in goal.truths]
    columns = [
        table.codebook.of([whole[index] if index < len(whole) else ABSENT for whole in lists])
        for index in range(MAX_PARTS)
    ]
    lengths = np.array(list(map(len, lists)))
    values = [value for value in goal.vocabulary.values if value.term.op != "count"]
    pending = goal.changed & (lengths > 0) & (lengths <= MAX_PARTS)
    for _ in range(_MAX_LISTS):
        if not pending.any():
            break
        seed = int(np.argmax(pending))
        agreeing = pending & (lengths == lengths[seed])
        chosen = []
        for part, column in zip(lists[seed], columns, strict=False):
            options = [
                (value, agreeing & (table.codes(value.term) == column))
                for value in (Candidate(constant(part), 3), *values)
                if table.codes(value.term)[seed] == column[seed]
            ]
            best, agreeing = max(options, key=lambda option: (option[1].sum(), -option[0].cost))
            chosen.append(best)
        pending &= ~agreeing
        whole = term("list", *(part.term for part in chosen))
        yield Candidate(whole, 1 + sum(part.cost for part in chosen) / len(chosen))


def list_edits(goal: Goal) -> Iterator[Candidate]:
    """The old list, with a value appended or removed."""
    old = old_value(goal.slot)
    if old is None or not any(map(is_list, goal.common)):
        return
    for value in goal.vocabulary.values:
        if value.term.op in ("name", "stem", "word", "number", "field"):
            yield Candidate(term("with", old, value.term), value.cost + 1)
            yield Candidate(term("without", old, value.term), value.cost + 1)
            yield Candidate(term("without one", old, value.term), value.cost + 1.2)


def _best_matches(goal: Goal, column: list[str]) -> list[Candidate]:
    """The two values that equal a column in the most changed cases."""
    codes = goal.table.codebook.of(column)
    hits = [
        ((goal.table.codes(value.term) == codes)[goal.changed].sum(), value)
        for value in goal.vocabulary.values
    ]
    hits.sort(key=lambda hit: (-hit[0], hit[1].cost))
    return [value for count, value in hits[:2] if count]
