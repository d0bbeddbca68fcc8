"""`Solver`: finds an expression that gives each row of a table its target value.

It tries the columns and the constants, and then takes the target apart by its kind. Where no one
expression is right on all rows, guards choose among several.
"""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import or_

from nextstate.core.answers.literals import nested
from nextstate.learner.synthesis import edits, layouts, lists, numbers, texts
from nextstate.learner.synthesis.conditions import Conditions
from nextstate.learner.synthesis.defaults import with_defaults
from nextstate.learner.synthesis.enumeration import Enumerator
from nextstate.learner.synthesis.expressions import (
    ARGUMENTS,
    NOTHING,
    Expr,
    all_of,
    any_of,
    const,
    negated,
    size_of,
)
from nextstate.learner.synthesis.guards import order_guards
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.table import KINDS, Fit, Table, Target, agree, spread

_MOST_CHOICES = 14
_FEW_CONSTANTS = 3
_MOST_ITEMS = 3000
_MOST_LOOPS = 3
_MOST_DEPTH = 14
_LARGEST_CONSTANT = 100
_INNER_COLUMNS = 60
_MOST_STEPS = 500
"""How many targets of one tool are taken apart. Later ones get only a column or a constant."""

_PARTS_OF_LISTS = "take", "take_last", "ordered", "first", "last"

_Strategy = Callable[["Solver", Target, Expr | None], Iterator[Expr]]


@dataclass
class _Steps:
    left: int = _MOST_STEPS
    inside: list[tuple[Expr | None, list[object]]] = dataclasses.field(default_factory=list)
    """The base and some values of each target that is being taken apart."""


