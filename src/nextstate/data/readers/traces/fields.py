"""Lenient access to a trace's values, any of which may be missing or be JSON text."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from nextstate.core.actions import action_text
from nextstate.core.json_values import decode
from nextstate.util.files import to_json

Fields = dict[str, Any]
"""An object of a trace, which may hold anything."""

_TEXT_BLOCKS = "text", "input_text", "output_text"
_MEDIA_BLOCKS = (
    "image", "image_url", "input_image", "computer_screenshot", "audio", "input_audio", "document",
    "file", "input_file",
)  # fmt: skip
_MEDIA_KEYS = frozenset(
    ("source", "data", "image_url", "input_audio", "file", "file_id", "file_data", "file_url")
)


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


def text_of(content: object) -> str:
    """A text, the texts of some blocks a line each, or any other value as JSON."""
    if isinstance(content, str):
        return content
    blocks = content if isinstance(content, list) else [content]
    if any(_is_text(block) or _is_media(block) for block in blocks):
        return "\n".join(map(_block_text, blocks))
    return "" if content is None else action_text(content)


def has_media(content: object) -> bool:
    """Whether `text_of` puts a word such as `[image]` in place of a part."""
    return any(map(_is_media, content if isinstance(content, list) else [content]))


def _block_text(block: Any) -> str:
    if _is_text(block):
        return str(block["text"])
    return f"[{block['type']}]" if _is_media(block) else action_text(block)


def _is_text(block: object) -> bool:
    is_typed = isinstance(block, dict) and block.get("type") in _TEXT_BLOCKS
    return is_typed and isinstance(fields(block).get("text"), str)


def _is_media(block: object) -> bool:
    if not isinstance(block, dict):
        return False
    return block.get("type") in _MEDIA_BLOCKS and not _MEDIA_KEYS.isdisjoint(block)
