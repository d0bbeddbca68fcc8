"""A chat in which a model calls tools, in each provider's own format."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

from nextstate.core.tools.replies import is_error
from nextstate.core.tools.schemas import Schema, schema_name
from nextstate.models.base import Prompt, Reply
from nextstate.models.remote.replies import JsonObject, as_object, fix_surrogates, json_or_text

_ANSWER_CHARS = 400
_LONGEST_NAME = 64
_REFUSED_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_BRANCHES = "allOf", "anyOf", "oneOf"
_REFUSED_AT_TOP = (*_BRANCHES, "enum", "const", "not")
_SENT_BACK = "content", "reasoning_content", "reasoning", "reasoning_details", "extra_content"
"""OpenAI itself has only the first. Other servers need their reasoning or its signature again."""
_NO_TASK = "Begin."
_NO_REPLY = "(no output)"
"""Providers refuse a blank text."""


class ToolCall(NamedTuple):
    """`name` is the tool's own. `arguments` is the model's text if that is not valid JSON."""

    id: str
    name: str
    arguments: object


class ToolChat(ABC):
    """Send `prompt`. While a reply ends in `tool_calls`: `add_calls`, make them, `add_replies`."""

    def __init__(self, task: str, tools: Sequence[Schema]) -> None:
        self._own_names = _own_names([schema_name(tool) for tool in tools])
        self._tools = [
            self._tool(name, as_object(tool["function"]))
            for name, tool in zip(self._own_names, tools, strict=True)
        ]
        self._ids: set[str] = set()
        self._messages = [{"role": "user", "content": self._text(_or(task, _NO_TASK))}]

    def prompt(self, sample: int) -> Prompt:
        chat = {"tools": self._tools, "messages": self._messages}
        text = fix_surrogates(json.dumps(chat, ensure_ascii=False, separators=(",", ":")))
        return Prompt((text,), answer_chars=_ANSWER_CHARS, sample=sample, chat=json.loads(text))

    @abstractmethod
    def add_calls(self, reply: Reply) -> list[ToolCall]:
        """Append the model's message, and give its calls in order."""

    @abstractmethod
    def add_replies(self, calls: Sequence[ToolCall], replies: Sequence[str]) -> None:
        """Append a reply to each of those calls."""

    @abstractmethod
    def _tool(self, name: str, function: JsonObject) -> JsonObject:
        """A schema with only the keys that the provider takes."""

    def _text(self, text: str) -> Any:
        return text

    def _call(self, given_id: object, name: object, arguments: object) -> ToolCall:
        """Some servers give no id, or the same one again."""
        wanted = given_id if given_id and isinstance(given_id, str) else "call"
        self._ids.add(call_id := _unused(wanted, self._ids))
        if isinstance(arguments, str):
            arguments = json_or_text(arguments) if arguments.strip() else None
        name = str(name or "")
        return ToolCall(
            call_id, self._own_names.get(name, name), {} if arguments is None else arguments
        )


class OpenAiChat(ToolChat):
    def add_calls(self, reply: Reply) -> list[ToolCall]:
        message = json.loads(reply.text)
        calls, sent_back = [], []
        for given in map(as_object, message["tool_calls"]):
            function = as_object(given.get("function"))
            name, text = function.get("name"), function.get("arguments")
            calls.append(call := self._call(given.get("id"), name, text))
            # Servers that parse earlier calls refuse a chat with arguments that are no object.
            if not (isinstance(text, str) and isinstance(json_or_text(text), dict)):
                text = json.dumps(as_object(call.arguments))
            function = {"name": _allowed(str(name or "")), "arguments": text}
            signature = _filled(given, ["extra_content"])
            sent_back.append({"id": call.id, "type": "function", "function": function} | signature)
        kept = {"role": "assistant", "content": None} | _filled(message, _SENT_BACK)
        self._messages.append(kept | {"tool_calls": sent_back})
        return calls

    def add_replies(self, calls: Sequence[ToolCall], replies: Sequence[str]) -> None:
        self._messages += [
            {"role": "tool", "tool_call_id": call.id, "content": _or(reply, _NO_REPLY)}
            for call, reply in zip(calls, replies, strict=True)
        ]

    def _tool(self, name: str, function: JsonObject) -> JsonObject:
        described = {"name": name} | _filled(function, ["description"])
        return {"type": "function", "function": described | {"parameters": _parameters(function)}}


class AnthropicChat(ToolChat):
    def add_calls(self, reply: Reply) -> list[ToolCall]:
        calls, blocks = [], []
        for block in map(as_object, json.loads(reply.text)["content"]):
            if block.get("type") == "tool_use":
                name = block.get("name")
                calls.append(call := self._call(block.get("id"), name, block.get("input")))
                sent = {"name": _allowed(str(name or "")), "input": as_object(call.arguments)}
                blocks.append({"type": "tool_use", "id": call.id} | sent)
            elif block.get("type", "text") != "text":  # Thinking must go back unchanged.
                blocks.append(block)
            elif str(block.get("text") or "").strip():
                blocks += self._text(block["text"])
        self._messages.append({"role": "assistant", "content": blocks})
        return calls

    def add_replies(self, calls: Sequence[ToolCall], replies: Sequence[str]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": _or(reply, _NO_REPLY)}
            | ({"is_error": True} if is_error(reply) else {})
            for call, reply in zip(calls, replies, strict=True)
        ]
        self._messages.append({"role": "user", "content": blocks})

    def _tool(self, name: str, function: JsonObject) -> JsonObject:
        described = {"name": name} | _filled(function, ["description"])
        return described | {"input_schema": _parameters(function)}

    def _text(self, text: str) -> Any:
        return [{"type": "text", "text": text}]


CHATS: dict[str, type[OpenAiChat | AnthropicChat]] = {
    "openai": OpenAiChat,
    "anthropic": AnthropicChat,
}


def _own_names(names: Sequence[str]) -> dict[str, str]:
    """The tools' names in order, each under a distinct one that the providers take."""
    taken = {name for name in names if name == _allowed(name)}
    own = {}
    for name in names:
        sent = name if name == _allowed(name) else _unused(_allowed(name), taken)
        taken.add(sent)
        own[sent] = name
    return own


def _allowed(name: str) -> str:
    return _REFUSED_IN_NAMES.sub("_", name)[:_LONGEST_NAME] or "_"


def _unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name[: _LONGEST_NAME - 8]}_{number}" for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken)


def _parameters(function: JsonObject) -> JsonObject:
    """Providers want a plain object at the top, so its branches give only their properties."""
    schema = as_object(function.get("parameters"))
    properties: JsonObject = {}
    for key in _BRANCHES:
        for branch in schema[key] if isinstance(schema.get(key), list) else ():
            properties |= as_object(as_object(branch).get("properties"))
    properties |= as_object(schema.get("properties"))
    kept = {key: value for key, value in schema.items() if key not in _REFUSED_AT_TOP}
    return as_object(_with_items(kept | {"type": "object", "properties": properties}))


def _with_items(schema: object) -> object:
    """OpenAI refuses an array's schema without `items`."""
    if isinstance(schema, list):
        return [_with_items(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    copy = {key: _with_items(value) for key, value in schema.items()}
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        copy.setdefault("items", {})
    return copy


def _filled(fields: JsonObject, keys: Sequence[str]) -> JsonObject:
    return {key: fields[key] for key in keys if fields.get(key)}


def _or(text: str, default: str) -> str:
    return text if text.strip() else default
