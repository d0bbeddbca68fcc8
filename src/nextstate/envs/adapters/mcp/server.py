"""A server as an environment, with a process for each episode."""

import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from nextstate.core.step import Step
from nextstate.core.tools.replies import reply_value
from nextstate.core.tools.schemas import as_schemas, schema_name
from nextstate.envs.adapters.mcp.config import FOLDER, Config, read_config
from nextstate.envs.adapters.mcp.connection import Connection
from nextstate.envs.tools.world import Service
from nextstate.util.errors import NextstateError, WorldError, unknown
from nextstate.util.files import digest


class McpServer(Service):
    """A step's memory is its episode's connection."""

    def __init__(self, name: str, config: Config) -> None:
        self.name, self._config = name, config
        self.disposable = config.disposable
        self.shape = "json" if config.state_tool else "text"
        self.source = digest([config.command, config.args, sorted(config.env), config.state_tool])
        self.known_values = {"path": FOLDER, "directory": FOLDER} if FOLDER in config.args else None
        self._open: set[Connection] = set()
        self._lock = threading.Lock()
        with closing(Connection(name, config)) as connection:
            self.tools = connection.tools()

    def start(self, variant: int) -> Step:
        connection = Connection(self.name, self._config)
        with self._lock:
            self._open.add(connection)
        try:
            return Step(self._state(connection), memory=connection)
        except BaseException:
            self.release(Step(None, memory=connection))
            raise

    def step(self, at: Step, command: Any) -> Step:
        result = at.memory.call(command["name"], command["arguments"])
        state = self._state(at.memory)
        return Step(state, observation=result.text, memory=at.memory, error=result.error)

    def release(self, at: Step) -> None:
        at.memory.close()
        with self._lock:
            self._open.discard(at.memory)

    def close(self) -> None:
        with self._lock, ExitStack() as stack:
            while self._open:
                stack.callback(self._open.pop().close)

    def _state(self, connection: Connection) -> object:
        if not (tool := self._config.state_tool):
            return None
        result = connection.call(tool, {})
        if result.error:
            raise WorldError(f"The `state_tool` of {self.name} failed: {result.text:.300}")
        value = reply_value(result.text)
        return value if isinstance(value, dict) or result.structured is None else result.structured


def open_mcp(place: str) -> McpServer:
    path = Path(place).expanduser()
    config = read_config(path)
    server = McpServer(config.name or path.stem, config)
    names = [schema_name(schema) for schema in as_schemas(server.tools)]
    if not names:
        raise NextstateError(f"{path}: the server lists no tool.")
    if config.state_tool and config.state_tool not in names:
        raise NextstateError(f"{path}: {unknown('state_tool', config.state_tool, names)}")
    if config.hide_state_tool:
        server.tools = [s for s in as_schemas(server.tools) if schema_name(s) != config.state_tool]
    return server
