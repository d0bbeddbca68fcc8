"""Episodes in MCP's terms, on the SDK's low-level server."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import metadata
from typing import Any

from mcp import types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server

from nextstate.agents.server.sessions import Session
from nextstate.core.tools.schemas import Schema, schema_part

Context = ServerRequestContext[Any, Any]


def mcp_server(schemas: Sequence[Schema], session_of: Callable[[Context], Session]) -> Server[Any]:
    """`session_of` gives the episode that a request belongs to."""
    tools = [_tool(schema) for schema in schemas]

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        reply = await session_of(context).call(call.name, call.arguments)
        text = types.TextContent(type="text", text=_sendable(reply.text))
        return types.CallToolResult(content=[text], is_error=reply.error)

    async def add_task(ctx: Context, call_next: CallNext) -> HandlerResult:
        """The SDK has one text for all clients, and each episode has a task of its own."""
        result = await call_next(ctx)
        is_greeting = ctx.method in ("initialize", "server/discover")
        if is_greeting and isinstance(result, dict) and (task := session_of(ctx).task):
            return result | {"instructions": _sendable(task)}
        return result

    server: Server[Any] = Server(
        "nextstate",
        version=metadata.version("nextstate"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema={tool.name: tool.input_schema for tool in tools}.get,
    )
    server.middleware.append(add_task)
    return server


def _tool(schema: Any) -> types.Tool:
    """With an `outputSchema`, a client would demand structured replies, and these are text."""
    function = schema["function"]
    given = schema_part(function, "parameters")
    # Some traces have `required: null`, or another name for the type, and MCP takes neither.
    kept = {key: part for key, part in given.items() if part is not None}
    arguments = {"properties": {}, **kept, "type": "object"}
    tool = types.Tool(name=function["name"], input_schema=arguments)
    if description := function.get("description"):
        tool.description = str(description)
    if annotations := function.get("annotations"):
        with suppress(ValueError):
            tool.annotations = types.ToolAnnotations.model_validate(annotations)
    return tool


def _sendable(text: str) -> str:
    """Half of a surrogate pair would stop the SDK's writer."""
    return text.encode(errors="replace").decode()
