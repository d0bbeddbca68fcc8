"""A chat with tool calls as an episode of text: each call is an action, and its reply follows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from nextstate.core.actions import action_text


def first_request(messages: list[Any]) -> str:
    """What the user first said, which stands for the task."""
    said = (_text(message.get("content")) for message in messages if message.get("role") == "user")
    return next(said, "")


def answered_calls(messages: Any) -> list[tuple[dict[str, Any], str]]:
    """Each call that got a reply, with it, in OpenAI's form or Anthropic's. Raises `ValueError`."""
    if not (isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
        raise ValueError("`messages` must be a list of objects")
    calls: list[list[Any]] = []
    waiting: list[tuple[Any, list[Any]]] = []
    for number, message in enumerate(messages, 1):
        if message.get("role") == "assistant" and (made := list(_calls(message, number))):
            # Ids are used again from turn to turn, so a reply is to the latest turn's calls.
            waiting[:0] = [(label, [action, None]) for label, action in made]
            calls += [call for _, call in waiting[: len(made)]]
        for label, reply in _replies(message):
            fitting = [at for at, (own, _) in enumerate(waiting) if not (label and own != label)]
            named = [at for at in fitting if waiting[at][1][0]["name"] == message.get("name")]
            if (at := next(iter(named or fitting), None)) is None:
                raise ValueError(f"message {number} is a tool's reply to no call before it")
            waiting.pop(at)[1][1] = reply
    return [(action, reply) for action, reply in calls if reply is not None]


def _calls(message: dict[str, Any], number: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    listed = message.get("tool_calls") or [message.get("function_call")]
    for call in filter(None, [*listed, *_blocks(message, "tool_use")]):
        function = call.get("function") or call if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise ValueError(f"message {number} has a tool call without a `name`")
        arguments = function.get("arguments", function.get("input", function.get("args", {})))
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):  # The tool was sent broken ones too.
                arguments = json.loads(arguments or "{}", parse_constant=str)
        yield call.get("id"), {"name": function["name"], "arguments": arguments}


def _replies(message: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    if message.get("role") in ("tool", "function"):
        yield message.get("tool_call_id"), _text(message.get("content"))
    else:
        for block in _blocks(message, "tool_result"):
            yield block.get("tool_use_id"), _text(block.get("content"))


def _blocks(message: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else ()
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == kind]


def _text(content: Any) -> str:
    if texts := _blocks({"content": content}, "text"):
        return "\n".join(action_text(block.get("text")) for block in texts)
    return "" if content is None else action_text(content)
