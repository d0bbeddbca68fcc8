"""Proposals from two columns: above all, the item that a key finds in a collection."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import contains
from typing import Any, NamedTuple

from nextstate.learner.synthesis.columns import shapes
from nextstate.learner.synthesis.expressions import STATE, Expr, const, is_field
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.table import Column, Proposal, Table

MOST_COST = 6.5
_LONGEST_INDEXED = 30
_KEY_OPERATORS = "get", "var", "first", "last", "lower", "upper", "otherwise", "key_of"

_Key = str | int


class _Index(NamedTuple):
    """What may find an item in each sampled row: its key, its value, or that of a field."""

    keys: list[set[_Key]]
    values: list[set[_Key]]
    fields: dict[str, list[set[_Key]]]


class _Sample(NamedTuple):
    """A column's key in each sampled row or None, the same as texts, and only the keys."""

    wanted: list[_Key | None]
    texts: list[str | None]
    given: list[_Key]


class Joins:
    """Remembers the columns of a table that may be joined with later ones."""

    def __init__(self, table: Table) -> None:
        self._table, self._rows = table, table.sample_rows
        self._indexes: dict[Column, _Index] = {}
        self._samples: dict[Column, _Sample] = {}
        self._duplicates: dict[tuple[Column, str], bool] = {}
        self._keys = list(filter(_may_be_key, table.columns))
        self._key_lists = list(filter(_is_list_of_keys, table.columns))
        self._collections = list(filter(_is_collection, table.columns))

    def add(self, column: Column) -> Iterator[Proposal]:
        if _may_be_key(column):
            self._keys.append(column)
            for collection in self._collections:
                yield from self._lookups(collection, column)
        if _is_collection(column) or column.expr == STATE:
            self._collections.append(column)
            for key in self._keys:
                yield from self._lookups(column, key)
            for names in self._key_lists:
                yield from self._tree_nodes(column, names)
        if column.kind == "list" and is_field(column.expr):
            yield from self._union(column)
        if column.operator == "minute_number":
            yield from self._end_times(column)
        if _is_list_of_keys(column):
            for other in self._key_lists:
                yield from self._differences(column, other)
                yield from self._differences(other, column)
                yield from self._pairs(other, column)
            self._key_lists.append(column)
            for collection in self._collections:
                yield from self._tree_nodes(collection, column)

    def _lookups(self, collection: Column, key: Column) -> Iterator[Proposal]:
        """Items by their index, their key or a field, where some rows have such an item."""
        cost = collection.cost + key.cost + 0.5
        if cost > MOST_COST or (collection.operator == "where" and not _is_given(key)):
            return
        self._table.work.spend(150)
        wanted, texts, given = self._sample(key)
        indexes = [value for value in given if type(value) is int and value < _LONGEST_INDEXED]
        if may_be_index := len(indexes) == len(given):
            yield from _by_index(collection, key, indexes, cost)

        def cost_of(hits: int) -> float:
            """It is higher for a key that often finds nothing, or may find something by chance."""
            return cost - 0.4 * math.log2(hits / len(given)) + (1 if may_be_index else 0)

        index = self._index(collection)
        if hits := _hits(texts, index.keys):
            yield ("get", collection.expr, key.expr), cost_of(hits)
        if (hits := _hits(wanted, index.values)) and key.expr[:2] != ("get", collection.expr):
            yield ("key_of", collection.expr, key.expr), cost_of(hits) + 0.3
        for name, held in index.fields.items():
            if (hits := _hits(wanted, held)) and not _is_own_field(collection.expr, name, key.expr):
                yield from self._by_field(collection, name, key, cost_of(hits))

    def _by_field(self, holder: Column, name: str, key: Column, cost: float) -> Iterator[Proposal]:
        if self._has_duplicates(holder, name):
            items = holder.expr if holder.kind == "list" else ("values", holder.expr)
            yield ("where", items, const(name), key.expr), cost + 0.3
            cost += 1.5 if _is_given(key) else 3
        place = "locate", holder.expr, const(name), key.expr
        yield from ((place, cost), (("get", holder.expr, place), cost))

    def _sample(self, key: Column) -> _Sample:
        if key not in self._samples:
            values = [key.values[row] for row in self._rows]
            wanted = [value if type(value) in (str, int) else None for value in values]
            texts = [None if value is None else str(value) for value in wanted]
            self._samples[key] = _Sample(wanted, texts, _keys_among(values))
        return self._samples[key]

    def _has_duplicates(self, collection: Column, name: str) -> bool:
        """Whether, in over 5% of the rows, several items have one value of a field."""
        if (collection, name) not in self._duplicates:
            rows = 0
            for row, distinct in zip(self._rows, self._index(collection).fields[name], strict=True):
                items = shapes.members(collection.values[row])
                rows += len(distinct) < sum(type(item) is dict and name in item for item in items)
            self._duplicates[collection, name] = rows > len(self._rows) / 20
        return self._duplicates[collection, name]

    def _index(self, collection: Column) -> _Index:
        if collection in self._indexes:
            return self._indexes[collection]
        index = self._indexes[collection] = _Index([], [], {})
        held = [collection.values[row] for row in self._rows]
        objects = shapes.objects_in(collection)
        is_map = shapes.record_fields(self._table, objects) is None
        if collection.kind == "object":
            index.keys.extend(set(own) if type(own) is dict else set() for own in held)
        if is_map:
            values = [_keys_among(shapes.members(own)) for own in held]
            if all(len(set(own)) == len(own) for own in values):
                index.values.extend(map(set, values))
        if is_map or collection.kind == "list" or shapes.is_uniform(objects):
            records = [[item for item in shapes.members(own) if type(item) is dict] for own in held]
            for name in shapes.item_fields(self._table, collection):
                found = ([each.get(name) for each in own] for own in records)
                index.fields[name] = [set(_keys_among(own)) for own in found]
        return index

    def _tree_nodes(self, tree: Column, names: Column) -> Iterator[Proposal]:
        """The node of a tree that a list of names leads to. Children may be under a fixed key."""
        if tree.kind != "object" or names.operator not in ("get", "split", "take"):
            return
        pairs = [(tree.values[row], names.values[row]) for row in self._rows]
        pairs = [(root, own) for root, own in pairs if type(root) is dict and type(own) is list]
        cost = tree.cost + names.cost + 0.5
        keys = dict.fromkeys(key for root, _ in pairs[:5] for key in list(root)[:8])
        for between in None, *keys:
            if _mostly_start_at_root(pairs, between):
                path = names.expr if between is None else ("route", names.expr, const(between))
                nodes = self._table.values(("get", tree.expr, path))
                deep = [nodes[row] is not MISSING for row in self._rows if _length(names, row) > 1]
                if 2 * sum(deep) >= len(deep) and (deep or between):
                    yield from ((path, cost), (("get", tree.expr, path), cost))

    def _union(self, column: Column) -> Iterator[Proposal]:
        """Sibling lists of like records as one list, such as the folders of a mailbox."""
        fields = shapes.item_fields(self._table, column)
        if len(fields) <= 2:
            return
        alike = [
            other.expr
            for other in self._collections
            if other.kind == "list" and is_field(other.expr) and other.expr[1] == column.expr[1]
            if shapes.item_fields(self._table, other) == fields
        ]
        if 1 < len(alike) <= 4:
            yield reduce(lambda one, other: ("concat", one, other), alike), column.cost + 0.5

    def _end_times(self, start: Column) -> Iterator[Proposal]:
        """A time, plus a duration in minutes from the same record."""
        for column in self._keys:
            is_sibling = column.kind == "number" and column.expr[:2] == start.expr[1][:2]
            if is_sibling and all(minutes % 5 == 0 for minutes in column.sample()):
                yield ("plus", start.expr, column.expr), start.cost + 0.3

    def _pairs(self, one: Column, other: Column) -> Iterator[Proposal]:
        """Two arguments that list as many items each."""
        if one.is_argument and other.is_argument:
            alike = sum(_length(one, row) == _length(other, row) for row in self._rows)
            if alike > 0.9 * len(self._rows):
                yield ("paired", one.expr, other.expr), 0.1

    def _differences(self, given: Column, held: Column) -> Iterator[Proposal]:
        """What the call lists that the state lacks."""
        if given.variables != {"arguments"} or _is_given(held):
            return
        if {given.operator, held.operator} & {"without", "surplus"}:
            return
        if any(item in held.items(row) for row in self._rows[:40] for item in given.items(row)):
            cost = max(given.cost, held.cost) + 1
            yield ("without", given.expr, held.expr), cost
            yield ("surplus", given.expr, held.expr), cost + 0.5


