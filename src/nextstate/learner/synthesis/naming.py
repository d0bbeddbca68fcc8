"""Names for a program's functions, and for the values that a tool computes more than once."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Collection, Sequence

from nextstate.learner.synthesis import expressions, operators
from nextstate.learner.synthesis.expressions import Expr, is_field, operands, size_of, variables
from nextstate.learner.synthesis.program import Rule

_NOUNS = {
    "get": "item",
    "first": "item",
    "last": "item",
    "locate": "index",
    "index": "index",
    "where": "items",
    "filtered": "items",
    "concat": "items",
    "cell": "cell",
    "cell_with": "cell",
    "first_free": "cell",
    "enclosed": "cells",
    "plus": "new",
    "minus": "new",
    "rounded": "amount",
    "sum_of": "total",
}
_LEAST_SIZE = 7
_RESERVED = {
    *vars(operators),
    *vars(builtins),
    *keyword.kwlist,
    *("state", "arguments", "after", "key", "item", "item2", "item3"),
    *("draw", "for_one", "random", "step", "observe", "action", "TOOLS", "KEYWORDS"),
}


def named_parts(rules: Sequence[Rule]) -> dict[Expr, str]:
    """The large expressions that some rules repeat, with names. Each comes after its own parts."""
    uses: Counter[Expr] = Counter()

    def visit(expr: Expr) -> None:
        uses[expr] += 1
        if uses[expr] == 1 or not _is_worth_a_name(expr):
            for operand in operands(expr):
                visit(operand)

    outcomes = dict.fromkeys(tuple(rule.outcome_expressions()) for rule in rules)
    for expr in [*(t for rule in rules for t in rule.when), *(e for own in outcomes for e in own)]:
        visit(expr)
    names: dict[Expr, str] = {}
    for expr in sorted(uses, key=size_of):
        if uses[expr] > 1 and _is_worth_a_name(expr):
            names[expr] = identifier(_noun(expr), names.values(), "the_")
    return names


def _is_worth_a_name(expr: Expr) -> bool:
    if expr[0] not in _NOUNS or not variables(expr) <= {"state", "arguments"}:
        return False
    is_step = expr[0] in ("plus", "minus") and size_of(expr) < 2 * _LEAST_SIZE
    return _is_offset(expr) or (size_of(expr) >= _LEAST_SIZE and not (is_field(expr) or is_step))


def _is_offset(expr: Expr) -> bool:
    """Whether it looks up a mover's step in a constant table."""
    return bool(expr[0] == "get" and expr[1][0] == "const")


def _noun(expr: Expr) -> str:
    """A name such as `orders_item`, from its operator and the nearest field that it reads."""
    if _is_offset(expr):
        return "offset"
    noun, inside = _NOUNS[expr[0]], expr[1]
    while operands(inside) and not is_field(inside):
        inside = inside[1]
    if noun.startswith("cell") or not operands(inside):
        return noun
    field = str(expressions.value_of(inside[2]))
    return f"new_{field}" if noun == "new" else f"{field}_{noun}"


def identifier(name: str, taken: Collection[str], prefix: str) -> str:
    """A name for Python, which gets a prefix if it would be no name or a reserved one."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "action"
    if plain in _RESERVED or not plain[0].isalpha():
        plain = prefix + plain
    numbered = (f"{plain}_{n}" for n in range(2, len(taken) + 2))
    return next(own for own in (plain, *numbered) if own not in taken)
