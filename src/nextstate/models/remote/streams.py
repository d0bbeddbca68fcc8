"""Adding up either provider's stream of events into the reply that it stands for."""

from collections.abc import Callable, Iterable
from io import StringIO
from typing import Any

from nextstate.models.remote.faults import Fault, from_body
from nextstate.models.remote.replies import Json, read_parts

MAX_STREAMED = 4 * 2**20
"""An answer that goes on past this many characters is cut off."""

_KEPT = ("model", "system_fingerprint", "service_tier", "timings")


def assemble(events: Iterable[Json], heard: Callable[[int], None]) -> Json:
    """A chat completion. `heard` is told the size of each piece that the model wrote."""
    texts = {name: StringIO(newline="") for name in ("content", "reasoning", "refusal")}
    reply: Json = {"usage": {}, "streamed": True}
    finish, done, size = None, False, 0
    for event in events:
        head = _object(event.get("message")) or event
        choices = event.get("choices")
        choice = _object(choices[0]) if isinstance(choices, list) and choices else {}
        if error := event.get("error") or choice.get("error"):
            fault = from_body(200, event | {"error": error})
            fault.maybe_billed |= bool(size or reply["usage"])
            raise fault
        reply |= {key: head[key] for key in _KEPT if head.get(key)}
        counts = _object(head.get("usage") or choice.get("usage"))
        reply["usage"] |= {name: value for name, value in counts.items() if value}
        block = _object(event.get("delta") or event.get("content_block"))
        finish = choice.get("finish_reason") or block.get("stop_reason") or finish
        done |= event.get("type") == "done"
        piece = read_parts(_object(choice.get("delta") or choice.get("message")) or _delta(block))
        if chars := sum(map(len, piece)):
            for text, more in zip(texts.values(), piece, strict=True):
                text.write(more)
            heard(chars)
            if (size := size + chars) > MAX_STREAMED:
                finish, reply["usage"] = "length", {}
                break
    if not (finish or (done and size)):
        raise Fault("the stream ended early", maybe_billed=True)
    message = {name: text.getvalue() for name, text in texts.items()}
    return reply | {"choices": [{"message": message, "finish_reason": finish}]}


def _delta(block: Json) -> Json:
    return {"content": block.get("text"), "reasoning": block.get("thinking")}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
