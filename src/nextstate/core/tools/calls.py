"""Tool calls: actions of the form `{"name", "arguments"}`."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from nextstate.core.actions import action_text, parse_action, verb_of
from nextstate.core.json_values import Json, walk
from nextstate.core.tools.replies import reply_value

_LONGEST_KIND = 200
_words = re.compile(r"\w++(?:[-.@]\w++)*+").findall
_has_digit = re.compile(r"\d").search
_ID_NAME = re.compile(r"(?:\A|[_ -])(?i:(?:uu|gu)?ids?)\Z|[a-z](?:Id|ID)s?\Z")


class Call(NamedTuple):
    """`arguments` is an object, unless the tool was sent something else."""

    name: str
    arguments: Json


def as_call(action: Json) -> Call | None:
    """The call that an action is, as JSON or as JSON text."""
    if isinstance(action, str) and action.lstrip().startswith("{"):
        action = parse_action(action)
    if not isinstance(action, dict) or "arguments" not in action:
        return None
    name, arguments = action.get("name"), action["arguments"]
    if not isinstance(name, str):
        return None
    return Call(name, parse_action(arguments))


def given_call(action: Json) -> Call | None:
    """A call that a user wrote. Unlike a log's, it may be just `{"name"}`."""
    if isinstance(action, dict) and action.keys() == {"name"}:
        action = action | {"arguments": {}}
    return as_call(action)


def tool_name(action: Json) -> str:
    """The tool that an action calls. Of any other action, its verb."""
    if type(action) is dict and "arguments" in action and type(name := action.get("name")) is str:
        return name
    call = as_call(action)
    return call.name if call else verb_of(action)


def error_kind(action: Json, reply: str) -> str:
    """An error's words, with `*` for numbers and for what the call gave."""
    call = as_call(action)
    arguments = call.arguments if call else action
    value = reply_value(reply)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("error") or value
    text, given = action_text(value), list[str]()
    for _, key, part in walk(arguments):
        given.append(key)
        if call and isinstance(part, str) and len(part.split()) > 1:
            text = text.replace(part, " 0 ")  # One word of a phrase may be the error's own.
        elif not isinstance(part, dict | list):
            given.append(action_text(part))
    words, given_words = _words(text[:_LONGEST_KIND]), set(_words(" ".join(given)))
    masked = [
        "*" if word in given_words or (not word.isalpha() and _has_digit(word)) else word
        for word in words
    ]
    return " ".join([word for word, _ in groupby(masked)]) or "*"


@lru_cache(maxsize=4096)
def is_id_name(key: str) -> bool:
    """Whether a key is `id`, or ends as `order_id` and `orderId` do."""
    return bool(_ID_NAME.search(key))
