"""Reading a server's reply: OpenAI's chat completion or Anthropic's message."""

import re
from collections.abc import Container
from typing import Any

from msgspec import Struct

from nextstate.models.base import Ending, Usage
from nextstate.models.remote.api import split_thinking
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
    """What a server says it used. `usage.cost` is None unless the server states dollars too."""

    usage: Usage
    written_tokens: int
    tier: dict[str, str]


class Answer(Struct, frozen=True):
    """A reply as read from the wire. `usage` is None if the server gave no counts."""

    text: str
    reasoning: str
    ending: Ending
    usage: Usage | None
    model: str = ""
    fingerprint: str = ""


class UnknownFinish(Fault):
    """A reply that ended for a reason which says neither that it is whole, nor that it is not."""

    def __init__(self, finish: str, text: str, document: Json) -> None:
        message = f"the reply ended for an unknown reason, {finish!r}"
        super().__init__(message, maybe_billed=True, document=document)
        self.finish, self.text = finish, text


def read_reply(document: Json, normal: Container[str] = ()) -> Answer:
    """Raises `Fault` for one that records a failure. `normal` are more reasons to finish."""
    choices = document.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    choice = choice if isinstance(choice, dict) else {}
    if error := document.get("error") or choice.get("error"):
        fault = from_body(200, document | {"error": error})
        fault.maybe_billed |= bool(choice)
        raise fault
    if isinstance(choice.get("message"), dict):
        message, finish = choice["message"], choice.get("finish_reason")
    elif document.get("stop_reason") or isinstance(document.get("content"), list):
        message, finish = document, document.get("stop_reason")
    else:
        raise Fault("the reply holds no answer", 200, document=document)
    content = message.get("content")
    text, tagged = split_thinking(_text(content, ("text", "output_text")))
    refusal = _text(message.get("refusal"), ()) or _blocks(content, ("refusal",))
    reasoning = (
        _text(message.get("reasoning_content") or message.get("reasoning"), ("text",))
        or _blocks(content, ("thinking", "reasoning"))
        or tagged
    )
    finish = str(finish or "").lower()
    endings = [end for end, words in _FINISHES.items() if words.search(finish)]
    if not (endings or refusal or finish in normal):
        raise UnknownFinish(finish, text, document)
    ending: Ending | None = "refused" if refusal else endings[0] if endings else "complete"
    if ending is None:
        raise Fault(f"the model failed: {finish}", maybe_billed=True, document=document)
    bill = read_bill(document)
    model, fingerprint = (str(document.get(key) or "") for key in ("model", "system_fingerprint"))
    return Answer(text or refusal, reasoning, ending, bill and bill.usage, model, fingerprint)


def read_bill(document: Any) -> Bill | None:
    """The counts in any document, even one of an error."""
    counts = _at(document, "usage") or _at(document, "error", "usage")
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
        if isinstance(value := _at(document, name) or _at(counts, name), str)
    }
    usage = Usage(given, min(cached, given), made + apart, max(reasoning, apart), cost)
    return Bill(usage, written, tier)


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
