"""Who may reach the server: its address, its token, and the Host and Origin of a request."""

import errno
import hmac
import ipaddress
import os
import socket
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request

from nextstate.util.errors import NextstateError, Refused
from nextstate.util.files import read_text

TOKEN_VARIABLE = "NEXTSTATE_SERVE_TOKEN"
_SHORTEST_TOKEN = 16
_LOOPBACK = "127.0.0.1", "localhost", "::1"
_REASONS = {
    HTTPStatus.BAD_REQUEST: "The Content-Type must be application/json.",
    HTTPStatus.FORBIDDEN: "The Origin is not this server's. --allowed-hosts adds names.",
    HTTPStatus.MISDIRECTED_REQUEST: "The Host is not this server's. --allowed-hosts adds names.",
}


class Access:
    """A token is demanded if there is one, and there must be one for any address but loopback."""

    def __init__(self, host: str, token_file: Path | None, other_names: Sequence[str]) -> None:
        self._host, self._token = host, _read_token(token_file)
        if not (self._token or _is_loopback(host)):
            raise NextstateError(
                f"--host {host} lets other machines call the tools, so it needs a token. Put one "
                f"in {TOKEN_VARIABLE}, or give --token-file."
            )
        names = [_in_url(name) for name in (*_LOOPBACK, host, *other_names)]
        hosts = [name + port for name in names for port in ("", ":*")]
        origins = [f"{scheme}://{name}" for scheme in ("http", "https") for name in hosts]
        allowed = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        self._headers = TransportSecurityMiddleware(allowed)

    def listen(self, port: int) -> socket.socket:
        """Port 0 is any free one."""
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            listener = socket.create_server((self._host, port), family=family, backlog=2048)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise NextstateError(
                    f"Port {port} is in use. Give another with --http, or 0 for any free one."
                ) from None
            raise NextstateError(f"Cannot listen on {self._host}: {error.strerror}.") from None
        # asyncio leaves this off for such a socket, and each reply would then wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def origin(self, listener: socket.socket) -> str:
        return f"http://{_in_url(self._host)}:{listener.getsockname()[1]}"

    async def check(self, request: Request) -> None:
        """Raises `Refused`."""
        if self._token:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(given.strip().encode("latin-1"), self._token)
            if not (matches and scheme.lower() == "bearer"):
                raise Refused(
                    HTTPStatus.UNAUTHORIZED,
                    "Give the server's token in the header `Authorization: Bearer TOKEN`.",
                )
        if refusal := await self._headers.validate_request(request, request.method == "POST"):
            status = HTTPStatus(refusal.status_code)
            raise Refused(status, _REASONS.get(status, status.phrase))


def _read_token(file: Path | None) -> bytes:
    token = (read_text(file) if file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    is_usable = len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()
    if (file or token) and not is_usable:
        raise NextstateError(
            f"The token in {file or TOKEN_VARIABLE} must be one line of at least "
            f"{_SHORTEST_TOKEN} ASCII characters. `openssl rand -hex 16` makes one."
        )
    return token.encode()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _in_url(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host
