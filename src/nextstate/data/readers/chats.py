"""A chat with tool calls as an episode of text: each call is an action, and its reply follows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nextstate.core.actions import action_text

Message = dict[str, Any]


@dataclass
class Call:
    """A tool call, with its reply once that has come."""

    id: object
    action: dict[str, object]
    reply: str | None = None


def first_request(messages: list[Message]) -> str:
    """What the user first said, which stands for the task."""
    said = (_text(message.get("content")) for message in messages if message.get("role") == "user")
    return next(said, "")


def answered_calls(messages: object) -> list[Call]:
    """The calls that got a reply, in OpenAI's form or Anthropic's. Raises `ValueError`."""
    if not (isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
        raise ValueError("`messages` must be a list of objects")
    calls: list[Call] = []
    waiting: list[Call] = []
    for number, message in enumerate(messages, 1):
        if message.get("role") == "assistant":
            made = list(_calls(message, number))
            calls += made
            # Ids are used again from turn to turn, so a reply is to the latest turn's calls.
            waiting = made + waiting
        for call_id, reply in _replies(message):
            fitting = [call for call in waiting if not call_id or call.id == call_id]
            if not fitting:
                raise ValueError(f"message {number} is a tool's reply to no call before it")
            named = (call for call in fitting if call.action["name"] == message.get("name"))
            answered = next(named, fitting[0])
            answered.reply = reply
            waiting = [call for call in waiting if call is not answered]
    return [call for call in calls if call.reply is not None]


def _calls(message: Message, number: int) -> Iterator[Call]:
    listed = message.get("tool_calls") or [message.get("function_call")]
    for call in filter(None, [*listed, *_blocks(message.get("content"), "tool_use")]):
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise ValueError(f"message {number} has a tool call without a `name`")
        arguments = function.get("arguments", function.get("input", function.get("args", {})))
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):  # The tool was sent broken ones too.
                arguments = json.loads(arguments or "{}", parse_constant=str)
        yield Call(call.get("id"), {"name": function["name"], "arguments": arguments})


def _replies(message: Message) -> Iterator[tuple[object, str]]:
    """Each reply, after the id of its call."""
    if message.get("role") in ("tool", "function"):
        yield message.get("tool_call_id"), _text(message.get("content"))
    else:
        for block in _blocks(message.get("content"), "tool_result"):
            yield block.get("tool_use_id"), _text(block.get("content"))


def _blocks(content: object, kind: str) -> list[Message]:
    if not isinstance(content, list):
        return []
    return [block for block in content if isinstance(block, dict) and block.get("type") == kind]


def _text(content: Any) -> str:
    if texts := _blocks(content, "text"):
        return "\n".join(action_text(block.get("text")) for block in texts)
    return "" if content is None else action_text(content)
