"""The cost cap: a request is sent only if its worst cost still fits."""

from collections.abc import Callable

from nextstate.errors import Stopped
from nextstate.files import to_json
from nextstate.models.base import Prompt, Usage
from nextstate.models.ledger import Ledger
from nextstate.models.notes import Notes
from nextstate.models.prices import Price

_OVERRUN = "overrun"
_TEMPLATE_TOKENS = 256
"""More than any chat template adds to a message."""


class Budget:
    """Counts what was paid, what is in flight, and what may have been billed without a reply.

    A worst cost rests on the server's keeping to the token limit. Short replies do not prove that,
    but a slow start finds a server that always passes it.
    """

    def __init__(
        self, ledger: Ledger, notes: Notes, cap: float | None, price: Price | None
    ) -> None:
        self._ledger, self._notes, self._cap, self._price = ledger, notes, cap, price
        # Replies from before the user gave a price count at that price.
        self._earlier = price.cost(ledger.unpriced) if price else 0.0
        self._within_bounds = 0
        self._tokens_a_char = 0.0

    @property
    def trusts(self) -> bool:
        """Whether more than one request may be under way."""
        return self._cap is None or (self._within_bounds > 0 and not self._has_overrun)

    def room(self) -> float:
        ledger = self._ledger
        if self._cap is None:
            return float("inf")
        with ledger.changed:
            return self._cap - self._earlier - ledger.paid - ledger.lost - sum(ledger.held.values())

    def worst_cost(self, prompt: Prompt, limit: int, extra_chars: int) -> float:
        if self._price is None:
            return 0.0
        # No tokenizer makes more than one token of a byte. Only plain text is known to make fewer.
        rate = min(1.0, 1.25 * self._tokens_a_char or 1.0)
        sizes = (len(p) * rate if p.isascii() else len(to_json(p)) for p in prompt.parts)
        worst = self._price.most(round(sum(sizes)) + extra_chars + _TEMPLATE_TOKENS, limit)
        return worst + (self._ledger.dearest if self._has_overrun else 0.0)

    def reserve(self, digest: str, worst: Callable[[], float], check: Callable[[], None]) -> None:
        """Hold the money, after waiting for requests in flight if they leave too little."""
        held = self._ledger.held
        with self._ledger.changed:
            while (dollars := worst()) > max(self.room(), 0) or self._is_full(len(held)):
                if not held:
                    raise self.exhausted(dollars)
                self._ledger.changed.wait(0.2)
                check()
            self._ledger.hold(digest, dollars)

    def observe(self, digest: str, chars: int, limit: int, usage: Usage, apart: bool) -> None:
        """Learn from a bill, before its hold ends. `apart`: its reasoning is outside the limit."""
        if self._cap is None:
            return
        held = self._ledger.held.get(digest, float("inf"))
        if apart or usage.output_tokens > limit * 1.02 + 8 or (usage.cost or 0) > held * 1.1:
            self._notes.warn(
                _OVERRUN,
                "the server can bill more than the token limit allows for. Requests go one at a "
                "time from now on. Those already sent, or the last, may pass --max-cost.",
            )
        else:
            self._within_bounds += 1
        if chars > 1000:
            self._tokens_a_char = max(self._tokens_a_char, usage.input_tokens / chars)

    def exhausted(self, dollars: float) -> Stopped:
        lost = self._ledger.lost
        maybe = f", up to ${lost:.4f} more on replies that never came" if lost else ""
        return Stopped(
            f"Stopped at the cost cap of ${self._cap:g}: "
            f"${self._ledger.paid + self._earlier:.4f} is spent{maybe}, and the next request "
            f"could cost up to ${dollars:.4f}. Raise --max-cost to go on."
        )

    @property
    def _has_overrun(self) -> bool:
        return _OVERRUN in self._notes.warnings

    def _is_full(self, in_flight: int) -> bool:
        """Each reply within its bounds lets one more request go at a time."""
        return self._cap is not None and in_flight > (self._within_bounds if self.trusts else 0)
