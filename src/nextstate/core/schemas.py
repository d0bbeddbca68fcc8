"""Pieces of JSON Schema."""

from typing import Any

TEXT = {"type": "string"}


def record(**fields: Any) -> dict[str, Any]:
    """An object with exactly these keys."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def listing(items: Any) -> dict[str, Any]:
    """A list of any length."""
    return {"type": "array", "items": items}
