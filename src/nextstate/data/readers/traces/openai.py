"""OpenAI's chat messages and Responses items, and the variants of them that others write."""

from collections.abc import Iterator

from nextstate.data.readers.traces.anthropic import block_events
from nextstate.data.readers.traces.events import Call, Event, Reply, Tools, Unread, said
from nextstate.data.readers.traces.fields import Fields, as_id, fields, first, is_marked, parsed

_SPEAKERS = "system", "developer", "user", "assistant"
_REPLIERS = "tool", "function", "ipython"
_ARGUMENTS = "arguments", "input", "args", "parameters", "action", "operation"
_NO_CALLS = (
    "reasoning", "compaction", "compaction_trigger", "mcp_approval_request", "mcp_approval_response"
)  # fmt: skip


def is_message(value: object) -> bool:
    """Whether a value is a chat's message or an item of Responses."""
    if not isinstance(value, dict):
        return False
    if value.get("role") in (*_SPEAKERS, *_REPLIERS):
        return "content" in value or "tool_calls" in value or "function_call" in value
    kind = str(value.get("type"))
    is_call = kind.endswith(("_call", "_call_output")) and ("call_id" in value or "id" in value)
    return is_call or (kind in _NO_CALLS and "id" in value)


def message_events(message: Fields) -> Iterator[Event]:
    """Whoever speaks may make calls: a simulated user has tools too."""
    role, content = message.get("role"), message.get("content")
    if "tools" in message:
        yield Tools(message["tools"])
    if role in _REPLIERS:
        yield from _replies(message)
    elif role in _SPEAKERS:
        yield from block_events(role, content) if isinstance(content, list) else said(role, content)
        listed = parsed(message.get("tool_calls")) or message.get("function_call") or []
        yield from map(_call, listed if isinstance(listed, list) else [listed])
    elif role is not None:
        yield Unread("messages of an unknown role", str(role))
    elif "tools" not in message and message.get("type") not in _NO_CALLS:
        yield from _item_events(message)


def _call(value: object) -> Call:
    call = fields(value)
    inner = fields(first(call, "function", "custom")) or call
    name = first(inner, "name", "function")
    if call.get("custom"):  # Its input is free text.
        return Call(as_id(call.get("id")), str(name or ""), inner.get("input", ""))
    return Call.of(first(call, "call_id", "id", "tool_call_id"), name, first(inner, *_ARGUMENTS))


def _replies(message: Fields) -> Iterator[Event]:
    content = message.get("content")
    if isinstance(content, list) and any(
        isinstance(block, dict) and block.get("tool_use_id") for block in content
    ):
        yield from block_events("user", content)
        return
    error = message.get("error")
    if not content and error not in (None, True, False):
        content = error
    call_id = first(message, "tool_call_id", "call_id", "id")
    yield Reply.of(call_id, first(message, "name", "tool_name"), content, is_marked(message))


def _item_events(item: Fields) -> Iterator[Event]:
    """A built-in tool has no `name`, and is named after its type."""
    kind, call_id = str(item.get("type")), first(item, "call_id", "id")
    if kind.endswith("_call_output"):
        yield Reply.of(call_id, item.get("name"), item.get("output"), is_marked(item))
    elif kind == "custom_tool_call":
        yield _call({"id": call_id, "custom": item})
    elif kind.endswith("_call"):
        name = item.get("name") if kind == "function_call" else item.get("name", kind[:-5])
        yield Call.of(call_id, name, first(item, *_ARGUMENTS, "queries", "code"))
        # A tool that the provider runs has its outcome in the same item, if that was asked for.
        outcome = item.get("error") or first(item, "output", "outputs", "results")
        if outcome is not None:
            yield Reply.of(call_id, name, outcome, is_marked(item))
    else:
        yield Unread("messages of an unknown type", kind)
