"""The cost cap: a request is sent only if its worst cost still fits."""

from collections.abc import Callable

from nextstate.models.base import Prompt, Usage
from nextstate.models.estimate import rough_tokens
from nextstate.models.remote.api import Api, RequestParams
from nextstate.models.remote.loop import wait_until
from nextstate.models.store import ReplyStore
from nextstate.util.errors import CapReached, NextstateError
from nextstate.util.files import to_json

LIMIT_CHECK = "limit check"
"""The ledger's name for the request that shows whether a server keeps to the token limit."""
_OVERRUN = "overrun"
_TEMPLATE_TOKENS = 256
"""More than any chat template adds to a message."""
_TOOL_PROMPT_TOKENS = 1024
"""More than a provider's own instructions on how to call tools."""


class Budget:
    """Counts what was paid, what is in flight, and what may have been billed without a reply.

    It counts those of all the run's models.
    A worst cost rests on the server's keeping to the token limit. Until a check has shown that it
    does, and after any sign that it does not, requests go one at a time.
    """

    def __init__(self, api: Api, store: ReplyStore) -> None:
        self._api = api
        self._ledger, self._notes, self._spending = store.ledger, store.notes, store.spending
        self._cap = api.options.max_cost
        price = None if self._cap is None else api.pricing.asked
        # Replies from before the user gave a price count at that price.
        self._ledger.earlier = price.cost(self._ledger.unpriced) if price else 0.0
        bills_output = price is not None and price.most(0, 1) > 0
        self._limit_unverified = bills_output and not api.endpoint.is_official
        # The check goes without a reasoning budget, so only a reply shows if the limit covers that.
        self._awaits_reply = self._limit_unverified and bool(api.budgets)
        self._tokens_a_char = 0.0

    @property
    def needs_check(self) -> bool:
        """Whether the cap rests on a token limit that the server may or may not keep to."""
        return self._limit_unverified and not (self._notes.record.limit_check or self._has_overrun)

    @property
    def allows_parallel(self) -> bool:
        """Whether more than one request may be under way."""
        return self._cap is None or not (
            self.needs_check or self._awaits_reply or self._has_overrun
        )

    def room(self) -> float:
        spending = self._spending
        if self._cap is None:
            return float("inf")
        return self._cap - spending.paid - spending.lost - sum(spending.held)

    def worst_cost(self, prompt: Prompt, params: RequestParams, probing: bool = False) -> float:
        """The most that a request can cost. Raises if it lacks a token limit that is needed."""
        options = self._api.options
        if not (probing or self._api.takes_limit(params.without)):
            if self._cap is not None:
                raise NextstateError("--max-cost cannot hold: the server takes no limit.")
            if options.max_tokens is not None:
                raise NextstateError("--max-tokens cannot hold: the server takes no limit.")
        if (price := self._api.pricing.asked) is None:
            return 0.0
        # No tokenizer makes more than one token of a byte. Only plain text is known to make fewer.
        rate = 1.0 if prompt.chat else min(1.0, 1.25 * self._tokens_a_char or 1.0)
        sizes = (len(p) * rate if p.isascii() else len(to_json(p)) for p in prompt.parts)
        # A gateway may add a prompt of its own, and state a cost above the listed price.
        check = self._notes.record.limit_check or Usage()
        added = max(_TEMPLATE_TOKENS, check.input_tokens) + len(to_json(options.params))
        if prompt.chat:
            added += _TOOL_PROMPT_TOKENS
        listed = price.most(check.input_tokens, check.output_tokens)
        markup = max(1.0, (check.cost or 0.0) / listed) if listed else 1.0
        worst = markup * price.most(round(sum(sizes)) + added, params.limit)
        return worst + (self._ledger.highest_cost if self._has_overrun else 0.0)

    async def reserve(
        self, digest: str, worst: Callable[[], float], check: Callable[[], None]
    ) -> None:
        """Hold the money, after waiting for requests in flight if they leave too little."""

        def may_go() -> bool:
            # A batch's holds end only when its own sender collects it.
            if self._cap is None or self._api.options.batch or not self._spending.held:
                return True
            return worst() <= max(self.room(), 0) and (
                self.allows_parallel or not self._ledger.held
            )

        await wait_until(may_go, check)
        if (dollars := worst()) > max(self.room(), 0):
            raise self.exhausted(dollars)
        self._ledger.hold(digest, dollars)

    def note_overrun(self) -> None:
        self._notes.warn(
            _OVERRUN,
            "the server may bill more than the token limit allows, so requests go one at a time. "
            "The last one may pass --max-cost.",
        )

    def observe(
        self, digest: str, chars: int, limit: int, usage: Usage, reasoning_is_extra: bool
    ) -> None:
        """Check a request's usage against its limit and its hold, before that hold ends."""
        if self._cap is None:
            return
        held = self._ledger.held.get(digest, float("inf"))
        costs_more = digest != LIMIT_CHECK and (usage.cost or 0) > held * 1.1
        if reasoning_is_extra or costs_more or usage.output_tokens > limit * 1.02 + 16:
            self.note_overrun()
        if digest != LIMIT_CHECK:
            self._awaits_reply = False
        if chars > 1000:
            self._tokens_a_char = max(self._tokens_a_char, usage.input_tokens / chars)

    def observe_uncounted(self, digest: str, prompt: Prompt, limit: int, chars: int) -> None:
        """A reply without counts is charged at its hold. One far past the limit needs more."""
        if self._cap is not None and (tokens := rough_tokens(chars)) > 2 * limit + 16:
            self._ledger.hold(
                digest, self.worst_cost(prompt, RequestParams(tokens, frozenset()), probing=True)
            )
            self.note_overrun()

    def exhausted(self, dollars: float) -> CapReached:
        paid, lost = self._spending.paid, self._spending.lost
        maybe = f", up to ${lost:.4f} more on replies that never came" if lost else ""
        return CapReached(
            f"Stopped at the cost cap of ${self._cap:g}: "
            f"${paid:.4f} is spent{maybe}, and the next request "
            f"could cost up to ${dollars:.4f}. Raise --max-cost to go on."
        )

    @property
    def _has_overrun(self) -> bool:
        return _OVERRUN in self._notes.record.warnings
