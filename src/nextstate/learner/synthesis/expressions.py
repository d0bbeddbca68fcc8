"""Expressions, as tuples of an operator and its operands, and their Python source.

Besides those of `operators`, there are `("const", JSON)`, `("var", NAME)`, `("lambda", VAR, BODY)`,
`("cases", TEST, VALUE, ..., DEFAULT)`, `("and", TEST, ...)`, `("or", TEST, ...)` and
`("not", TEST)`.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from nextstate.learner.synthesis import operators
from nextstate.learner.synthesis.operators import MISSING

Expr = tuple[Any, ...]

OPERATORS: dict[str, Callable[..., Any]] = {
    name: function
    for name, function in vars(operators).items()
    if inspect.isfunction(function) and function.__module__ == operators.__name__
    if name not in ("total", "each", "bounded", "decoded", "parse_call", "one_by_one", "settled")
}
_VARIABLE = re.compile(r"state|arguments|after|key|item[0-9]?")

STATE: Expr = ("var", "state")
ARGUMENTS: Expr = ("var", "arguments")
AFTER: Expr = ("var", "after")
NOTHING: Expr = ("const", "")
TRUE: Expr = ("const", "true")
FALSE: Expr = ("const", "false")


def const(value: object) -> Expr:
    return NOTHING if value is MISSING else ("const", json.dumps(value))


def value_of(constant: Expr) -> Any:
    return json.loads(constant[1]) if constant[1] else MISSING


def field(expr: Expr, key: object) -> Expr:
    return "get", expr, const(key)


def negated(test: Expr) -> Expr:
    return test[1] if test[0] == "not" else ("not", test)


def all_of(tests: tuple[Expr, ...]) -> Expr:
    return tests[0] if len(tests) == 1 else ("and", *tests)


def cases(branches: Sequence[tuple[Expr, Expr]], default: Expr) -> Expr:
    """The value of the first `(test, value)` whose test holds. A choice of flags is a test."""
    tests, values = tuple(test for test, _ in branches), {value for _, value in branches}
    if (values, default) == ({TRUE}, FALSE):
        return "truth", tests[0] if len(tests) == 1 else ("or", *tests)
    if (values, default) == ({FALSE}, TRUE):
        return "truth", all_of(tuple(map(negated, tests)))
    return ("cases", *chain(*branches), default) if branches else default


def record_of(fields: Iterable[tuple[object, Expr]]) -> Expr:
    return "record", *(part for key, value in fields for part in (const(key), value))


def is_field(expr: Expr) -> bool:
    """Whether it reads a fixed key."""
    return bool(expr[0] == "get" and expr[2][0] == "const")


def is_path(expr: Expr) -> bool:
    """Whether it is a variable or a part of something, and not computed."""
    return expr[0] in ("get", "var")


def operands(expr: Expr) -> tuple[Expr, ...]:
    return () if expr[0] in ("const", "var") else expr[1:]


def parts(expr: Expr) -> Iterator[Expr]:
    """An expression and all inside it."""
    yield expr
    for operand in operands(expr):
        yield from parts(operand)


def substituted(expr: Expr, old: Expr, new: Expr) -> Expr:
    if expr == old:
        return new
    if not operands(expr):
        return expr
    return expr[0], *(substituted(operand, old, new) for operand in expr[1:])


@lru_cache(maxsize=100_000)
def size_of(expr: Expr) -> int:
    return 1 + sum(map(size_of, operands(expr)))


@lru_cache(maxsize=100_000)
def variables(expr: Expr) -> frozenset[str]:
    """Its free variables."""
    if expr[0] == "var":
        return frozenset([expr[1]])
    found = frozenset[str]().union(*map(variables, operands(expr)))
    return found - {expr[1][1]} if expr[0] == "lambda" else found


def source(expr: Expr, names: dict[Expr, str] | None = None) -> str:
    """Python that calls only operators, whatever a model file holds. Raises `ValueError`.

    `names` are variables that already hold some expressions.
    """
    if names and expr in names:
        return names[expr]
    if expr[0] == "const":
        return repr(value_of(expr))
    if expr[0] == "var" and _VARIABLE.fullmatch(expr[1]):
        return str(expr[1])
    inner = [source(operand, names) for operand in operands(expr)]
    match expr[0], inner:
        case "lambda", [variable, body] if expr[1][0] == "var":
            return f"lambda {variable}: {body}"
        case "not", [test]:
            return f"not {test}"
        case "and" | "or" as word, [_, *_]:
            return f"({f' {word} '.join(inner)})"
        case "cases", [*branches, default] if len(branches) % 2 == 0:
            pairs = zip(branches[::2], branches[1::2], strict=True)
            return f"({''.join(f'{value} if {test} else ' for test, value in pairs)}{default})"
        case name, _ if name in OPERATORS and _takes(name, len(inner)):
            return f"{name}({', '.join(inner)})"
    raise ValueError(f"{expr[0]!r:.40} is no operator of these operands")


@cache
def _takes(name: str, operands: int) -> bool:
    try:
        inspect.signature(OPERATORS[name]).bind(*range(operands))
    except TypeError:
        return False
    return True


def compiled(expr: Expr, parameters: Iterable[str] = ("state", "arguments")) -> Callable[..., Any]:
    text = f"lambda {', '.join(parameters)}: {source(expr)}"
    function: Callable[..., Any] = eval(text, vars(operators))
    return function
