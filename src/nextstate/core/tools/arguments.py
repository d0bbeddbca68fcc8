"""Calls' arguments and schemas: checking the one against the other, and inferring a schema."""

from collections.abc import Iterable, Mapping
from typing import Any

from nextstate.core.json_values import Json
from nextstate.core.tools.calls import Call
from nextstate.core.tools.schemas import Schema, schema_list, schema_part
from nextstate.util.generic import grouped

_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}
_DEEPEST = 4
_MOST_PROPERTIES = 40


def argument_fault(schema: Schema, arguments: Mapping[str, Json]) -> str | None:
    """A required argument that is absent, or one of the wrong type, in words.

    Ranges and choices are not checked, since a tool refuses those in its own words.
    """
    parameters = schema_part(schema["function"], "parameters")
    for name in schema_list(parameters, "required"):
        if isinstance(name, str) and name not in arguments:
            return f"the argument {name!r} is required"
    for name, value in arguments.items():
        wanted = schema_part(schema_part(parameters, "properties"), name).get("type")
        types = [t for t in _TYPES.values() if t in (wanted if type(wanted) is list else [wanted])]
        if types and value is not None and not any(_has_type(value, own) for own in types):
            return f"the argument {name!r} must be of type {' or '.join(types)}"
    return None


def _has_type(value: Json, name: str) -> bool:
    if type(value) is float and name == "integer":
        return value.is_integer()
    return _TYPES[type(value)] == name or (type(value) is int and name == "number")


def inferred_schemas(calls: Iterable[tuple[Call, bool]]) -> list[Schema]:
    """From calls, each with whether it failed. They hold names and types, and no values.

    An argument is required if every call that succeeded gave it.
    """
    schemas: list[Schema] = []
    for name, own in sorted(grouped(calls, lambda pair: pair[0].name).items()):
        given = [call.arguments for call, failed in own if not failed]
        given = given or [call.arguments for call, _ in own]
        parameters = _schema_of([each for each in given if type(each) is dict] or [{}], 0)
        schemas.append({"type": "function", "function": {"name": name, "parameters": parameters}})
    return schemas


def _schema_of(values: list[Any], depth: int) -> Schema:
    types = {_TYPES[type(value)] for value in values}
    names = sorted(types - {"integer"} if "number" in types else types)
    schema: Schema = {"type": names[0] if len(names) == 1 else list(names)} if names else {}
    if names == ["array"] and depth < _DEEPEST:
        schema["items"] = _schema_of([item for value in values for item in value], depth + 1)
    if names == ["object"] and depth < _DEEPEST:
        parts = grouped((pair for value in values for pair in value.items()), lambda pair: pair[0])
        if len(parts) <= _MOST_PROPERTIES:  # More are keys that are data.
            schema["properties"] = {
                key: _schema_of([part for _, part in own], depth + 1) for key, own in parts.items()
            }
            schema["required"] = [key for key, own in parts.items() if len(own) == len(values)]
    return schema