def _by_index(items: Column, key: Column, indexes: list[int], cost: float) -> Iterator[Proposal]:
    """The item of a list at an index, which may count from 1."""
    if items.kind != "list" or items.operator != "get" or key.cost >= 0.8:
        return
    if _is_given(items) and key.variables <= {"arguments", "state"}:
        return
    yield ("get", items.expr, key.expr), cost + (0.5 if _is_given(key) else 2)
    if _is_given(key) and min(indexes, default=0) >= 1:
        from_zero = "minus", key.expr, const(1)
        yield from ((from_zero, key.cost + 1), (("get", items.expr, from_zero), cost + 1.5))


def _hits(wanted: Sequence[_Key | None], held: list[set[_Key]]) -> int:
    return sum(map(contains, held, wanted))


def _mostly_start_at_root(pairs: list[tuple[Any, list[Any]]], between: str | None) -> bool:
    """Whether the first of a list of names is usually a child of its row's root."""
    starts = []
    for root, names in pairs:
        children = root if between is None else root.get(between)
        if names and type(names[0]) is str and type(children) is dict:
            starts.append(names[0] in children)
    return 2 * sum(starts) > len(starts)


def _is_own_field(collection: Expr, name: str, key: Expr) -> bool:
    """Whether a key is that same field of an item of the collection, which finds nothing new."""
    if key[0] != "get" or key[2] != const(name) or key[1][0] not in ("get", "first", "last"):
        return False
    return _unfiltered(key[1][1]) == _unfiltered(collection)


def _unfiltered(expr: Expr) -> Expr:
    return _unfiltered(expr[1]) if expr[0] in ("where", "values") else expr


def _keys_among(values: list[Any]) -> list[_Key]:
    return [value for value in values if type(value) in (str, int)]


def _length(column: Column, row: int) -> int:
    return len(shapes.members(column.values[row]))


def _is_given(column: Column) -> bool:
    """Whether it needs nothing from the state."""
    return "state" not in column.variables


def _is_collection(column: Column) -> bool:
    return column.kind in ("list", "object") and column.operator not in ("var", "pluck", "keys")


def _may_be_key(column: Column) -> bool:
    is_plain = column.operator in _KEY_OPERATORS and column.kind in ("text", "number")
    return is_plain and float not in map(type, column.sample())


def _is_list_of_keys(column: Column) -> bool:
    if column.kind != "list" or column.is_command:
        return False
    items = [item for each in column.sample("list", 40) for item in each]
    return bool(items) and all(type(item) in (str, int) for item in items)
