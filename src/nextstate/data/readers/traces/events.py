"""What happens in an episode of any form of trace, and the `Form` that finds it in records."""

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from nextstate.core.actions import action_text
from nextstate.core.json_values import Json, decode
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


class Message(Struct, frozen=True):
    """Words of the `system`, the `user` or the `assistant`."""

    role: str
    text: str


class Call(Struct, frozen=True):
    """`name` is empty if the call has none."""

    id: str | None
    name: str
    arguments: Json

    @classmethod
    def of(cls, call_id: object, name: object, arguments: Json) -> "Call":
        """Arguments may be JSON text. Broken ones stay text, as the tool was sent them too."""
        arguments = {} if arguments in (None, "") else parsed(arguments)
        return cls(as_id(call_id), name if isinstance(name, str) else "", arguments)


class Reply(Struct, frozen=True):
    """`has_media` says that `text` has a word such as `[image]` in place of a part."""

    id: str | None
    name: str
    text: str
    error: bool = False
    has_media: bool = False

    @classmethod
    def of(cls, call_id: object, name: object, content: object, error: bool = False) -> "Reply":
        """From a message's content."""
        has_media = any(map(_is_media, content if isinstance(content, list) else [content]))
        name = name if isinstance(name, str) else ""
        return cls(as_id(call_id), name, text_of(content), error, has_media)


class Tools(Struct, frozen=True):
    """Schemas, in any form."""

    schemas: Json


class Unread(Struct, frozen=True):
    """Something that gives no row. `what` is plural, and `name` tells it from others."""

    what: str
    name: str = ""


class Response(Struct, frozen=True):
    """Stands between a request and the response that was logged beside it."""


Event = Message | Call | Reply | Tools | Unread | Response

SAME_FILE = ("same file",)
"""The key of a part whose episode is its whole file, or the list that holds it."""


class Part(NamedTuple):
    """Parts with one `key` are one episode, until one `begins` another. None stands alone."""

    content: object
    key: Hashable = None
    name: str | None = None
    begins: bool = False


class Form(ABC):
    """One form of trace. An instance reads one source, for which `given` is `--columns`."""

    grows = False
    """Whether an episode may be logged again with each request."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = given

    @abstractmethod
    def matches(self, record: Fields) -> bool:
        """Whether a record has this form."""

    @abstractmethod
    def parts(self, record: Fields) -> Iterable[Part]:
        """What a record holds of any episodes. Raises `ValueError`."""

    def events(self, contents: list[Any]) -> Iterator[Event]:
        """An episode, from its parts in the file's order. By default those are lists of events."""
        for events in contents:
            yield from events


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


def said(role: object, content: object) -> Iterator[Message]:
    """The message, if it has any words."""
    if content and (text := text_of(content)):
        yield Message("system" if role == "developer" else str(role), text)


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
