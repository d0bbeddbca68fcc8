"""`Conditions`: the tests that a table's columns allow."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, count, product
from typing import Any, NamedTuple

import numpy as np

from nextstate.learner.arrays import Array, as_floats, flags_of, is_workable, mask_of
from nextstate.learner.synthesis.expressions import OPERATORS, Expr, const, is_path
from nextstate.learner.synthesis.operators import MISSING, equal
from nextstate.learner.synthesis.table import Column, Table
from nextstate.learner.synthesis.values import is_fixed_number

_MOST_CONSTANTS = 16
_MOST_NUMBERS = 35
_MOST_INHERITED = 200
_MOST_PAIR_COST = 7
_COST_NEAR_A_SIZE, _COST_OF_A_PLACE = 3.5, 3
_FEW_PLACES = 4
_FEW_ROWS = 30
_CELLS = "cell", "shifted", "midway", "cell_with", "first_free"
_MEASURES = "count", "longest_line", "size", "row_of", "column_of"


class Test(NamedTuple):
    """`holds` is the rows where it is true. `cost` is on the scale of a column's."""

    expr: Expr
    holds: int
    cost: float
    defined: int = -1
    """For a comparison of two columns, the rows where both exist."""


class Conditions:
    """The tests on one table, which grow with its columns. Of any that agree, one is kept."""

    def __init__(self, table: Table, outer: "Conditions | None" = None) -> None:
        self.table, self._outer = table, outer
        self._by_mask: dict[int, Test] = {}
        self._done: list[Column] = []
        self._numbers: dict[Column, Array] = {}
        self._codes: dict[Column, Array] = {}
        """Each column's scalars as integers, which are equal where those are."""
        self._code_of: dict[object, int] = defaultdict(count().__next__)
        self._defined: dict[Expr, int] = {}
        self._phrases: set[Column] = set()
        """The texts that may be searched for in others."""
        self._dates: set[Column] = set()
        self._sizes: set[int] = set()
        """The numbers in the state that never vary, such as the width of a room."""

    def all(self) -> list[Test]:
        """The tests so far, and those of any columns that are new."""
        table = self.table
        if self._outer and not self._done:
            self._inherit(self._outer)
        own = {column for column in table.columns if not table.is_inherited(column.expr)}
        new = sorted(table.columns[len(self._done) :], key=lambda column: column.cost)
        self._sizes |= {c.values[0] for c in new if c.cost < 1 and is_fixed_number(c.values)}
        for column in new:
            self._prepare(column, column in own)
            if column in own and not (_is_index(column) or _is_offset(column)):
                self._add_for_one(column)
            is_worthwhile = column.cost < 2 or table.work.is_within_budget
            for other in self._done if is_worthwhile else self._done[:20]:
                if column in own or other in own:
                    self._add_for_two(column, other)
            self._done.append(column)
        return list(self._by_mask.values())

    def suited_to(self, outcomes: list[int], rows: int) -> list[Test]:
        """All, and those whose constants are chosen to tell some outcomes apart."""
        return [*self.all(), *self._limits(outcomes, rows), *self._places(outcomes, rows)]

    def _places(self, outcomes: list[int], rows: int) -> Iterator[Test]:
        """The places where a mover always had one outcome, as by a wall that no state shows."""
        for column in self.table.columns:
            for outcome in outcomes[:4] if column.is_place else ():
                own, others = (self.table.rows(rows & mask) for mask in (outcome, ~outcome))
                places = {column.values[r] for r in own} - {column.values[r] for r in others}
                expr = "contains", const(sorted(places - {MISSING})), column.expr
                holds = mask_of([value in places for value in column.values])
                if len(places) > _FEW_PLACES:
                    yield Test(expr, holds, 2 + _COST_OF_A_PLACE * len(places))

    def _limits(self, outcomes: list[int], rows: int) -> Iterator[Test]:
        """For numbers with many values, a round limit just beyond those of each outcome."""
        size = self.table.size
        among = flags_of(rows, size)
        for column, numbers in self._numbers.items():
            self.table.work.spend(400)
            known = among & ~np.isnan(numbers)
            distinct = np.unique(numbers[known])
            if len(distinct) <= _MOST_CONSTANTS:
                continue
            for outcome, sign in product(outcomes[:6], (1, -1)):
                own = numbers[flags_of(outcome, size) & known]
                if (limit := _limit_above(sign * own, sign * distinct)) is not None:
                    sides = (const(sign * limit), column.expr)[::sign]
                    yield Test(("less", *sides), mask_of(sign * numbers > limit), column.cost + 4)

    def _inherit(self, outer: "Conditions") -> None:
        origins = np.array(self.table.origins, dtype=int)
        tests = sorted(outer.all(), key=lambda test: test.cost)
        for test in tests if "after" in self.table.bound else tests[:_MOST_INHERITED]:
            self._keep(test.expr, flags_of(test.holds, outer.table.size)[origins], test.cost)

    def _prepare(self, column: Column, is_own: bool) -> None:
        """Keep a column in forms that compare quickly."""
        self.table.work.spend(self.table.size + 100)
        values, code_of = column.values, self._code_of
        self._defined[column.expr] = mask_of([value is not MISSING for value in values])
        others = list, dict, type(MISSING)
        codes = (-1 if type(v) in others else code_of[type(v) is bool, v] for v in values)
        self._codes[column] = np.fromiter(codes, int)
        if column.kind == "number" and not _is_index(column):
            room = _MOST_NUMBERS * (2 if is_own and self._outer else 1)
            if len(self._numbers) < room or column.cost <= 2:
                self._numbers[column] = as_floats(values)
        elif column.kind == "text":
            texts = column.sample("text", 20)
            is_symbol = self.table.boards and all(len(text) <= 1 for text in texts)
            if not is_symbol and column.variables.isdisjoint(("state", "after")):
                self._phrases.add(column)
            if texts and all(text[:2].isdigit() and not text.isdigit() for text in texts):
                self._dates.add(column)

    def _keep(self, expr: Expr, flags: Array | list[bool], cost: float) -> None:
        self.table.work.spend(12)
        holds = mask_of(flags)
        known = self._by_mask.get(holds)
        if holds not in (0, self.table.every_row) and (known is None or cost < known.cost):
            defined = self._where_defined(expr)
            if holds != defined:  # Or it would only say that its sides exist.
                self._by_mask[holds] = Test(expr, holds, cost, defined)

    def _where_defined(self, test: Expr) -> int:
        """The rows where both sides of a comparison exist. -1, all rows, for other tests."""
        if test[0] not in ("equal", "less") or "const" in (test[1][0], test[2][0]):
            return -1
        defined = self.table.every_row
        for side in test[1:]:
            is_plus_one = side[0] == "plus" and side not in self._defined
            defined &= self._defined.get(side[1] if is_plus_one else side, -1)
        return defined

    def _try(self, cost: float, name: str, *operands: Expr) -> None:
        self.table.work.spend(self.table.size * (5 if name == "mentions" else 1))
        flags = map(OPERATORS[name], *map(self.table.values, operands))
        self._keep((name, *operands), list(map(bool, flags)), cost)

    # Of one column

    def _add_for_one(self, column: Column) -> None:
        expr, cost = column.expr, column.cost
        self._keep(("exists", expr), flags_of(self._defined[expr], self.table.size), cost)
        if column.kind in ("list", "object", "cell"):
            return
        usual = self._usual_values(column)
        for value in usual:
            flags = self._codes[column] == self._code_of[type(value) is bool, value]
            is_near = self._is_near_a_size(value)
            extra = _COST_NEAR_A_SIZE if is_near else _constant_cost(value, len(usual))
            self._keep(("equal", expr, const(value)), flags, cost + extra)
        if column in self._numbers:
            self._add_limits(column, usual)
        if column.kind == "text":
            self._add_for_text(column, usual)

    def _add_for_text(self, column: Column, usual: list[Any]) -> None:
        """That a cell holds either of two pieces, or that a text has some punctuation."""
        expr, cost = column.expr, column.cost
        if 3 < len(usual) <= 8 and cost < 1.3 and self.table.boards:
            for pair in combinations(sorted(v for v in usual if type(v) is str and v), 2):
                self._try(cost + 2, "contains", const(pair), expr)
        if column.is_about_call and is_path(expr):
            texts = column.sample()
            for mark in sorted({c for text in texts for c in text[:60] if not c.isalnum()})[:12]:
                self._try(cost + 3, "contains", expr, const(mark))
                if any(text.startswith(mark) for text in texts):
                    self._try(cost + 3, "starts_with", expr, const(mark))

    def _usual_values(self, column: Column) -> list[Any]:
        plain = str, int, bool, type(None)
        held = [(row, value) for row, value in enumerate(column.values) if type(value) in plain]
        usual = self.table.constants(held)
        plain_values = [v for v in (None, "", 0) if v in column.values]
        if self.table.size <= _FEW_ROWS and column.kind == "number":  # All of a small world.
            plain_values += [v for v in [max(column.sample())] if v in range(_FEW_ROWS)]
        return usual + [value for value in plain_values if value not in usual]

    def _is_near_a_size(self, value: object) -> bool:
        """Whether a constant may only stand in for one of `_sizes`."""
        return type(value) is int and value > 1 and any(0 <= n - value <= 2 for n in self._sizes)

    def _add_limits(self, column: Column, usual: list[Any]) -> None:
        numbers = self._numbers[column]
        has_few = len(np.unique(numbers[~np.isnan(numbers)])) <= _MOST_CONSTANTS
        for limit in {0, *(v for v in usual if has_few and type(v) is int and is_workable(v))}:
            extra = 0.4 if limit == 0 else 1.2 if abs(limit) == 1 else 2
            cost = column.cost + (_COST_NEAR_A_SIZE if self._is_near_a_size(limit) else extra)
            self._keep(("less", column.expr, const(limit)), numbers < limit, cost)
            self._keep(("less", const(limit), column.expr), numbers > limit, cost)

    # Of two

    def _add_for_two(self, one: Column, other: Column) -> None:
        self.table.work.spend(6)
        cost = max(one.cost, other.cost) + 0.4 * min(one.cost, other.cost) + 0.8
        if one in self._numbers and other in self._numbers:
            self._compare_numbers(one, other, cost)
            return
        if not _are_comparable(one, other, cost):
            return
        are_far_cells = _is_cell(one) and _is_cell(other) and min(one.cost, other.cost) > 0.5
        if one.kind == other.kind != "flag" and not are_far_cells:
            self._add_equality(one, other, cost)
        for first, second in (one, other), (other, one):
            if first in self._dates and second in self._dates:
                self._try(cost, "less", first.expr, second.expr)
            for name, extra in self._searches(first, second):
                if self._ever_holds(name, first, second):
                    self._try(cost + extra, name, first.expr, second.expr)

    def _add_equality(self, one: Column, other: Column, cost: float) -> None:
        expr = "equal", one.expr, other.expr
        if one.kind not in ("list", "object"):
            codes = self._codes[one]
            self._keep(expr, (codes == self._codes[other]) & (codes >= 0), cost)
        elif self._ever_holds("equal", one, other):
            self._keep(expr, list(map(equal, one.values, other.values)), cost)

    def _searches(self, whole: Column, part: Column) -> Iterator[tuple[str, float]]:
        """The operators that may look for one column in another, each with its cost."""
        is_phrase = part in self._phrases
        if whole.kind == "list" and part.cost < 2.5 and whole.cost + part.cost < 5:
            if _may_be_item(part):
                yield "contains", 0.2
        elif whole.kind == "text" and is_phrase and is_path(whole.expr):
            yield from (("contains", 0.2), ("starts_with", 0.5))
        is_of_item = self._outer and not self.table.is_inherited(whole.expr)
        if is_phrase and is_of_item and max(part.cost, whole.cost) < 1:
            yield "mentions", 1.5

    def _ever_holds(self, name: str, one: Column, other: Column) -> bool:
        """Whether a test holds in some rows of a sample, which is larger for simple columns."""
        step = max(1, self.table.size // (400 if one.cost + other.cost < 2.5 else 50))
        self.table.work.spend(self.table.size // step)
        return any(map(OPERATORS[name], one.values[::step], other.values[::step]))

    def _compare_numbers(self, one: Column, other: Column, cost: float) -> None:
        left, right = self._numbers[one], self._numbers[other]
        cost += sum(column.operator in _MEASURES for column in (one, other))
        if not (one.is_about_call or other.is_about_call):  # Such pairs often agree by chance.
            both = self._defined[one.expr] & self._defined[other.expr]
            cost += 2.5 * (1 - both.bit_count() / self.table.size)
        self._keep(("equal", one.expr, other.expr), left == right, cost)
        self._keep(("less", one.expr, other.expr), left < right, cost)
        self._keep(("less", other.expr, one.expr), right < left, cost)
        for low, high, gaps in (one, other, right - left), (other, one, left - right):
            if cost < 5 and (is_next := gaps == 1).any():
                plus_one = "plus", low.expr, const(1)
                self._keep(("equal", plus_one, high.expr), is_next, cost + 0.7)
                self._keep(("less", plus_one, high.expr), gaps > 1, cost + 0.7)


def _constant_cost(constant: object, choices: int) -> float:
    """What a constant adds to the cost of a test."""
    if not constant or constant is True:
        return 0.3
    if type(constant) is not int:
        return 0.7
    return 1.3 if constant == 1 or choices <= 5 else 2.1


def _are_comparable(one: Column, other: Column, cost: float) -> bool:
    if cost > _MOST_PAIR_COST or _is_index(one) or _is_index(other):
        return False
    if "cell" in (one.kind, other.kind) and one.cost + other.cost > 1.5:
        return False
    return one.is_about_call or other.is_about_call or cost < 3


def _is_index(column: Column) -> bool:
    return column.operator in ("locate", "index")


def _is_offset(column: Column) -> bool:
    """Whether it is another column plus a constant, and so has no tests of its own."""
    return column.operator == "plus" and is_path(column.expr[1]) and column.expr[2][0] == "const"


def _is_cell(column: Column) -> bool:
    return column.operator == "get" and column.expr[2][0] in _CELLS


def _may_be_item(column: Column) -> bool:
    """A small number that is worked out is in a list mostly by chance."""
    if column.kind != "number":
        return column.kind != "flag"
    is_given = column.cost < 0.5 or "arguments" in column.variables
    return is_path(column.expr) and (is_given or max(column.sample(), default=0) > 30)


def _limit_above(own: Array, every: Array) -> float | None:
    """A number with few digits between some numbers and the next, if several are greater."""
    greater = every[every > own.max(initial=-np.inf)]
    if len(own) == 0 or len(greater) < 2:
        return None
    low, high = float(own.max()), float(greater.min())
    for digits in range(-12, 12):
        for step in 10.0**-digits, 10.0**-digits / 2:
            found = round(math.ceil(low / step) * step, 12)
            if low <= found < high:
                return int(found) if found.is_integer() else found
    return low
