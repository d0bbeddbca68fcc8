"""What tokens cost: the user's --price, or the list that comes with the genai-prices package."""

import math
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from nextstate.models.base import Usage
from nextstate.models.options import ModelOptions
from nextstate.util.errors import NextstateError

if TYPE_CHECKING:
    from genai_prices.types import TieredPrices

Rate = tuple[tuple[int, float], ...]
"""Dollars a million tokens, each with the size of prompt above which it applies."""

_ANTHROPIC_WRITE = 1.25
_TIERS = ("service_tier", "speed")
_STANDARD = ("auto", "default", "standard", "standard_only", "on_demand", "None")


class Price(Struct, frozen=True):
    """`written` is the rate for input that goes into the provider's prefix cache."""

    input: Rate
    output: Rate
    cached: Rate
    written: Rate
    caveat: str = ""

    @classmethod
    def flat(cls, inputs: float, outputs: float, cached: float, written: float) -> "Price":
        """Rates that do not depend on the prompt's size."""
        return cls(((0, inputs),), ((0, outputs),), ((0, cached),), ((0, written),))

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

        inputs = highest(self.input + self.cached + self.written)
        return (input_tokens * inputs + output_tokens * highest(self.output)) / 1e6


FREE = Price.flat(0.0, 0.0, 0.0, 0.0)


class Pricing:
    """The prices of one model on one server. The list is read only when it is needed."""

    def __init__(self, provider: str, model: str, url: str, options: ModelOptions) -> None:
        self._server = provider, model, url
        self._user_price = None if options.price is None else parse_price(options.price, provider)
        self._context = {name: str(value) for name, value in options.params.items()}
        if options.batch:
            self._context["processing"] = "batch"
        self._by_tier: dict[str, Price | None] = {}

    @cached_property
    def asked(self) -> Price | None:
        """The price of the tier that requests ask for."""
        return self._user_price or self._listed({})

    @property
    def is_listed_server(self) -> bool:
        listed = listed_price(*self._server, {})
        return listed is not None and not listed.caveat

    def priced(self, usage: Usage, written_tokens: int, tier: dict[str, str]) -> Usage:
        """At the user's price; or as the server states it; or at the list's for the tier used."""
        if usage.cost is not None and not self._user_price:
            return usage
        price = self._user_price or self._listed(tier) or self.asked
        return structs.replace(usage, cost=price and price.cost(usage, written_tokens))

    def _listed(self, tier: dict[str, str]) -> Price | None:
        if (key := str(tier)) not in self._by_tier:
            context = self._context | tier
            price = listed_price(*self._server, context)
            # For a tier that it does not know, the list gives the standard rate.
            if any(context.get(name, "auto") not in _STANDARD for name in _TIERS):
                plain = {name: value for name, value in context.items() if name not in _TIERS}
                price = None if price == listed_price(*self._server, plain) else price
            self._by_tier[key] = price
        return self._by_tier[key]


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
    inputs, outputs = numbers[:2]
    cached = numbers[2] if len(numbers) == 3 else inputs
    written = inputs * _ANTHROPIC_WRITE if provider == "anthropic" else inputs
    return Price.flat(inputs, outputs, cached, written)


def listed_price(provider: str, model: str, url: str, context: dict[str, str]) -> Price | None:
    """Today's price, from the package's own data. `context` picks a tier, such as batches."""
    from genai_prices import Usage, calc_price

    found = None
    caveat = ""
    with suppress(LookupError):
        found = calc_price(Usage(), model, provider_api_url=url, price_context=context)
    # For open weights, the maker's price says nothing of another server.
    if found is None and "oss" not in model.lower():
        with suppress(LookupError):
            found = calc_price(Usage(), model, provider_id=provider, price_context=context)
            caveat = (
                f"costs use {found.provider.name}'s list price of {model}. If this server charges "
                "otherwise, give --price IN,OUT."
            )
    if found is None:
        return None
    prices = found.model_price
    inputs, outputs, cached, written = (
        _rate(getattr(prices, f"{kind}_mtok", None))
        for kind in ("input", "output", "cache_read", "cache_write")
    )
    if not inputs or not outputs:
        return None
    return Price(inputs, outputs, cached or inputs, written or inputs, caveat)


def _rate(price: "Decimal | TieredPrices | None") -> Rate:
    if price is None:
        return ()
    if isinstance(price, Decimal | int | float):
        return ((0, float(price)),)
    return ((0, float(price.base)), *((tier.start, float(tier.price)) for tier in price.tiers))


def _at(rate: Rate, input_tokens: int) -> float:
    return next((dollars for start, dollars in rate[:0:-1] if input_tokens > start), rate[0][1])
