"""Tools' schemas. Whatever form they come in, they are kept in that of OpenAI's chats."""

from collections.abc import Iterable, Mapping
from typing import Any

from nextstate.core.actions import action_text, parse_action
from nextstate.core.json_values import Json

Schema = dict[str, Json]
"""`{"type": "function", "function": {"name", "description", "parameters"}}`, and MCP's
`outputSchema` and `annotations` in `function` if the tool has them."""

_PARAMETERS = "parameters", "input_schema", "inputSchema", "parameters_json_schema", "json_schema"
_KEPT = "outputSchema", "annotations"


def as_schema(tool: object) -> Schema | None:
    """A tool in OpenAI's, Anthropic's or MCP's form, as JSON or as JSON text, if it has a name."""
    tool = parse_action(tool)
    if not isinstance(tool, dict):
        return None
    inner = tool.get("function") or tool.get("custom")
    fields = inner if isinstance(inner, dict) else tool
    name = fields.get("name")
    if not (isinstance(name, str) and name):
        return None
    function: Schema = {"name": name}
    if description := fields.get("description"):
        function["description"] = description
    if parameters := next(filter(None, map(fields.get, _PARAMETERS)), None):
        function["parameters"] = parse_action(parameters)
    function |= {key: fields[key] for key in _KEPT if fields.get(key)}
    return {"type": "function", "function": function}


def as_schemas(tools: object) -> list[Schema]:
    """The named tools of a list, of a request's body or of MCP's answer to `tools/list`."""
    tools = parse_action(tools)
    if isinstance(tools, list):
        return [schema for tool in tools for schema in as_schemas(tool)]
    if not isinstance(tools, dict):
        return []
    for key in "tools", "functions", "result":
        if key in tools:
            return as_schemas(tools[key])
    schema = as_schema(tools)
    return [schema] if schema else []


def schema_name(schema: Schema) -> str:
    """The name of the tool that a schema describes."""
    function = schema["function"]
    assert isinstance(function, dict)
    return str(function["name"])


def schema_part(schema: object, key: str) -> dict[str, Any]:
    """The object under a key. Schemas are users' own, so anything else there counts as empty."""
    part = schema.get(key) if isinstance(schema, dict) else None
    return part if isinstance(part, dict) else {}


def schema_list(schema: Mapping[str, Any], key: str) -> list[Any]:
    """The same for a list."""
    return schema[key] if isinstance(schema.get(key), list) else []


def is_read_only(schema: Schema) -> bool:
    """Whether a tool has MCP's `readOnlyHint`."""
    return schema_part(schema["function"], "annotations").get("readOnlyHint") is True


def schemas_text(schemas: Iterable[Schema]) -> str:
    """What a model is told of some tools: a line of JSON for each."""
    lines = (action_text(schema["function"]) for schema in schemas)
    return "\n".join(["The tools' schemas:", *lines])
