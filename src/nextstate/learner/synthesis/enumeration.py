"""Filling a table with columns: the parts of the state and the call, and what joins them.

Expressions are tried cheapest first, and one is kept of any that agree on all rows.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import count
from typing import Any

from nextstate.learner.synthesis.expressions import ARGUMENTS, Expr, const, field, variables
from nextstate.learner.synthesis.operators import MISSING, get
from nextstate.learner.synthesis.table import Column, Table, spread

_MOST_COST = 6.5
_ID = re.compile(r"[0-9]{3}|\A[0-9]+\Z")
_COUNTED = re.compile(r"\D*[0-9]{1,9}")
_KEY = "var", "key"
_STEP = 0.2
"""The cost of a field. Other operators cost about 1."""
_MOST_FIELDS = 40
_ROWS_PROBED = 120
_AGGREGATES = "sum_of", "largest", "smallest"

_Proposal = tuple[Expr, float]
_Index = dict[Any, list[set[Any]]]
"""For each field of a collection's items, its values in each probed row. None is for the keys,
and `_VALUE` for the items themselves."""
_VALUE = ()


class Enumerator:
    """Adds columns to one table."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._probed = spread(range(table.size), _ROWS_PROBED)
        self._queue: list[tuple[float, int, Expr]] = []
        self._order = count()
        self._tried: set[Expr] = set()
        self._indexes: dict[Column, _Index] = {}
        self._keys = [column for column in table.columns if _may_be_key(column)]
        self._lists = [column for column in table.columns if _is_plain_list(column)]
        self._collections = [column for column in table.columns if self._is_collection(column)]

    def grow(self, seeds: list[_Proposal], most: int) -> None:
        """Add some expressions, and up to so many columns that follow from them."""
        self._queue.clear()
        self._offer(iter(seeds))
        while self._queue and most:
            cost, _, expr = heapq.heappop(self._queue)
            if expr in self._tried:
                continue
            self._tried.add(expr)
            self._table.work.spend(500)
            if column := self._table.add(expr, cost):
                most -= 1
                self._offer(self._from_one(column))
                self._offer(self._from_two(column))

    def _offer(self, proposals: Iterator[_Proposal]) -> None:
        for expr, cost in proposals:
            if cost <= _MOST_COST:
                heapq.heappush(self._queue, (cost, next(self._order), expr))

    def fields(self, objects: list[tuple[int, Any]]) -> list[Any] | None:
        """The keys that some rows' objects share. None says that their keys are data."""
        held = [(row, key) for row, each in objects for key in each]
        shared = self._table.recurring(held)
        known = set(shared)
        if shared and sum(bool(_ID.search(str(key))) for key in shared) > 0.8 * len(shared):
            return None
        holds_records = all(
            type(part) is dict for _, each in objects[:20] for part in each.values()
        )
        if holds_records and _is_uniform(objects) and len({len(each) for _, each in objects}) > 2:
            return None
        is_map = 2 * sum(key in known for _, key in held) < len(held)
        [(_, commonest)] = Counter(key for _, key in held).most_common(1) or [(None, 0)]
        is_map |= len(shared) > 8 and commonest < 0.7 * sum(bool(each) for _, each in objects)
        if is_map or len(shared) > min(_MOST_FIELDS, 3 * len(held) / max(1, len(objects)) + 8):
            return None
        return [key for key in dict.fromkeys(key for _, key in held) if key in known]

    def _objects(self, column: Column) -> list[tuple[int, Any]]:
        rows = spread((r for r, value in enumerate(column.values) if type(value) is dict), 600)
        return [(row, column.values[row]) for row in rows]

    # From one column

    def _from_one(self, column: Column) -> Iterator[_Proposal]:
        expr, cost = column.expr, column.cost
        if not column.is_about_call:
            cost += 0.5
        if len(column.kinds) > 1 and expr[0] == "get":
            yield ("kind_of", expr), cost + 0.1
        if objects := self._objects(column):
            fields = self.fields(objects)
            yield from ((field(expr, key), column.cost + _STEP) for key in fields or ())
            is_map = fields is None or (_is_uniform(objects) and expr != ARGUMENTS)
            if is_map or len({tuple(each) for _, each in objects}) > 1:
                yield ("keys", expr), cost + 0.7
            if fields is None and all(len(each) == 1 for _, each in objects):
                yield from ((("first", (part, expr)), cost + _STEP) for part in ("keys", "values"))
            elif is_map:
                yield ("values", expr), cost + 0.7
                yield from self._extremes(column, cost)
            if fields and variables(expr) == {"arguments"} and expr != ARGUMENTS:
                yield from self._unusual_keys(expr, fields, objects, cost)
        if "list" in column.kinds:
            yield from self._from_list(column, cost)
        if "text" in column.kinds:
            yield from _from_text(column)
            yield from self._default_keys(column)
        if column.kind == "number" and expr[0] == "get" and min(column.present(), default=0) < 0:
            yield ("absolute", expr), cost + 0.8

    def _default_keys(self, column: Column) -> Iterator[_Proposal]:
        """An argument that names one of a few parts of the state, and may be left out."""
        if column.expr[:2] == ("get", ARGUMENTS) and MISSING in column.values:
            given = [(row, value) for row, value in enumerate(column.values) if type(value) is str]
            for name in self._table.usual(given)[:6]:
                if name in self._table.field_names:
                    yield ("otherwise", column.expr, const(name)), column.cost + 0.5

    def _extremes(self, column: Column, cost: float) -> Iterator[_Proposal]:
        items = [item for row in self._probed[:20] for item in _members(column.values[row])[:4]]
        for name in self._item_fields(column) if len(items) > 25 else ():
            if all(type(get(item, name)) in (int, float) for item in items):
                for sign in 1, -1:
                    place = "place_of_most", column.expr, const(name), const(sign)
                    yield from ((place, cost + 3), (("get", column.expr, place), cost + 3))

    def _unusual_keys(
        self, expr: Expr, fields: list[Any], objects: list[tuple[int, Any]], cost: float
    ) -> Iterator[_Proposal]:
        counts = Counter(key for _, each in objects for key in each)
        ranked = sorted(fields, key=lambda key: -counts[key])
        for usual in range(1, min(len(ranked), 8) + 1):
            yield ("without", ("keys", expr), const(sorted(ranked[:usual]))), cost + 3

    def _from_list(self, column: Column, cost: float) -> Iterator[_Proposal]:
        expr, lists = column.expr, column.present("list")
        yield ("size", expr), cost + 0.7
        lengths = column.lengths
        members = [item for each in lists for item in each[:8]]
        is_tuple = len(lengths) == 1 and max(lengths) <= 6 and expr[0] in ("get", "var")
        if expr == ARGUMENTS or is_tuple:
            places = range(min(max(lengths, default=0), 8))
            yield from ((field(expr, index), column.cost + _STEP) for index in places)
            return
        if expr[0] == "paired":
            return
        if expr[0] not in ("pluck", "values"):
            ends = cost + (1.2 if column.is_about_call and expr[0] != "where" else 2.5)
            yield from ((("last", expr), ends), (("first", expr), ends))
        if not members:
            return
        if all(type(item) in (int, float) for item in members):
            if expr[0] == "pluck" and float not in map(type, members):  # Of ids, for the next.
                yield ("otherwise", ("largest", expr), const(0)), cost + 1.15
            yield from (((name, expr), cost + 1.2) for name in _AGGREGATES)
        elif expr[0] == "values" and all(type(item) in (str, bool) for item in members):
            held = [(row, item) for row in self._probed for item in _members(column.values[row])]
            choices = self._table.usual([pair for pair in held if type(pair[1]) in (str, bool)])
            for choice in choices if len(choices) <= 4 else ():
                yield ("count", expr, const(choice)), cost + 0.7
        elif all(type(item) is list for item in members):
            yield ("flatten", expr), cost + 1
        elif expr[0] in ("keys", "pluck") and all(
            _COUNTED.fullmatch(str(item)) for item in members
        ):
            counted = "mapped", expr, ("lambda", _KEY, ("number", _KEY))
            yield ("otherwise", ("largest", counted), const(0)), cost + 1.2
        for name in self._item_fields(column):
            yield ("pluck", expr, const(name)), cost + 0.8
            if expr[0] in ("get", "values", "where") and variables(expr) != {"arguments"}:
                held = [
                    (r, get(item, name))
                    for r in self._probed
                    for item in _members(column.values[r])
                ]
                choices = self._table.usual([pair for pair in held if type(pair[1]) in (str, bool)])
                choices = choices if 1 < len(choices) <= 4 else []
                if any(value is None for _, value in held):
                    choices.append(None)
                for choice in choices:
                    yield ("where", expr, const(name), const(choice)), cost + 1.2
        if expr[0] == "get":
            yield from self._extremes(column, cost)

    def _item_fields(self, column: Column) -> list[Any]:
        items = [
            (row, item)
            for row in self._probed
            for item in _members(column.values[row])[:8]
            if type(item) is dict
        ]
        return self.fields(items) or []

    # From two

    def _is_collection(self, column: Column) -> bool:
        return column.kind in ("list", "object") and column.expr[0] not in ("var", "pluck", "keys")

    def _from_two(self, column: Column) -> Iterator[_Proposal]:
        if _may_be_key(column):
            self._keys.append(column)
            for collection in self._collections:
                yield from self._lookups(collection, column)
        if self._is_collection(column) or column.expr == ("var", "state"):
            self._collections.append(column)
            for key in self._keys:
                yield from self._lookups(column, key)
            for names in self._lists:
                yield from self._descents(column, names)
        if column.kind == "list" and column.expr[0] == "get":
            yield from self._unions(column)
        if column.expr[0] == "minute_number":
            yield from self._ends(column)
        if _is_plain_list(column):
            for other in self._lists:
                yield from self._differences(column, other)
                yield from self._differences(other, column)
                yield from self._pairs(other, column)
            self._lists.append(column)
            for collection in self._collections:
                yield from self._descents(collection, column)

    def _unions(self, column: Column) -> Iterator[_Proposal]:
        """A list of records after those of its kind beside it, as the folders of a mailbox."""
        fields = self._item_fields(column) if column.expr[2][0] == "const" else []
        alike = [
            other.expr
            for other in (self._collections if len(fields) > 2 else ())
            if other.expr[:2] == column.expr[:2] and other.expr[2][0] == "const"
            if other.kind == "list" and self._item_fields(other) == fields
        ]
        if 1 < len(alike) <= 4:
            yield reduce(lambda one, other: ("concat", one, other), alike), column.cost + 0.5

    def _ends(self, start: Column) -> Iterator[_Proposal]:
        """A time, plus the minutes that the same record gives."""
        for column in self._keys:
            if column.kind == "number" and column.expr[:2] == start.expr[1][:2]:
                if all(minutes % 5 == 0 for minutes in column.present()):
                    yield ("plus", start.expr, column.expr), start.cost + 0.3

    def _index(self, collection: Column) -> _Index:
        if collection not in self._indexes:
            held = [collection.values[row] for row in self._probed]
            index: _Index = {}
            if collection.kind == "object":
                index[None] = [set(each) if type(each) is dict else set() for each in held]
            objects = self._objects(collection)
            if objects and self.fields(objects) is None:
                names = [[m for m in _members(each) if type(m) in (str, int)] for each in held]
                if all(len(set(own)) == len(own) for own in names):
                    index[_VALUE] = list(map(set, names))
            if collection.kind == "list" or _is_uniform(objects) or self.fields(objects) is None:
                members = list(map(_members, held))
                for name in self._item_fields(collection):
                    found = [[m.get(name) for m in own if type(m) is dict] for own in members]
                    index[name] = [{v for v in own if type(v) in (str, int)} for own in found]
            self._indexes[collection] = index
        return self._indexes[collection]

    def _lookups(self, collection: Column, key: Column) -> Iterator[_Proposal]:
        """Items by their key, their index or a field, where some rows have such an item."""
        cost = collection.cost + key.cost + 0.5
        is_given = "state" not in variables(key.expr)
        if cost > _MOST_COST or (collection.expr[0] == "where" and not is_given):
            return
        self._table.work.spend(150)
        probes = [(at, key.values[row]) for at, row in enumerate(self._probed)]
        probes = [(at, value) for at, value in probes if type(value) in (str, int)]
        is_small = all(type(value) is int and value < 30 for _, value in probes)
        if (
            is_small
            and collection.kind == "list"
            and collection.expr[0] == "get"
            and key.cost < 0.8
        ):
            if "state" in variables(collection.expr) or variables(key.expr) - {
                "arguments",
                "state",
            }:
                yield ("get", collection.expr, key.expr), cost + (0.5 if is_given else 2)
                if is_given and probes and min(value for _, value in probes) >= 1:
                    yield ("minus", key.expr, const(1)), key.cost + 1
                    yield ("get", collection.expr, ("minus", key.expr, const(1))), cost + 1.5
        for name, held in self._index(collection).items():
            if name is None:
                hits = sum(str(value) in held[at] for at, value in probes)
            else:
                hits = sum(value in held[at] for at, value in probes)
            if not hits or _is_own_field(collection.expr, name, key.expr):
                continue
            own = cost - 0.4 * math.log2(hits / len(probes)) + (1 if is_small else 0)
            if name is None:
                yield ("get", collection.expr, key.expr), own
                continue
            if name == _VALUE:
                if key.expr[:2] != ("get", collection.expr):
                    yield ("key_of", collection.expr, key.expr), own + 0.3
                continue
            if self._repeats(collection, name):
                source = (
                    collection.expr if collection.kind == "list" else ("values", collection.expr)
                )
                yield ("where", source, const(name), key.expr), own + 0.3
                own += 1.5 if is_given else 3
            place = "locate", collection.expr, const(name), key.expr
            yield from ((place, own), (("get", collection.expr, place), own))

    def _repeats(self, collection: Column, name: str) -> bool:
        """Whether several items often have one value of a field."""
        counts = (
            sum(type(m) is dict and name in m for m in _members(collection.values[row]))
            for row in self._probed
        )
        pairs = zip(self._index(collection)[name], counts, strict=True)
        return sum(len(own) < count for own, count in pairs) > len(self._probed) / 20

    def _descents(self, tree: Column, names: Column) -> Iterator[_Proposal]:
        """The node of a tree that a list of names leads to."""
        if tree.kind != "object" or names.expr[0] not in ("get", "split", "take"):
            return
        pairs = [(tree.values[row], names.values[row]) for row in self._probed]
        pairs = [(node, own) for node, own in pairs if type(node) is dict and type(own) is list]
        cost = tree.cost + names.cost + 0.5
        for between in {None, *(key for node, _ in pairs[:5] for key in list(node)[:8])}:
            path = names.expr if between is None else ("route", names.expr, const(between))
            starts = [
                own[0] in inner
                for node, own in pairs
                if own and type(own[0]) is str
                if type(inner := node if between is None else node.get(between)) is dict
            ]
            if 2 * sum(starts) > len(starts):
                nodes = self._table.values(("get", tree.expr, path))
                deep = [nodes[r] is not MISSING for r in self._probed if _length(names, r) > 1]
                if 2 * sum(deep) >= len(deep) and (deep or between):
                    yield from ((path, cost), (("get", tree.expr, path), cost))

    def _pairs(self, one: Column, other: Column) -> Iterator[_Proposal]:
        """Two arguments that list as many items each."""
        if one.expr[:2] == other.expr[:2] == ("get", ARGUMENTS):
            alike = sum(_length(one, row) == _length(other, row) for row in self._probed)
            if alike > 0.9 * len(self._probed):
                yield ("paired", one.expr, other.expr), 0.1

    def _differences(self, given: Column, held: Column) -> Iterator[_Proposal]:
        """What the call lists that the state lacks."""
        if variables(given.expr) != {"arguments"} or "state" not in variables(held.expr):
            return
        if "without" in (given.expr[0], held.expr[0]) or "surplus" in (given.expr[0], held.expr[0]):
            return
        pairs = [(given.values[row], held.values[row]) for row in self._probed[:40]]
        pairs = [(one, other) for one, other in pairs if type(one) is type(other) is list]
        if any(item in other for one, other in pairs for item in one):
            cost = max(given.cost, held.cost) + 1
            yield ("without", given.expr, held.expr), cost
            yield ("surplus", given.expr, held.expr), cost + 0.5


