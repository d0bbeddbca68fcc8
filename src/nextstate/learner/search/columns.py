"""Evaluating a term in many cases at once, as a column."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET

from nextstate.core.formats.objects.state import Object
from nextstate.learner.arrays import Array, as_floats, words_of
from nextstate.learner.language.operators import OPERATORS, compile_term
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case, Term

NO_POSITION = -2


class Codebook:
    """Gives each distinct value a small integer. 0 stands for no value."""

    def __init__(self) -> None:
        self.values: list[object] = [UNSET]
        self._codes: dict[Hashable, int] = {UNSET: 0}
        self._by_identity: dict[int, int] = {}
        self._alive: list[Sequence[object]] = []  # An id stands for a value only while that lives.

    def of(self, column: Sequence[object]) -> Array:
        identities, known = list(map(id, column)), self._by_identity
        if unknown := set(identities).difference(known):
            self._alive.append(column)
            for identity, value in dict(zip(identities, column, strict=True)).items():
                if identity in unknown:
                    known[identity] = self._codes.setdefault(_key(value), len(self.values))
                    if known[identity] == len(self.values):
                        self.values.append(value)
        return np.fromiter(map(known.__getitem__, identities), np.int32, len(column))


def _cached(compute: "Callable[[Columns, Term], Array]") -> "Callable[[Columns, Term], Array]":
    """Compute a term's array once. If it is the same for a whole example, do so in `rows`."""

    def array(table: "Columns", term: Term, /) -> Array:
        key = compute, term
        if key not in table._arrays:
            if table.rows and not is_per_object(term):
                table._arrays[key] = array(table.rows, term)[table.row_of]
            else:
                table._arrays[key] = compute(table, term)
        return table._arrays[key]

    return array


class Columns:
    """A table of cases, which caches each term's column.

    If several cases come from one example, `rows` is the table of the examples and `row_of` maps
    cases to them. A term that is the same for a whole example is evaluated there, once.
    """

    def __init__(
        self, cases: Sequence[Case], rows: "Columns | None" = None, row_of: Sequence[int] = ()
    ) -> None:
        self.cases = cases
        self.rows = rows
        self.row_of = np.array(row_of, np.intp)
        self.codebook: Codebook = Codebook() if rows is None else rows.codebook
        self._most_objects = max((len(case.scene.objects) for case in cases), default=0)
        self._columns: dict[Term, list[Any]] = {}
        self._arrays: dict[Hashable, Array] = {}

    def column(self, term: Term) -> list[Any]:
        """A term's value in each case."""
        if term not in self._columns:
            if self.rows and not is_per_object(term):
                values = list(map(self.rows.column(term).__getitem__, self.row_of.tolist()))
            elif term.op in ("before", "those"):
                values = list(map(compile_term(term), self.cases))
            else:
                operator = OPERATORS[term.op]
                data = repeat(operator.parameter(term.data))
                operands = map(self.column, term.terms)
                values = list(map(operator.meaning, self.cases, data, *operands))
            self._columns[term] = values
        return self._columns[term]

    def scenes(self) -> list[Scene]:
        """The distinct scenes of the cases."""
        return list(dict.fromkeys(case.scene for case in self.cases))

    @_cached
    def codes(self, term: Term) -> Array:
        return self.codebook.of(self.column(term))

    @_cached
    def numbers(self, term: Term) -> Array:
        """A value as a float, or NaN where it is no number."""
        codes, inverse = np.unique(self.codes(term), return_inverse=True)
        return as_floats([self.codebook.values[code] for code in codes.tolist()])[inverse]

    @_cached
    def positions(self, term: Term) -> Array:
        """An object's position, or `NO_POSITION` where there is none."""
        return np.array([NO_POSITION if at is None else at for at in self.column(term)], np.int32)

    @_cached
    def masks(self, term: Term) -> Array:
        """A group's members, as a row of 64-bit words for each case."""
        return self.words(self.column(term))

    def owners(self, role: Term) -> list[Object]:
        """The distinct objects in a role."""
        found = zip(self.cases, self.column(role), strict=True)
        items = (case.scene.objects[at] for case, at in found if at is not None)
        return list({id(item): item for item in items}.values())

    def words(self, masks: Sequence[int]) -> Array:
        return words_of(masks, (self.rows or self)._most_objects)


@lru_cache(maxsize=2**16)
def is_per_object(term: Term) -> bool:
    """Whether a term's value depends on the object or entry that a law is applied to."""
    inner = () if term.op == "those" else term.terms
    return term.op in ("me", "entry") or any(map(is_per_object, inner))


def _key(value: object) -> Hashable:
    if isinstance(value, bool):
        return (bool, value)
    if isinstance(value, float):
        return round(value, 9)
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    if isinstance(value, dict):
        return frozenset((key, _key(part)) for key, part in value.items())
    return value


def most_common(values: Array, count: int) -> list[Any]:
    """The most frequent values, most frequent first."""
    found = Counter(value for value in values.tolist() if value == value)  # NaN is left out.
    return [value for value, _ in found.most_common(count)]
