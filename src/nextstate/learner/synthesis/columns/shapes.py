"""The shapes of values: records, whose keys are fixed fields, and maps, whose keys are data."""

import re
from collections import Counter
from typing import Any

from nextstate.learner.synthesis.expressions import STATE, Expr, is_field, value_of
from nextstate.learner.synthesis.table import Column, Table
from nextstate.learner.synthesis.values import as_list, spread

MOST_FIELDS = 40
_ID = re.compile(r"[0-9]{3}|\A[0-9]+\Z")

Objects = list[tuple[int, Any]]
"""Objects, each after its row."""


def state_path(expr: Expr) -> list[Any] | None:
    """The keys of a fixed part of the state."""
    if is_field(expr) and (above := state_path(expr[1])) is not None:
        return [*above, value_of(expr[2])]
    return [] if expr == STATE else None


def objects_in(column: Column) -> Objects:
    return spread((pair for pair in enumerate(column.values) if type(pair[1]) is dict), 600)


def members(value: Any) -> list[Any]:
    """The items of a list, or the values of an object."""
    return list(value.values()) if type(value) is dict else as_list(value)


def record_fields(table: Table, objects: Objects) -> list[Any] | None:
    """The fields that some records share, or None if the objects are maps."""
    held = [(row, key) for row, each in objects for key in each]
    counts, shared = Counter(key for _, key in held), set(table.recurring(held))
    filled = sum(bool(each) for _, each in objects)
    are_ids = sum(bool(_ID.search(str(key))) for key in shared) > 0.8 * len(shared)
    are_mostly_rare = 2 * sum(counts[key] for key in shared) < len(held)
    are_all_optional = len(shared) > 8 and max(counts.values()) < 0.7 * filled
    are_too_many = len(shared) > min(MOST_FIELDS, 3 * len(held) / max(1, len(objects)) + 8)
    if are_ids or are_mostly_rare or are_all_optional or are_too_many or _hold_records(objects):
        return None
    return [key for key in counts if key in shared]


def item_fields(table: Table, column: Column) -> list[Any]:
    """The fields of the records that a column's lists or maps hold."""
    items = [(row, item) for row in table.sample_rows for item in members(column.values[row])[:8]]
    return record_fields(table, [(row, item) for row, item in items if type(item) is dict]) or []


def is_uniform(objects: Objects) -> bool:
    """Whether the values of some objects are all numbers, all lists, or records of one kind."""
    objects = objects[:60]
    parts = [part for _, each in objects for part in each.values()]
    types = {float if type(part) is int else type(part) for part in parts}
    if types == {dict}:
        first_keys = {next(iter(part), None) for part in parts}
        return len(first_keys) == 1 and len(parts) > len(objects)
    return len(parts) > 2 * len(objects) and types in ({float}, {list})


def _hold_records(objects: Objects) -> bool:
    """Whether some objects hold varying numbers of records of one kind."""
    are_nested = all(type(part) is dict for _, each in objects[:20] for part in each.values())
    return are_nested and is_uniform(objects) and len({len(each) for _, each in objects}) > 2
