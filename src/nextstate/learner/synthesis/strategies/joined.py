"""A text as a column that is written out, or as the items of a list one after another."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.operators import as_json, get, size
from nextstate.learner.synthesis.strategies.templates import LONGEST_TEXT, filled
from nextstate.learner.synthesis.table import Column, Table, Target
from nextstate.learner.synthesis.values import spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver


def joined(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    table = solver.table
    rows = spread((row for row, text in target.items() if 0 < len(text) <= LONGEST_TEXT), 30)
    if not rows:
        return
    yield from _written_columns(table, target, rows)
    for separator in "\n", ", ", "/", ",", " ":
        if sum(separator in target[row] for row in rows) > len(rows) / 6:
            lists: Target = {r: text.split(separator) if text else [] for r, text in target.items()}
            if _are_in_a_column(table, lists, rows):
                yield "joined", solver.solve(lists).expr, const(separator)
                return
    if shown := _lists_shown(table, target, rows):
        yield from _item_templates(solver, target, shown)


def _written_columns(table: Table, target: Target, rows: list[int]) -> Iterator[Expr]:
    """A list or an object as JSON or as Python prints it, or a text with its spaces replaced."""
    few = rows[:6]
    for column in table.of_kind("list", "object"):
        for name, write in ("as_json", as_json), ("text", str):
            if 2 * sum(write(column.values[row]) == target[row] for row in few) > len(few):
                yield name, column.expr
    for column in table.of_kind("text")[:20]:
        for mark in "-", "_", "":
            slug = "replaced", column.expr, const(" "), const(mark)
            if any(table.values(slug)[row] == target[row] != column.values[row] for row in rows):
                yield slug


def _are_in_a_column(table: Table, lists: Target, rows: list[int]) -> bool:
    """Whether some column holds most of the items of these lists."""
    items = [(row, item) for row in rows for item in lists[row]]
    counts = (sum(item in c.items(row) for row, item in items) for c in table.of_kind("list"))
    return any(count > 0.8 * len(items) for count in counts)


def _lists_shown(table: Table, target: Target, rows: list[int]) -> Target:
    """The items that each text shows, of the list that accounts for the most of the texts."""
    scores = {}
    for column in table.of_kind("list")[:40]:
        table.work.spend(5000)
        first = next((each[0] for each in column.sample("list", 20) if each), None)
        for key in list(first)[:10] if type(first) is dict else [None]:
            scores[column, key] = _characters_shown(column, key, target, rows)
    if not scores or 10 * max(scores.values()) < sum(len(target[row]) for row in rows):
        return {}
    source, key = max(scores, key=scores.__getitem__)
    lists = {row: _items_shown(text, source.items(row), key) for row, text in target.items()}
    complete = sum(len(own) == size(source.values[row]) for row, own in lists.items())
    in_order = sum(own == source.values[row] for row, own in lists.items())
    if complete > 0.9 * len(lists) and in_order > complete / 2:
        return {row: source.values[row] for row in lists}
    return lists


def _characters_shown(column: Column, key: str | None, target: Target, rows: list[int]) -> int:
    """Of the items that a key finds in the texts, less one for each that has another's key."""
    lists = {row: _items_shown(target[row], column.items(row), key) for row in rows}
    if max(map(len, lists.values())) < 2:
        return 0
    items = [(row, item) for row, own in lists.items() for item in own]
    scalars = {(row, scalar) for row, item in items for scalar in _scalars(item)}
    repeated = len(items) - len({(row, str(get(item, key))) for row, item in items}) if key else 0
    return sum(len(scalar) for row, scalar in scalars if scalar in target[row]) - repeated


def _items_shown(text: str, items: list[Any], key: str | None) -> list[Any]:
    """The items that a text shows, or shows a field of, in the text's order."""
    found = []
    for item in items:
        value = item if key is None else get(item, key)
        may_be_shown = type(value) in (str, int) and value != "" and str(value) in text
        if may_be_shown and (match := _as_word(str(value)).search(text)):
            found.append((match.start(), item))
    return [item for _, item in sorted(found, key=lambda pair: pair[0])]


def _item_templates(solver: "Solver", target: Target, lists: Target) -> Iterator[Expr]:
    """A head, then each item by a template of its own with a separator, then a tail."""
    source = solver.solve(lists).expr
    values = solver.table.values(source)
    inner = solver.loop(source, [row for row in target if lists[row] and values[row] == lists[row]])
    if inner is None:
        return
    heads: Target = {}
    parts, tails, gaps, end = {}, {}, Counter[str](), 0
    items = zip(inner.table.origins, inner.table.values(inner.item), strict=True)
    for at, (row, item) in enumerate(items):
        text = target[row]
        low, high = _span(item, text, end if row in heads else 0)
        if row in heads:
            gaps[text[end:low]] += 1
        else:
            heads[row] = text[:low]
        parts[at], tails[row], end = text[low:high], text[high:], high
    if gaps:
        part = inner.solve(parts).expr
        written = source if part == inner.item else ("mapped", source, inner.function(part))
        middle = "joined", written, const(gaps.most_common(1)[0][0])
        yield filled(("",) * 4, [solver.solve(heads).expr, middle, solver.solve(tails).expr])


def _span(item: Any, text: str, start: int) -> tuple[int, int]:
    """From the first of an item's values in a text to the last."""
    ends: list[int] = []
    for scalar, times in Counter(_scalars(item)).items():
        for match in islice(_as_word(scalar).finditer(text, start), times):
            ends += match.span()
    return min(ends, default=start), max(ends, default=start)


def _scalars(item: Any) -> list[str]:
    """The texts and numbers in an item."""
    parts = item.values() if type(item) is dict else [item]
    return [str(part) for part in parts if type(part) in (str, int, float) and part != ""]


def _as_word(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
