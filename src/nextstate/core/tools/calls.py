"""Tool calls: actions of the form `{"name", "arguments"}`."""

import re
from functools import lru_cache
from typing import NamedTuple

from nextstate.core.actions import parse_action
from nextstate.core.json_values import Json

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
    return Call(name, parse_action(arguments) if isinstance(arguments, str) else arguments)


@lru_cache(maxsize=4096)
def is_id_name(key: str) -> bool:
    """Whether a key is `id`, or ends as `order_id` and `orderId` do."""
    return bool(_ID_NAME.search(key))
