"""Requests through a provider's SDK, bounded in time and size.

A socket's time-out is not enough. A silent request may only be queued behind our others, and a
server may send keep-alive bytes for ever without an answer. So the time counts from the last thing
that the model wrote.
"""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from types import ModuleType
from typing import Any

import httpx2

from nextstate.models.remote.endpoint import Endpoint
from nextstate.models.remote.errors import RequestError, error_from_body
from nextstate.models.remote.replies import JsonObject, json_or_text, parse_object
from nextstate.models.remote.streams import StreamedReply
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

MAX_REPLY = 16 * 2**20
"""The most bytes in a reply that is not streamed."""

_MOST_TIMEOUTS = 10
"""A stream may last this many times the time-out, and once more for each hundred characters."""
_CLOSING_SECONDS = 1
_STREAM = "text/event-stream"


class Transport:
    """`client` names the class of the SDK's clients. Their own retries are off."""

    def __init__(
        self, sdk: ModuleType, client: str, endpoint: Endpoint, key: str, timeout: float
    ) -> None:
        self._sdk = sdk
        self._sdk_client = partial(
            getattr(sdk, client),
            api_key=key,
            base_url=endpoint.url,
            default_headers=endpoint.headers,
            default_query=endpoint.query,
            max_retries=0,
            timeout=sdk.Timeout(timeout, connect=min(timeout, 5)),
        )
        self._timeout = timeout
        self._only_to_connect = httpx2.Timeout(None, connect=min(timeout, 5))
        self._tls = httpx2.create_ssl_context()
        self._clients: list[Any] = []
        self._idle = [self._new_client()]
        self._process = os.getpid()
        self._finished = 0
        self._alive_at = 0.0

    async def ask(self, url: str, body: JsonObject) -> JsonObject:
        """Post a prompt, and give the reply as one document, streamed or not."""
        stream = StreamedReply()
        sent_at, finished_before = time.monotonic(), self._finished

        def deadline() -> float:
            if stream.size:
                end = stream.first_at + (_MOST_TIMEOUTS + stream.size / 100) * self._timeout
                return min(stream.last_at + self._timeout, end)
            # Past that many, requests sent long after it have had their turn.
            may_be_queued = self._finished - finished_before < 3 * len(self._clients)
            return max(sent_at, self._alive_at if may_be_queued else 0) + self._timeout

        try:
            with self.client() as client:
                async with _timeout_at(deadline):
                    reply = await self._exchange(client, url, body, stream)
        except RequestError as error:
            if not stream.begun:
                raise
            reply = stream.document(error)
        self._finished += 1
        self._alive_at = time.monotonic()
        return reply

    @contextmanager
    def client(self) -> Iterator[Any]:
        """A client that nobody else is using. Its errors become `RequestError`s.

        One for all would search its pool of connections at every request.
        """
        self._forget_inherited()
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            yield client
        except Exception as error:
            raise self._as_request_error(error) from None
        finally:
            self._idle.append(client)

    async def close(self) -> None:
        self._forget_inherited()
        for client in self._clients:
            await client.close()

    def _forget_inherited(self) -> None:
        """In a forked process, the connections are still the parent's, and those of its loop."""
        if self._process != os.getpid():
            self._process, self._clients, self._idle = os.getpid(), [], []

    async def _exchange(
        self, client: Any, url: str, body: JsonObject, stream: StreamedReply
    ) -> JsonObject:
        # Bytes in and out: the SDK's typed models cost more CPU than all of our own work.
        response: httpx2.Response = await client.post(
            url,
            content=to_json(body),
            cast_to=httpx2.Response,
            stream=True,
            options={"timeout": self._only_to_connect},
        )
        async with aclosing(response):
            kind = response.headers.get("content-type", "").lower()
            if not (_STREAM in kind or (body.get("stream") and "json" not in kind)):
                return parse_object(await _content(response))
            response.headers["content-type"], response.encoding = _STREAM, "utf-8"
            stream.begun = True
            events = aiter(httpx2.EventSource(response, MAX_REPLY))
            async for event in events:
                stream.add(event.event, event.data)
                self._alive_at = max(self._alive_at, stream.last_at)
                if stream.ended:
                    break
            with suppress(TimeoutError, httpx2.HTTPError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    async for _ in events:  # Only after its end can the connection be reused.
                        pass
            return stream.document()

    def _new_client(self) -> Any:
        try:
            hooks = {"response": [_refuse_error]}
            http_client = self._sdk.DefaultAsyncHttpxClient(verify=self._tls, event_hooks=hooks)
            self._clients.append(self._sdk_client(http_client=http_client))
        except (ValueError, httpx2.InvalidURL):  # Its words may hold the proxy's password.
            raise NextstateError(
                "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. It must be a URL "
                "that starts with http://, https://, socks5:// or socks5h://."
            ) from None
        return self._clients[-1]

    def _as_request_error(self, error: Exception) -> Exception:
        cause = error.__cause__ or error if isinstance(error, self._sdk.APIError) else error
        if isinstance(cause, RequestError):
            return cause
        if isinstance(cause, TimeoutError):
            return RequestError("no reply in time (see --timeout)", slow=True, partial=True)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return RequestError(f"cannot connect ({_reason(cause)})", unreachable=True)
        if type(cause).__module__.startswith("socksio"):
            return RequestError(f"cannot connect (the SOCKS proxy: {cause})", unreachable=True)
        if isinstance(cause, httpx2.HTTPError | json.JSONDecodeError) or cause is not error:
            return RequestError(f"the connection broke ({_reason(cause)})", maybe_billed=True)
        return error


@asynccontextmanager
async def _timeout_at(deadline: Callable[[], float]) -> AsyncIterator[None]:
    """Like `asyncio.timeout_at`, for a time that may move on."""

    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if (seconds := deadline() - time.monotonic()) > 0:
            timer = loop.call_later(seconds, look)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(deadline() - time.monotonic(), look)
        try:
            yield
        finally:
            timer.cancel()


def _reason(error: BaseException) -> str:
    """The system's own words, where there are any. The errors around those often have none."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        inner = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else None
        cause = inner or cause.__cause__ or cause.__context__
    return str(error) or type(error).__name__


async def _content(response: httpx2.Response) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_REPLY:
            raise RequestError(
                f"the reply is larger than the limit of {MAX_REPLY >> 20} MB", slow=True
            )
    return bytes(content)


async def _refuse_error(response: httpx2.Response) -> None:
    """The SDK would read an error's body whatever its size."""
    if not (response.is_success or response.has_redirect_location):
        body = json_or_text(await _content(response))
        raise error_from_body(response.status_code, body, response.headers)
