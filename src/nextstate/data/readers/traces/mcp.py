"""The JSON-RPC messages between a client and a server of the Model Context Protocol (MCP)."""

from collections import defaultdict, deque
from collections.abc import Iterator

from nextstate.data.readers.traces.events import (
    SAME_FILE,
    Call,
    Event,
    Form,
    Part,
    Reply,
    Tools,
    Unread,
    said,
)
from nextstate.data.readers.traces.fields import Fields, as_id, fields, is_marked

_OF_SERVERS = "sampling/createMessage", "elicitation/create", "roots/list", "ping"
"""Requests that a server may make during a call, with ids that it counts by itself."""


class Sessions(Form):
    """An episode is a file's messages, from one `initialize` to the next."""

    def matches(self, record: Fields) -> bool:
        return "jsonrpc" in record

    def parts(self, record: Fields) -> Iterator[Part]:
        yield Part(record, SAME_FILE, begins=record.get("method") == "initialize")

    def events(self, contents: list[Fields]) -> Iterator[Event]:
        """A call is known by its position, as ids are used again."""
        waiting: dict[str, deque[tuple[str, str]]] = defaultdict(deque)
        for position, message in enumerate(contents):
            method, requests = message.get("method"), waiting[repr(message.get("id"))]
            if method == "tools/call":
                params = fields(message.get("params"))
                yield Call.of(position, params.get("name"), params.get("arguments"))
            if method is not None:
                if as_id(message.get("id")) is not None:
                    requests.append((str(method), str(position)))
            elif requests:
                is_inner = requests[-1][0] in _OF_SERVERS and not _is_tool_result(message)
                yield from _response(*(requests.pop() if is_inner else requests.popleft()), message)
            elif _is_tool_result(message) or message.get("error"):
                yield Unread("replies to no call")
            else:
                yield from _response("", "", message)


def _is_tool_result(message: Fields) -> bool:
    result = fields(message.get("result"))
    return "role" not in result and isinstance(result.get("content"), list)


def _response(method: str, call_id: str, message: Fields) -> Iterator[Event]:
    result, error = fields(message.get("result")), message.get("error")
    if method != "tools/call":
        yield Tools(result.get("tools"))
        if method in ("initialize", "server/discover"):
            yield from said("system", result.get("instructions"))
    elif error is not None:
        yield Reply.of(call_id, None, fields(error).get("message", error), True)
    elif "content" in result or "structuredContent" in result:  # Not a task, or a plea for input.
        content = result.get("content") or result.get("structuredContent")
        yield Reply.of(call_id, None, content, is_marked(result))
