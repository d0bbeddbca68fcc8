"""Pieces of JSON Schema."""

from nextstate.core.json_values import Json

Schema = dict[str, Json]

TEXT: Schema = {"type": "string"}


def record(**fields: Json) -> Schema:
    """An object with exactly these keys."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def array(items: Json) -> Schema:
    return {"type": "array", "items": items}
