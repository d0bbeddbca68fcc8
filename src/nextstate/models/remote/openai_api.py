"""OpenAI's chat completions, as OpenAI, vLLM, Ollama, llama.cpp and others serve them."""

import re
from collections.abc import AsyncIterator, Container
from hashlib import sha256
from typing import IO
from urllib.parse import quote
from zlib import crc32

from nextstate.models.base import Prompt
from nextstate.models.ledger import Batch
from nextstate.models.options import ModelOptions
from nextstate.models.remote.api import Api, BatchStatus
from nextstate.models.remote.errors import RequestError, error_from_body
from nextstate.models.remote.replies import JsonObject, is_json_object, read_reply
from nextstate.util.files import to_json

_NEVER_REASONS = re.compile(r"(ft:)?(chat)?gpt-(3\.5|4)")
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-\d|o\d)")
_GENERATION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_DATED = re.compile(r"-\d{4}\b")
_BREAKPOINT = "prompt_cache_breakpoint"
_JSON_MODE: JsonObject = {"type": "json_object"}
_CLOCK_SLACK = 24 * 3600


class OpenAiApi(Api):
    provider = "openai"
    sdk_client = "AsyncOpenAI"
    temperature = 0.0
    route = "/chat/completions"
    batch_requests = 50_000
    batch_bytes = 200 * 10**6

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        self.is_official_model = self.endpoint.is_official or bool(_OPENAI_MODEL.match(model))
        self._json_mode = _JSON_MODE
        generation = _GENERATION.match(model)
        self._takes_breakpoints = bool(
            generation and (int(generation[1]), int(generation[2] or 0)) >= (5, 6)
        )

    @property
    def user_params(self) -> JsonObject:
        options = self.options
        flags = {"temperature": options.temperature, "reasoning_effort": options.reasoning_effort}
        return {name: value for name, value in flags.items() if value is not None} | options.params

    def defaults(self, prompt: Prompt, without: Container[str]) -> list[str]:
        names = list(self._defaults(prompt, without))
        return [_BREAKPOINT, *names] if "prompt_cache_options" in names else names

    def is_snapshot(self, model: str) -> bool:
        return self.endpoint.is_official and bool(_DATED.search(model))

    def body(self, prompt: Prompt, limit: int | None, without: Container[str]) -> JsonObject:
        message: JsonObject = {"role": "user", "content": prompt.text}
        body: JsonObject = {"model": self.model, "messages": [message]} | (prompt.chat or {})
        body |= dict.fromkeys(self.limit_names(without)[:1], limit)
        body |= self._defaults(prompt, without)
        if "prompt_cache_options" in body:
            blocks: list[JsonObject] = [
                {"type": "text", "text": part} for part in prompt.parts if part
            ]
            for block in blocks[:-1][-4:]:
                block[_BREAKPOINT] = {"mode": "explicit"}
            message["content"] = blocks
        body = self._with_user_params(body)
        if prompt.sample and "seed" in body:  # One seed would give the same sample each time.
            body["seed"] = crc32(to_json([body["seed"], prompt.sample])) >> 1
        return body

    def limit_names(self, without: Container[str]) -> list[str]:
        names = ["max_completion_tokens", "max_tokens"]
        # Ollama ignores the newer name without a word, so only OpenAI itself gets it first.
        return [
            n for n in (names if self.endpoint.is_official else names[::-1]) if n not in without
        ]

    async def send(self, body: JsonObject) -> JsonObject:
        reply = await super().send(body)
        # Some builds of llama.cpp, known by its timings, skip JSON mode unless it has a schema.
        if "timings" in reply and body.get("response_format") is _JSON_MODE:
            self._json_mode = _JSON_MODE | {"schema": {"type": "object"}}
            if not is_json_object(read_reply(reply).text or "{}"):
                raise RequestError(
                    "the server ignored JSON mode", maybe_billed=True, document=reply
                )
        return reply

    def _room(self) -> int:
        return 0 if _NEVER_REASONS.match(self.model) else super()._room()

    def _defaults(self, prompt: Prompt, without: Container[str]) -> JsonObject:
        ours: JsonObject = {}
        if self.is_official_model and len(prompt.parts) > 1:
            ours["prompt_cache_key"] = sha256(to_json(prompt.parts[:-1])).hexdigest()[:32]
        if self._takes_breakpoints and len(prompt.parts) > 1 and _BREAKPOINT not in without:
            ours["prompt_cache_options"] = {"mode": "explicit"}
        streams = self._remaining_defaults({"stream": True}, without) and not prompt.chat
        if streams or self.user_params.get("stream"):
            ours |= {"stream_options": {"include_usage": True}, "stream": True}
        # On other servers, JSON mode can hold a model to JSON from its first token.
        may_stop_reasoning = self.asks_reasoning and not self.is_official_model
        mentions_json = any("JSON" in part or "json" in part.lower() for part in prompt.parts)
        if prompt.schema and mentions_json and not may_stop_reasoning:
            ours["response_format"] = self._json_mode
        return self._remaining_defaults(ours | {"temperature": prompt.temperature}, without)

    def batch_line(self, digest: str, body: JsonObject) -> bytes:
        line = {"custom_id": digest, "method": "POST", "url": "/v1/chat/completions", "body": body}
        return to_json(line) + b"\n"

    async def create_batch(self, batch: Batch, lines: IO[bytes]) -> str:
        with self.connect().client() as client:
            file = await client.files.create(file=(f"{batch.tag}.jsonl", lines), purpose="batch")
        order = {
            "input_file_id": getattr(file, "id", None),
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "metadata": {"nextstate": batch.tag},
        }
        created = await self._post("/batches", to_json(order))
        return str(created.get("id") or "")

    async def find_batch(self, batch: Batch, taken: Container[str]) -> str | None:
        async for listed in self._pages("/batches", "after"):
            if (listed.get("metadata") or {}).get("nextstate") == batch.tag:
                return None if listed["id"] in taken else str(listed["id"])
            if listed.get("created_at", batch.time) < batch.time - _CLOCK_SLACK:
                break
        return None

    async def batch_progress(self, name: str) -> BatchStatus:
        batch = await self._get(f"/batches/{quote(name, '')}")
        status = batch.get("status")
        files = (batch.get("output_file_id"), batch.get("error_file_id"))
        errors = (batch.get("errors") or {}).get("data") or [{}]
        failure = f"{errors[0].get('code') or status}: {errors[0].get('message') or 'no message'}"
        return BatchStatus(
            status in ("completed", "expired", "cancelled", "failed"),
            tuple(filter(None, files)),
            failure if status == "failed" else "",
            status == "cancelled",
        )

    async def batch_results(
        self, source: str
    ) -> AsyncIterator[tuple[str, JsonObject | RequestError]]:
        for line in await self._lines(f"/files/{quote(source, '')}/content"):
            response = line.get("response") or {}
            status, body = response.get("status_code") or 200, response.get("body")
            digest = str(line.get("custom_id"))
            if status == 200 and isinstance(body, dict):
                yield digest, body
            else:
                yield digest, error_from_body(status, body or line)
