"""Reading a server's reply: OpenAI's chat completion or Anthropic's message."""

import json
import re
from collections.abc import Container
from typing import Any

from msgspec import Struct

from nextstate.core.answers.reasoning import split_reasoning
from nextstate.models.base import Ending, Usage
from nextstate.models.remote.faults import Fault, from_body

Json = dict[str, Any]

_FINISHES: dict[Ending | None, re.Pattern[str]] = {
    None: re.compile(r"error|abort|cancel|insufficient|time.?out|time.?limit|rate.?limit|pause"),
    "refused": re.compile(r"filter|refus|safety|prohibit|block|guardrail|recitation|sensitive"),
    "cut_off": re.compile(r"length|max.*token|token.?limit|context|truncat"),
    "complete": re.compile(
        r"^(|stop|stop_sequence|eos|eos_token|end|end_turn|completed?|tool_calls|tool_use"
        r"|function_call|schema_enforcement_failed)$"
    ),
}


class Bill(Struct, frozen=True):
    """What a server says it used. `usage.cost` is None unless the server states dollars too.

    `apart` says that it counts reasoning beside the answer, and so outside the token limit.
    """

    usage: Usage
    written_tokens: int
    tier: dict[str, str]
    apart: bool


class WireReply(Struct, frozen=True):
    """A reply as read from the wire. `usage` is None if the server gave no counts."""

    text: str
    reasoning: str
    ending: Ending
    usage: Usage | None
    model: str = ""
    fingerprint: str = ""


class UnknownFinish(Fault):
    """A reply that ended for a reason which says neither that it is whole, nor that it is not."""

    def __init__(self, finish: str, text: str, reply: Json) -> None:
        message = f"the reply ended for an unknown reason, {finish!r}"
        super().__init__(message, maybe_billed=True, document=reply)
        self.finish, self.text = finish, text


def document(content: bytes | str) -> Json:
    """The JSON object in a response."""
    value = parsed(content)
    if not isinstance(value, dict):
        raise Fault(f"the reply is not a JSON object: {str(value)[:4000]}", maybe_billed=True)
    return value


def parsed(content: bytes | str) -> Any:
    """The JSON value, even with broken characters in it; or else the text."""
    text = content if isinstance(content, str) else content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def read_reply(reply: Json, normal: Container[str] = ()) -> WireReply:
    """Raises `Fault` for one that records a failure. `normal` are more reasons to finish."""
    choices = reply.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    choice = choice if isinstance(choice, dict) else {}
    if error := reply.get("error") or choice.get("error"):
        fault = from_body(200, reply | {"error": error})
        fault.maybe_billed |= bool(choice)
        raise fault
    if isinstance(choice.get("message"), dict):
        message, finish = choice["message"], choice.get("finish_reason")
    elif reply.get("stop_reason") or isinstance(reply.get("content"), list):
        message, finish = reply, reply.get("stop_reason")
    else:
        raise Fault("the reply holds no answer", 200, document=reply)
    whole, reasoning, refusal = map(mended, read_parts(message))
    text, tagged = split_reasoning(whole)
    if not text.strip():  # Marked reasoning alone must not pass for an answer in the wrong field.
        text, tagged = whole, ""
    finish = str(finish or "").lower()
    endings = [end for end, words in _FINISHES.items() if words.search(finish)]
    if not (endings or refusal or finish in normal):
        raise UnknownFinish(finish, text, reply)
    ending: Ending | None = "refused" if refusal else endings[0] if endings else "complete"
    if ending is None:
        raise Fault(f"the model failed: {finish}", maybe_billed=True, document=reply)
    bill = read_bill(reply)
    names = (mended(str(reply.get(key) or "")) for key in ("model", "system_fingerprint"))
    return WireReply(
        text or refusal, reasoning or tagged, ending, bill.usage if bill else None, *names
    )


def read_parts(message: Json) -> tuple[str, str, str]:
    """The text, the reasoning and the refusal in a message, or in a piece of one."""
    content = message.get("content")
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return (
        _text(content, ("text", "output_text")),
        _text(reasoning, ("text",)) or _blocks(content, ("thinking", "reasoning")),
        _text(message.get("refusal"), ()) or _blocks(content, ("refusal",)),
    )


def read_bill(reply: Any) -> Bill | None:
    """The counts in any document, even one of an error."""
    counts = _at(reply, "usage") or _at(reply, "error", "usage")
    if _at(counts, "prompt_tokens") is None and _at(counts, "completion_tokens") is None:
        cached = _count(counts, "cache_read_input_tokens")
        written = _count(counts, "cache_creation_input_tokens")
        given = _count(counts, "input_tokens") + cached + written
        made = _count(counts, "output_tokens")
        reasoning = _count(counts, "output_tokens_details", "thinking_tokens")
    else:
        given, made = _count(counts, "prompt_tokens"), _count(counts, "completion_tokens")
        cached = _count(counts, "prompt_tokens_details", "cached_tokens") or _count(
            counts, "prompt_cache_hit_tokens"
        )
        written = _count(counts, "prompt_tokens_details", "cache_write_tokens")
        reasoning = _count(counts, "completion_tokens_details", "reasoning_tokens") or _count(
            counts, "reasoning_tokens"
        )
    # Some servers count reasoning beside the answer's tokens, or in the total only.
    apart = max(_count(counts, "total_tokens") - given - made, reasoning if reasoning > made else 0)
    if not given + made + apart:
        return None
    dollars = _at(counts, "cost")
    cost = float(dollars) if type(dollars) in (int, float) and 0 < dollars < 1e6 else None
    tier = {
        name: value
        for name in ("service_tier", "speed")
        if isinstance(value := _at(reply, name) or _at(counts, name), str)
    }
    usage = Usage(given, min(cached, given), made + apart, max(reasoning, apart), cost)
    return Bill(usage, written, tier, apart > 0)


def mended(text: str) -> str:
    """A stream can part a surrogate pair, and half of one cannot be stored."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _count(counts: Any, *path: str) -> int:
    """A number of tokens, or 0 where a server leaves it out."""
    found = _at(counts, *path)
    return int(found) if isinstance(found, int | float) and 0 < found < 2**40 else 0


def _text(content: Any, kinds: tuple[str, ...]) -> str:
    return content if isinstance(content, str) else _blocks(content, kinds)


def _blocks(content: Any, kinds: tuple[str, ...]) -> str:
    """The text of a list's blocks of these kinds."""
    pieces = []
    for block in content if isinstance(content, list) else ():
        block = block if isinstance(block, dict) else {"text": block}
        if (kind := block.get("type", "text")) in kinds:
            inner = block.get(kind) or block.get("text")
            pieces.append(_text(inner, ("text",)))
    return "".join(pieces)
