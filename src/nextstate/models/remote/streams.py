"""Joining either provider's stream of events into one reply."""

from collections.abc import Callable, Iterable
from io import StringIO

from httpx2 import ServerSentEvent

from nextstate.models.remote.errors import RequestError, error_from_body
from nextstate.models.remote.replies import (
    JsonObject,
    as_object,
    first_choice,
    is_json_object,
    parse_object,
    read_parts,
)

MAX_STREAMED = 4 * 2**20
"""An answer that goes on past this many characters is cut off."""

_KEPT = ("model", "system_fingerprint", "service_tier", "timings")


def assemble(events: Iterable[ServerSentEvent], received: Callable[[int], None]) -> JsonObject:
    """A chat completion. Raises a `partial` error. `received` is told each piece's length."""
    texts = {name: StringIO(newline="") for name in ("content", "reasoning", "refusal")}
    reply: JsonObject = {"usage": {}, "streamed": True}
    finish = None
    done = False
    size = 0
    failure = RequestError("the stream ended early", maybe_billed=True)
    try:
        for sent in events:
            if sent.data.strip() == "[DONE]" or sent.event == "message_stop":
                done = True
                break
            event = parse_object(sent.data.strip() or "{}")
            choice = first_choice(event)
            _merge_metadata(reply, as_object(event.get("message")) or event, choice)
            error = event.get("error") or choice.get("error")
            if error or sent.event == "error":
                finish = None
                reply["error"] = error or event
                failure = error_from_body(200, reply)
                break
            block = as_object(event.get("delta") or event.get("content_block"))
            finish = choice.get("finish_reason") or block.get("stop_reason") or finish
            delta = as_object(choice.get("delta") or choice.get("message"))
            parts = read_parts(
                delta or {"content": block.get("text"), "reasoning": block.get("thinking")}
            )
            if chars := sum(map(len, parts)):
                for text, part in zip(texts.values(), parts, strict=True):
                    text.write(part)
                received(chars)
                size += chars
                if size > MAX_STREAMED:
                    finish = "length"
                    reply["usage"] = {}
                    break
    except RequestError as broken:
        failure = broken
    message = {name: text.getvalue() for name, text in texts.items()}
    # Servers say [DONE] after a failure too, so without a finish reason the answer must be whole.
    if finish or (done and is_json_object(message["content"])):
        return reply | {"choices": [{"message": message, "finish_reason": finish}]}
    failure.partial = True
    failure.document = reply
    failure.maybe_billed |= bool(size)
    raise failure


def _merge_metadata(reply: JsonObject, head: JsonObject, choice: JsonObject) -> None:
    """Later events win, but a count of zero never replaces an earlier count."""
    reply |= {key: head[key] for key in _KEPT if head.get(key)}
    counts = as_object(head.get("usage") or choice.get("usage"))
    reply["usage"] = counts | reply["usage"] | {name: n for name, n in counts.items() if n}