class Solver:
    def __init__(self, table: Table, outer: "Solver | None" = None) -> None:
        self.table = table
        self.enumerator = Enumerator(table)
        self.conditions: Conditions = Conditions(table, outer.conditions if outer else None)
        self.loops: int = sum(name.startswith("item") for name in table.bound)
        self._steps: _Steps = outer._steps if outer else _Steps()
        self._inner: dict[tuple[Expr, tuple[int, ...]], Solver] = {}

    @property
    def item(self) -> Expr:
        """The variable of the innermost loop."""
        return "var", "item" if self.loops == 1 else f"item{self.loops}"

    def loop(self, source: Expr, rows: Sequence[int]) -> "Solver | None":
        """A solver with a row for each item that a list has in some rows, or in many of them."""
        key = source, tuple(rows)
        if self.loops < _MOST_LOOPS and self.table.work.left > 0 and key not in self._inner:
            values = self.table.values(source)
            held = [row for row in rows if type(values[row]) is list and values[row]]
            total = sum(len(values[row]) for row in held)
            if total:
                held = spread(held, max(1, len(held) * _MOST_ITEMS // total))
                name = f"item{self.loops + 1}" if self.loops else "item"
                items = [(row, item) for row in held for item in values[row]]
                inner = self._inner[key] = Solver(self.table.inner(name, items, 70), self)
                inner.enumerator.grow([(inner.item, 0)], _INNER_COLUMNS)
        return self._inner.get(key)

    def solve(self, target: Target, base: Expr | None = None) -> Fit:
        """`base` is what the target is a changed form of, if anything."""
        inside, mark = self._steps.inside, (base, list(islice(target.values(), 8)))
        is_stuck = len(inside) >= _MOST_DEPTH or mark in inside
        inside.append(mark)
        try:
            return self._solve(target, base, iter(()) if is_stuck else self._composed(target, base))
        finally:
            inside.pop()

    def choose(self, target: Target) -> Fit:
        """Among a few constants, as for a reward. If guards cannot do that, any other way."""
        constants = sorted(set(map(const, target.values())))
        if len(constants) <= _FEW_CONSTANTS:
            wanted, fits = self.table.mask(target), [self.table.fit(c, target) for c in constants]
            found = self._chosen(fits, target, wanted, None)
            if found.right == wanted:
                return found
        return self.solve(target)

    def _solve(self, target: Target, base: Expr | None, composed: Iterator[Expr]) -> Fit:
        wanted = self.table.mask(target)
        fits: dict[Expr, Fit] = {}

        def exact(candidates: Iterator[Expr]) -> Fit | None:
            for expr in candidates:
                if expr in fits:
                    continue
                fit = fits[expr] = self.table.fit(expr, target)
                if fit.right != wanted and 3 * fit.right.bit_count() > len(target):
                    for mended, argument in with_defaults(self.table, fit, target):
                        fit = fits[mended] = self.table.fit(mended, target)
                        self.enumerator.grow([(argument, 0.3)], 12)
                if fit.right == wanted:
                    return self._noted(fit)
            return None

        if found := exact(self._plain(target, base)):
            return found
        # A simple choice between plain scalars needs no further search.
        cover = self._cover([*fits.values()], wanted)
        if (
            len(cover) <= 3
            and reduce(or_, (fit.right for fit in cover), 0) == wanted
            and all(map(_is_atom, target.values()))
        ):
            found = self._chosen([*fits.values()], target, wanted, base)
            if (
                found.right == wanted
                and len(found.expr) <= 6
                and all(e[0] != "and" for e in found.expr[1:])
            ):
                return found
        if found := exact(composed):
            return found
        found = self._chosen([*fits.values()], target, wanted, base)
        if found.right == wanted and all(type(v) in (int, float) for v in target.values()):
            self.note(found.expr)
        return found

    def _plain(self, target: Target, base: Expr | None) -> Iterator[Expr]:
        table = self.table
        if base is not None:
            yield base
        plain = {row: v for row, v in target.items() if type(v) not in (list, dict) or not v}
        fixed = plain if base else {row: v for row, v in target.items() if _is_small(v)}
        constants = table.usual([(row, const(value)) for row, value in fixed.items()])
        if len(constants) == 1:
            yield constants[0]
        if base is not None:
            self.enumerator.grow([(base, 0.5)], 25)
        yield from self._columns(target)
        yield from constants[:_MOST_CHOICES]
        if any(type(value) is bool for value in target.values()):
            yield from (const(True), const(False), *([negated(base)] if base else []))

    def _composed(self, target: Target, base: Expr | None) -> Iterator[Expr]:
        if base in self.table.boards:
            yield from edits.of_board(self, target, base)
            return
        if _has_few_words(target):
            target = {row: value for row, value in target.items() if type(value) is not str}
        by_kind: dict[str, Target] = defaultdict(dict)
        for row, value in target.items():
            by_kind[KINDS.get(type(value), "null")][row] = value
        for kind, own in sorted(by_kind.items(), key=lambda pair: -len(pair[1])):
            self._steps.left -= 1
            for strategy in _STRATEGIES.get(kind, ()):
                if self._steps.left > 0 and not self.table.work.is_spent:
                    yield from strategy(self, own, base)
        yield from _look_up_table(self, target)
        rare = Counter(const(v) for v in target.values() if _is_no_name(v))
        yield from (constant for constant, _ in rare.most_common(4))

    def _columns(self, target: Target) -> Iterator[Expr]:
        """The few columns that between them are right on the most rows."""
        kinds = {KINDS.get(type(value), "null") for value in target.values()}
        columns = self.table.of_kind(*kinds)
        left = list(target)
        for _ in range(5):
            rows = spread(left, 60)
            self.table.work.spend(len(columns) * len(rows) // 3 + 4 * len(target))
            hits = [sum(c.values[row] == target[row] for row in rows) for c in columns]
            best = max(hits, default=0)
            if best < min(2, len(target)):
                return
            ties = [c for c, n in zip(columns, hits, strict=True) if n == best][:8]
            totals = [sum(agree(c.values[row], v) for row, v in target.items()) for c in ties]
            chosen = ties[totals.index(max(totals))]
            yield chosen.expr
            absent = {
                const(v) for r, v in target.items() if chosen.values[r] is MISSING and _is_small(v)
            }
            if (
                len(absent) == 1
                and absent != {NOTHING}
                and chosen.is_about_call
                and chosen.cost < 1
            ):
                yield "otherwise", chosen.expr, absent.pop()
            columns.remove(chosen)
            left = [row for row in left if chosen.values[row] != target[row]]

    def note(self, expr: Expr) -> None:
        """Make a column of something that was found, and of what follows from it."""
        self.enumerator.grow([(expr, 1 + 0.04 * min(size_of(expr), 50))], 12)

    def _noted(self, fit: Fit) -> Fit:
        """What a value is computed from may also decide a guard, or be part of another value."""
        expr = fit.expr
        while expr[0] in ("filtered", "mapped", *_PARTS_OF_LISTS, *numbers.FORMS):
            self.note(expr)
            if expr[0] in numbers.FORMS and expr[0] not in ("rounded", "at_most", "at_least"):
                break
            expr = expr[1]
        return fit

    def _chosen(self, fits: list[Fit], target: Target, wanted: int, base: Expr | None) -> Fit:
        """Guards that choose among the fewest fits that cover the rows."""
        if all(type(value) is bool for value in target.values()):
            constant = [fit for fit in fits if fit.expr[0] == "const"]
            options = [constant, self._cover(fits, wanted)]
        else:
            plain = [
                fit
                for fit in fits
                if fit.expr[0] == "const" or 3 * fit.right.bit_count() > len(target)
            ]
            options = [self._cover(fits, wanted), self._cover(plain, wanted)]
        composed = [fit.expr for fit in fits if fit.expr[0] in ("put", "record", "concat", "text")]
        found = [Fit(next(iter(composed), base or _placeholder(target)), 0)]
        for number, cover in enumerate(options):
            if cover and cover not in options[:number]:
                outcomes = [self._noted(fit).right for fit in cover]
                (*guards, default), _ = order_guards(self.conditions, outcomes, wanted)
                branches = [e for g in guards for e in (all_of(g.tests), cover[g.outcome].expr)]
                expr = cover[default.outcome].expr
                found.append(self.table.fit(_cases(branches, expr), target))
        return max(found, key=worth)

    def _cover(self, fits: list[Fit], wanted: int) -> list[Fit]:
        cover: list[Fit] = []
        left, fits = wanted, list(fits)
        while left and fits and len(cover) < _MOST_CHOICES:
            best = max(fits, key=lambda fit: worth(Fit(fit.expr, fit.right & left), 0.002))
            fits.remove(best)
            if best.right & left:
                cover.append(best)
                left &= ~best.right
        return cover


def worth(fit: Fit, per_part: float = 0.02) -> float:
    """The rows that it gets right, less a little for its size."""
    return fit.right.bit_count() - min(per_part * size_of(fit.expr), 0.9 * fit.right.bit_count())


def _cases(branches: list[Expr], default: Expr) -> Expr:
    tests, outcomes = tuple(branches[::2]), {*branches[1::2]}
    if (outcomes, default) == ({const(True)}, const(False)):
        return "truth", any_of(tests)
    if (outcomes, default) == ({const(False)}, const(True)):
        return "truth", all_of(tuple(map(negated, tests)))
    return ("cases", *branches, default) if branches else default


def _has_few_words(target: Target) -> bool:
    """Whether its texts are a few choices, such as `open` and `closed`, and have no parts."""
    texts = {value for value in target.values() if type(value) is str}
    are_words = all(len(text.split()) <= 1 for text in texts)
    return len(target) > 30 and len(texts) <= 6 and are_words and sum(map(str.isdecimal, texts)) < 3


def _is_small(value: object) -> bool:
    """Whether it has few enough parts to be a constant."""
    return next(islice(nested(value), _LARGEST_CONSTANT, None), MISSING) is MISSING


def _is_atom(value: object) -> bool:
    return (
        " " not in value
        if isinstance(value, str)
        else not (value and isinstance(value, list | dict))
    )


def _is_no_name(value: object) -> bool:
    """Whether it may be a constant even if it is seen in only one episode."""
    return value is MISSING or value in (None, "", [], {}, 0, 1, -1)


def _placeholder(target: Target) -> Expr:
    """An empty value of the target's type, for what nothing predicts."""
    [(kind, _)] = Counter(map(type, target.values())).most_common(1)
    return const(kind()) if kind in KINDS else NOTHING


def _records(solver: Solver, target: Target, base: Expr | None) -> Iterator[Expr]:
    """A changed copy of a similar object, else field by field, else entry by entry."""
    if base is not None:
        old = solver.table.values(base)
        target = {row: new for row, new in target.items() if type(old[row]) is not dict}
    if not target:
        return
    fields = solver.enumerator.fields(list(target.items()))
    rows = spread(target, 30)
    total = sum(len(target[row]) for row in rows)

    def shared(objects: list[object]) -> int:
        pairs = ((objects[row], target[row]) for row in rows)
        return sum(
            sum(old.get(key, MISSING) == part for key, part in new.items())
            for old, new in pairs
            if type(old) is dict and 2 * len(old.keys() - new.keys()) < len(old)  # type: ignore[attr-defined]
        )

    similar = max(solver.table.of_kind("object"), key=lambda c: shared(c.values), default=None)
    if similar and similar.expr != ARGUMENTS and 2 * shared(similar.values) > total > 0:
        yield solver.solve(target, similar.expr).expr
    if fields is not None:
        values = {
            key: {row: each.get(key, MISSING) for row, each in target.items()} for key in fields
        }
        # Lists first, as a count or a sum may be of one of them.
        order = sorted(fields, key=lambda key: list not in map(type, values[key].values()))
        solved = {key: solver.solve(values[key]).expr for key in order}
        yield "record", *(expr for key in fields for expr in (const(key), solved[key]))
    else:
        pairs = {row: [[*pair] for pair in each.items()] for row, each in target.items()}
        yield "from_pairs", solver.solve(pairs).expr


def _look_up_table(solver: Solver, target: Target) -> Iterator[Expr]:
    """A fixed table by one argument, whose every key recurs from episode to episode."""
    table = solver.table
    for column in table.of_kind("text", "number")[:12]:
        if not column.is_about_call:
            continue
        pairs = {r: (column.values[r], const(v)) for r, v in target.items() if _is_small(v)}
        plain = ((row, pair) for row, pair in pairs.items() if type(pair[0]) in (str, int))
        entries = dict(recurring := table.recurring(plain))
        hits = sum(entries.get(key) == v for key, v in pairs.values() if type(key) in (str, int))
        if (
            len(recurring) == len(entries) > 3
            and hits > 0.6 * len(target)
            and table.least_episodes > 2
        ):
            fixed = (
                "record",
                *(e for key in sorted(entries, key=str) for e in (const(key), entries[key])),
            )
            yield "get", fixed, column.expr


_STRATEGIES: dict[str, tuple[_Strategy, ...]] = {
    "number": (numbers.formulas, numbers.totals, lists.picks),
    "text": (texts.dates, layouts.laid_out, lists.picks, texts.of_lists, texts.templates),
    "object": (edits.of_parts, lists.picks, _records),
    "list": (edits.of_parts, lists.edits, lists.selections, lists.item_by_item),
}
