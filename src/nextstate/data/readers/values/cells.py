"""From cells, and from states that were saved as text, to JSON values."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from nextstate.data.readers.records import Row
from nextstate.data.readers.values.printed import (
    LostValuesError,
    duckdb_value,
    looks_rounded,
    printed_value,
)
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
        self._has_words = {key for key in found if any(map(_is_word, texts[key]))}
        self._numeric = {key for key in found if all(map(_is_numeral, texts[key]))}
        self._has_thousands = {key for key in _STATES if _commas_mark_thousands(texts[key])}
        self._decimal_comma = self._delimiter == ";" or any(
            _DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell)
            for cell in texts.get("reward", ())
        )
        reward_has_commas = any(map(_DECIMAL_COMMA.fullmatch, texts.get("reward", ())))
        self._numbers = {"reward", "step", "time"} | {
            key
            for key in (*_STATES, "action")
            if key in self._numeric
            and self._decimal_comma
            and (reward_has_commas or _cannot_be_pairs(texts[key]))
        }
        self._has_commas = {key for key in found if any(map(_DECIMAL_COMMA.fullmatch, texts[key]))}

    def parsed(self, row: Row) -> Row:
        """Raises `ValueError`."""
        values = dict(row)
        for key, name in self.found.items():
            if isinstance(cell := row.get(name), str):
                values[name] = self._cell(key, name, cell)
        return values

    def _is_bare(self, key: str, cells: Sequence[str]) -> bool:
        """Whether a column holds text as it is."""
        if cells and all(cell[0] == '"' and not _is_word(cell) for cell in cells):
            return False
        if key in _STATES:
            return any(map(_PADDED_DIGITS.fullmatch, cells))
        if key == "action" and key not in self._serialized:
            return not self._delimiter or any(_is_word(c) and not _is_numeral(c) for c in cells)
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
            value = printed_value(text)
        except LostValuesError as error:
            raise ValueError(f"in `{name}`, {error}. Write it with json.dumps") from None
        except ValueError:
            prose = any(map(str.isalpha, text[-1:].strip("]}"))) or text[-1] in ".!?)"
            if key in self._serialized or (key in (*_STATES, "messages") and not prose):
                with suppress(ValueError, RecursionError):
                    return duckdb_value(text)
                raise ValueError(
                    f"the cell of `{name}` is not JSON ({cause}): {text!r:.60}. Write it with "
                    "json.dumps"
                ) from None
            return cell
        self.rounded = self.rounded or (key in _STATES and looks_rounded(text))
        return value

    def _local_number(self, key: str, name: str, text: str) -> float | None:
        """A number with a decimal comma or with thousands marks. Raises `ValueError` if unclear."""
        decimal = _DECIMAL_COMMA.fullmatch(text)
        if (
            key in _STATES
            and "." in text
            and _THOUSANDS.fullmatch(text)
            and key in self._has_thousands
        ):
            return float(text.replace(",", ""))
        if key not in self._numbers:
            if decimal and self._decimal_comma and key in self._numeric and key != "done":
                raise ValueError(
                    f"in `{name}`, {text} may be a number with a decimal comma, or a pair. Write "
                    f"{text.replace(',', '.')} or [{text}]"
                )
            return None
        if not self._decimal_comma and _THOUSANDS.fullmatch(text) and (not decimal or "." in text):
            return float(text.replace(",", ""))
        if (not self._decimal_comma and _THOUSANDS.fullmatch(text)) or (
            key in self._has_commas and _DOTTED_THOUSANDS.fullmatch(text)
        ):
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
            return printed_value(cell)
        except LostValuesError:
            return []
        except ValueError:
            return cell


def is_prose(cell: object) -> bool:
    """Whether a cell is text that spells no other value."""
    return isinstance(cell, str) and _is_word(cell)


def _texts(rows: Iterable[Row], *names: str | None) -> list[str]:
    cells = (row.get(name) for row in rows for name in names if name)
    texts = (cell.strip() for cell in cells if isinstance(cell, str))
    return [text for text in texts if text not in ("", "null", *_MISSING)]


def _all_nested(cells: Sequence[str]) -> bool:
    return bool(cells) and all(nested_value(cell) is not cell for cell in cells)


def _is_word(cell: str) -> bool:
    try:
        json.loads(cell)
    except (ValueError, RecursionError):
        return cell not in _TRUTHS and nested_value(cell) is cell
    return False


def _is_numeral(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _commas_mark_thousands(cells: Iterable[str]) -> bool:
    """Whether each comma in a column stands between thousands."""
    return all(_THOUSANDS.fullmatch(cell) for cell in cells if "," in cell)


def _cannot_be_pairs(cells: Iterable[str]) -> bool:
    """Whether a cell shows that the likes of `3,4` are numbers, and not coordinates."""
    parts = (cell.partition(",")[2] for cell in cells)
    return any(not part or len(part) > 3 or (part[0] == "0" and len(part) > 1) for part in parts)
