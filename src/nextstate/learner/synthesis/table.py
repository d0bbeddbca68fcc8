"""`Table`: examples in rows, and in columns the values that expressions have on them.

A set of rows is a bit mask.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nextstate.learner.arrays import flags_of, mask_of
from nextstate.learner.synthesis import expressions
from nextstate.learner.synthesis.expressions import ARGUMENTS, OPERATORS, Expr, is_path, variables
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.values import KINDS, agree, as_list, is_fixed_number, spread
from nextstate.learner.synthesis.vocabulary import LEAST_EPISODES, Vocabulary
from nextstate.learner.synthesis.work import Work
from nextstate.util.parallel import check_stop

_MOST_CONSTANTS, _MOST_CHECKED = 30, 60
_MOST_CHOICES_IN_A_TRACE = 5
_SAMPLE_ROWS = 120

POSITION_SEPARATOR = expressions.const(",")

Target = dict[int, Any]
"""The value that some rows should get."""
Proposal = tuple[Expr, float]
"""An expression that may become a column, and its cost."""


@dataclass(eq=False)
class Column:
    """`kind` is that of most of its values, and `kinds` also has those of over 4% of them."""

    expr: Expr
    values: list[Any]
    cost: float
    kind: str
    kinds: frozenset[str]

    @cached_property
    def operator(self) -> str:
        return str(self.expr[0])

    @cached_property
    def variables(self) -> frozenset[str]:
        return variables(self.expr)

    @cached_property
    def is_about_call(self) -> bool:
        """Whether it depends on more than the state."""
        return self.variables != {"state"}

    @property
    def is_argument(self) -> bool:
        return self.expr[:2] == ("get", ARGUMENTS)

    @property
    def is_place(self) -> bool:
        """Whether it is a mover's two coordinates as one text."""
        return self.operator == "text" and self.expr[2:3] == (POSITION_SEPARATOR,)

    @property
    def is_command(self) -> bool:
        """Whether it is the words of a command, which are no list to go through."""
        return self.expr == ARGUMENTS and self.kind == "list" and len(self.lengths) == 1

    @cached_property
    def lengths(self) -> set[int]:
        return set(map(len, self.sample("list")))

    def items(self, row: int) -> list[Any]:
        """Its list in a row, or an empty one."""
        return as_list(self.values[row])

    def sample(self, kind: str = "", size: int = 200) -> list[Any]:
        """Some of its values that are of a kind, by default its own."""
        spaced = self.values[:: max(1, len(self.values) // size)]
        return [value for value in spaced if KINDS.get(type(value)) == (kind or self.kind)]


class Board(NamedTuple):
    """`symbols` are the commonest first. `anchors` are the cells that a move is about."""

    width: int
    symbols: list[Any]
    anchors: list[Expr]


class Fit(NamedTuple):
    """An expression, and the rows of a target that it gets right."""

    expr: Expr
    right: int

    def score(self, per_part: float = 0.02) -> float:
        """The number of rows that it gets right, less a little for its size."""
        rows = self.right.bit_count()
        return rows - min(per_part * expressions.size_of(self.expr), 0.9 * rows)


class Table:
    """`bound` has each variable's value in each row.

    An inner table binds one more variable. `origins` has its parent's row for each of its own.
    """

    def __init__(
        self,
        bound: dict[str, list[Any]],
        episodes: list[int],
        vocabulary: Vocabulary,
        work: Work,
        parent: "Table | None" = None,
        origins: Sequence[int] = (),
    ) -> None:
        self.bound, self.episodes, self.vocabulary, self.work = bound, episodes, vocabulary, work
        self.parent, self.origins = parent, origins
        self.size = len(episodes)
        self.every_row = (1 << self.size) - 1
        self.sample_rows = spread(range(self.size), _SAMPLE_ROWS)
        self.least_episodes: int = (
            parent.least_episodes if parent else min(LEAST_EPISODES, len(set(episodes)))
        )
        self.boards: dict[Expr, Board] = parent.boards if parent else {}
        self.columns: list[Column] = []
        self._values: dict[Expr, list[Any]] = {("var", name): own for name, own in bound.items()}
        self._by_fingerprint: dict[Hashable, list[Column]] = {}

    def inner(self, name: str, values: Sequence[tuple[int, object]], inherited: int) -> "Table":
        """A table with a row for each `(row, value)` of a new variable, and some columns."""
        origins = [row for row, _ in values]
        bound = {key: [own[row] for row in origins] for key, own in self.bound.items()}
        bound[name] = [value for _, value in values]
        episodes = [self.episodes[row] for row in origins]
        inner = Table(bound, episodes, self.vocabulary, self.work, self, origins)
        for column in sorted(self.columns, key=lambda column: column.cost)[:inherited]:
            inner.add(column.expr, column.cost)
        return inner

    def values(self, expr: Expr) -> list[Any]:
        found = self._values.get(expr)
        if found is None:
            found = self._values[expr] = self._evaluate(expr)
        return found

    def evaluate_on(self, expr: Expr, rows: list[int]) -> list[Any]:
        """Its values in a few rows. They are not cached, nor counted as work."""
        function = expressions.compiled(expr, self.bound)
        return [function(*(values[row] for values in self.bound.values())) for row in rows]

    def is_inherited(self, expr: Expr) -> bool:
        """Whether it needs only the parent's variables."""
        return self.parent is not None and variables(expr) <= self.parent.bound.keys()

    def spend_on(self, expr: Expr, rows: int) -> None:
        self.work.spend(rows * expressions.size_of(expr) // 2)

    def _evaluate(self, expr: Expr) -> list[Any]:
        check_stop()
        self.work.spend(30 + self.size // 4)
        name, *operands = expr
        if name == "const":
            return [expressions.value_of(expr)] * self.size
        if self.parent and self.is_inherited(expr):
            return list(map(self.parent.values(expr).__getitem__, self.origins))
        if name in OPERATORS and operands and all(each[0] != "lambda" for each in operands):
            self.work.spend(self.size * (1 if name == "get" else 3))
            return list(map(OPERATORS[name], *map(self.values, operands)))
        self.spend_on(expr, self.size + 30)
        return list(map(expressions.compiled(expr, self.bound), *self.bound.values()))

    def add(self, expr: Expr, cost: float) -> Column | None:
        """A new column, unless it is empty or an earlier one has the same values."""
        values = self.values(expr)
        self.work.spend(100 + self.size // 4)
        types = Counter(map(type, values))
        if types[type(MISSING)] == self.size:
            return None
        if not is_path(expr) and is_fixed_number(values):
            return None  # It would only stand in for a constant.
        start = tuple(len(v) if type(v) in (list, dict) else v for v in values[:64])
        alike = self._by_fingerprint.setdefault((start, frozenset(types.items())), [])
        if any(other.values == values for other in alike):
            return None
        kind = next((KINDS[own] for own, _ in types.most_common() if own in KINDS), "null")
        others = (KINDS[own] for own, n in types.items() if own in KINDS and 25 * n > self.size)
        column = Column(expr, values, cost, kind, frozenset([kind, *others]))
        alike.append(column)
        self.columns.append(column)
        return column

    def of_kind(self, *kinds: str) -> list[Column]:
        """The columns of some kinds, the cheapest first."""
        found = (c for c in self.columns if not c.kinds.isdisjoint(kinds) and not c.is_command)
        return sorted(found, key=lambda column: column.cost)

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

    def constants(self, values: Sequence[tuple[int, Hashable]]) -> list[Any]:
        """The recurring values. If they are many, or a minority, only those of 10% of the rows."""
        common, counts = self.recurring(values), Counter(value for _, value in values)
        common = [v for v in common[:_MOST_CHECKED] if not self.may_be_private(v, len(counts) > 1)]
        if len(common) > _MOST_CHOICES_IN_A_TRACE and not self.vocabulary.has_state:
            return [value for value in common if 2 * counts[value] > len(values)]  # Or hidden data.
        are_majority = 2 * sum(counts[value] for value in common) > len(values)
        if are_majority and len(common) <= _MOST_CONSTANTS:
            return common
        return [value for value in common if 10 * counts[value] > len(values)]

    def may_be_private(self, value: Hashable, varies: bool = True) -> bool:
        """Whether a value or a constant may be a record's, and so must not be in a rule.

        What never `varies` over enough episodes is the tool's own, whatever it looks like.
        """
        plain = expressions.value_of(value) if isinstance(value, tuple) else value
        if self.least_episodes < LEAST_EPISODES:
            return self.vocabulary.has_name(plain) or self.vocabulary.is_private(plain)
        return varies and self.vocabulary.is_private(plain)

    def recurring(self, values: Iterable[tuple[int, Hashable]]) -> list[Any]:
        """Of some `(row, value)` pairs, the values that enough episodes have, commonest first."""
        once_an_episode = dict.fromkeys((self.episodes[row], value) for row, value in values)
        counts = Counter(value for _, value in once_an_episode)
        common = [value for value, n in counts.items() if n >= self.least_episodes]
        return sorted(common, key=lambda value: (-counts[value], repr(value)))
