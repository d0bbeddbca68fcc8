"""Actions, which are text in our games and any JSON in a log."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from nextstate.util.files import spaced_json

_NAMING = ("name", "tool", "function", "action", "type", "op", "command")
_FIRST_WORD = re.compile(r"\(?([^ (]*)")


def action_text(action: Any) -> str:
    """An action for a reader."""
    return action if isinstance(action, str) else spaced_json(action)


def verb_of(action: Any) -> str:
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
    if text.startswith("{"):
        try:
            return verb_of(msgspec.json.decode(text))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            pass
    found = _FIRST_WORD.match(text)
    return found[1] if found else text
