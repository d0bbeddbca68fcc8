"""What the providers' APIs have in common. Each provider's file fills in the rest."""

import gc
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import IO, Any, ClassVar

import msgspec
from msgspec import Struct

from nextstate.errors import NextstateError
from nextstate.files import to_json
from nextstate.models.base import Ending, ModelOptions, Prompt, Usage
from nextstate.models.ledger import Batch
from nextstate.models.remote import faults
from nextstate.models.remote.endpoint import Endpoint
from nextstate.models.remote.faults import Fault

Json = dict[str, Any]

REASONING_ROOM = 16_000
"""Tokens that the default limit leaves for reasoning; twice this at a higher effort."""

_OUR_PARAMETERS = {
    "model": "name the model after the colon",
    "messages": "use --template",
    "stream": "streaming is chosen for you",
    "n": "only one answer a prompt is read",
    "best_of": "only one answer a prompt is paid for",
    "max_tokens": "use --max-tokens",
    "max_completion_tokens": "use --max-tokens",
    "temperature": "use --temperature",
    "reasoning_effort": "use --reasoning-effort",
}


class Answer(Struct, frozen=True):
    """A reply as read from the wire. `usage` is None if the server gave no counts."""

    text: str
    reasoning: str
    ending: Ending
    usage: Usage | None
    written_tokens: int = 0


class Progress(Struct, frozen=True):
    """Where a batch stands. `sources` names the results of one that has ended."""

    ended: bool
    sources: tuple[str, ...] = ()
    failure: str = ""


