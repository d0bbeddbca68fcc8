"""Anthropic's messages."""

import re
from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from typing import IO, Any
from urllib.parse import quote

from nextstate.files import to_json
from nextstate.models.base import Ending, Prompt, Usage
from nextstate.models.ledger import Batch
from nextstate.models.remote import faults
from nextstate.models.remote.api import (
    Answer,
    Api,
    Json,
    Progress,
    count,
    document,
    room_to_answer,
    room_to_reason,
    split_thinking,
)
from nextstate.models.remote.faults import Fault

_LONGEST_UNSTREAMED = 21_000
_BATCHES = "/v1/messages/batches"
_CLOCK_SLACK = 15 * 60
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}


class AnthropicApi(Api):
    provider = "anthropic"
    batch_requests = 100_000
    batch_bytes = 256 * 10**6 - 100  # The lines are wrapped in a document.

    @property
    def temperature(self) -> float | None:
        return None if self.options.temperature is None else float(self.options.temperature)

    def default_limit(self, prompt: Prompt) -> int:
        answer, effort = room_to_answer(prompt), self.options.reasoning_effort
        limit = answer + room_to_reason(effort)
        return limit if effort else max(answer, min(limit, _LONGEST_UNSTREAMED))

    def lower_limit(self, fault: Fault, limit: int) -> int:
        found = re.search(r"(?:(\d+) \+ )?\d+ > (\d+)", fault.words)
        most = int(found[2]) - int(found[1] or 0) if found else 0
        return most if 0 < most < limit else 0

    def parameters(self, prompt: Prompt, rejected: Container[str]) -> Json:
        # Anthropic has no JSON mode, and its strict schemas cannot express open property maps.
        chosen: Json = {"temperature": self.temperature}
        effort = self.options.reasoning_effort
        if effort == "none":
            chosen["thinking"] = {"type": "disabled"}
        elif effort:
            chosen["thinking"] = {"type": "adaptive"}
            if "effort" not in rejected:
                chosen["output_config"] = {"effort": effort}
        chosen |= self.options.params
        return {k: value for k, value in chosen.items() if value is not None and k not in rejected}

    def marks(self, rejected: Container[str]) -> list[str]:
        names = ["cache_control", *(["effort"] if self.options.reasoning_effort else [])]
        return [name for name in names if name not in rejected]

    def body(self, prompt: Prompt, limit: int | None, rejected: Container[str]) -> Json:
        blocks: list[Json] = []
        for part in prompt.parts:
            if blocks and not (part.strip() and blocks[-1]["text"].strip()):
                blocks[-1]["text"] += part  # A blank block is an error.
            else:
                blocks.append({"type": "text", "text": part})
        if "cache_control" not in rejected:
            for block in blocks[:-1][-4:]:
                block["cache_control"] = {"type": "ephemeral"}
        messages = [{"role": "user", "content": blocks}]
        body = {"model": self.model, "max_tokens": limit, "messages": messages}
        return body | self.parameters(prompt, rejected)

    def send(self, body: Json) -> Json:
        if body["max_tokens"] <= _LONGEST_UNSTREAMED:
            return self._post("/v1/messages", to_json(body))
        with self._calling() as client:
            content = to_json(body | {"stream": True})
            events = self._sdk()[0].Stream[object]
            with client.post(
                "/v1/messages", content=content, cast_to=object, stream=True, stream_cls=events
            ) as stream:
                try:
                    return _assemble(stream)
                except self._sdk()[0].APIStatusError as error:
                    raise Fault(f"the stream failed: {error.body}", maybe_billed=True) from None

    def read(self, reply: Json) -> Answer:
        if reply.get("error"):
            raise faults.from_body(200, reply)
        content = reply.get("content") or ([] if reply.get("stop_reason") else None)
        if not isinstance(content, list):
            raise Fault("the reply has no content", 200, maybe_billed=bool(reply.get("usage")))
        text, reasoning = (
            "".join(
                str(block.get(kind) or "")
                for block in content
                if isinstance(block, dict) and block.get("type") == kind
            )
            for kind in ("text", "thinking")
        )
        text, tagged = split_thinking(text)
        counts = reply.get("usage")
        cached = count(counts, "cache_read_input_tokens")
        written = count(counts, "cache_creation_input_tokens")
        usage = Usage(
            count(counts, "input_tokens") + cached + written,
            cached,
            count(counts, "output_tokens"),
            count(counts, "output_tokens_details", "thinking_tokens"),
        )
        counted = usage != Usage()
        ending = _ENDINGS.get(str(reply.get("stop_reason")), "complete")
        return Answer(text, reasoning or tagged, ending, usage if counted else None, written)

    def batch_line(self, digest: str, body: Json) -> bytes:
        return to_json({"custom_id": digest, "params": body}) + b"\n"

    def create_batch(self, batch: Batch, lines: IO[bytes]) -> str:
        content = b'{"requests":[%s]}' % lines.read().rstrip().replace(b"\n", b",")
        return str(self._post(_BATCHES, content).get("id") or "")

    def find_batch(self, batch: Batch, taken: Container[str]) -> str | None:
        # A batch here carries no label, so time and size pick a candidate. Its results will tell.
        for listed in self._pages(_BATCHES, "after_id"):
            if datetime.fromisoformat(listed["created_at"]).timestamp() < batch.time - _CLOCK_SLACK:
                break
            if listed["id"] not in taken and sum(listed["request_counts"].values()) == batch.size:
                return str(listed["id"])
        return None

    def batch_progress(self, name: str) -> Progress:
        path = f"{_BATCHES}/{quote(name, '')}"
        return Progress(self._get(path).get("processing_status") == "ended", (f"{path}/results",))

    def batch_results(self, source: str) -> Iterator[tuple[str, Json | Fault]]:
        for line in self._lines(source):
            digest, result = str(line.get("custom_id")), line.get("result") or {}
            if isinstance(result.get("message"), dict):
                yield digest, result["message"]
            else:
                body = result.get("error") or f"the batch request was {result.get('type')}"
                yield digest, faults.from_body(_status(str(body)), body)

    def _sdk(self) -> tuple[Any, Any]:
        import anthropic

        return anthropic, anthropic.Anthropic


def _status(error: str) -> int:
    """The status that an error in a batch would have had by itself."""
    known = {"invalid_request_error": 400, "permission_error": 403, "not_found_error": 404}
    return next((status for name, status in known.items() if name in error), 200)


def _assemble(events: Iterable[Json]) -> Json:
    """The message that a stream of events adds up to."""
    pieces: dict[str, list[str]] = {"text": [], "thinking": []}
    usage: Json = {}
    stop_reason = None
    for event in events:
        delta = event.get("delta") or event.get("content_block") or {}
        counts = (event.get("message") or event).get("usage") or {}
        usage |= {name: value for name, value in counts.items() if value is not None}
        stop_reason = delta.get("stop_reason") or stop_reason
        for kind, found in pieces.items():
            found.append(delta.get(kind) or "")
    if stop_reason is None:
        raise Fault("the stream ended early", maybe_billed=True)
    content = [{"type": kind, kind: "".join(found)} for kind, found in pieces.items()]
    return document(to_json({"content": content, "stop_reason": stop_reason, "usage": usage}))