def _is_own_field(collection: Expr, name: str | None, key: Expr) -> bool:
    """Whether a key is that same field of an item of the collection, which finds nothing new."""
    while collection[0] in ("where", "values"):
        collection = collection[1]
    if key[0] != "get" or key[2] != const(name) or key[1][0] not in ("get", "first", "last"):
        return False
    source = key[1][1]
    while source[0] in ("where", "values"):
        source = source[1]
    return bool(source == collection)


def _is_uniform(objects: list[tuple[int, Any]]) -> bool:
    """Whether the values of some objects are all numbers, all lists, or records of one kind."""
    parts = [part for _, each in objects[:60] for part in each.values()]
    types = {float if type(part) is int else type(part) for part in parts}
    if types == {dict}:
        return len({next(iter(part), None) for part in parts}) == 1 and len(parts) > len(
            objects[:60]
        )
    return len(parts) > 2 * len(objects[:60]) and types in ({float}, {list})


def _members(value: Any) -> list[Any]:
    if type(value) is dict:
        return list(value.values())
    return value if type(value) is list else []


def _length(column: Column, row: int) -> int:
    return len(_members(column.values[row]))


def _may_be_key(column: Column) -> bool:
    plain = column.expr[0] in (
        "get",
        "var",
        "first",
        "last",
        "lower",
        "upper",
        "otherwise",
        "key_of",
    )
    return plain and column.kind in ("text", "number") and float not in map(type, column.present())


