"""A tool's schema as a Python method, from which transformers reads the schema again.

No source code is generated, and no type hint is a string, so nothing in a schema is executed.
"""

import inspect
import keyword
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

from nextstate.core.actions import action_text
from nextstate.core.tools.schemas import Schema, schema_list, schema_name, schema_part

_HINTS: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_DOCSTRING_MARKS = re.compile(r"(Args|Returns|Raises|\((?i:choices)):")


def tool_method(schema: Schema, call: Callable[[Any, str, dict[str, Any]], str]) -> Any:
    """A typed, documented method that runs `call(self, name, arguments)` with the real names."""
    name, function = schema_name(schema), schema_part(schema, "function")
    parameters = schema_part(function, "parameters")
    properties, required = (
        schema_part(parameters, "properties"),
        schema_list(parameters, "required"),
    )
    real_names = _python_names(properties)

    def method(self: Any, /, **arguments: Any) -> str:
        return call(self, name, {real_names.get(key, key): v for key, v in arguments.items()})

    signature = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    hints, lines = {}, []
    for shown, real in real_names.items():
        hints[shown], description = _argument(schema_part(properties, real))
        default = inspect.Parameter.empty if real in required else None
        kind = inspect.Parameter.KEYWORD_ONLY
        signature.append(inspect.Parameter(shown, kind, default=default, annotation=hints[shown]))
        lines.append(f"    {shown}: {_line(description) or shown}")
    summary = _line(function.get("description") or name) or "A tool."
    if definitions := {
        key: parameters[key] for key in ("$defs", "definitions") & parameters.keys()
    }:
        summary += " " + _line(action_text(dict(sorted(definitions.items()))))
    method.__name__ = method.__qualname__ = name
    method.__doc__ = "\n".join([summary, "", "Args:", *lines, ""]) if lines else summary
    method.__annotations__ = hints
    method.__signature__ = inspect.Signature(signature)  # type: ignore[attr-defined]
    return method


def _python_names(names: Iterable[str]) -> dict[str, str]:
    """The real name by the one shown: `from` becomes `from_`, and `max-size` `max_size`."""
    found, taken = {}, {"self", *names}
    for name in names:
        shown = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        if name.isidentifier() and re.fullmatch(r"\w+", name):
            shown = name
        if shown != name or name == "self" or keyword.iskeyword(name):
            while shown in taken or keyword.iskeyword(shown):
                shown += "_"
            taken.add(shown)
        found[shown] = name
    return found


def _argument(schema: dict[str, Any]) -> tuple[Any, str]:
    """A type hint, and a description that ends with whatever the hint cannot say."""
    rest = {key: value for key, value in schema.items() if key not in ("description", "title")}
    hint: Any = Any
    choices = rest.get("enum")
    if isinstance(kind := rest.get("type"), str) and kind in _HINTS:
        hint = _HINTS[rest.pop("type")]
    if isinstance(choices, list) and choices and all(type(c) in (str, int) for c in choices):
        hint = Literal[tuple(rest.pop("enum"))]
    if hint is list and (items := schema_part(rest, "items")):
        item = _argument(items)[0] if "items" not in items else list
        hint = list[item]  # type: ignore[valid-type]
        if items.keys() == {"type"} and item is not Any:
            del rest["items"]
    return hint, f"{schema.get('description') or ''} {action_text(rest) if rest else ''}"


def _line(text: object) -> str:
    """One line, without the marks that begin a part of a docstring."""
    return _DOCSTRING_MARKS.sub(r"\1 -", " ".join(str(text).split()))
