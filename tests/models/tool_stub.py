"""A model that calls tools, for the stub. It refuses a request that the SDKs' types would not make.

    with Stub(fault=calling(lambda replies: [] if replies else [("get", {"id": 1})])) as stub:

The function gets the tools' replies so far, and gives the next calls.
"""

import itertools
import json
import re
from functools import cache

from tests.models.stub import completion, error, message

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def calling(policy, usage=lambda request: None):
    """`usage` gives a request's own token counts. Other requests than an agent's pass through."""
    ids = itertools.count(1)

    def fault(request):
        if "tools" not in request.body:
            return None
        try:
            (_check_anthropic if request.anthropic else _check_openai)(request.body)
        except (AssertionError, ValueError) as wrong:
            return error(400, f"Bad request: {wrong}")
        calls = [(f"id_{next(ids)}", *call) for call in policy(tool_replies(request))]
        return with_calls(request, calls, usage(request))

    return fault


def tool_replies(request):
    messages = request.body["messages"]
    if request.anthropic:
        blocks = (block for each in messages for block in each["content"])
        return [block["content"] for block in blocks if block["type"] == "tool_result"]
    return [each["content"] for each in messages if each["role"] == "tool"]


def with_calls(request, calls, counts=None, finish=None):
    """Either provider's reply. A call is its id, name and arguments; text goes as it is."""
    inputs, outputs = counts or (len(json.dumps(request.body)) // 4, 10)
    if request.anthropic:
        blocks = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
        usage = {"input_tokens": inputs, "output_tokens": outputs}
        finish = finish or ("tool_use" if calls else "end_turn")
        return message(request, blocks or "Done.", finish, usage)
    listed = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": _text(a)}}
        for i, n, a in calls
    ]
    usage = {"prompt_tokens": inputs, "completion_tokens": outputs, "total_tokens": None}
    finish = finish or ("tool_calls" if calls else "stop")
    return completion(request, None if calls else "Done.", finish, usage, tool_calls=listed or None)


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


@cache
def _adapter(kind):
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _fits(value, kind):
    assert value.keys() <= kind.__annotations__.keys(), f"unknown keys in {value}"
    _adapter(kind).validate_python(value)


def _check_tool(name, parameters):
    assert _NAME.fullmatch(name), name
    assert parameters["type"] == "object"
    assert not parameters.keys() & {"anyOf", "oneOf", "allOf"}


def _check_openai(body):
    from openai.types import chat, shared_params

    for tool in body["tools"]:
        _fits(tool, chat.ChatCompletionFunctionToolParam)
        _fits(tool["function"], shared_params.FunctionDefinition)
        _check_tool(tool["function"]["name"], tool["function"]["parameters"])
    kinds = {
        "user": chat.ChatCompletionUserMessageParam,
        "assistant": chat.ChatCompletionAssistantMessageParam,
        "tool": chat.ChatCompletionToolMessageParam,
    }
    waiting = []
    for each in body["messages"]:
        _fits(each, kinds[each["role"]])
        if each["role"] == "tool":
            assert each["tool_call_id"] == waiting.pop(0)
        for call in each.get("tool_calls", ()):
            _fits(call, chat.ChatCompletionMessageFunctionToolCallParam)
            assert _NAME.fullmatch(call["function"]["name"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            assert call["id"] not in waiting
            waiting.append(call["id"])
    assert not waiting


def _check_anthropic(body):
    from anthropic import types

    for tool in body["tools"]:
        _fits(tool, types.ToolParam)
        _check_tool(tool["name"], tool["input_schema"])
    kinds = {
        "text": types.TextBlockParam,
        "thinking": types.ThinkingBlockParam,
        "redacted_thinking": types.RedactedThinkingBlockParam,
        "tool_use": types.ToolUseBlockParam,
        "tool_result": types.ToolResultBlockParam,
    }
    waiting, seen = [], set()
    for each, role in zip(body["messages"], itertools.cycle(["user", "assistant"])):
        assert each["role"] == role
        for block in each["content"]:
            _fits(block, kinds[block["type"]])
            assert block.get("text", block.get("content", "-")).strip()
            if block["type"] == "tool_result":
                assert block["tool_use_id"] == waiting.pop(0)
            if block["type"] == "tool_use":
                assert _NAME.fullmatch(block["name"]) and block["id"] not in seen
                waiting.append(block["id"])
                seen.add(block["id"])
    assert not waiting
