"""Actions, which are text in our games and any JSON in a log."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, TypeGuard

import msgspec

from nextstate.core.json_values import Json
from nextstate.util.files import spaced_json, to_json

_NAMING = ("name", "tool", "function", "action", "type", "op", "command")
_FIRST_WORD = re.compile(r"\(?([^ (]*)")

may_be_json = re.compile(r'\s*(?:[-0-9"\[{]|true|false|null)').match
"""Whether a text starts as JSON does."""


def action_text(action: object) -> str:
    """An action for a reader."""
    return action if isinstance(action, str) else spaced_json(action)


def parse_action(value: Any) -> Json:
    """The JSON value that a text spells. Any other text or value stays as it is."""
    try:
        action: Json = msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return str(value)
    return action


def object_in(text: str) -> dict[str, Json] | None:
    """The JSON object that a text spells, as that of a tool call often does."""
    value = parse_action(text) if text.startswith("{") else None
    return value if isinstance(value, dict) else None


def action_key(action: Json) -> Hashable:
    """Equal for the same action. It tells 1 from 1.0, true and "1"."""
    return action if isinstance(action, str) else to_json(action)


def is_among(action: Json, actions: Sequence[Json]) -> bool:
    """Whether one of some actions has the same `action_key`."""
    if isinstance(action, str):
        return action in actions
    return action_key(action) in map(action_key, actions)


def all_text(actions: Sequence[object]) -> TypeGuard[Sequence[str]]:
    """Whether each action is a `str`, and of no subclass."""
    return set(map(type, actions)) <= {str}


def verb_of(action: object) -> str:
    """The first word, as the paper counts verbs: `turn on` and `turn off` are one.

    Of `stack(a, b)` or a tool call it is the name. Continuous actions share one.
    """
    match action:
        case str():
            return _verb_of_text(action)
        case dict():
            named = next((action[key] for key in _NAMING if action.get(key)), None)
            return verb_of(named) if named else ", ".join(action)
        case [str(first), *_]:
            return verb_of(first)
        case float() if action.is_integer():
            return str(int(action))
        case list() | float():
            return "(numbers)"
    return action_text(action)


@lru_cache(maxsize=4096)
def _verb_of_text(text: str) -> str:
    if (call := object_in(text)) is not None:
        return verb_of(call)
    found = _FIRST_WORD.match(text)
    return found[1] if found else text
