"""Reading a tool's reply: its text, its value, its words, and whether it is an error."""

import ast
import json
import re
import warnings
from functools import lru_cache
from typing import Any

import msgspec

from nextstate.core.actions import action_text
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

_TEXT_BLOCKS = "text", "input_text", "output_text"
_MEDIA_BLOCKS = (
    "image", "image_url", "input_image", "computer_screenshot", "audio", "input_audio", "document",
    "file", "input_file",
)  # fmt: skip
_MEDIA_KEYS = frozenset(
    ("source", "data", "image_url", "input_audio", "file", "file_id", "file_data", "file_url")
)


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


def text_of(content: object) -> str:
    """A text, the texts of some blocks a line each, or any other value as JSON."""
    if isinstance(content, str):
        return content
    blocks = content if isinstance(content, list) else [content]
    if any(_is_text(block) or _is_media(block) for block in blocks):
        return "\n".join(map(block_text, blocks))
    return "" if content is None else action_text(content)


def has_media(content: object) -> bool:
    """Whether `text_of` puts a word such as `[image]` in place of a part."""
    return any(map(_is_media, content if isinstance(content, list) else [content]))


def block_text(block: Any) -> str:
    """One block of a message, or of a result of MCP."""
    if _is_text(block):
        return str(block["text"])
    return f"[{block['type']}]" if _is_media(block) else action_text(block)


def _is_text(block: Any) -> bool:
    is_typed = isinstance(block, dict) and block.get("type") in _TEXT_BLOCKS
    return is_typed and isinstance(block.get("text"), str)


def _is_media(block: object) -> bool:
    if not isinstance(block, dict):
        return False
    return block.get("type") in _MEDIA_BLOCKS and not _MEDIA_KEYS.isdisjoint(block)
