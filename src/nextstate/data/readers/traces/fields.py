"""Lenient access to a trace's values, any of which may be missing or be JSON text."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from nextstate.core.json_values import decode
from nextstate.util.files import to_json

Fields = dict[str, Any]
"""An object of a trace, which may hold anything."""


def loads(text: str) -> Any:
    """JSON, also as Python writes it: with NaN and half surrogates. Raises `ValueError`."""
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return decode(to_json(json.loads(text, parse_constant=str)))


def parsed(value: object) -> Any:
    """The value that a text spells as JSON. Any other text or value stays as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return loads(value)
    return value


def fields(value: object) -> Fields:
    """An object, which may be JSON text, or else an empty one."""
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def objects(value: object, what: str) -> list[Fields]:
    """A list of objects, which may be JSON text or left out. Raises `ValueError`."""
    value = parsed(value) or []
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError(f"`{what}` must be a list of objects, not {value!r:.40}")
    return value


def first(found: Fields, *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        if (value := found.get(key)) is not None:
            return value
    return None


def as_id(value: object) -> str | None:
    return None if value is None or value == "" else str(value)


def is_marked(reply: Fields) -> bool:
    """Whether a tool's message, block or result says that it is an error."""
    marked = reply.get("is_error") or reply.get("isError") or reply.get("error")
    return bool(marked) or reply.get("status") in ("error", "failed")
