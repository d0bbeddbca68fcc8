"""Adding up either provider's stream of events into the reply that it stands for."""

from collections.abc import Callable, Iterable
from io import StringIO
from typing import Any

from nextstate.models.remote.faults import Fault, from_body
from nextstate.models.remote.replies import Json, document, parsed, read_parts

MAX_STREAMED = 4 * 2**20
"""An answer that goes on past this many characters is cut off."""

_KEPT = ("model", "system_fingerprint", "service_tier", "timings")


def assemble(events: Iterable[Any], heard: Callable[[int], None]) -> Json:
    """A chat completion, or a `partial` fault. `heard` is told the size of each written piece."""
    texts = {name: StringIO(newline="") for name in ("content", "reasoning", "refusal")}
    reply: Json = {"usage": {}, "streamed": True}
    finish, done, size = None, False, 0
    fault = Fault("the stream ended early", maybe_billed=True)
    try:
        for sent in events:
            if done := sent.data.strip() == "[DONE]" or sent.event == "message_stop":
                break
            event = document(sent.data.strip() or "{}")
            head = _object(event.get("message")) or event
            choices = event.get("choices")
            choice = _object(choices[0]) if isinstance(choices, list) and choices else {}
            reply |= {key: head[key] for key in _KEPT if head.get(key)}
            counts = _object(head.get("usage") or choice.get("usage"))
            reply["usage"] = counts | reply["usage"] | {k: v for k, v in counts.items() if v}
            if (error := event.get("error") or choice.get("error")) or sent.event == "error":
                finish, reply["error"] = None, error or event
                fault = from_body(200, reply)
                break
            block = _object(event.get("delta") or event.get("content_block"))
            finish = choice.get("finish_reason") or block.get("stop_reason") or finish
            delta = _object(choice.get("delta") or choice.get("message"))
            delta = delta or {"content": block.get("text"), "reasoning": block.get("thinking")}
            if chars := sum(map(len, piece := read_parts(delta))):
                for text, more in zip(texts.values(), piece, strict=True):
                    text.write(more)
                heard(chars)
                if (size := size + chars) > MAX_STREAMED:
                    finish, reply["usage"] = "length", {}
                    break
    except Fault as broken:
        fault = broken
    message = {name: text.getvalue() for name, text in texts.items()}
    # Servers say [DONE] after a failure too, so alone it vouches only for a whole answer.
    if finish or (done and isinstance(parsed(message["content"]), dict)):
        return reply | {"choices": [{"message": message, "finish_reason": finish}]}
    fault.partial, fault.document = True, reply
    fault.maybe_billed |= bool(size)
    raise fault


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
