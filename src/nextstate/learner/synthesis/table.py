"""`Table`: examples in rows, and in columns the values that expressions have on them.

A set of rows is a bit mask.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nextstate.core.equality import same_value
from nextstate.learner.synthesis.expressions import (
    ARGUMENTS,
    OPERATORS,
    Expr,
    compiled,
    is_path,
    size_of,
    value_of,
    variables,
)
from nextstate.learner.synthesis.operators import MISSING
from nextstate.util.generic import T
from nextstate.util.parallel import check_stop

KINDS = {
    bool: "flag",
    int: "number",
    float: "number",
    str: "text",
    list: "list",
    dict: "object",
    tuple: "cell",
}
_MOST_CHOICES = 30
_LEAST_EPISODES = 3
"""A value that fewer episodes have may be an id or a name, and so is never a constant."""

Target = dict[int, Any]
"""The value that some rows should get."""


@dataclass(eq=False)
class Column:
    """`kind` is that of most of its values. `cost` grows with the expression's size and oddity."""

    expr: Expr
    values: list[Any]
    cost: float
    kind: str
    kinds: frozenset[str]
    """With those that many of its values have."""

    @property
    def is_about_call(self) -> bool:
        """Whether it depends on more than the state."""
        return variables(self.expr) != {"state"}

    @property
    def is_tuple(self) -> bool:
        """Whether it is the words of a command, which are no list to go through."""
        return self.expr == ARGUMENTS and self.kind == "list" and len(self.lengths) == 1

    @cached_property
    def lengths(self) -> set[int]:
        return set(map(len, self.present("list")))

    def present(self, kind: str = "", most: int = 200) -> list[Any]:
        """Some of its values that are of a kind, by default its own."""
        step = max(1, len(self.values) // most)
        return [
            value for value in self.values[::step] if KINDS.get(type(value)) == (kind or self.kind)
        ]


@dataclass
class Work:
    """A budget for searching, in units of about one value computed.

    It counts work and not time, so that the same rows always give the same rules.
    """

    spent: int = 0
    left: int = 0
    """Once this is gone, no more loops are opened."""
    granted: int = 0

    def grant(self, amount: int) -> None:
        """For the next part of a search, however much earlier ones took."""
        self.left = self.granted = amount

    def spend(self, amount: int) -> None:
        self.left -= amount
        self.spent += amount

    @property
    def is_spent(self) -> bool:
        """Whether it is so far overdrawn that no more targets are taken apart."""
        return self.left < -self.granted


class Fit(NamedTuple):
    """An expression, and the rows of a target that it gets right."""

    expr: Expr
    right: int


def mask_of(flags: Any) -> int:
    """From a truth for each row."""
    packed = np.packbits(np.asarray(flags, dtype=bool), bitorder="little")
    return int.from_bytes(packed.tobytes(), "little")


def flags_of(mask: int, size: int) -> Any:
    packed = np.frombuffer(mask.to_bytes(size // 8 + 1, "little"), dtype=np.uint8)
    return np.unpackbits(packed, bitorder="little")[:size].view(bool)


def as_floats(values: list[Any]) -> Any:
    """NaN stands for what is no number."""
    numbers = [v if type(v) in (int, float) and abs(v) < 1e100 else np.nan for v in values]
    return np.array(numbers, float)


def spread(items: Iterable[T], most: int) -> list[T]:
    """At most so many, from all over."""
    listed = list(items)
    if len(listed) <= most:
        return listed
    return [listed[n * len(listed) // most] for n in range(most)]


def agree(one: object, other: object) -> bool:
    if one == other:
        return (type(one) is bool) == (type(other) is bool)
    if type(one) is str:
        return type(other) is str and "\n" in other and one.split() == other.split()
    return same_value(one, other)


def is_one_number(values: list[Any]) -> bool:
    return len(values) > 30 and type(values[0]) is int and values.count(values[0]) == len(values)


class Table:
    """`bound` has each variable's value in each row.

    An inner table binds one more variable, in any number of rows for each of its parent's.
    """

    def __init__(
        self,
        bound: dict[str, list[Any]],
        episodes: list[int],
        parent: "Table | None" = None,
        origins: Sequence[int] = (),
    ) -> None:
        self.bound, self.episodes, self.parent, self.origins = bound, episodes, parent, origins
        self.size = len(episodes)
        self.columns: list[Column] = []
        self.least_episodes: int = (
            parent.least_episodes if parent else min(_LEAST_EPISODES, len(set(episodes)))
        )
        self.names: set[str] = parent.names if parent else set()
        """The words of states and calls that only a few episodes have."""
        self.field_names: set[str] = parent.field_names if parent else set()
        self.boards: Any = parent.boards if parent else None
        self.work: Work = parent.work if parent else Work()
        self._values: dict[Expr, list[Any]] = {("var", name): own for name, own in bound.items()}
        self._by_outline: dict[Hashable, list[Column]] = {}

    def inner(self, name: str, values: Sequence[tuple[int, object]], inherited: int) -> "Table":
        """With a row for each value of a new variable, given after its row here."""
        origins = [row for row, _ in values]
        bound = {key: [own[row] for row in origins] for key, own in self.bound.items()}
        bound[name] = [value for _, value in values]
        inner = Table(bound, [self.episodes[row] for row in origins], self, origins)
        for column in sorted(self.columns, key=lambda column: column.cost)[:inherited]:
            inner.add(column.expr, column.cost)
        return inner

    def values(self, expr: Expr) -> list[Any]:
        found = self._values.get(expr)
        if found is None:
            found = self._values[expr] = self._evaluate(expr)
        return found

    def row(self, number: int) -> list[Any]:
        """The variables' values."""
        return [values[number] for values in self.bound.values()]

    def is_inherited(self, expr: Expr) -> bool:
        """Whether it needs only the parent's variables."""
        return self.parent is not None and variables(expr) <= self.parent.bound.keys()

    def spend_on(self, expr: Expr, rows: int) -> None:
        self.work.spend(rows * size_of(expr) // 2)

    def _evaluate(self, expr: Expr) -> list[Any]:
        check_stop()
        self.work.spend(30 + self.size // 4)
        if expr[0] == "const":
            return [value_of(expr)] * self.size
        if self.parent and self.is_inherited(expr):
            return list(map(self.parent.values(expr).__getitem__, self.origins))
        if expr[0] in OPERATORS and len(expr) > 1 and all(e[0] != "lambda" for e in expr[1:]):
            self.work.spend(self.size * (1 if expr[0] == "get" else 3))
            return list(map(OPERATORS[expr[0]], *map(self.values, expr[1:])))
        self.spend_on(expr, self.size + 30)
        return list(map(compiled(expr, list(self.bound)), *self.bound.values()))

    def add(self, expr: Expr, cost: float) -> Column | None:
        """A new column, unless it is empty or an earlier one has the same values."""
        values = self.values(expr)
        self.work.spend(100 + self.size // 4)
        types = Counter(map(type, values))
        if types[type(MISSING)] == self.size:
            return None
        if not is_path(expr) and is_one_number(values):
            return None  # It would only stand in for a constant.
        outline = tuple(len(v) if type(v) in (list, dict) else v for v in values[:64])
        alike = self._by_outline.setdefault((outline, frozenset(types.items())), [])
        if any(other.values == values for other in alike):
            return None
        kind = next((KINDS[own] for own, _ in types.most_common() if own in KINDS), "null")
        others = (KINDS[own] for own, n in types.items() if own in KINDS and 25 * n > self.size)
        column = Column(expr, values, cost, kind, frozenset([kind, *others]))
        alike.append(column)
        self.columns.append(column)
        return column

    def of_kind(self, *kinds: str) -> list[Column]:
        """The cheapest first."""
        found = (c for c in self.columns if not c.kinds.isdisjoint(kinds))
        return sorted((c for c in found if not c.is_tuple), key=lambda column: column.cost)

    def mask(self, rows: Iterable[int]) -> int:
        flags = np.zeros(self.size, dtype=bool)
        flags[list(rows)] = True
        return mask_of(flags)

    def rows(self, mask: int) -> list[int]:
        found: list[int] = np.flatnonzero(flags_of(mask, self.size)).tolist()
        return found

    def fit(self, expr: Expr, target: Target) -> Fit:
        values = self.values(expr)
        self.work.spend(50 + 2 * len(target))
        return Fit(expr, self.mask(row for row, true in target.items() if agree(values[row], true)))

    def usual(self, values: Sequence[tuple[int, Hashable]]) -> list[Any]:
        """The values that may be constants: all that recur, unless those are a few among ids."""
        common, counts = self.recurring(values), Counter(value for _, value in values)
        if (
            2 * sum(counts[value] for value in common) > len(values)
            and len(common) <= _MOST_CHOICES
        ):
            return common
        return [value for value in common if 10 * counts[value] > len(values)]

    def recurring(self, values: Iterable[tuple[int, Hashable]]) -> list[Any]:
        """Of some rows' values, those that enough episodes have, the commonest first."""
        counts = Counter(value for _, value in {(self.episodes[row], v) for row, v in values})
        common = [value for value, n in counts.items() if n >= self.least_episodes]
        return sorted(common, key=lambda value: (-counts[value], repr(value)))
