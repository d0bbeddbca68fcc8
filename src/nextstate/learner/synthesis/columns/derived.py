"""Proposals from one column: its fields, its items, and what can be computed from it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nextstate.learner.synthesis.columns import shapes
from nextstate.learner.synthesis.expressions import ARGUMENTS, Expr, const, field, is_path
from nextstate.learner.synthesis.operators import MISSING, get
from nextstate.learner.synthesis.table import Column, Proposal, Table

_FIELD_COST = 0.2
_MOST_CATEGORIES = 4
_NUMBERED_ID = re.compile(r"\D*[0-9]{1,9}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_KEY = "var", "key"


def derived_from(table: Table, column: Column) -> Iterator[Proposal]:
    cost = column.cost if column.is_about_call else column.cost + 0.5
    is_read = column.operator == "get"
    if is_read and len(column.kinds) > 1:
        yield ("kind_of", column.expr), cost + 0.1
    if objects := shapes.objects_in(column):
        yield from _of_objects(table, column, objects, cost)
    if "list" in column.kinds:
        yield from _of_lists(table, column, cost)
    if "text" in column.kinds:
        yield from _of_texts(column)
        yield from _default_keys(table, column)
    if is_read and column.kind == "number" and min(column.sample(), default=0) < 0:
        yield ("absolute", column.expr), cost + 0.8


def _of_objects(
    table: Table, column: Column, objects: shapes.Objects, cost: float
) -> Iterator[Proposal]:
    expr, fields = column.expr, shapes.record_fields(table, objects)
    yield from ((field(expr, key), column.cost + _FIELD_COST) for key in fields or ())
    is_map = fields is None or (shapes.is_uniform(objects) and expr != ARGUMENTS)
    if is_map or len({tuple(each) for _, each in objects}) > 1:
        yield ("keys", expr), cost + 0.7
    if fields is None and all(len(each) == 1 for _, each in objects):
        yield from ((("first", (part, expr)), cost + _FIELD_COST) for part in ("keys", "values"))
    elif is_map:
        yield ("values", expr), cost + 0.7
        yield from _extremes(table, column, cost)
    if fields and column.variables == {"arguments"} and expr != ARGUMENTS:
        # The keys that an argument has besides the usual ones, which a tool may refuse.
        counts = Counter(key for _, each in objects for key in each)
        ranked = sorted(fields, key=lambda key: -counts[key])
        for usual in range(1, min(len(ranked), 8) + 1):
            yield ("without", ("keys", expr), const(sorted(ranked[:usual]))), cost + 3


def _extremes(table: Table, column: Column, cost: float) -> Iterator[Proposal]:
    """The items whose number in some field is the largest or the smallest."""
    rows = table.sample_rows[:20]
    items = [item for row in rows for item in shapes.members(column.values[row])[:4]]
    if len(items) <= 25:
        return
    for name in shapes.item_fields(table, column):
        if all(type(get(item, name)) in (int, float) for item in items):
            for sign in 1, -1:
                place = "place_of_most", column.expr, const(name), const(sign)
                yield from ((place, cost + 3), (("get", column.expr, place), cost + 3))


def _of_lists(table: Table, column: Column, cost: float) -> Iterator[Proposal]:
    expr, operator, longest = column.expr, column.operator, max(column.lengths, default=0)
    yield ("size", expr), cost + 0.7
    is_tuple = len(column.lengths) == 1 and longest <= 6 and is_path(expr)
    if is_tuple or expr == ARGUMENTS:
        yield from ((field(expr, at), column.cost + _FIELD_COST) for at in range(min(longest, 8)))
        return
    if operator == "paired":
        return
    if operator not in ("pluck", "values"):
        end_cost = cost + (1.2 if column.is_about_call and operator != "where" else 2.5)
        yield from ((("last", expr), end_cost), (("first", expr), end_cost))
    if items := [item for each in column.sample("list") for item in each[:8]]:
        yield from _aggregates(table, column, items, cost)
        yield from _by_field(table, column, cost)
        if operator == "get":
            yield from _extremes(table, column, cost)


def _aggregates(table: Table, column: Column, items: list[Any], cost: float) -> Iterator[Proposal]:
    """Sums, counts and the like, and the highest id, from which the next one follows."""
    expr, operator, types = column.expr, column.operator, set(map(type, items))
    if types <= {int, float}:
        if operator == "pluck" and types == {int}:
            yield ("otherwise", ("largest", expr), const(0)), cost + 1.15
        yield from (((name, expr), cost + 1.2) for name in ("sum_of", "largest", "smallest"))
    elif operator == "values" and types <= {str, bool}:
        for category in _categories(table, _sampled_items(table, column)):
            yield ("count", expr, const(category)), cost + 0.7
    elif types == {list}:
        yield ("flatten", expr), cost + 1
    elif operator in ("keys", "pluck") and all(_NUMBERED_ID.fullmatch(str(i)) for i in items):
        numbers = "mapped", expr, ("lambda", _KEY, ("number", _KEY))
        yield ("otherwise", ("largest", numbers), const(0)), cost + 1.2


def _by_field(table: Table, column: Column, cost: float) -> Iterator[Proposal]:
    """Each field of a list's records, and the records that have a certain value in it."""
    expr = column.expr
    may_filter = column.operator in ("get", "values", "where") and column.variables != {"arguments"}
    items = _sampled_items(table, column) if may_filter else []
    for name in shapes.item_fields(table, column):
        yield ("pluck", expr, const(name)), cost + 0.8
        held = [(row, get(item, name)) for row, item in items]
        categories = _categories(table, held)
        wanted = categories if len(categories) > 1 else []
        if any(value is None for _, value in held):
            wanted.append(None)
        yield from ((("where", expr, const(name), const(value)), cost + 1.2) for value in wanted)


