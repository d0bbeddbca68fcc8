"""Replies that no model wrote: a gateway's error message, or nothing, with a status of 200."""

import re

from nextstate.core.answers.literals import parse_json
from nextstate.models.base import Ending, Prompt, Reply
from nextstate.models.ledger import Ledger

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
    if not (wants_json or _is_brief(text)):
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
    return wants_json and _is_brief(text) and bool(_OUTAGE.search(text))


def _is_brief(text: str) -> bool:
    """An error page says little, however long its markup is."""
    return len(text) <= _LONGEST or bool(_WEB_PAGE.match(text))


class GatewayErrorFilter:
    """A reply without token counts is suspect, unless the server is known to give none."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._retried: set[str] = set()
        self._never_counts = False

    def rejects(self, digest: str, prompt: Prompt, reply: Reply, has_usage: bool) -> bool:
        """Whether the reply may be no model's, so that the prompt must be sent again.

        It `has_usage` if it came with any counts, even if those are all 0.
        """
        text, usage = reply.text.strip(), reply.usage
        server_counts = self._ledger.longest > 0
        # A server that estimates its counts can round one word down to none.
        counted = usage.tokens > 0 and (usage.output_tokens > 0 or 0 < len(text) < 4)
        if reply.ending == "cut_off" and not (text or reply.reasoning or counted):
            return server_counts
        wants_json = prompt.schema is not None
        if not may_be_gateway_error(text, reply.reasoning, reply.ending, wants_json):
            self._never_counts |= not counted
            return False
        counts_as_usual = usage.tokens > 0 or (self._never_counts and not server_counts)
        if counts_as_usual and not (text or wants_json or counted):
            # A world of text may reply with nothing, and not every server counts the closing token.
            return self._is_first_time(digest)
        if is_gateway_error(
            text, counted=counted, wants_json=wants_json, server_counts=server_counts
        ):
            return True
        if counted or self._never_counts or not (has_usage or _is_brief(text)):
            return False
        # Nothing has been counted yet. A second such reply shows that the server gives no counts.
        if self._is_first_time(digest):
            return True
        self._never_counts = True
        return False

    def _is_first_time(self, digest: str) -> bool:
        is_first = digest not in self._retried
        self._retried.add(digest)
        return is_first
