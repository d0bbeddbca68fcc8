"""From cells to JSON values: JSON text, numbers, and what Python, NumPy and DuckDB print."""

import ast
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from nextstate.data.readers.records import Row
from nextstate.util.files.tables import Cells

_TEXTS = ("world", "episode", "task", "observation", "next_observation")
_STATES = ("state", "next_state")
_NESTED = re.compile(r"\s*(?:[\[{(]|(?:np\.\w+|array|tensor|set|frozenset|OrderedDict)\()")
_MISSING = {"NA", "<NA>", "N/A", "n/a", "#N/A", "nan", "None", "NULL", "\\N"}
_SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#ERROR!", "inf", "-inf"}
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|\u2212([\d.,]+)")
_TRUTHS = {"True": True, "TRUE": True, "False": False, "FALSE": False}
_PADDED_DIGITS = re.compile(r"0\d+")
_WHOLE = re.compile(r"[-+]?\d+")
_DECIMAL_COMMA = re.compile(
    r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+),\d+(?:[eE][-+]?\d+)?"
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DOTTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")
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
"""Numbers of 8 decimals, which are all that NumPy prints."""
_SQL_TOKEN = re.compile(r"""\s*+(?:'((?:[^'\\]|\\.)*+)'|([\[\]{},:])|([^\[\]{},:]++))""", re.DOTALL)
_SQL_LITERAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]?\d+)?|true|false|NULL")
_NEVER_BARE = re.compile(r"""['"()=…]|\.\.\.|\A-?(?:nan|inf)\Z""")


class CellParser:
    """Parses the columns that `found` places. A `sample` of rows shows how each is written.

    A text may be written bare, or as JSON. Its column tells which, as the cell `"Hi"` cannot.
    """

    def __init__(self, sample: Sequence[Row], found: Mapping[str, str]) -> None:
        self.found = dict(found)
        self.rounded = False
        """Whether NumPy has rounded the numbers of a state."""
        self._delimiter = getattr(sample[0], "delimiter", "")
        texts = {key: _texts(sample, name) for key, name in found.items()}
        for key in _STATES:
            texts[key] = _texts(sample, *map(found.get, _STATES))
        self._serialized = {key for key in (*_STATES, "action") if _all_nested(texts.get(key, ()))}
        actions = texts.get("action")
        if self._delimiter and actions and all(cell.startswith("{'") for cell in actions):
            self._serialized.add("action")
        if not isinstance(sample[0], Cells):  # In JSON, a string is mostly just that.
            states = self._serialized.issuperset(_STATES)
            self.found = {
                key: name for key, name in found.items() if states and key in self._serialized
            }
        self._bare = {key for key in found if self._is_bare(key, texts[key])}
        self._has_words = {key for key in found if any(map(is_prose, texts[key]))}
        self._numeric = {key for key in found if all(map(_is_numeral, texts[key]))}
        self._has_thousands = all(_THOUSANDS.fullmatch(c) for c in texts["state"] if "," in c)
        self._has_commas = {key for key in found if any(map(_DECIMAL_COMMA.fullmatch, texts[key]))}
        self._decimal_comma = self._delimiter == ";" or any(
            _DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell)
            for cell in texts.get("reward", ())
        )
        self._numbers = {"reward", "step", "time"}
        for key in self._numeric & {*_STATES, "action"}:
            if self._decimal_comma and ("reward" in self._has_commas or _are_no_pairs(texts[key])):
                self._numbers.add(key)

    def parsed(self, row: Row) -> Row:
        """Raises `ValueError`."""
        values = dict(row)
        for key, name in self.found.items():
            if isinstance(cell := row.get(name), str):
                values[name] = self._cell(key, name, cell)
        return values

    def _is_bare(self, key: str, cells: Sequence[str]) -> bool:
        """Whether a column holds text as it is."""
        if cells and all(cell[0] == '"' and not is_prose(cell) for cell in cells):
            return False
        if key in _STATES:
            return any(map(_PADDED_DIGITS.fullmatch, cells))
        if key == "action" and key not in self._serialized:
            return not self._delimiter or any(is_prose(c) and not _is_numeral(c) for c in cells)
        return key in _TEXTS

    def _cell(self, key: str, name: str, cell: str) -> object:
        text = cell.strip()
        if key in self._bare:
            if key in ("world", "episode"):
                return text
            return cell if cell or key in _TEXTS else None
        if not text or (text in _MISSING and key not in self._has_words):
            return None
        if self._delimiter and text in _SPREADSHEET_ERRORS:
            raise ValueError(f"in `{name}`, {text} is no finite number")
        # A spreadsheet's (0.25) is negative. In a state, (1,2) may be a pair.
        minus = _NEGATIVE.fullmatch(text)
        if minus and (key == "reward" or (key in _STATES and "," not in text)):
            text = f"-{minus[1] or minus[2]}"
        if self._delimiter and (number := self._local_number(key, name, text)) is not None:
            return number
        try:
            return json.loads(text)
        except RecursionError:
            raise ValueError(f"`{name}` is nested too deeply") from None
        except ValueError as error:
            if not _NESTED.match(text):
                return _TRUTHS.get(text, cell)
            cause = str(error)
        try:
            value = _printed_value(text)
        except LostValuesError as error:
            raise ValueError(f"in `{name}`, {error}. Write it with json.dumps") from None
        except ValueError:
            prose = any(map(str.isalpha, text[-1:].strip("]}"))) or text[-1] in ".!?)"
            if key in self._serialized or (key in (*_STATES, "messages") and not prose):
                with suppress(ValueError, RecursionError):
                    return _duckdb_value(text)
                raise ValueError(
                    f"the cell of `{name}` is not JSON ({cause}): {text!r:.60}. Write it with "
                    "json.dumps"
                ) from None
            return cell
        if key in _STATES and _ROUNDED.search(text):
            self.rounded = True
        return value

    def _local_number(self, key: str, name: str, text: str) -> float | None:
        """A number with a decimal comma or with thousands marks. Raises `ValueError` if unclear."""
        decimal, thousands = _DECIMAL_COMMA.fullmatch(text), _THOUSANDS.fullmatch(text)
        if thousands and "." in text and key in _STATES and self._has_thousands:
            return float(text.replace(",", ""))
        if key not in self._numbers:
            if decimal and self._decimal_comma and key in self._numeric and key != "done":
                raise ValueError(
                    f"in `{name}`, {text} may be a number with a decimal comma, or a pair. Write "
                    f"{text.replace(',', '.')} or [{text}]"
                )
            return None
        grouped = thousands and not self._decimal_comma
        if grouped and (not decimal or "." in text):
            return float(text.replace(",", ""))
        if grouped or (key in self._has_commas and _DOTTED_THOUSANDS.fullmatch(text)):
            raise ValueError(
                f"in `{name}`, {text} may have decimals or thousands. Write numbers with a decimal "
                "point and no thousands mark"
            )
        return float(re.sub(r"[.\s]", "", text).replace(",", ".")) if decimal else None


