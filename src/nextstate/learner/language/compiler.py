"""Checking terms, and turning them into functions."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from nextstate.learner.language import meanings
from nextstate.learner.language.operators import OPERATORS
from nextstate.learner.language.terms import Case, Term

Evaluator = Callable[[Case], Any]


@lru_cache(maxsize=2**14)
def compile_term(expression: Term) -> Evaluator:
    """A function that gives a term's value in a case."""
    operator = OPERATORS[expression.op]
    meaning, data = operator.meaning, operator.parameter(expression.data)
    match [compile_term(inner) for inner in expression.terms]:
        case [inner] if expression.op == "before":
            return lambda case: inner(Case(case.earlier or case.scene, {}))
        case [inner] if expression.op == "those":
            return meanings.those(inner)
        case []:
            return lambda case: meaning(case, data)
        case [inner]:
            return lambda case: meaning(case, data, inner(case))
        case [left, right]:
            return lambda case: meaning(case, data, left(case), right(case))
        case operands:
            return lambda case: meaning(case, data, *[inner(case) for inner in operands])


def compile_conjunction(tests: Iterable[Term]) -> Callable[[Case], bool]:
    """A function that says whether all the tests hold in a case."""
    compiled = list(map(compile_term, tests))
    return lambda case: all(test(case) for test in compiled)


def sort_of(expression: Term, depth: int = 40) -> str:
    """The letter of a term's sort. Raises `ValueError` for a term that is not well formed."""
    operator = OPERATORS.get(expression.op)
    if operator is None:
        raise ValueError(f"unknown operator {expression.op!r:.40}")
    if depth == 0:
        raise ValueError("a term is nested too deeply")
    takes, gives = operator.sorts.split(">")
    given = "".join(sort_of(inner, depth - 1) for inner in expression.terms)
    if not re.fullmatch(takes.replace("*", "v*").replace("+", "o*"), given):
        raise ValueError(f"wrong operands for {expression.op!r}")
    try:
        operator.parameter(expression.data)
    except (ValueError, TypeError, RecursionError):
        raise ValueError(f"wrong parameter {expression.data!r:.40} for {expression.op!r}") from None
    return gives
