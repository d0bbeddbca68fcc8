"""OpenAI's chat completions, as OpenAI, vLLM, Ollama, llama.cpp and others serve them."""

import re
from collections.abc import Container, Iterator
from hashlib import sha256
from typing import IO, Any
from urllib.parse import quote

from nextstate.files import to_json
from nextstate.models.base import Ending, ModelOptions, Prompt, Usage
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

_NEVER_REASONS = re.compile(r"(ft:)?(chat)?gpt-(3\.5|4)")
_MAKERS_MODEL = re.compile(r"(ft:)?(gpt-\d|o\d)")
_GENERATION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_BREAKPOINTS = ("prompt_cache_breakpoint", "prompt_cache_options")
_ENDINGS: dict[str, Ending] = {"length": "cut_off", "content_filter": "refused"}
_JSON_MODE: Json = {"type": "json_object"}
_CLOCK_SLACK = 24 * 3600


class OpenAiApi(Api):
    provider = "openai"
    batch_requests = 50_000
    batch_bytes = 200 * 10**6

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        names = ("max_completion_tokens", "max_tokens")
        # Ollama ignores the newer name without a word, so only OpenAI itself gets it first.
        self._limit_names = names if self.endpoint.is_makers else names[::-1]
        self._routes_by_prefix = self.endpoint.is_makers or bool(_MAKERS_MODEL.match(model))
        self._json_mode = _JSON_MODE
        generation = _GENERATION.match(model)
        self._takes_breakpoints = bool(
            generation and (int(generation[1]), int(generation[2] or 0)) >= (5, 6)
        )

    @property
    def temperature(self) -> float:
        return float(self.options.temperature or 0)

    def default_limit(self, prompt: Prompt) -> int:
        room = room_to_reason(self.options.reasoning_effort)
        return room_to_answer(prompt) + (0 if _NEVER_REASONS.match(self.model) else room)

    def lower_limit(self, fault: Fault, limit: int) -> None:
        # With no limit the server uses its own, which it has just said is the smaller.
        return None

    def parameters(self, prompt: Prompt, rejected: Container[str]) -> Json:
        chosen: Json = {
            "temperature": self.temperature,
            "reasoning_effort": self.options.reasoning_effort,
        }
        if prompt.schema is not None and any(map(_mentions_json, prompt.parts)):
            chosen["response_format"] = self._json_mode
        if self._routes_by_prefix and len(prompt.parts) > 1:
            chosen["prompt_cache_key"] = sha256(to_json(prompt.parts[:-1])).hexdigest()[:32]
        chosen |= self.options.params
        return {k: value for k, value in chosen.items() if value is not None and k not in rejected}

    def marks(self, rejected: Container[str]) -> list[str]:
        names = [name for name in self._limit_names if name not in rejected][:1]
        if self._takes_breakpoints and not any(name in rejected for name in _BREAKPOINTS):
            names += _BREAKPOINTS
        return names

    def body(self, prompt: Prompt, limit: int | None, rejected: Container[str]) -> Json:
        marks = self.marks(rejected)
        message: Json = {"role": "user", "content": prompt.text}
        body: Json = {"model": self.model, "messages": [message]}
        if limit:
            body |= {name: limit for name in self._limit_names if name in marks}
        if _BREAKPOINTS[0] in marks and len(prompt.parts) > 1:
            blocks: list[Json] = [{"type": "text", "text": part} for part in prompt.parts if part]
            for block in blocks[:-1][-4:]:
                block["prompt_cache_breakpoint"] = {"mode": "explicit"}
            message["content"] = blocks
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body | self.parameters(prompt, rejected)

    def send(self, body: Json) -> Json:
        reply = self._post("/chat/completions", to_json(body))
        # Some builds of llama.cpp, known by its timings, skip JSON mode unless it has a schema.
        if "timings" in reply and body.get("response_format") is _JSON_MODE:
            self._json_mode = _JSON_MODE | {"schema": {"type": "object"}}
            if not _is_json(self.read(reply).text):
                raise Fault("the server ignored JSON mode", maybe_billed=True)
        return reply

    def read(self, reply: Json) -> Answer:
        choices = reply.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        if reply.get("error"):
            raise faults.from_body(200, reply)
        if not isinstance(choice, dict) or not isinstance(message := choice.get("message"), dict):
            raise Fault("the reply has no choices", 200, maybe_billed=bool(reply.get("usage")))
        finish = str(choice.get("finish_reason"))
        if choice.get("error") or finish in ("error", "abort"):
            raise Fault(f"the model failed: {choice.get('error') or finish}", maybe_billed=True)
        content = message.get("content")
        text, tagged = split_thinking(_text(content, ("text", "output_text")))
        refusal = _text(message.get("refusal"), ()) or _blocks(content, ("refusal",))
        reasoning = (
            _text(message.get("reasoning_content") or message.get("reasoning"), ("text",))
            or _blocks(content, ("thinking", "reasoning"))
            or tagged
        )
        ending = "refused" if refusal else _ENDINGS.get(finish, "complete")
        counts = reply.get("usage")
        written = count(counts, "prompt_tokens_details", "cache_write_tokens")
        return Answer(text or refusal, reasoning, ending, _usage(counts), written)

    def batch_line(self, digest: str, body: Json) -> bytes:
        line = {"custom_id": digest, "method": "POST", "url": "/v1/chat/completions", "body": body}
        return to_json(line) + b"\n"

    def create_batch(self, batch: Batch, lines: IO[bytes]) -> str:
        with self._calling() as client:
            file = client.files.create(file=(f"{batch.tag}.jsonl", lines), purpose="batch")
        order = {
            "input_file_id": getattr(file, "id", None),
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "metadata": {"nextstate": batch.tag},
        }
        return str(self._post("/batches", to_json(order)).get("id") or "")

    def find_batch(self, batch: Batch, taken: Container[str]) -> str | None:
        for listed in self._pages("/batches", "after"):
            if (listed.get("metadata") or {}).get("nextstate") == batch.tag:
                return None if listed["id"] in taken else str(listed["id"])
            if listed.get("created_at", batch.time) < batch.time - _CLOCK_SLACK:
                break
        return None

    def batch_progress(self, name: str) -> Progress:
        batch = self._get(f"/batches/{quote(name, '')}")
        status = batch.get("status")
        files = (batch.get("output_file_id"), batch.get("error_file_id"))
        errors = (batch.get("errors") or {}).get("data") or [{}]
        failure = f"{errors[0].get('code') or status}: {errors[0].get('message') or 'no message'}"
        return Progress(
            status in ("completed", "expired", "cancelled", "failed"),
            tuple(filter(None, files)),
            failure if status == "failed" else "",
        )

    def batch_results(self, source: str) -> Iterator[tuple[str, Json | Fault]]:
        for line in self._lines(f"/files/{quote(source, '')}/content"):
            response = line.get("response") or {}
            status, body = response.get("status_code") or 200, response.get("body")
            answered = status == 200 and isinstance(body, dict)
            result = body if answered else faults.from_body(status, body or line)
            assert result is not None
            yield str(line.get("custom_id")), result

    def _sdk(self) -> tuple[Any, Any]:
        import openai

        return openai, openai.OpenAI


def _mentions_json(part: str) -> bool:
    return "JSON" in part or "json" in part.lower()


def _is_json(text: str) -> bool:
    try:
        document(text.encode())
    except Fault:
        return False
    return True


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


def _usage(counts: Any) -> Usage | None:
    given, made = count(counts, "prompt_tokens"), count(counts, "completion_tokens")
    if not given and not made:
        return None
    cached = count(counts, "prompt_tokens_details", "cached_tokens") or count(
        counts, "prompt_cache_hit_tokens"
    )
    reasoning = count(counts, "completion_tokens_details", "reasoning_tokens")
    # Some servers count reasoning in the total only.
    made = max(made, count(counts, "total_tokens") - given)
    return Usage(given, min(cached, given), made, reasoning)
