"""One process of a server, with its folder, behind the SDK's client."""

import asyncio
import json
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple, TextIO, cast

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import get_default_environment, stdio_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from nextstate.core.actions import action_text
from nextstate.core.json_values import Json, map_texts
from nextstate.core.tools.replies import block_text
from nextstate.envs.adapters.mcp.config import FOLDER, Config
from nextstate.util.errors import WorldError
from nextstate.util.generic import T

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_TAIL_BYTES, _TAIL_CHARS = 100_000, 1000
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|credential|(?:\A|_)(?:pass|pin)\Z")
"""In a reply, a shorter value of `env` is an ordinary word, unless it has such a name."""

# Without a handler, the SDK prints a traceback with each stray line that a server writes.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())


class Result(NamedTuple):
    text: str
    error: bool
    structured: Json = None


class Connection:
    """The client runs on a thread of its own, so any thread may call, with an event loop or not.

    Outside, the folder is always `{dir}`, and a value of `env` is `${NAME}`.
    """

    def __init__(self, name: str, config: Config) -> None:
        self._name, self._config = name, config
        self._folder = TemporaryDirectory(prefix="nextstate-mcp-", ignore_cleanup_errors=True)
        self._path = os.path.realpath(self._folder.name)
        self._stderr = TemporaryFile("a+b")  # noqa: SIM115
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._lock, self._tail = threading.Lock(), ""
        ready: Future[Client] = Future()
        self._thread = threading.Thread(target=self._run, args=(ready,), daemon=True)
        self._thread.start()
        self._client = self._wait(ready, "its start", "start_timeout")

    def tools(self) -> list[Json]:
        """In MCP's form. A name stays as it is, since calls go by it."""
        listed = self._ask(self._tools, "tools/list")
        return [map_texts(tool, self._masked) | {"name": tool["name"]} for tool in listed]

    def call(self, name: str, arguments: dict[str, Json]) -> Result:
        """A refusal by the protocol is an error like any other."""
        if self._config.uses_folder:
            arguments = map_texts(arguments, self._with_folder)
        result = self._ask(lambda: self._call(name, arguments), f"the call to {name!r:.80}")
        structured = map_texts(result.structured, self._masked)
        return Result(self._masked(result.text), result.error, structured)

    def close(self) -> None:
        """It returns when the processes and the folder are gone."""
        with self._lock:
            with suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
            if not self._stderr.closed:
                with self._stderr as file:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                    written = file.read().decode(errors="replace")
                self._tail = self._masked(written, shortest=1).strip()[-_TAIL_CHARS:]
            self._folder.cleanup()

    def _ask(self, request: Callable[[], Coroutine[Any, Any, T]], what: str) -> T:
        with self._lock:
            if not self._thread.is_alive():
                raise WorldError(f"The server of {self._name} had stopped before {what}.")
            answer = asyncio.run_coroutine_threadsafe(request(), self._loop)
        return self._wait(answer, what, "timeout")

    def _wait(self, answer: Future[T], what: str, limit: str) -> T:
        seconds = getattr(self._config, limit)
        try:
            return answer.result(seconds)
        except BaseException as error:
            self.close()
            if not isinstance(error, Exception):
                raise
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
        if isinstance(cause, TimeoutError):
            fault = f"did not finish {what} in {seconds:g} seconds, which is its `{limit}`"
        elif isinstance(cause, ConnectionClosedError):
            fault = f"stopped during {what}"
        else:
            detail = self._masked(str(cause) or type(cause).__name__, shortest=1)
            fault = f"failed in {what}: {detail:.300}"
        tail = f" Its last output:\n{self._tail}" if self._tail else ""
        raise WorldError(f"The server of {self._name} {fault}.{tail}")

    # On the client's thread

    def _run(self, ready: Future[Client]) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.run(self._until_closed(ready))
            except Exception as error:  # After the start, a call's own error tells of it.
                if not ready.done():
                    ready.set_exception(error)

    async def _until_closed(self, ready: Future[Client]) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._connect, ready)
            await self._closing.wait()
            tasks.cancel_scope.cancel()

    async def _connect(self, ready: Future[Client]) -> None:
        transport = stdio_client(self._parameters(), cast(TextIO, self._stderr))
        async with Client(transport, validate_tool_results=False, cache=None) as client:
            ready.set_result(client)
            await anyio.sleep_forever()

    async def _tools(self) -> list[dict[str, Any]]:
        tools: list[dict[str, Any]] = []
        cursor = None
        while True:
            page = await self._client.list_tools(cursor=cursor)
            tools += [
                t.model_dump(mode="json", by_alias=True, exclude_none=True) for t in page.tools
            ]
            if not (cursor := page.next_cursor):
                return tools

    async def _call(self, name: str, arguments: dict[str, Json]) -> Result:
        try:
            result = await self._client.call_tool(name, arguments)
        except ConnectionClosedError:
            raise
        except MCPError as error:
            return Result(error.error.message, True)
        blocks = [
            b.model_dump(mode="json", by_alias=True, exclude_none=True) for b in result.content
        ]
        text, structured = "\n".join(map(block_text, blocks)), result.structured_content
        if not blocks and structured is not None:
            text = action_text(structured)
        return Result(text, bool(result.is_error), structured)

    def _parameters(self) -> StdioServerParameters:
        config = self._config
        env = {name: self._with_folder(value) for name, value in config.env.items()}
        command = [config.command, *map(self._with_folder, config.args)]
        if sys.platform != "win32":  # There the SDK's job object ends all processes.
            variables = "=".join(get_default_environment() | env)
            supervisor = [sys.executable, "-I", "-S", str(_SUPERVISOR)]
            command = [*supervisor, str(os.getpid()), self._path, variables, *command]
        cwd = self._with_folder(config.cwd)
        return StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=cwd)

    # What goes in and out

    def _with_folder(self, text: str) -> str:
        return text.replace(FOLDER, self._path)

    def _masked(self, text: str, shortest: int = _SHORTEST_SECRET) -> str:
        for form in _spellings(self._path):
            text = text.replace(form, FOLDER)
        for name, value in sorted(self._config.env.items(), key=lambda pair: -len(pair[1])):
            is_secret = len(value) >= shortest or (len(value) > 2 and _SECRET_NAME.search(name))
            if is_secret and not value.startswith(FOLDER):
                for form in _spellings(value):
                    text = text.replace(form, f"${{{name}}}")
        return text


def _spellings(text: str) -> tuple[str, str]:
    """As it is, and inside JSON."""
    return text, json.dumps(text)[1:-1]
