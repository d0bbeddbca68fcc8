"""Anthropic's messages, whose content is a list of blocks."""

from collections.abc import Iterator
from itertools import groupby

from nextstate.data.readers.traces.events import Call, Event, Reply, Unread, said
from nextstate.data.readers.traces.fields import fields, is_marked

_THOUGHTS = "thinking", "redacted_thinking", "reasoning"


def block_events(role: object, blocks: list[object]) -> Iterator[Event]:
    """A client's, an MCP server's and Anthropic's own tools differ in how their types begin."""
    for about_tools, group in groupby(blocks, _is_about_tools):
        if about_tools:
            yield from map(_tool_event, group)
        else:
            words = [_as_block(block) for block in group if _kind(block) not in _THOUGHTS]
            yield from said(role, words)


def _tool_event(value: object) -> Event:
    block, kind = fields(value), _kind(value)
    if kind.endswith("tool_use"):
        return Call.of(block.get("id"), block.get("name"), block.get("input"))
    if not kind.endswith("tool_result"):
        return Unread("blocks of an unknown type", kind)
    content = block.get("content")
    failed = is_marked(block) or _kind(content).endswith("_tool_result_error")
    return Reply.of(block.get("tool_use_id"), block.get("name"), content, failed)


def _is_about_tools(block: object) -> bool:
    """Another form's call or reply is among them, so that it is never taken for words."""
    kind = _kind(block).lower()
    return "tool" in kind or "function" in kind


def _as_block(block: object) -> object:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    return {"type": "text"} | block if isinstance(block, dict) else block


def _kind(block: object) -> str:
    """Some forms have no `type`, and name a block by its key."""
    if not isinstance(block, dict):
        return ""
    return str(block.get("type") or next(iter(block), ""))
