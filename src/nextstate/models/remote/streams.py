"""Joining either provider's stream of events into one reply."""

import time
from io import StringIO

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


class StreamedReply:
    """The model has written `size` characters, from `first_at` to `last_at`."""

    def __init__(self) -> None:
        self.begun = self.ended = False
        self.size = 0
        self.first_at = self.last_at = 0.0
        self._texts = {name: StringIO(newline="") for name in ("content", "reasoning", "refusal")}
        self._reply: JsonObject = {"usage": {}, "streamed": True}
        self._finish: object = None

    def add(self, kind: str, data: str) -> None:
        """Take in one event. Raises `RequestError` if it is an error, or is unreadable."""
        if data.strip() == "[DONE]" or kind == "message_stop":
            self.ended = True
            return
        event = parse_object(data.strip() or "{}")
        choice = first_choice(event)
        self._merge_metadata(as_object(event.get("message")) or event, choice)
        error = event.get("error") or choice.get("error")
        if error or kind == "error":
            self._finish = None
            self._reply["error"] = error or event
            raise error_from_body(200, self._reply)
        block = as_object(event.get("delta") or event.get("content_block"))
        self._finish = choice.get("finish_reason") or block.get("stop_reason") or self._finish
        delta = as_object(choice.get("delta") or choice.get("message"))
        parts = read_parts(
            delta or {"content": block.get("text"), "reasoning": block.get("thinking")}
        )
        if any(parts):
            for text, part in zip(self._texts.values(), parts, strict=True):
                self.size += text.write(part)
            self.last_at = time.monotonic()
            self.first_at = self.first_at or self.last_at
        if self.size > MAX_STREAMED:
            self._finish, self._reply["usage"] = "length", {}
            raise RequestError("the stream was cut off")

    def document(self, failure: RequestError | None = None) -> JsonObject:
        """The reply as if it had come in one piece. If it is not whole, the failure is raised."""
        message = {name: text.getvalue() for name, text in self._texts.items()}
        # Servers say [DONE] after a failure too. With no finish reason, the JSON must be whole.
        if self._finish or (self.ended and is_json_object(message["content"])):
            return self._reply | {"choices": [{"message": message, "finish_reason": self._finish}]}
        failure = failure or RequestError("the stream ended early", maybe_billed=True)
        failure.partial = True
        failure.document = self._reply
        failure.maybe_billed |= bool(self.size)
        raise failure

    def _merge_metadata(self, head: JsonObject, choice: JsonObject) -> None:
        """Later events win, but a count of zero never replaces an earlier count."""
        self._reply |= {key: head[key] for key in _KEPT if head.get(key)}
        if counts := as_object(head.get("usage") or choice.get("usage")):
            earlier = self._reply["usage"]
            self._reply["usage"] = counts | earlier | {name: n for name, n in counts.items() if n}