def nested_value(cell: object) -> object:
    """The list or object that a cell spells or an array holds, or else the cell."""
    if hasattr(cell, "tolist"):
        return cell.tolist()
    if not (isinstance(cell, str) and _NESTED.match(cell)):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        try:
            return _printed_value(cell)
        except LostValuesError:
            return []
        except ValueError:
            return cell


def at_path(value: object, path: str) -> object:
    """What a dotted path of `--columns` leads to, or None.

    A key may itself have dots, and a number indexes a list. The path goes on into JSON text.
    """
    value = nested_value(value)
    if isinstance(value, list):
        value = {str(number): item for number, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    for at in (at for at, mark in enumerate(path) if mark == "."):
        if path[:at] in value and (found := at_path(value[path[:at]], path[at + 1 :])) is not None:
            return found
    return None


def _texts(rows: Iterable[Row], *names: str | None) -> list[str]:
    cells = (row.get(name) for row in rows for name in names if name)
    texts = (cell.strip() for cell in cells if isinstance(cell, str))
    return [text for text in texts if text not in ("", "null", *_MISSING)]


def _all_nested(cells: Sequence[str]) -> bool:
    return bool(cells) and all(nested_value(cell) is not cell for cell in cells)


def is_prose(cell: object) -> bool:
    """Whether a cell is text that spells no other value."""
    if not isinstance(cell, str):
        return False
    try:
        json.loads(cell)
    except (ValueError, RecursionError):
        return cell not in _TRUTHS and nested_value(cell) is cell
    return False


def _is_numeral(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _are_no_pairs(cells: Iterable[str]) -> bool:
    """Whether a cell shows that the likes of `3,4` are numbers, and not coordinates."""
    parts = (cell.partition(",")[2] for cell in cells)
    return any(not part or len(part) > 3 or (part[0] == "0" and len(part) > 1) for part in parts)


class LostValuesError(ValueError):
    """The text is a printed value, but does not hold all of it."""


def _printed_value(text: str) -> Any:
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


def _duckdb_value(text: str) -> Any:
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
