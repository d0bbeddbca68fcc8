"""Terms that might give a slot its new value, each with the cases in which it does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET

from nextstate.learn.changes import Lesson
from nextstate.learn.table import Array, Table, as_floats
from nextstate.learn.terms import ABSENT, PLACE, Case, Slot, Term, constant, old_value, term
from nextstate.learn.vocabulary import MAX_PARTS, Priced, Vocabulary

MAX_CONSTANTS = 40
MAX_SUMMANDS = 5


class Effect(NamedTuple):
    """A candidate for the `then` of a rule."""

    term: Term
    price: float
    right: Array


def effects(
    slot: Slot, table: Table, lessons: Sequence[Lesson], words: Vocabulary
) -> tuple[list[Effect], Array]:
    """The candidates, cheapest first, and which cases changed. There is a lesson for each case."""
    news = [case.new.get(slot, {}).get((case.me, case.entry), UNSET) for case in table.cases]
    changed = np.array([new is not UNSET for new in news], bool)
    if slot == PLACE:
        found = list(_moves(table, lessons, words.roles, changed))
    else:
        old = old_value(slot)
        olds = table.column(old) if old else [UNSET] * len(news)
        truths = [
            new if new is not UNSET else ABSENT if was is UNSET else was
            for new, was in zip(news, olds, strict=True)
        ]
        target = table.book.of(truths)
        found = []
        for item in _candidates(slot, table, words, truths, target, changed):
            codes = table.codes(item.term)
            # A rule whose value does not exist changes nothing.
            found.append(Effect(item.term, item.price, (codes == target) | ~changed & (codes == 0)))
    distinct: dict[bytes, Effect] = {}
    for effect in sorted(found, key=lambda effect: effect.price):
        if (effect.right & changed).any():
            distinct.setdefault(effect.right.tobytes(), effect)
    return list(distinct.values()), changed


def _moves(
    table: Table, lessons: Sequence[Lesson], roles: Sequence[Priced], changed: Array
) -> Iterator[Effect]:
    def accepts(index: int, place: int | None) -> bool:
        if place is None:
            return not changed[index]
        return lessons[index].accepts(PLACE, (table.cases[index].me, None), place)

    moved = np.flatnonzero(changed).tolist()
    for role in (Priced(term("nowhere"), 0), *roles):
        places = table.column(role.term)
        if role.term.op != "me" and any(accepts(index, places[index]) for index in moved):
            right = np.array(list(map(accepts, range(len(places)), places)), bool)
            yield Effect(role.term, role.price, right)


def _candidates(
    slot: Slot, table: Table, words: Vocabulary, truths: list[Any], target: Array, changed: Array
) -> Iterator[Priced]:
    news = [table.book.values[code] for code in _commonest(target[changed], MAX_CONSTANTS)]
    for new in news:
        plain = new is None or new is ABSENT or isinstance(new, bool) or len(news) == 1
        yield Priced(constant(new), 0.5 if plain else 2)
    # One flag that happens to equal another is better said with a condition.
    if all(isinstance(new, bool) for new in news) or slot.kind in ("birth", "tag"):
        return
    for value in words.values:
        if (table.codes(value.term) == target)[changed].any() and value.term.op != "count":
            yield value._replace(price=value.price + 1)
    old = old_value(slot)
    if any(isinstance(new, list | tuple) for new in news):
        yield from _lists(table, words.values, truths, changed, old)
    numbers = as_floats(truths)
    if not np.isnan(numbers[changed]).all():
        yield from _arithmetic(table, words.values, numbers, changed, old)
        if slot.kind == "progress" and old:
            yield from _tallies(table, words, numbers, old)


def _commonest(values: Array, count: int) -> list[Any]:
    found = Counter(value for value in values.tolist() if value == value)  # NaN is left out.
    return [value for value, _ in found.most_common(count)]


def _number(value: float) -> Term:
    return constant(int(value) if value == int(value) else value)


def _shifted(value: Term, step: float) -> Term:
    return term("plus" if step > 0 else "minus", value, _number(abs(step)))


def _arithmetic(
    table: Table, values: Sequence[Priced], numbers: Array, changed: Array, old: Term | None
) -> Iterator[Priced]:
    new = numbers[changed]
    others = [
        (value, column)
        for value in values
        if value.term.op != "count"
        and value.term != old
        and not np.isnan(column := table.numbers(value.term)[changed]).all()
    ]
    for value, column in others:
        for total in _commonest((new + column).round(9), 1):
            if len(set(column[np.isclose(new + column, total)].tolist())) > 1:
                yield Priced(term("minus", _number(total), value.term), value.price + 3)
    if old is None:
        return
    was = table.numbers(old)[changed]
    steps = _commonest((new - was).round(9), 6)
    for step in steps:
        yield Priced(_shifted(old, step), 1.5)
        stepped = was + step
        for period in _commonest(abs(stepped - new)[(new - was) * step < 0].round(9), 3):
            if abs(step) == 1 and period > 2:
                yield Priced(term("modulo", _shifted(old, step), _number(period)), 3)
    for value, column in others:
        for op, result in (
            ("plus", was + column),
            ("minus", was - column),
            ("times", was * column),
        ):
            if np.isclose(result, new).any():
                yield Priced(term(op, old, value.term), value.price + 2)
    for factor in _commonest((new[was != 0] / was[was != 0]).round(9), 1):
        yield Priced(term("times", old, _number(factor)), 3.5)

    for size in dict.fromkeys(abs(step) for step in steps[:4]):
        # A limit shows where a step falls short, or where the value comes to rest.
        limits = _commonest(new[abs(new - was) < size - 1e-9], 3)
        limits += [np.nanmax(new), np.nanmin(new)]
        goals = [(Priced(_number(at), 1.5), np.full_like(new, at)) for at in dict.fromkeys(limits)]
        for goal, column in goals + others:
            if np.isclose(was + np.clip(column - was, -size, size), new).any():
                yield Priced(term("towards", old, goal.term, _number(size)), goal.price + 1.5)


def _lists(
    table: Table, values: Sequence[Priced], truths: list[Any], changed: Array, old: Term | None
) -> Iterator[Priced]:
    """Lists put together from values: for each example not yet explained, the likeliest parts."""
    lists = [truth if isinstance(truth, list | tuple) else () for truth in truths]
    parts = [
        table.book.of([whole[index] if index < len(whole) else ABSENT for whole in lists])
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
                for value in (Priced(constant(part), 3), *values)
                if table.codes(value.term)[seed] == parts[index][seed]
            ]
            best, agreeing = max(options, key=lambda option: (option[1].sum(), -option[0].price))
            chosen.append(best)
        pending &= ~agreeing
        whole = term("list", *(part.term for part in chosen))
        yield Priced(whole, 1 + sum(part.price for part in chosen) / len(chosen))
    for value in values if old else ():
        if value.term.op in ("name", "stem", "word", "number") and old:
            yield Priced(term("with", old, value.term), value.price + 1)
            yield Priced(term("without", old, value.term), value.price + 1)


def _tallies(table: Table, words: Vocabulary, scores: Array, old: Term) -> Iterator[Priced]:
    """Scores that count things: a sum of counts, or the old score plus how some counts changed."""
    if len(set(scores.tolist())) < 3:
        return
    flags = [item for item in words.filters if item.price <= 1]
    groups = [*words.filters, *words.groups] + [
        Priced(term("both", left.term, right.term), left.price + right.price)
        for index, left in enumerate(flags)
        for right in flags[:index] + [g for g in words.groups if g.term.op == "contents"]
    ]
    groups.sort(key=lambda group: group.price)
    earlier = Table([Case(case.earlier or case.scene, {}) for case in table.cases])
    now, before = (
        np.stack([_members(source, group.term) for group in groups]) for source in (table, earlier)
    )
    for start, counts in ((None, now), (old, now - before)):
        rest = np.nan_to_num(scores - (table.numbers(start) if start else 0))
        total, price = start or constant(0), 1.0
        for _ in range(MAX_SUMMANDS):
            errors = np.stack([abs(rest - counts), abs(rest + counts)], axis=1).sum(axis=2)
            index, sign = divmod(int(errors.argmin()), 2)
            if errors.min() >= abs(rest).sum():
                break
            rest = rest + counts[index] * (1 if sign else -1)
            count = term("count", groups[index].term)
            part = term("minus", count, term("before", count)) if start else count
            first = total == constant(0) and not sign
            total = part if first else term("minus" if sign else "plus", total, part)
            price += groups[index].price
            yield Priced(total, price)


def _members(table: Table, group: Term) -> Array:
    if group.op == "both":
        masks = table.masks(group.terms[0]) & table.masks(group.terms[1])
    else:
        masks = table.masks(group)
    return np.asarray(np.bitwise_count(masks).sum(axis=1), float)
