"""Proposers of values, texts, lists and numbers, from fixed templates: see `EffectProposer`."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from nextstate.learner.arrays import Array, as_floats
from nextstate.learner.language.meanings import is_list
from nextstate.learner.language.terms import (
    ABSENT,
    Case,
    Term,
    constant,
    number,
    old_value,
    shifted,
    term,
)
from nextstate.learner.proposers.vocabulary import MAX_PARTS
from nextstate.learner.search.columns import Columns, most_common
from nextstate.learner.search.space import Candidate, Goal, Vocabulary

_SEPARATORS = " _-/:"
_MAX_LISTS = 8
MAX_APPROACHES = 40
MAX_SUMMANDS = 5
MAX_DENOMINATOR_PARTS = 30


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
        if value.term.op in ("name", "stem", "word", "number"):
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


def formulas(goal: Goal) -> Iterator[Candidate]:
    """Arithmetic for a number in the state."""
    numbers = as_floats(goal.truths)
    if goal.slot.kind != "progress" and not np.isnan(numbers[goal.changed]).all():
        old = old_value(goal.slot)
        yield from _arithmetic(goal.table, goal.vocabulary.values, numbers, goal.changed, old)


def rewards(goal: Goal) -> Iterator[Candidate]:
    """Arithmetic for a reward, which has no old value."""
    numbers = as_floats(goal.truths)
    return _arithmetic(goal.table, goal.vocabulary.values, numbers, goal.changed, None)


def running_scores(goal: Goal) -> Iterator[Candidate]:
    """Steps of a score that carries over, and counts of objects that it may equal."""
    if goal.slot.kind == "progress":
        numbers, old = as_floats(goal.truths), term("progress", data=goal.slot.key)
        yield from _arithmetic(goal.table, [], numbers, goal.changed, old)
        yield from _counts(goal.table, goal.vocabulary, numbers, old)


def _arithmetic(
    table: Columns, values: Sequence[Candidate], numbers: Array, changed: Array, old: Term | None
) -> Iterator[Candidate]:
    """Formulas over a number's old value, constants and one other value."""
    new = numbers[changed]
    others = [
        (value, column)
        for value in values
        if value.term.op not in ("count", "plus", "minus")
        and value.term != old
        and not np.isnan(column := table.numbers(value.term)[changed]).all()
    ]
    for value, column in others:
        for total in most_common((new + column).round(9), 1):
            if len(set(column[np.isclose(new + column, total)].tolist())) > 1:
                yield Candidate(term("minus", number(total), value.term), value.cost + 3)
    if old is None:
        return
    was = table.numbers(old)[changed]
    steps = most_common((new - was).round(9), 6)
    for step in steps:
        yield Candidate(shifted(old, step), 1.5)
        stepped = was + step
        for period in most_common(abs(stepped - new)[(new - was) * step < 0].round(9), 3):
            if abs(step) == 1 and period > 2:
                yield Candidate(term("modulo", shifted(old, step), number(period)), 3)
    for value, column in others:
        for op, result in (
            ("plus", was + column),
            ("minus", was - column),
            ("times", was * column),
            ("over", was / np.where(column, column, np.nan)),
        ):
            if np.isclose(result, new).any():
                yield Candidate(term(op, old, value.term), value.cost + 2)
    for factor in most_common((new[was != 0] / was[was != 0]).round(9), 1):
        yield Candidate(term("times", old, number(factor)), 3.5)

    yield from _approaches(old, was, new, steps, others)


def _approaches(
    old: Term, was: Array, new: Array, steps: list[float], others: list[tuple[Candidate, Array]]
) -> Iterator[Candidate]:
    """Steps towards a limit that stop there. The step and the limit are constants or values."""

    def fixed(numbers: list[float]) -> list[tuple[Candidate, Array]]:
        return [(Candidate(number(n), 1.5), np.full_like(new, n)) for n in dict.fromkeys(numbers)]

    moved = abs(new - was)
    sizes = fixed([abs(step) for step in steps[:4]])
    sizes += [other for other in others if np.isclose(other[1], moved).mean() > 0.1]
    found = []
    for size, by in sizes:
        # A limit shows where a step falls short, or where the value comes to rest.
        limits = [*most_common(new[moved < by - 1e-9], 3), np.nanmax(new), np.nanmin(new)]
        goals = fixed(limits) + others
        results = was + np.clip(np.stack([column for _, column in goals]) - was, -by, by)
        for (goal, _), hits in zip(goals, np.isclose(results, new).sum(axis=1), strict=True):
            cost = (goal.cost + size.cost) / 2 + 1.5
            found.append((-hits, cost, term("towards", old, goal.term, size.term)))
    found.sort(key=lambda entry: entry[:2])
    yield from (Candidate(way, cost) for rank, cost, way in found[:MAX_APPROACHES] if rank < 0)


