"""Telling a model's replies from a gateway's, by what the server has counted so far."""

from nextstate.models.base import Prompt
from nextstate.models.gateway_errors import is_brief, is_gateway_error, may_be_gateway_error
from nextstate.models.ledger import Ledger
from nextstate.models.remote.replies import ParsedReply


class GatewayErrorFilter:
    """A reply without token counts is suspect, unless the server is known to give none."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._retried: set[str] = set()
        self._never_counts = False

    def rejects(self, digest: str, prompt: Prompt, reply: ParsedReply, has_usage: bool) -> bool:
        """Whether the reply may be no model's, so that the prompt must be sent again.

        It `has_usage` if it came with any counts, even if those are all 0.
        """
        text, usage = reply.text.strip(), reply.usage
        server_counts = self._ledger.longest > 0
        # A server that estimates its counts can round one word down to none.
        counted = usage is not None and (usage.output_tokens > 0 or 0 < len(text) < 4)
        if reply.ending == "cut_off" and not (text or reply.reasoning or counted):
            return server_counts
        wants_json = prompt.schema is not None
        if not may_be_gateway_error(text, reply.reasoning, reply.ending, wants_json):
            self._never_counts |= not counted
            return False
        counts_as_usual = usage is not None or (self._never_counts and not server_counts)
        if counts_as_usual and not (text or wants_json or counted):
            # A world of text may reply with nothing, and not every server counts the closing token.
            return self._is_first_time(digest)
        if is_gateway_error(
            text, counted=counted, wants_json=wants_json, server_counts=server_counts
        ):
            return True
        if counted or self._never_counts or not (has_usage or is_brief(text)):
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
