"""`Solver`: finds an expression that gives each row of a table its target value.

It tries the columns and the constants, and then takes the target apart by its kind. Where no one
expression is right on all rows, guards choose among several.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import or_

from nextstate.learner.synthesis.columns.enumerator import Enumerator
from nextstate.learner.synthesis.conditions import Conditions
from nextstate.learner.synthesis.expressions import (
    FALSE,
    NOTHING,
    TRUE,
    Expr,
    all_of,
    cases,
    const,
    negated,
    operands,
    size_of,
)
from nextstate.learner.synthesis.guards import order_guards
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.strategies import (
    edits,
    joined,
    layouts,
    list_edits,
    numbers,
    records,
    selections,
    templates,
)
from nextstate.learner.synthesis.strategies.defaults import with_defaults
from nextstate.learner.synthesis.table import Fit, Table, Target
from nextstate.learner.synthesis.values import KINDS, agree, as_list, is_small, spread
from nextstate.util.generic import grouped

_MOST_BRANCHES, _FEW_BRANCHES = 14, 3
_MOST_LOOPS, _MOST_ITEMS = 3, 3000
_MOST_DEPTH = 14
_INHERITED_COLUMNS, _ITEM_COLUMNS, _BASE_COLUMNS, _NOTED_COLUMNS = 70, 60, 25, 12
_MOST_STEPS = 500
"""How many targets of one tool are taken apart. Later ones get only a column or a constant."""

_ARITHMETIC = "plus", "minus", "times", "over", "quotient", "sum_of"
_ADJUSTMENTS = "rounded", "at_most", "at_least"
_LIST_STEPS = "filtered", "mapped", "take", "take_last", "ordered", "first", "last"
_NEVER_NAMES: tuple[object, ...] = (MISSING, None, "", [], {}, 0, 1, -1)
"""These may be constants even if only one episode has them."""

_Strategy = Callable[["Solver", Target, Expr | None], Iterator[Expr]]


@dataclass
class _Progress:
    """`stack` has the base and the first values of each target that is being taken apart."""

    steps_left: int = _MOST_STEPS
    stack: list[tuple[Expr | None, list[object]]] = field(default_factory=list)


class Solver:
    def __init__(self, table: Table, outer: "Solver | None" = None) -> None:
        self.table = table
        self.enumerator = Enumerator(table)
        self.conditions: Conditions = Conditions(table, outer.conditions if outer else None)
        self.loops = sum(name.startswith("item") for name in table.bound)
        self.item: Expr = "var", _item_name(self.loops)
        """The variable of the innermost loop."""
        self._progress: _Progress = outer._progress if outer else _Progress()
        self._inner: dict[tuple[Expr, tuple[int, ...]], Solver] = {}

    def loop(self, source: Expr, rows: Sequence[int]) -> "Solver | None":
        """A solver with a row for each item that a list has in some rows, or in many of them."""
        key = source, tuple(rows)
        if key not in self._inner and self.loops < _MOST_LOOPS and self.table.work.is_within_budget:
            lists = self.table.values(source)
            if held := [row for row in rows if as_list(lists[row])]:
                total = sum(len(lists[row]) for row in held)
                held = spread(held, max(1, len(held) * _MOST_ITEMS // total))
                items = [(row, item) for row in held for item in lists[row]]
                table = self.table.inner(_item_name(self.loops + 1), items, _INHERITED_COLUMNS)
                inner = self._inner[key] = Solver(table, self)
                inner.enumerator.grow([(inner.item, 0)], _ITEM_COLUMNS)
        return self._inner.get(key)

    def function(self, body: Expr) -> Expr:
        """A function of the innermost loop's item."""
        return "lambda", self.item, body

    def note(self, expr: Expr) -> None:
        """Make a column of something that was found, and of what follows from it."""
        self.enumerator.grow([(expr, 1 + 0.04 * min(size_of(expr), 50))], _NOTED_COLUMNS)

    def solve(self, target: Target, base: Expr | None = None) -> Fit:
        """`base` is what the target is a changed form of, if anything."""
        stack, entry = self._progress.stack, (base, list(islice(target.values(), 8)))
        may_recurse = len(stack) < _MOST_DEPTH and entry not in stack
        stack.append(entry)
        try:
            return self._solve(target, base, self._composed(target, base) if may_recurse else ())
        finally:
            stack.pop()

    def solve_by_constants(self, target: Target) -> Fit:
        """Prefer guards among a few constants, as for a reward, to any other solution."""
        constants = sorted(set(map(const, target.values())))
        if len(constants) <= _FEW_BRANCHES:
            found = self._guarded([self.table.fit(each, target) for each in constants], target)
            if found.right.bit_count() == len(target):
                return found
        return self.solve(target)

    def _solve(self, target: Target, base: Expr | None, composed: Iterable[Expr]) -> Fit:
        tried: dict[Expr, Fit] = {}
        exact = (
            self._first_exact(self._plain(target, base), target, tried)
            or self._simple_choice([*tried.values()], target, base)
            or self._first_exact(composed, target, tried)
        )
        if exact:
            return exact
        found = self._guarded([*tried.values()], target, base)
        are_numbers = all(type(value) in (int, float) for value in target.values())
        if are_numbers and found.right.bit_count() == len(target):
            self.note(found.expr)
        return found

    def _first_exact(
        self, candidates: Iterable[Expr], target: Target, tried: dict[Expr, Fit]
    ) -> Fit | None:
        """The first candidate that is right on all rows. All that are checked go in `tried`."""
        for expr in candidates:
            if expr in tried:
                continue
            fit = tried[expr] = self.table.fit(expr, target)
            if len(target) / 3 < fit.right.bit_count() < len(target):
                for mended, argument in with_defaults(self.table, fit, target):
                    fit = tried[mended] = self.table.fit(mended, target)
                    self.enumerator.grow([(argument, 0.3)], _NOTED_COLUMNS)
            if fit.right.bit_count() == len(target):
                self._note_inputs(fit.expr)
                return fit
        return None

    def _note_inputs(self, expr: Expr) -> None:
        """What a value is computed from may also decide a guard, or be part of another value."""
        while expr[0] in _LIST_STEPS + _ADJUSTMENTS:
            self.note(expr)
            expr = expr[1]
        if expr[0] in _ARITHMETIC:
            self.note(expr)

    # Candidates

    def _plain(self, target: Target, base: Expr | None) -> Iterator[Expr]:
        """The base, constants and columns."""
        if base is not None:
            yield base
        is_eligible = _is_atom if base else is_small
        held = [(row, const(value)) for row, value in target.items() if is_eligible(value)]
        constants = self.table.constants(held)
        if len(constants) == 1:
            yield constants[0]
        if base is not None:
            self.enumerator.grow([(base, 0.5)], _BASE_COLUMNS)
            yield from numbers.fixed_step(self.table, target, base)
        yield from self._columns(target)
        yield from records.named_places(self.table, target)
        yield from constants[:_MOST_BRANCHES]
        if any(type(value) is bool for value in target.values()):
            yield from (TRUE, FALSE)
            if base is not None:
                yield negated(base)

    def _columns(self, target: Target) -> Iterator[Expr]:
        """The few columns that between them are right on the most rows."""
        columns = self.table.of_kind(*{KINDS.get(type(v), "null") for v in target.values()})
        left = list(target)
        for _ in range(5):
            rows = spread(left, 60)
            self.table.work.spend(len(columns) * len(rows) // 3 + 4 * len(target))
            hits = [sum(c.values[row] == target[row] for row in rows) for c in columns]
            most = max(hits, default=0)
            if most < min(2, len(target)):
                return
            ties = [column for column, n in zip(columns, hits, strict=True) if n == most][:8]
            best = max(ties, key=lambda c: sum(agree(c.values[r], v) for r, v in target.items()))
            yield best.expr
            absent = (value for row, value in target.items() if best.values[row] is MISSING)
            defaults = {const(value) for value in absent if is_small(value)}
            may_be_optional = best.is_about_call and best.cost < 1
            if may_be_optional and len(defaults) == 1 and NOTHING not in defaults:
                yield "otherwise", best.expr, defaults.pop()
            columns.remove(best)
            left = [row for row in left if best.values[row] != target[row]]

    def _composed(self, target: Target, base: Expr | None) -> Iterator[Expr]:
        """What the strategies find for each kind of value, the commonest kind first."""
        if base is not None and base in self.table.boards:
            yield from edits.of_board(self, target, base)
            return
        if _is_categorical(target):
            target = {row: value for row, value in target.items() if type(value) is not str}
        by_kind = grouped(target.items(), lambda pair: KINDS.get(type(pair[1]), "null"))
        for kind, own in sorted(by_kind.items(), key=lambda pair: -len(pair[1])):
            self._progress.steps_left -= 1
            for strategy in _STRATEGIES.get(kind, ()):
                if self._progress.steps_left > 0 and not self.table.work.is_exhausted:
                    yield from strategy(self, dict(own), base)
        yield from records.look_up_tables(self.table, target)
        rare = Counter(const(value) for value in target.values() if value in _NEVER_NAMES)
        yield from (constant for constant, _ in rare.most_common(4))

    # Choosing among candidates

    def _simple_choice(self, fits: list[Fit], target: Target, base: Expr | None) -> Fit | None:
        """An exact choice among a few plain values, by one test each, needs no further search."""
        cover = _cover(fits, self.table.mask(target))
        covered = reduce(or_, (fit.right for fit in cover), 0).bit_count()
        are_words = all(" " not in v if type(v) is str else _is_atom(v) for v in target.values())
        if len(cover) > _FEW_BRANCHES or covered < len(target) or not are_words:
            return None
        found = self._guarded(fits, target, base)
        parts = operands(found.expr)
        is_simple = len(parts) < 2 * _FEW_BRANCHES and all(part[0] != "and" for part in parts)
        return found if is_simple and found.right.bit_count() == len(target) else None

    def _guarded(self, fits: list[Fit], target: Target, base: Expr | None = None) -> Fit:
        """Guards that choose among the fewest fits that cover the rows."""
        wanted = self.table.mask(target)
        if all(type(value) is bool for value in target.values()):
            covers = [[fit for fit in fits if fit.expr[0] == "const"], _cover(fits, wanted)]
        else:
            least = len(target) / 3
            sound = [fit for fit in fits if fit.expr[0] == "const" or fit.right.bit_count() > least]
            covers = [_cover(fits, wanted), _cover(sound, wanted)]
        composed = (fit.expr for fit in fits if fit.expr[0] in ("put", "record", "concat", "text"))
        found = [Fit(next(composed, base or _placeholder(target)), 0)]
        for cover in filter(None, dict.fromkeys(map(tuple, covers))):
            for fit in cover:
                self._note_inputs(fit.expr)
            (*guards, default), _ = order_guards(self.conditions, [f.right for f in cover], wanted)
            branches = [(all_of(guard.tests), cover[guard.outcome].expr) for guard in guards]
            found.append(self.table.fit(cases(branches, cover[default.outcome].expr), target))
        return max(found, key=Fit.score)


def _cover(fits: list[Fit], wanted: int) -> list[Fit]:
    """Greedily, fits that between them are right on the wanted rows."""
    cover: list[Fit] = []
    left, fits = wanted, list(fits)
    while left and fits and len(cover) < _MOST_BRANCHES:
        best = max(fits, key=lambda fit: Fit(fit.expr, fit.right & left).score(per_part=0.002))
        fits.remove(best)
        if best.right & left:
            cover.append(best)
            left &= ~best.right
    return cover


def _item_name(loops: int) -> str:
    return "item" if loops == 1 else f"item{loops}"


def _is_categorical(target: Target) -> bool:
    """Whether its texts are a few words, such as `open` and `closed`."""
    texts = {value for value in target.values() if type(value) is str}
    are_words = all(len(text.split()) <= 1 for text in texts)
    return len(target) > 30 and len(texts) <= 6 and are_words and sum(map(str.isdecimal, texts)) < 3


def _is_atom(value: object) -> bool:
    return type(value) not in (list, dict) or not value


def _placeholder(target: Target) -> Expr:
    """An empty value of the target's type, for what nothing predicts."""
    [(kind, _)] = Counter(map(type, target.values())).most_common(1)
    return const(kind()) if kind in KINDS else NOTHING


_STRATEGIES: dict[str, tuple[_Strategy, ...]] = {
    "number": (numbers.formulas, numbers.totals, selections.picks),
    "text": (layouts.dates, layouts.laid_out, selections.picks, joined.joined, templates.templates),
    "object": (edits.of_parts, selections.picks, records.records),
    "list": (edits.of_parts, list_edits.edits, selections.selections, selections.item_by_item),
}