class Api(ABC):
    """One provider's wire format, on its SDK. Failed attempts raise `Fault`."""

    provider: ClassVar[str]
    batch_requests: ClassVar[int]
    batch_bytes: ClassVar[int]

    def __init__(self, model: str, options: ModelOptions) -> None:
        self.model = model
        self.options = options
        self.endpoint = Endpoint(self.provider, options.base_url)
        self._lock = threading.Lock()
        self._client: Any = None
        for name in options.params:
            if name in _OUR_PARAMETERS:
                raise NextstateError(f"--param cannot set {name}: {_OUR_PARAMETERS[name]}.")
        stated = to_json(options.params).decode()
        if self.endpoint.hide(stated) != stated or "api_key" in options.params:
            raise NextstateError(
                f"--param is stored with the run. Keep the key in {self.endpoint.key_variable}."
            )

    @property
    @abstractmethod
    def temperature(self) -> float | None:
        """The temperature to ask for, if any."""

    @abstractmethod
    def default_limit(self, prompt: Prompt) -> int:
        """The token limit where the user sets none."""

    @abstractmethod
    def lower_limit(self, fault: Fault, limit: int) -> int | None:
        """What to send after a limit was too large: a smaller one, None for none, 0 to give up."""

    @abstractmethod
    def parameters(self, prompt: Prompt, rejected: Container[str]) -> Json:
        """The parameters that the request can do without, should the server reject them."""

    @abstractmethod
    def body(self, prompt: Prompt, limit: int | None, rejected: Container[str]) -> Json:
        """The whole request."""

    @abstractmethod
    def marks(self, rejected: Container[str]) -> list[str]:
        """Names beyond `parameters` that `body` uses, and can do without."""

    @abstractmethod
    def send(self, body: Json) -> Any:
        """Make one attempt, and give the reply's document."""

    @abstractmethod
    def read(self, reply: Json) -> Answer:
        """Make sense of a reply's document."""

    @abstractmethod
    def batch_line(self, digest: str, body: Json) -> bytes:
        """One request of a batch."""

    @abstractmethod
    def create_batch(self, batch: Batch, lines: IO[bytes]) -> str:
        """Submit a file of `batch_line`s, and give the provider's id."""

    @abstractmethod
    def find_batch(self, batch: Batch, taken: Container[str]) -> str | None:
        """The id of a batch whose submission may have gone through unheard."""

    @abstractmethod
    def batch_progress(self, name: str) -> Progress:
        """Ask after a batch."""

    @abstractmethod
    def batch_results(self, source: str) -> Iterator[tuple[str, Json | Fault]]:
        """Each request's reply or fault, by digest."""

    @abstractmethod
    def _sdk(self) -> tuple[Any, Any]:
        """Import the SDK, and give it with the class of its client."""

    def connect(self) -> Any:
        """The SDK's client, with its own retries off. A missing key is refused here."""
        with self._lock:
            if self._client is None:
                key = self.endpoint.key()
                with _no_garbage_collection():
                    from httpx2 import Response

                    from nextstate.models.remote.transport import http_client

                    sdk, client = self._sdk()
                self._raw = Response
                seconds = self.options.timeout or 600
                self._client = client(
                    api_key=key,
                    base_url=self.endpoint.url,
                    default_headers=self.endpoint.headers,
                    default_query=self.endpoint.query,
                    max_retries=0,
                    timeout=sdk.Timeout(seconds, connect=min(seconds, 5)),
                    http_client=http_client(),
                )
            return self._client

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                self._client.close()
                self._client = None

    @contextmanager
    def _calling(self) -> Iterator[Any]:
        """The client, with the SDK's errors turned into faults."""
        client = self.connect()
        try:
            yield client
        except Exception as error:
            sdk, _ = self._sdk()
            if isinstance(error, sdk.APIStatusError):
                status, headers = error.status_code, error.response.headers
                raise faults.from_body(status, error.body, headers) from None
            # While a stream is read, the SDKs let the errors of their HTTP library through.
            if isinstance(error, sdk.APIError) or type(error).__module__.startswith("httpx"):
                raise faults.from_transport(error) from None
            if isinstance(error, json.JSONDecodeError):
                raise Fault("the reply is not JSON", 200, maybe_billed=True) from None
            raise

    def _post(self, path: str, content: bytes) -> Json:
        # Bytes in and out: the SDK's typed models cost more CPU than all of our own work.
        with self._calling() as client:
            response = client.post(self.endpoint.url + path, content=content, cast_to=self._raw)
        return document(response.content)

    def _get(self, path: str, **query: Any) -> Json:
        with self._calling() as client:
            return document(client.get(path, cast_to=bytes, options={"params": query}))

    def _pages(self, path: str, cursor: str) -> Iterator[Json]:
        query: Json = {"limit": 100}
        while items := (page := self._get(path, **query)).get("data"):
            yield from items
            if not page.get("has_more"):
                return
            query[cursor] = items[-1]["id"]

    def _lines(self, path: str) -> Iterator[Json]:
        with self._calling() as client:
            content: bytes = client.get(path, cast_to=bytes)
        return (document(line) for line in content.splitlines() if line.strip())


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """An SDK defines thousands of classes, and loads far faster if they are not searched."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def document(content: bytes) -> Json:
    """The JSON object in a response, even one with broken characters."""
    try:
        try:
            value = msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            value = msgspec.json.decode(to_json(json.loads(content.decode("utf-8-sig", "replace"))))
    except (ValueError, msgspec.DecodeError, RecursionError):
        value = None
    if not isinstance(value, dict):
        text = content[:4000].decode(errors="replace")
        raise Fault(f"the reply is not a JSON object: {text}", maybe_billed=True)
    return value


def count(counts: Any, *path: str) -> int:
    """A number of tokens, or 0 where a server leaves it out."""
    for name in path:
        counts = counts.get(name) if isinstance(counts, dict) else None
    return int(counts) if isinstance(counts, int | float) and 0 < counts < 2**40 else 0


def room_to_answer(prompt: Prompt) -> int:
    """Tokens for the longest right answer, even if it is indented and has some words around it."""
    return prompt.max_answer_chars // 2 + 500


def room_to_reason(effort: str | None) -> int:
    return REASONING_ROOM * (1 if effort in (None, "none", "minimal", "low") else 2)


def split_thinking(text: str) -> tuple[str, str]:
    """(answer, reasoning), where the reasoning is in tags. The opening one may be missing."""
    thought, closed, answer = text.rpartition("</think>")
    if closed:
        return answer.lstrip(), thought.strip().removeprefix("<think>").strip()
    if text.lstrip().startswith("<think>"):
        return "", text.lstrip().removeprefix("<think>").strip()
    return text, ""
