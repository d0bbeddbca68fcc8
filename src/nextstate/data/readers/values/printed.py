"""Values as Python, NumPy, PyTorch and DuckDB print them, which is how they get into a cell."""

import ast
import json
import re
from typing import Any

_TOKEN = re.compile(
    r"""\s*+(
        '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" | \.\.\.
        | [-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)? | -?[^\W\d][\w.]*+\(? | \S
    )""",
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_CONTAINERS = {"array", "tensor", "list", "set", "frozenset", "deque", "OrderedDict"}
_ROUNDED = re.compile(r"(?<![\d.])\d*\.\d{8}(?:e[-+]\d+)?\s+[-\d]|\d\s+-?\d*\.\d{8}(?!\d)")
_SQL_TOKEN = re.compile(r"""\s*+(?:'((?:[^'\\]|\\.)*+)'|([\[\]{},:])|([^\[\]{},:]++))""", re.DOTALL)
_SQL_LITERAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]?\d+)?|true|false|NULL")
_NEVER_BARE = re.compile(r"""['"()=…]|\.\.\.|\A-?(?:nan|inf)\Z""")


class LostValuesError(ValueError):
    """The text is a printed value, but does not hold all of it."""


def printed_value(text: str) -> Any:
    """The value of `{'a': (1, 2)}`, `['a' 'b']` or `array([1., 2.])`. Raises `ValueError`."""
    source, after_value = [], False
    for token in _TOKEN.findall(text):
        if after_value and token not in ")]},:=":
            source.append(",")  # NumPy prints an array without them.
        source.append(token)
        after_value = token[-1] not in "([{,:="
    try:
        tree = ast.parse(" ".join(source), mode="eval").body
        if isinstance(tree, ast.Tuple) and source[0] != "(":
            raise ValueError("it holds several values")
        return _value(tree)
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError(str(error)) from None


def duckdb_value(text: str) -> Any:
    """The value of `{'at': hall, 'bag': [key, 'a, b']}`. Raises `ValueError`."""
    parts = []
    for token in _SQL_TOKEN.finditer(text):
        quoted, mark, bare = token.groups()
        if quoted is not None:
            parts.append(json.dumps(re.sub(r"\\(.)", r"\1", quoted, flags=re.DOTALL)))
        elif mark or _SQL_LITERAL.fullmatch(bare):
            parts.append(mark or bare.lower())
        elif _NEVER_BARE.search(bare) or (text == f"[{bare}]" and " " in bare):  # One, or several?
            raise ValueError("it is not as DuckDB prints")
        else:
            parts.append(json.dumps(bare))
    return json.loads(" ".join(parts))


def looks_rounded(text: str) -> bool:
    """Whether an array has numbers of 8 decimals, which are all that NumPy prints."""
    return bool(_ROUNDED.search(text))


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=value) if value is ...:
            raise LostValuesError("NumPy left out part of a long array, and printed `...` for it")
        case ast.Constant(value=value):
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.UnaryOp(ast.UAdd(), operand):
            return +_value(operand)
        case ast.Name("nan" | "inf" | "NaN" | "Infinity" as name):
            return float(name)
        case ast.Name(name) if name.lower() in _WORDS:
            return _WORDS[name.lower()]
        case ast.Attribute(ast.Name("np"), "True_" | "False_" as name):
            return name == "True_"
        case ast.Call(ast.Attribute(ast.Name("np")), [argument]):
            return _value(argument)
        case ast.Call(ast.Name(name), arguments) if name in _CONTAINERS:
            content: Any = _value(arguments[0]) if arguments else []
            return dict(content) if name == "OrderedDict" else content
    raise ValueError("it is no printed value")
