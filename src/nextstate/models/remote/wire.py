"""Requests through a provider's SDK, bounded in time and size.

Silence is no sign of death while the server works on our other requests, and a drip of bytes is no
sign of life. A socket's time-out knows neither, so each request has a connection of its own, which
a watcher cuts.
"""

import json
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

import httpx2

from nextstate.models.remote.faults import Fault, from_body
from nextstate.models.remote.replies import Json, document, parsed
from nextstate.models.remote.streams import assemble
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

MAX_REPLY = 16 * 2**20
"""The most bytes in a reply that is not streamed."""

_MOST_TIMEOUTS = 10
"""A stream may last this many times the time-out, and once more for each hundred characters."""
_STREAM = "text/event-stream"
_LATE = "no reply in time (see --timeout)"


class Wire:
    """`make` gives an SDK's client on the HTTP client that it is handed."""

    def __init__(self, sdk: Any, make: Callable[[Any], Any], timeout: float) -> None:
        self._sdk, self._make, self._timeout = sdk, make, timeout
        self._tls = httpx2.create_ssl_context()
        self._lines: list[_Connection] = []
        self._idle: list[_Connection] = []
        self._closed = threading.Event()
        self._finished = 0
        self._alive_at = 0.0
        self._idle.append(self._new_line())
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def client(self) -> Iterator[Any]:
        """The SDK's client, for the calls around a batch. Its errors become faults."""
        with self._line() as line:
            yield line.client

    def ask(self, url: str, body: Json) -> Json:
        """Post a prompt, and give the reply as one document, streamed or not."""
        with self._line() as line:
            line.begin(self._timeout, self._finished)

            def heard(chars: int) -> None:
                self._alive_at = time.monotonic()
                line.heard(chars, self._timeout)

            # Bytes in and out: the SDK's typed models cost more CPU than all of our own work.
            response = line.client.post(
                url,
                content=to_json(body),
                cast_to=httpx2.Response,
                stream=True,
                options={"timeout": httpx2.Timeout(None, connect=min(self._timeout, 5))},
            )
            try:
                kind = response.headers.get("content-type", "").lower()
                if _STREAM in kind or (body.get("stream") and "json" not in kind):
                    reply = assemble(events := self._events(response), heard)
                    line.finish(events)
                else:
                    reply = document(_content(response))
            finally:
                response.close()
            self._finished += 1
            self._alive_at = time.monotonic()
            return reply

    def close(self) -> None:
        self._closed.set()
        for line in self._lines:
            line.client.close()

    def _new_line(self) -> "_Connection":
        line = _Connection()
        hooks = {"request": [line.trace], "response": [_refuse_error]}
        try:
            line.client = self._make(
                self._sdk.DefaultHttpxClient(verify=self._tls, event_hooks=hooks)
            )
        except (ValueError, httpx2.InvalidURL):  # Its words may hold the proxy's password.
            raise NextstateError(
                "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. It must be a URL "
                "that starts with http://, https://, socks5:// or socks5h://."
            ) from None
        self._lines.append(line)
        return line

    @contextmanager
    def _line(self) -> Iterator["_Connection"]:
        try:
            line = self._idle.pop()
        except IndexError:
            line = self._new_line()
        try:
            yield line
        except Exception as error:
            if line.cut:
                sent = error.document if isinstance(error, Fault) else None
                raise Fault(_LATE, slow=True, document=sent, partial=True) from None
            raise self._as_fault(error) from None
        finally:
            line.deadline, line.cut = None, False
            self._idle.append(line)

    def _events(self, response: httpx2.Response) -> Iterator[httpx2.ServerSentEvent]:
        response.headers["content-type"] = _STREAM
        try:
            yield from httpx2.EventSource(response, MAX_REPLY)
        except Exception as error:
            raise self._as_fault(error) from None

    def _as_fault(self, error: Exception) -> Exception:
        cause = error.__cause__ or error if isinstance(error, self._sdk.APIError) else error
        if isinstance(cause, Fault):
            return cause
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Fault(f"cannot connect ({cause})", unreachable=True)
        if type(cause).__module__.startswith("socksio"):
            return Fault(f"cannot connect (the SOCKS proxy: {cause})", unreachable=True)
        if isinstance(cause, httpx2.HTTPError | json.JSONDecodeError) or cause is not error:
            return Fault(f"the connection broke ({cause})", maybe_billed=True)
        return error

    def _watch(self) -> None:
        while not self._closed.wait(min(self._timeout / 4, 1)):
            for line in list(self._lines):
                if (deadline := line.deadline) is not None:
                    # Past that many, requests sent long after it have had their turn.
                    if self._finished - line.queued_at < 3 * len(self._lines):
                        deadline = max(deadline, self._alive_at + self._timeout)
                    if time.monotonic() > deadline:
                        line.hang_up()


class _Connection:
    """One connection. Until a word comes, `queued_at` counts the requests finished before its."""

    def __init__(self) -> None:
        self.client: Any = None
        self.deadline: float | None = None
        self.queued_at = -math.inf
        self.cut = False
        self._end: float | None = None
        self._sockets: WeakSet[socket.socket] = WeakSet()

    def begin(self, timeout: float, finished: int) -> None:
        self.queued_at, self._end = finished, None
        self.deadline = time.monotonic() + timeout

    def heard(self, chars: int, timeout: float) -> None:
        now = time.monotonic()
        self._end = (self._end or now + _MOST_TIMEOUTS * timeout) + chars / 100 * timeout
        self.deadline, self.queued_at = min(now + timeout, self._end), -math.inf

    def finish(self, rest: Iterator[object]) -> None:
        """Only a response that was read to its end leaves its connection open. Wait a moment."""
        self.deadline, self.queued_at = time.monotonic() + 0.25, -math.inf
        with suppress(Fault):
            deque(rest, 0)

    def trace(self, request: httpx2.Request) -> None:
        def note(event: str, facts: Json) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                self._sockets.add(facts["return_value"].get_extra_info("socket"))

        request.extensions["trace"] = note

    def hang_up(self) -> None:
        self.cut = True
        with suppress(RuntimeError):  # It is connecting at this moment, and is cut next time.
            for connection in list(self._sockets):
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath any TLS.


def _content(response: httpx2.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_REPLY:
            raise Fault(f"the reply is larger than the limit of {MAX_REPLY >> 20} MB", slow=True)
    return bytes(content)


def _refuse_error(response: httpx2.Response) -> None:
    """The SDK would read an error's body whatever its size."""
    if not (response.is_success or response.has_redirect_location):
        raise from_body(response.status_code, parsed(_content(response)), response.headers)
