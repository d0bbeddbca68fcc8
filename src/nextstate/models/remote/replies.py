"""Reading a server's reply: OpenAI's chat completion or Anthropic's message."""

import json
import re
from collections.abc import Container
from typing import Any

from msgspec import Struct, structs

from nextstate.core.answers.reasoning import split_reasoning
from nextstate.models.base import Ending, ModelVersion, Reply, Usage
from nextstate.models.remote.errors import RequestError, error_from_body

JsonObject = dict[str, Any]

_FINISHES: dict[Ending | None, re.Pattern[str]] = {
    None: re.compile(r"error|abort|cancel|insufficient|time.?out|time.?limit|rate.?limit|pause"),
    "refused": re.compile(r"filter|refus|safety|prohibit|block|guardrail|recitation|sensitive"),
    "cut_off": re.compile(r"length|max.*token|token.?limit|context|truncat"),
    "complete": re.compile(
        r"^(|stop|stop_sequence|eos|eos_token|end|end_turn|completed?|tool_calls|tool_use"
        r"|function_call|schema_enforcement_failed)$"
    ),
}


class ReportedUsage(Struct, frozen=True):
    """What a server says it used. `usage.cost` is None unless the server states dollars too.

    `reasoning_is_extra`: it counts reasoning apart from the answer, and so outside the limit.
    """

    usage: Usage
    written_tokens: int
    tier: dict[str, str]
    reasoning_is_extra: bool


class UnknownFinishReason(RequestError):
    """A reply that ended for a reason which says neither that it is whole, nor that it is not."""

    def __init__(self, finish: str, text: str, reply: JsonObject) -> None:
        message = f"the reply ended for an unknown reason, {finish!r}"
        super().__init__(message, maybe_billed=True, document=reply)
        self.finish, self.text = finish, text


def parse_object(content: bytes | str) -> JsonObject:
    value = json_or_text(content)
    if not isinstance(value, dict):
        raise RequestError(
            f"the reply is not a JSON object: {str(value)[:4000]}", maybe_billed=True
        )
    return value


def json_or_text(content: bytes | str) -> object:
    """The JSON value, even with broken characters in it; or else the text."""
    text = content if isinstance(content, str) else content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def is_json_object(text: str) -> bool:
    return isinstance(json_or_text(text), dict)


def as_object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def first_choice(reply: JsonObject) -> JsonObject:
    choices = reply.get("choices")
    return as_object(choices[0]) if isinstance(choices, list) and choices else {}


def read_reply(reply: JsonObject, normal: Container[str] = ()) -> Reply:
    """Raises `RequestError` if it records a failure. `normal` are further finish reasons."""
    choice = first_choice(reply)
    if stated := reply.get("error") or choice.get("error"):
        error = error_from_body(200, reply | {"error": stated})
        error.maybe_billed |= bool(choice)
        raise error
    if isinstance(choice.get("message"), dict):
        message, finish = choice["message"], choice.get("finish_reason")
    elif reply.get("stop_reason") or isinstance(reply.get("content"), list):
        message, finish = reply, reply.get("stop_reason")
    else:
        raise RequestError("the reply holds no answer", 200, document=reply)
    whole, reasoning, refusal = map(fix_surrogates, read_parts(message))
    text, tagged = split_reasoning(whole)
    if not text.strip():  # Marked reasoning alone must not pass for an answer in the wrong field.
        text, tagged = whole, ""
    finish = str(finish or "").lower()
    endings = [end for end, words in _FINISHES.items() if words.search(finish)]
    if not (refusal or endings or finish in normal):
        raise UnknownFinishReason(finish, text, reply)
    ending: Ending | None = "refused" if refusal else next(iter(endings), "complete")
    if ending is None:
        raise RequestError(f"the model failed: {finish}", maybe_billed=True, document=reply)
    reported = read_usage(reply)
    usage = reported.usage if reported else Usage()
    names = (fix_surrogates(str(reply.get(key) or "")) for key in ("model", "system_fingerprint"))
    source = ModelVersion(*names)
    return Reply(text or refusal, ending, usage, reasoning=reasoning or tagged, source=source)


