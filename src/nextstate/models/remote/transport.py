"""Requests through a provider's SDK, bounded in time and size.

A socket's time-out is not enough. A silent request may only be queued behind our others, and a
server may send keep-alive bytes for ever without an answer. So each request has a connection of its
own, which a watcher thread closes when the model has written nothing for too long.
"""

import json
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import StringIO
from types import ModuleType
from typing import Any
from weakref import WeakSet

import httpx2

from nextstate.models.remote.endpoint import Endpoint
from nextstate.models.remote.errors import RequestError, error_from_body
from nextstate.models.remote.replies import (
    JsonObject,
    as_object,
    first_choice,
    is_json_object,
    json_or_text,
    parse_object,
    read_parts,
)
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

MAX_REPLY = 16 * 2**20
"""The most bytes in a reply that is not streamed."""

_MOST_TIMEOUTS = 10
"""A stream may last this many times the time-out, and once more for each hundred characters."""
_STREAM = "text/event-stream"
_LATE = "no reply in time (see --timeout)"
MAX_STREAMED = 4 * 2**20
"""An answer that goes on past this many characters is cut off."""

_KEPT = ("model", "system_fingerprint", "service_tier", "timings")


class Transport:
    """`client` names the class of the SDK's clients. Their own retries are off."""

    def __init__(
        self, sdk: ModuleType, client: str, endpoint: Endpoint, key: str, timeout: float
    ) -> None:
        self._sdk = sdk
        self._new_client = partial(
            getattr(sdk, client),
            api_key=key,
            base_url=endpoint.url,
            default_headers=endpoint.headers,
            default_query=endpoint.query,
            max_retries=0,
            timeout=sdk.Timeout(timeout, connect=min(timeout, 5)),
        )
        self._timeout = timeout
        self._tls = httpx2.create_ssl_context()
        self._connections: list[_Connection] = []
        self._idle = [self._new_connection()]
        self._closed = threading.Event()
        self._finished = 0
        self._alive_at = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, url: str, body: JsonObject) -> JsonObject:
        """Post a prompt, and give the reply as one document, streamed or not."""
        with self.connection() as connection:
            connection.begin(self._timeout, self._finished)

            def received(chars: int) -> None:
                self._alive_at = time.monotonic()
                connection.received(chars, self._timeout)

            # Bytes in and out: the SDK's typed models cost more CPU than all of our own work.
            response = connection.client.post(
                url,
                content=to_json(body),
                cast_to=httpx2.Response,
                stream=True,
                options={"timeout": httpx2.Timeout(None, connect=min(self._timeout, 5))},
            )
            try:
                kind = response.headers.get("content-type", "").lower()
                if _STREAM in kind or (body.get("stream") and "json" not in kind):
                    events = self._events(response)
                    reply = _assemble(events, received)
                    connection.finish(events)
                else:
                    reply = parse_object(_content(response))
            finally:
                response.close()
            self._finished += 1
            self._alive_at = time.monotonic()
            return reply

    def close(self) -> None:
        self._closed.set()
        for connection in self._connections:
            connection.client.close()

    def _new_connection(self) -> "_Connection":
        connection = _Connection()
        hooks = {"request": [connection.trace], "response": [_refuse_error]}
        try:
            http_client = self._sdk.DefaultHttpxClient(verify=self._tls, event_hooks=hooks)
            connection.client = self._new_client(http_client=http_client)
        except (ValueError, httpx2.InvalidURL):  # Its words may hold the proxy's password.
            raise NextstateError(
                "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. It must be a URL "
                "that starts with http://, https://, socks5:// or socks5h://."
            ) from None
        self._connections.append(connection)
        return connection

    @contextmanager
    def connection(self) -> Iterator["_Connection"]:
        """A free connection. The errors of its `client` become `RequestError`s."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._new_connection()
        try:
            yield connection
        except Exception as error:
            if connection.cut:
                sent = error.document if isinstance(error, RequestError) else None
                raise RequestError(_LATE, slow=True, document=sent, partial=True) from None
            raise self._as_request_error(error) from None
        finally:
            connection.deadline = None
            connection.cut = False
            self._idle.append(connection)

    def _events(self, response: httpx2.Response) -> Iterator[httpx2.ServerSentEvent]:
        response.headers["content-type"] = _STREAM
        try:
            yield from httpx2.EventSource(response, MAX_REPLY)
        except Exception as error:
            raise self._as_request_error(error) from None

    def _as_request_error(self, error: Exception) -> Exception:
        cause = error.__cause__ or error if isinstance(error, self._sdk.APIError) else error
        if isinstance(cause, RequestError):
            return cause
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return RequestError(f"cannot connect ({cause})", unreachable=True)
        if type(cause).__module__.startswith("socksio"):
            return RequestError(f"cannot connect (the SOCKS proxy: {cause})", unreachable=True)
        if isinstance(cause, httpx2.HTTPError | json.JSONDecodeError) or cause is not error:
            return RequestError(f"the connection broke ({cause})", maybe_billed=True)
        return error

    def _watch(self) -> None:
        while not self._closed.wait(min(self._timeout / 4, 1)):
            for connection in list(self._connections):
                if (deadline := connection.deadline) is not None:
                    # Past that many, requests sent long after it have had their turn.
                    if self._finished - connection.queued_at < 3 * len(self._connections):
                        deadline = max(deadline, self._alive_at + self._timeout)
                    if time.monotonic() > deadline:
                        connection.disconnect()


class _Connection:
    """Until its reply begins, `queued_at` is how many requests had finished when it was sent."""

    def __init__(self) -> None:
        self.client: Any = None
        self.deadline: float | None = None
        self.queued_at = -math.inf
        self.cut = False
        self._end: float | None = None
        self._sockets: WeakSet[socket.socket] = WeakSet()

    def begin(self, timeout: float, finished: int) -> None:
        self.queued_at = finished
        self._end = None
        self.deadline = time.monotonic() + timeout

    def received(self, chars: int, timeout: float) -> None:
        now = time.monotonic()
        self._end = (self._end or now + _MOST_TIMEOUTS * timeout) + chars / 100 * timeout
        self.deadline = min(now + timeout, self._end)
        self.queued_at = -math.inf

    def finish(self, rest: Iterator[object]) -> None:
        """Read the rest of a stream, briefly: only then can the connection be reused."""
        self.deadline = time.monotonic() + 0.25
        self.queued_at = -math.inf
        with suppress(RequestError):
            deque(rest, 0)

    def trace(self, request: httpx2.Request) -> None:
        def note(event: str, info: JsonObject) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                self._sockets.add(info["return_value"].get_extra_info("socket"))

        request.extensions["trace"] = note

    def disconnect(self) -> None:
        self.cut = True
        with suppress(RuntimeError):  # It is connecting at this moment, and is cut next time.
            for connection in list(self._sockets):
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Not SSLSocket's own.


def _content(response: httpx2.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_REPLY:
            raise RequestError(
                f"the reply is larger than the limit of {MAX_REPLY >> 20} MB", slow=True
            )
    return bytes(content)


def _refuse_error(response: httpx2.Response) -> None:
    """The SDK would read an error's body whatever its size."""
    if not (response.is_success or response.has_redirect_location):
        raise error_from_body(
            response.status_code, json_or_text(_content(response)), response.headers
        )


def _assemble(
    events: Iterable[httpx2.ServerSentEvent], received: Callable[[int], None]
) -> JsonObject:
    """Join either provider's stream into one reply. `received` is told each piece's length."""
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
