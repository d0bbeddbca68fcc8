"""Replies that no model wrote: a gateway's error message, or nothing, with a status of 200."""

import re

from nextstate.core.answers.literals import parse_json
from nextstate.models.base import Ending

_LONGEST = 600
_ERROR_KEYS = re.compile(r"err|message|msg|detail|code|status|notice|warning", re.IGNORECASE)
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_MARK = re.compile(r"\W*(\w+ )?(gateway|proxy|router|upstream)( \w+)?[]:]", re.IGNORECASE)
_OUTAGE = re.compile(
    r"gateway|upstream|proxy|provider|rate.?limit|too many requests|overloaded|quota|credits"
    r"|billing|api.key|maintenance|(service|temporarily|currently) unavailable|timed out"
    r"|try again|please retry|server (error|is busy)|(empty|no) (response|reply)|https?://",
    re.IGNORECASE,
)


def may_be_gateway_error(text: str, reasoning: str, ending: Ending, wants_json: bool) -> bool:
    """Whether a reply shows no work of a model: no reasoning, and no attempt at an answer."""
    if reasoning.strip() or ending != "complete":
        return False
    if not (wants_json or is_brief(text)):
        return False
    if _WEB_PAGE.match(text) or "{" not in text:
        return True
    value = parse_json(text[text.index("{") : text.rfind("}") + 1])
    if isinstance(value, dict):
        return any(map(_ERROR_KEYS.match, value))
    return has_gateway_prefix(text) or '"' not in text


def has_gateway_prefix(text: str) -> bool:
    """Whether a text opens with a gateway's own mark, such as `[Proxy error]`."""
    return bool(_MARK.match(text))


def is_gateway_error(text: str, *, counted: bool, wants_json: bool, server_counts: bool) -> bool:
    """Decide on a reply that `may_be_gateway_error`. It is `counted` if it used output tokens.

    Where prose is wanted, words about an outage prove nothing: a world may reply so.
    """
    if counted:
        return wants_json and has_gateway_prefix(text)
    if server_counts or not text.strip() or has_gateway_prefix(text):
        return True
    return wants_json and is_brief(text) and bool(_OUTAGE.search(text))


def is_brief(text: str) -> bool:
    """An error page says little, however long its markup is."""
    return len(text) <= _LONGEST or bool(_WEB_PAGE.match(text))
