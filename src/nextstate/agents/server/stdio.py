"""Serving one episode on standard input and output."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import NamedTuple, TextIO

import anyio
from mcp.server.stdio import stdio_server

from nextstate.agents.server.protocol import mcp_server
from nextstate.agents.server.sessions import Session, Sessions
from nextstate.util.errors import NextstateError, Refused
from nextstate.util.workers import Workers

_HANDOVER_SECONDS = 0.05


class Streams(NamedTuple):
    """The client's ends of the process."""

    input: TextIO
    output: TextIO


@contextmanager
def private_streams() -> Iterator[Streams]:
    """Keep standard input and output for the protocol. Whatever else is printed goes to stderr.

    The SDK does so only while it serves, and a user's module may print on import or at exit. So
    the streams are given back only after an error.
    """
    sys.stdout.flush()
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            # Never closed, since a thread may still be waiting for input.
            yield Streams(
                os.fdopen(reading, encoding="utf-8", errors="replace", closefd=False),
                os.fdopen(writing, "w", buffering=1, encoding="utf-8", newline="\n", closefd=False),
            )
    except Exception:
        sys.stdout.flush()
        os.dup2(reading, 0)
        os.dup2(writing, 1)
        raise


class _Input(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so a signal would wait for the next line."""

    def __init__(self, file: TextIO, session: Session) -> None:
        super().__init__(file)
        self._session, self._reader = session, Workers()

    async def readline(self) -> str:
        line = await asyncio.wrap_future(self._reader.submit(self.wrapped.readline))
        if not line:  # The SDK drops the calls in flight when its input ends.
            self._reader.close()
            await asyncio.sleep(_HANDOVER_SECONDS)
            await self._session.settled()
            await asyncio.sleep(_HANDOVER_SECONDS)
        return line


class _Output(anyio.AsyncFile[str]):
    """The file flushes each line itself, which saves a reply one trip to a thread."""

    async def flush(self) -> None:
        pass


async def serve_stdio(streams: Streams, sessions: Sessions) -> None:
    """Until the input ends, or the user asks to stop."""
    try:
        session = await _start(sessions)
        talking = asyncio.create_task(_talk(streams, sessions, session))
        watching = asyncio.create_task(sessions.watch(expire=False))
        await asyncio.wait([talking, watching], return_when=asyncio.FIRST_COMPLETED)
        if talking.done():
            talking.result()
    finally:
        await sessions.close()


async def _start(sessions: Sessions) -> Session:
    try:
        return await sessions.get("", sessions.settings.variant)
    except Refused as refusal:
        cause = refusal.__cause__
        raise cause if isinstance(cause, NextstateError) else refusal from None


async def _talk(streams: Streams, sessions: Sessions, session: Session) -> None:
    server = mcp_server(sessions.host.tools, lambda _: session)
    try:
        files = _Input(streams.input, session), _Output(streams.output)
        async with stdio_server(*files) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # The client has gone.
