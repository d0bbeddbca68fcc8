"""Reading a tool's reply: its value, its words, and whether it is an error."""

import ast
import json
import re
import warnings
from functools import lru_cache

import msgspec

from nextstate.core.json_values import check_levels, decode, encode

_LONGEST_LITERAL = 1_000_000
"""Python's parser needs about 100 bytes a character. A longer literal is compared as text."""

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"\d\d:\d\d(?::\d\d(?:[.,]\d++)?)?"
_ZONE = r"(?:Z| ?(?:GMT|UTC))?(?: ?[-+]\d\d:?\d\d)?"
TIME = re.compile(
    rf"\d{{4}}-\d\d-\d\d[T ]{_CLOCK}{_ZONE}"
    rf"|(?:[A-Z][a-z][a-z],? )?(?:{_MONTH} +\d\d?|\d\d? {_MONTH}),? "
    rf"(?:\d{{4}} {_CLOCK}|{_CLOCK} \d{{4}}){_ZONE}"
)
"""A date with a time of day, as ISO 8601, HTTP, JavaScript and git write it."""
CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?!\w)")
_TOKEN = re.compile(
    rf"{TIME.pattern}|{CLOCK.pattern}"
    rf"|\d{{1,3}}(?:,\d{{3}})++(?:\.\d++)?(?!\w)|\w++(?:[-.@+]\w++)*+|\S"
)
_NUMBER = re.compile(r"[0-9][0-9,]{0,30}+(?:\.[0-9]++)?")
_VALUE_START = re.compile(r"""\s*+(?:[-0-9"'\[{(]|(?:[Tt]rue|[Ff]alse|None|null)\s*+\Z)""")
_ERROR_START = re.compile(r"\s*+(?:(?:Error|ERROR)\b|error:|[\w.]*(?:Error|Exception):)")


@lru_cache(maxsize=16)
def reply_value(text: str) -> object:
    """What a reply spells as JSON or as a Python literal, or else the text. Do not change it."""
    if not _VALUE_START.match(text):
        return text
    try:
        value = _spelt(text)
        if len(text) > 200:
            check_levels(encode(value))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, msgspec.DecodeError):
        return text
    return value


def _spelt(text: str) -> object:
    try:
        return decode(text)
    except msgspec.DecodeError:
        if len(text) > _LONGEST_LITERAL:
            raise
    # With no other quote or escape in it, a list or a dict needs only its quotes changed.
    plain = '"' not in text and "\\" not in text and text.startswith(("[", "{"))
    try:
        return json.loads(text.replace("'", '"') if plain else text, parse_constant=str)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):  # Of unknown escapes.
            spelt = ast.parse(text.strip(), mode="eval").body
        if "#" in text and ast.get_source_segment(text.strip(), spelt) != text.strip():
            raise  # Python would drop the words after "3 #".
        literal = ast.literal_eval(spelt)
    if isinstance(literal, tuple) and not text.lstrip().startswith("("):
        raise ValueError("1,250 is no tuple")
    return decode(json.dumps(literal, default=_set_items))


def _set_items(value: object) -> list[object]:
    if not isinstance(value, set):
        raise TypeError("no JSON value")
    return sorted(value, key=repr)


def is_error(text: str, pattern: str = "") -> bool:
    """Whether a reply has the usual signs of an error, or matches `--errors` if that is given."""
    if pattern:
        return bool(re.search(pattern, text))
    if "rror" not in text and "RROR" not in text and "Exception" not in text:
        return False
    value = reply_value(text)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        return bool(value.get("error") or value.get("Error"))
    return isinstance(value, str) and bool(_ERROR_START.match(value))


def tokens(text: str) -> list[str]:
    """Words, numbers and marks. A time, an address and a file's name are one token each."""
    return _TOKEN.findall(text)


def replace_tokens(text: str, table: dict[str, str]) -> str:
    """A text with other tokens in place of some."""
    return _TOKEN.sub(lambda found: table.get(found[0], found[0]), text)


def token_number(token: str) -> float | None:
    """The number that a token spells, if any."""
    return float(token.replace(",", "")) if _NUMBER.fullmatch(token) else None
