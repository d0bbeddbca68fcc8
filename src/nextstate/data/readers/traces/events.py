"""What happens in an episode of any form of trace, and the `Form` that finds it in records."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from nextstate.core.json_values import Json
from nextstate.core.tools.replies import has_media, text_of
from nextstate.data.readers.traces.fields import Fields, as_id, parsed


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
        name = name if isinstance(name, str) else ""
        return cls(as_id(call_id), name, text_of(content), error, has_media(content))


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


def said(role: object, content: object) -> Iterator[Message]:
    """The message, if it has any words."""
    if content and (text := text_of(content)):
        yield Message("system" if role == "developer" else str(role), text)
