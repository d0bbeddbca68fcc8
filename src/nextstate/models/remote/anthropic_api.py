"""Anthropic's messages."""

import re
from collections.abc import AsyncIterator, Container
from datetime import datetime
from typing import IO
from urllib.parse import quote

from nextstate.models.base import Prompt
from nextstate.models.ledger import Batch
from nextstate.models.remote.api import Api, BatchStatus
from nextstate.models.remote.errors import RequestError, error_from_body
from nextstate.models.remote.replies import JsonObject
from nextstate.util.files import to_json

_BATCHES = "/v1/messages/batches"
_CLOCK_SLACK = 15 * 60
_CACHES_SHORT_PREFIXES = re.compile(r"sonnet-4-(0|5|2025)|opus-4-(0|1|2025)|3.*(sonnet|opus)")


class AnthropicApi(Api):
    provider = "anthropic"
    sdk_client = "AsyncAnthropic"
    route = "/v1/messages"
    batch_requests = 100_000
    batch_bytes = 256 * 10**6 - 100  # The lines are wrapped in a document.

    @property
    def user_params(self) -> JsonObject:
        user_params: JsonObject = {}
        if self.temperature is not None:
            user_params["temperature"] = self.temperature
        effort = self.options.reasoning_effort
        if effort == "none":
            user_params["thinking"] = {"type": "disabled"}
        elif effort:
            user_params |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        return user_params | self.options.params

    def defaults(self, prompt: Prompt, without: Container[str]) -> list[str]:
        # Anthropic has no JSON mode, and its strict schemas cannot express open property maps.
        names = ["cache_control"] if prompt.chat else ["cache_control", "stream"]
        return list(self._remaining_defaults(dict.fromkeys(names, True), without))

    def is_snapshot(self, model: str) -> bool:
        # A reply names the model's ID, never an alias, and Anthropic pins every ID.
        return self.endpoint.is_official and bool(model)

    def body(self, prompt: Prompt, limit: int | None, without: Container[str]) -> JsonObject:
        ours = self.defaults(prompt, without)
        blocks: list[JsonObject] = []
        for part in prompt.parts:
            if blocks and not (part.strip() and blocks[-1]["text"].strip()):
                blocks[-1]["text"] += part  # A blank block is an error.
            else:
                blocks.append({"type": "text", "text": part})
        if "cache_control" in ours:
            for block in blocks[:-1][-4:]:
                block["cache_control"] = {"type": "ephemeral"}
        messages = [{"role": "user", "content": blocks}]
        body = {"model": self.model, "max_tokens": limit, "messages": messages}
        if prompt.chat:
            body |= _cached_to_the_end(prompt.chat) if "cache_control" in ours else prompt.chat
        return self._with_user_params(body | {"stream": "stream" in ours or None})

    def shortest_cached_prefix(self) -> int:
        return 1024 if _CACHES_SHORT_PREFIXES.search(self.model) else 4096

    def batch_line(self, digest: str, body: JsonObject) -> bytes:
        return to_json({"custom_id": digest, "params": body}) + b"\n"

    async def create_batch(self, batch: Batch, lines: IO[bytes]) -> str:
        content = b'{"requests":[%s]}' % lines.read().rstrip().replace(b"\n", b",")
        created = await self._post(_BATCHES, content)
        return str(created.get("id") or "")

    async def find_batch(self, batch: Batch, taken: Container[str]) -> str | None:
        # A batch here carries no label, so time and size pick a candidate. Its results will tell.
        async for listed in self._pages(_BATCHES, "after_id"):
            if datetime.fromisoformat(listed["created_at"]).timestamp() < batch.time - _CLOCK_SLACK:
                break
            if listed["id"] not in taken and sum(listed["request_counts"].values()) == batch.size:
                return str(listed["id"])
        return None

    async def batch_progress(self, name: str) -> BatchStatus:
        path = f"{_BATCHES}/{quote(name, '')}"
        batch = await self._get(path)
        counts = batch.get("request_counts") or {}
        cancelled = batch.get("cancel_initiated_at") or counts.get("canceled")
        ended = batch.get("processing_status") == "ended"
        return BatchStatus(ended, (f"{path}/results",), cancelled=bool(cancelled))

    async def batch_results(
        self, source: str
    ) -> AsyncIterator[tuple[str, JsonObject | RequestError]]:
        for line in await self._lines(source):
            digest, result = str(line.get("custom_id")), line.get("result") or {}
            if isinstance(result.get("message"), dict):
                yield digest, result["message"]
            else:
                body = result.get("error") or f"the batch request was {result.get('type')}"
                yield digest, error_from_body(_status(str(body)), body)


def _cached_to_the_end(chat: JsonObject) -> JsonObject:
    """A chat's next request begins with all of this one."""
    *earlier, last = chat["messages"]
    *blocks, block = last["content"]
    marked = block | {"cache_control": {"type": "ephemeral"}}
    return chat | {"messages": [*earlier, last | {"content": [*blocks, marked]}]}


def _status(error: str) -> int:
    """The status that an error in a batch would have had by itself."""
    known = {"invalid_request_error": 400, "permission_error": 403, "not_found_error": 404}
    return next((status for name, status in known.items() if name in error), 200)
