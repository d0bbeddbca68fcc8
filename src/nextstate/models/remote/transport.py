"""The SDKs' connections, on the standard library's HTTP client.

Their usual transport looks over its whole pool at each request, under one lock, and parses HTTP
in layers of Python. With many requests at a time, that is a third of a run's CPU time.
"""

import http.client
import selectors
import socket
import ssl
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import cast
from urllib.request import getproxies

import httpx2

_IDLE_SECONDS = 4.0
"""Servers close idle connections, some after five seconds."""
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_BROKEN = (OSError, http.client.HTTPException, ValueError)

_Connection = http.client.HTTPConnection


def http_client() -> httpx2.Client:
    """A client for an SDK. Behind a proxy it has the usual transport, which knows their ways."""
    if getproxies().keys() & {"http", "https", "all"}:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        return httpx2.Client(limits=limits, follow_redirects=True)
    return httpx2.Client(transport=_Transport(), follow_redirects=True)


class _Transport(httpx2.BaseTransport):
    def __init__(self) -> None:
        self._idle: dict[tuple[str, bytes], list[tuple[_Connection, float]]] = defaultdict(list)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url, timeouts = request.url, request.extensions["timeout"]
        idle = self._idle[url.scheme, url.netloc]
        connection = _still_open(idle) or self._connect(url, timeouts["connect"])
        try:
            connection.sock.settimeout(timeouts["read"])
            connection.putrequest(request.method, url.raw_path.decode(), True, True)
            for name, value in request.headers.raw:
                connection.putheader(name, value)
            # A server may refuse and hang up before it has read it all. Its words still count.
            with suppress(ConnectionError, ssl.SSLEOFError):
                connection.endheaders()
                for chunk in cast(httpx2.SyncByteStream, request.stream):
                    connection.send(chunk)
            response = connection.getresponse()
        except _BROKEN as error:
            connection.close()
            raise _read_error(error) from None

        def release(reusable: bool) -> None:
            if reusable and connection.sock:
                idle.append((connection, time.monotonic()))
            else:
                connection.close()

        headers = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in response.getheaders()]
        return httpx2.Response(response.status, headers=headers, stream=_Body(response, release))

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop()[0].close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()

    def _connect(self, url: httpx2.URL, timeout: float) -> _Connection:
        host = url.raw_host.decode()
        try:
            connection = (
                http.client.HTTPSConnection(
                    host, url.port or 443, timeout=timeout, context=self._tls
                )
                if url.scheme == "https"
                else _Connection(host, url.port or 80, timeout)
            )
            connection.connect()
        except _BROKEN as error:
            raise httpx2.ConnectError(str(error)) from None
        # A model may think in silence for minutes, and routers forget silent connections.
        with suppress(OSError, AttributeError):
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        return connection


class _Body(httpx2.SyncByteStream):
    def __init__(self, response: http.client.HTTPResponse, release: Callable[[bool], None]) -> None:
        self._response = response
        self._release = release
        self._whole = False

    def __iter__(self) -> Iterator[bytes]:
        try:
            while chunk := self._response.read1(2**16):
                yield chunk
        except _BROKEN as error:
            raise _read_error(error) from None
        if self._response.length:
            raise httpx2.ReadError("the reply was cut short")
        self._whole = True

    def close(self) -> None:
        self._response.close()
        self._release(self._whole)


def _still_open(idle: list[tuple[_Connection, float]]) -> _Connection | None:
    """The connection used last, unless it is old or the server has closed it."""
    while True:
        try:
            connection, since = idle.pop()
        except IndexError:
            return None
        if time.monotonic() - since < _IDLE_SECONDS:
            with _Selector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                if not selector.select(0):
                    return connection
        connection.close()


def _read_error(error: Exception) -> httpx2.TransportError:
    kind = httpx2.ReadTimeout if isinstance(error, TimeoutError) else httpx2.ReadError
    return kind(str(error))
