"""What tokens cost: the user's word, or the list that comes with the genai-prices package."""

import math
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from nextstate.errors import NextstateError
from nextstate.models.base import Usage

Rate = tuple[tuple[int, float], ...]
"""Dollars a million tokens, each with the size of prompt above which it applies."""

_ANTHROPIC_WRITE = 1.25


class Price(Struct, frozen=True):
    """`written` is the rate for input that goes into the provider's prefix cache."""

    input: Rate
    output: Rate
    cached: Rate
    written: Rate
    caveat: str = ""

    def cost(self, usage: Usage, written_tokens: int = 0) -> float:
        size = usage.input_tokens
        plain = max(0, size - usage.cached_tokens - written_tokens)
        return (
            plain * _at(self.input, size)
            + usage.cached_tokens * _at(self.cached, size)
            + written_tokens * _at(self.written, size)
            + usage.output_tokens * _at(self.output, size)
        ) / 1e6

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """What no request of at most this size can exceed."""

        def highest(rate: Rate) -> float:
            return max(dollars for start, dollars in rate if start <= input_tokens)

        given = highest(self.input + self.cached + self.written)
        return (input_tokens * given + output_tokens * highest(self.output)) / 1e6


FREE = Price(((0, 0.0),), ((0, 0.0),), ((0, 0.0),), ((0, 0.0),))


def parse_price(text: str, provider: str) -> Price:
    """Read `--price IN,OUT[,CACHED]`."""
    try:
        numbers = [float(number.strip().removeprefix("$")) for number in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3) or not all(0 <= number < math.inf for number in numbers):
        raise NextstateError(
            f"--price must be IN,OUT or IN,OUT,CACHED in dollars a million tokens, "
            f"such as 2.5,10,1.25, not {text!r}."
        )
    given, made, cached = [*numbers, numbers[0]][:3]
    written = given * _ANTHROPIC_WRITE if provider == "anthropic" else given
    return Price(((0, given),), ((0, made),), ((0, cached),), ((0, written),))


def listed_price(provider: str, model: str, url: str, context: dict[str, str]) -> Price | None:
    """Today's price, from the package's own data. `context` picks a tier, such as batches."""
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    try:
        seller, caveat = snapshot.find_provider(None, None, url), ""
    except LookupError:
        if "oss" in model.lower():  # Open weights: the maker's price says nothing of this server.
            return None
        seller = snapshot.find_provider(None, provider, None)
        caveat = (
            f"costs use {seller.name}'s list price of {model}. If this server charges otherwise, "
            "give --price IN,OUT."
        )
    try:
        _, found = snapshot.find_provider_model(model, seller, None, None)
    except LookupError:
        return None
    prices = found.get_prices(datetime.now(UTC), context)
    given, made, cached, written = (
        _rate(getattr(prices, f"{kind}_mtok", None))
        for kind in ("input", "output", "cache_read", "cache_write")
    )
    if not given or not made:
        return None
    return Price(given, made, cached or given, written or given, caveat)


def _rate(price: Any) -> Rate:
    if price is None:
        return ()
    tiers = [(tier.start, float(tier.price)) for tier in getattr(price, "tiers", ())]
    return ((0, float(getattr(price, "base", price))), *tiers)


def _at(rate: Rate, input_tokens: int) -> float:
    return next((dollars for start, dollars in rate[:0:-1] if input_tokens > start), rate[0][1])