def with_tool_calls(answer: Reply, reply: JsonObject) -> Reply:
    """If a whole answer calls tools, its text becomes the model's message, as JSON."""
    if reply.get("streamed"):
        message = "the server streamed its reply unasked, and tool calls are not read from streams"
        raise RequestError(message, maybe_billed=True, document=reply)
    if choice := first_choice(reply):
        said = as_object(choice.get("message"))
        calls = said.get("tool_calls")
    else:
        said = {"content": reply.get("content")}
        blocks = said["content"] if isinstance(said["content"], list) else []
        calls = [block for block in blocks if as_object(block).get("type") == "tool_use"]
    if answer.ending != "complete" or not (calls and isinstance(calls, list)):
        return answer
    text = fix_surrogates(json.dumps(said, ensure_ascii=False))
    return structs.replace(answer, text=text, ending="tool_calls")


def read_parts(message: JsonObject) -> tuple[str, str, str]:
    """The text, the reasoning and the refusal in a message, or in a piece of one."""
    content = message.get("content")
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return (
        _text(content, ("text", "output_text")),
        _text(reasoning, ("text",)) or _blocks(content, ("thinking", "reasoning")),
        _text(message.get("refusal"), ()) or _blocks(content, ("refusal",)),
    )


def read_usage(reply: object) -> ReportedUsage | None:
    """The counts in any document, even one of an error."""
    counts = _at(reply, "usage") or _at(reply, "error", "usage")
    if _at(counts, "prompt_tokens") is None and _at(counts, "completion_tokens") is None:
        cached = _count(counts, "cache_read_input_tokens")
        written = _count(counts, "cache_creation_input_tokens")
        inputs = _count(counts, "input_tokens") + cached + written
        outputs = _count(counts, "output_tokens")
        reasoning = _count(counts, "output_tokens_details", "thinking_tokens")
    else:
        inputs, outputs = _count(counts, "prompt_tokens"), _count(counts, "completion_tokens")
        cached = _count(counts, "prompt_tokens_details", "cached_tokens") or _count(
            counts, "prompt_cache_hit_tokens"
        )
        written = _count(counts, "prompt_tokens_details", "cache_write_tokens")
        reasoning = _count(counts, "completion_tokens_details", "reasoning_tokens") or _count(
            counts, "reasoning_tokens"
        )
    # Some servers count reasoning beside the answer's tokens, or in the total only.
    extra = max(
        _count(counts, "total_tokens") - inputs - outputs, reasoning if reasoning > outputs else 0
    )
    if not inputs + outputs + extra:
        return None
    dollars = _at(counts, "cost")
    cost = None
    if isinstance(dollars, int | float) and not isinstance(dollars, bool) and 0 < dollars < 1e6:
        cost = float(dollars)
    tier = {
        name: value
        for name in ("service_tier", "speed")
        if isinstance(value := _at(reply, name) or _at(counts, name), str)
    }
    usage = Usage(inputs, min(cached, inputs), outputs + extra, max(reasoning, extra), cost)
    return ReportedUsage(usage, written, tier, extra > 0)


def fix_surrogates(text: str) -> str:
    """Join surrogate pairs that a stream split, and replace lone halves, which can't be stored."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _at(value: object, *path: str) -> object:
    for name in path:
        value = as_object(value).get(name)
    return value


def _count(counts: object, *path: str) -> int:
    """A number of tokens, or 0 where a server leaves it out."""
    found = _at(counts, *path)
    return int(found) if isinstance(found, int | float) and 0 < found < 2**40 else 0


def _text(content: object, kinds: tuple[str, ...]) -> str:
    return content if isinstance(content, str) else _blocks(content, kinds)


def _blocks(content: object, kinds: tuple[str, ...]) -> str:
    """The text of a list's blocks of these kinds."""
    pieces = []
    for block in content if isinstance(content, list) else ():
        block = block if isinstance(block, dict) else {"text": block}
        if (kind := block.get("type", "text")) in kinds:
            inner = block.get(kind) or block.get("text")
            pieces.append(_text(inner, ("text",)))
    return "".join(pieces)