def _is_plain_list(column: Column) -> bool:
    if column.kind != "list" or column.is_tuple:
        return False
    members = [item for each in column.present("list", 40) for item in each]
    return bool(members) and all(type(item) in (str, int) for item in members)


def _from_text(column: Column) -> Iterator[_Proposal]:
    expr, cost, texts = column.expr, column.cost, column.present("text")
    if expr[0] not in ("get", "var") or not texts:
        return
    times = [text for text in texts if re.match(r"\d{4}-\d\d-\d\d", text)]
    if len(times) > 0.7 * len(texts):
        yield ("day_number", expr), cost + 1
        if len(times[0]) > 10:
            yield ("minute_number", expr), cost + 0.6
        return
    if not column.is_about_call and cost > 0.6:
        return
    if any(text.isdecimal() for text in texts):
        yield ("number", expr), cost + 1
    if column.is_about_call:
        yield ("size", expr), cost + 2.5
    for name in "lower", "upper", "title", "stripped":
        yield (name, expr), cost + (1.5 if name in ("lower", "upper") else 3)
    for separator in "\n", "/", ",", "@":
        if any(separator in text for text in texts):
            yield ("split", expr, const(separator)), cost + 1
    if any("/" in text for text in texts):
        yield ("take", ("split", expr, const("/")), const(-1)), cost + 1.5
    if any(" " in text for text in texts):
        yield ("size", ("split", expr, const(None))), cost + 3
    if all(any(map(str.isdigit, text)) for text in texts[:20]):
        yield ("number", expr), cost + 1.5 + cost
    if all(len(text) == 1 and text.isalpha() for text in texts):
        yield ("letter", expr), cost + 1