def _counts(
    table: Columns, vocabulary: Vocabulary, scores: Array, old: Term
) -> Iterator[Candidate]:
    """Scores that count objects: sums of counts, changes of those, or their share of a total."""
    if len(set(scores.tolist())) < 3:
        return
    flags = [item for item in vocabulary.filters if item.cost <= 1]
    flags += [group for group in vocabulary.groups if group.term.op == "links"]
    groups = [*vocabulary.filters, *vocabulary.groups] + [
        Candidate(term("both", left.term, right.term), left.cost + right.cost)
        for index, left in enumerate(flags)
        for right in flags[:index] + [g for g in vocabulary.groups if g.term.op == "contents"]
    ]
    counts = [Candidate(term("count", group.term), group.cost) for group in groups]
    counts += [value for value in vocabulary.values if value.term.op in ("met", "wanted")]
    counts = [c for c in counts if all(part.op != "argument" for part in c.term.walk())]
    counts.sort(key=lambda count: count.cost)
    earlier = Columns([Case(case.earlier or case.scene, {}) for case in table.cases])
    now, before = (np.stack([_count(at, c.term) for c in counts]) for at in (table, earlier))
    scores = np.nan_to_num(scores)
    yield from _greedy_sums(scores, counts, now, None)
    changes = [c._replace(term=term("minus", c.term, term("before", c.term))) for c in counts]
    yield from _greedy_sums(scores - np.nan_to_num(table.numbers(old)), changes, now - before, old)
    if (scores % 1).any():
        digits = next((n for n in range(1, 6) if np.allclose(scores, scores.round(n))), 9)
        static = {row.tobytes(): at for at, row in reversed(list(enumerate(now)))}.values()
        parts = [(counts[at], now[at]) for at in static if (now[at] == before[at]).all()]
        denominator, sizes = _denominator(scores, parts[-MAX_DENOMINATOR_PARTS:], digits)
        for part in _greedy_sums((scores * sizes).round(), counts, now, None):
            share = term("over", part.term, denominator)
            yield Candidate(term("rounded", share, constant(digits)), part.cost)


def _greedy_sums(
    goal: Array, parts: list[Candidate], rows: Array, start: Term | None
) -> Iterator[Candidate]:
    """Signed sums of more and more parts. Each step adds the part that comes closest."""
    signed = np.stack([rows, -rows], axis=1).reshape(-1, rows.shape[1])

    def extended(chosen: list[int]) -> tuple[float, list[int]]:
        rest = goal - signed[chosen].sum(axis=0)
        errors = abs(rest - signed).sum(axis=1)
        if len(chosen) == MAX_SUMMANDS or errors.min() >= abs(rest).sum():
            return abs(rest).sum(), chosen
        return extended([*chosen, int(errors.argmin())])

    # The closest first part is often a look-alike, so several are tried.
    distinct = np.sort(np.unique(signed, axis=0, return_index=True)[1])
    firsts = distinct[np.argsort(abs(goal - signed[distinct]).sum(axis=1), kind="stable")[:20]]
    _, best = min((extended([at]) for at in firsts.tolist()), key=lambda s: (s[0], len(s[1])))
    total = start
    cost = 1.0
    for at in best:
        index, negative = divmod(at, 2)
        if total is None and not negative:
            total = parts[index].term
        else:
            total = term("minus" if negative else "plus", total or constant(0), parts[index].term)
        cost += parts[index].cost
        yield Candidate(total, cost)


def _denominator(
    scores: Array, parts: list[tuple[Candidate, Array]], digits: int
) -> tuple[Term, Array]:
    """The simplest total of which the scores are shares: a constant, or a sum of static counts."""
    options = [(constant(size), np.full_like(scores, size)) for size in range(2, 31)]
    sums = [(part.term, row) for part, row in parts]
    sums += [(term("plus", a, b), x + y) for (a, x), (b, y) in combinations(sums, 2)]
    options += [*sums, *((shifted(total, 1), row + 1) for total, row in sums)]

    def fit(option: tuple[Term, Array]) -> tuple[int, float]:
        sizes = np.maximum(option[1], 1)
        shares = (scores * sizes).round() / sizes
        return int((abs(shares - scores) <= 0.501 * 10.0**-digits).sum()), -sizes.sum()

    return max(options, key=fit)


def _count(table: Columns, count: Term) -> Array:
    if count.op != "count":
        return table.numbers(count)
    group = count.terms[0]
    if group.op == "both":
        masks = table.masks(group.terms[0]) & table.masks(group.terms[1])
    else:
        masks = table.masks(group)
    return np.asarray(np.bitwise_count(masks).sum(axis=1), float)