def _sampled_items(table: Table, column: Column) -> list[tuple[int, Any]]:
    return [(row, item) for row in table.sample_rows for item in shapes.members(column.values[row])]


def _categories(table: Table, values: list[tuple[int, Any]]) -> list[Any]:
    """The texts and flags that recur, if they are only a few."""
    found = table.constants([pair for pair in values if type(pair[1]) in (str, bool)])
    return found if len(found) <= _MOST_CATEGORIES else []


def _of_texts(column: Column) -> Iterator[Proposal]:
    expr, cost, texts = column.expr, column.cost, column.sample("text")
    if not is_path(expr) or not texts:
        return
    dates = list(filter(_DATE.match, texts))
    if len(dates) > 0.7 * len(texts):
        yield ("day_number", expr), cost + 1
        if len(dates[0]) > len("2000-01-01"):
            yield ("minute_number", expr), cost + 0.6
    elif column.is_about_call or cost <= 0.6:
        if any(text.isdecimal() for text in texts):
            yield ("number", expr), cost + 1
        if column.is_about_call:
            yield ("size", expr), cost + 2.5
        yield from _conversions(expr, cost, texts)


def _conversions(expr: Expr, cost: float, texts: list[str]) -> Iterator[Proposal]:
    for name, extra in ("lower", 1.5), ("upper", 1.5), ("title", 3), ("stripped", 3):
        yield (name, expr), cost + extra
    for separator in "\n", "/", ",", "@":
        if any(separator in text for text in texts):
            yield ("split", expr, const(separator)), cost + 1
    if any("/" in text for text in texts):  # The folder of a path.
        yield ("take", ("split", expr, const("/")), const(-1)), cost + 1.5
    if any(" " in text for text in texts):  # The number of words.
        yield ("size", ("split", expr, const(None))), cost + 3
    if all(any(map(str.isdigit, text)) for text in texts[:20]):
        yield ("number", expr), cost + 1.5 + cost
    if all(len(text) == 1 and text.isalpha() for text in texts):
        yield ("letter", expr), cost + 1


def _default_keys(table: Table, column: Column) -> Iterator[Proposal]:
    """An argument that names one of a few parts of the state, and may be left out."""
    if column.is_argument and MISSING in column.values:
        given = [(row, value) for row, value in enumerate(column.values) if type(value) is str]
        for name in table.constants(given)[:6]:
            if name in table.vocabulary.fields:
                yield ("otherwise", column.expr, const(name)), column.cost + 0.5
