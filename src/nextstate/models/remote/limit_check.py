"""Whether a server keeps to the token limit, found by one request with a tiny limit."""

import threading
from collections.abc import Callable

from nextstate.models.base import Prompt, Reply
from nextstate.models.budget import LIMIT_CHECK, Budget
from nextstate.models.ledger import Ledger
from nextstate.models.remote.errors import RequestError

PROMPT = Prompt(("List the ten smallest prime numbers above 100, each in words.",), answer_chars=0)
"""Its answer is longer than any of the limits, but cheap where the limit is ignored."""
_LIMITS = 1, 2, 16
"""The first usually settles it. Some servers reject a limit below 16, or raise it to that."""


class LimitCheck:
    """`send` asks `PROMPT` with a token limit."""

    def __init__(self, ledger: Ledger, send: Callable[[int], Reply]) -> None:
        self._ledger = ledger
        self._send = send
        self._lock = threading.Lock()
        self._due = 0

    def run(self, budget: Budget, replies: int) -> None:
        """Check, if that is needed. One that fails is repeated each time the `replies` double."""
        with self._lock:
            if not budget.needs_check or replies < self._due:
                return
            self._due = 2 * replies + 1
            for limit in _LIMITS:
                try:
                    reply = self._send(limit)
                except RequestError as error:  # The run's own requests find out what is wrong.
                    if error.slow or error.throttled or error.says_down or error.maybe_billed:
                        return
                    continue
                self._ledger.charge(LIMIT_CHECK, reply.usage)
                if (kept := _keeps_to(limit, reply)) is not None:
                    budget.conclude_check(reply.usage, kept)
                    return


def _keeps_to(limit: int, reply: Reply) -> bool | None:
    """None if the reply leaves it open."""
    used = reply.usage.output_tokens
    if reply.ending == "cut_off":
        # Some servers count a closing token. Any other excess may be reasoning outside the limit.
        return used <= limit + 1 or used - _LIMITS[-1] in (0, 1)
    # Some servers call every ending a stop, but one token can also be a whole answer.
    return None if used <= limit == 1 else used == limit
