"""Serving many episodes over HTTP. The address names each: `/mcp?episode=KEY&variant=N`."""

import asyncio
import socket
from contextlib import AbstractContextManager, nullcontext
from http import HTTPStatus
from typing import Any

import uvicorn
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nextstate.agents.server.access import Access
from nextstate.agents.server.protocol import Context, mcp_server
from nextstate.agents.server.sessions import Session, Sessions
from nextstate.util.errors import Refused
from nextstate.util.terminal import tell

PATH = "/mcp"
_LONGEST_KEY = 200
_ENVELOPE_BYTES = 65_536
_SESSION = "nextstate.session"
_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST, DELETE"},
}


class _App:
    """Checks a request and finds its episode, before the SDK sees it."""

    def __init__(self, access: Access, sessions: Sessions) -> None:
        self._access, self._sessions = access, sessions
        # A client may escape each character that is not ASCII, which triples it at most.
        self._most_bytes = 3 * sessions.settings.max_call_bytes + _ENVELOPE_BYTES
        self.manager = StreamableHTTPSessionManager(
            mcp_server(sessions.host.tools, _session_of),
            json_response=True,
            stateless=True,
            max_request_body_size=self._most_bytes,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            handler = await self._route(Request(scope))
            await handler(scope, receive, send)
        except Refused as refusal:
            await _response(refusal)(scope, receive, send)
        except asyncio.CancelledError:  # Uvicorn would print a traceback.
            stopped = Refused(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.")
            await _response(stopped)(scope, receive, send)

    async def _route(self, request: Request) -> ASGIApp:
        await self._access.check(request)
        if request.scope["path"].removesuffix("/") != PATH:
            raise Refused(HTTPStatus.NOT_FOUND, f"The tools are at {PATH}?episode=KEY.")
        if request.method not in ("POST", "DELETE"):
            raise Refused(HTTPStatus.METHOD_NOT_ALLOWED, "POST calls, and DELETE ends an episode.")
        key = _key(request)
        if request.method == "DELETE":
            ended = await self._sessions.end(key)
            facts = {"variant": ended.variant, "calls": ended.calls, "failed": bool(ended.failure)}
            return JSONResponse({"episode": key} | facts)
        settings = self._sessions.settings
        if int(request.headers.get("content-length", 0)) > self._most_bytes:
            raise Refused(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"A call's arguments may have at most {settings.max_call_bytes:,} bytes.",
            )
        request.scope[_SESSION] = await self._sessions.get(key, _variant(request, settings.variant))
        return self.manager.handle_request


def _session_of(context: Context) -> Session:
    request: Any = context.request
    session: Session = request.scope[_SESSION]
    return session


def _key(request: Request) -> str:
    keys = request.query_params.getlist("episode")
    if len(keys) != 1 or not 0 < len(keys[0]) <= _LONGEST_KEY or "\ufffd" in keys[0]:
        raise Refused(
            HTTPStatus.BAD_REQUEST,
            f"Name one episode in the address, as {PATH}?episode=KEY&variant=N. KEY is any text of "
            f"up to {_LONGEST_KEY} characters that no other episode has had, such as a UUID.",
        )
    return keys[0]


def _variant(request: Request, default: int) -> int:
    try:
        [text] = request.query_params.getlist("variant") or [str(default)]
        return int(text)
    except ValueError:
        raise Refused(HTTPStatus.BAD_REQUEST, "`variant` must be one whole number.") from None


def _response(refusal: Refused) -> Response:
    """Clients show the message of a JSON-RPC error, and only the status of any other body."""
    error = {"code": types.INVALID_REQUEST, "message": str(refusal)}
    body = {"jsonrpc": "2.0", "id": None, "error": error}
    return JSONResponse(body, refusal.status, _HEADERS.get(refusal.status))


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The caller has the signals."""
        return nullcontext()


async def serve_http(access: Access, listener: socket.socket, sessions: Sessions) -> None:
    """Until the user asks to stop."""
    app = _App(access, sessions)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,  # Longer than clients', so that no call meets a closing connection.
        timeout_graceful_shutdown=3,
    )
    server = _Server(config)
    async with app.manager.run():
        serving = asyncio.create_task(server.serve([listener]))
        watching = asyncio.create_task(sessions.watch(expire=True))
        tell(
            f"Serving {len(sessions.host.tools)} tools of {sessions.host.world.name} at "
            f"{access.origin(listener)}{PATH}?episode=KEY&variant=N (Ctrl-C stops)"
        )
        try:
            await asyncio.wait([serving, watching], return_when=asyncio.FIRST_COMPLETED)
            server.should_exit = True
            await serving
        finally:
            await sessions.close()
