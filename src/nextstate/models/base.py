"""What every language model takes and gives, whoever serves it."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, structs

from nextstate.core.json_values import Serializable
from nextstate.core.tasks import TaskName

Ending = Literal["complete", "cut_off", "refused", "too_long", "crashed", "unreadable"]
"""How a reply ended. All are final. A program crashes, and a method finds its replies unreadable:
then the text says how."""

SAMPLING = 0.7
"""Our default temperature for samples."""


class Prompt(Struct, frozen=True):
    """One user message, in parts that go from general to particular.

    Other prompts start with the same leading parts, so each boundary is a place to cache a prefix.
    `schema` is the JSON Schema of the answer, or None for prose. `answer_chars` is about how long
    a right answer is, and `max_answer_chars` a length that no right answer needs. A `sample`
    above 0 is drawn at random, and each number is another draw.
    """

    parts: tuple[str, ...]
    schema: dict[str, Any] | None = None
    answer_chars: int = 2000
    max_answer_chars: int = 8000
    sample: int = 0

    @property
    def temperature(self) -> float:
        """Our default."""
        return SAMPLING if self.sample else 0.0

    @property
    def text(self) -> str:
        """The message as the model sees it."""
        return "".join(self.parts)


class Usage(Struct, frozen=True):
    """What one request took. `cost` is in US dollars, or None where the price is unknown.

    `input_tokens` includes `cached_tokens`, and `output_tokens` includes `reasoning_tokens`.
    """

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    def in_words(self) -> str:
        """Tokens and cost, in a sentence."""
        cost = "unknown (give --price)" if self.cost is None else f"${self.cost:,.4f}"
        return (
            f"Tokens: {self.input_tokens:,} in ({self.cached_tokens:,} cached), "
            f"{self.output_tokens:,} out. Cost: {cost}."
        )

    def beyond(self, other: "Usage") -> "Usage":
        """What this has more than another. Without more tokens, that is nothing."""
        pairs = zip(structs.astuple(self)[:4], structs.astuple(other)[:4], strict=True)
        given, cached, made, reasoning = (max(0, ours - theirs) for ours, theirs in pairs)
        if not given + made:
            return Usage()
        cost = None if self.cost is None else max(0.0, self.cost - (other.cost or 0.0))
        return Usage(given, cached, made, reasoning, cost)


class Purchase(Struct, frozen=True):
    """What a reply took when it was bought, by this run or another. None is unknown.

    Equal prompts share one `request`. It is empty where no request is known.
    """

    request: str
    usage: Usage | None


def total_usage(purchases: Iterable[Purchase]) -> Usage | None:
    """What replies took when they were bought, each request counted once. None is unknown."""
    total, seen = Usage(), set()
    for purchase in purchases:
        if purchase.usage is None:
            return None
        if not purchase.request or purchase.request not in seen:
            total += purchase.usage
        seen.add(purchase.request)
    return None if seen and total == Usage() else total


class Author(Struct, frozen=True):
    """The model that a server says it ran. What it does not say is empty."""

    model: str = ""
    fingerprint: str = ""

    def may_be(self, other: "Author") -> bool:
        pairs = (self.model, other.model), (self.fingerprint, other.fingerprint)
        return all(ours == theirs or not (ours and theirs) for ours, theirs in pairs)

    def __str__(self) -> str:
        return f"{self.model} ({self.fingerprint})" if self.fingerprint else self.model


class Exchange(Struct, frozen=True, omit_defaults=True):
    """One of a method's requests. It has its `prompt` only where that cannot be rebuilt."""

    task: TaskName
    response: str
    ending: Ending
    reasoning: str
    sample: int
    prompt: str = ""


class Reply(Serializable, frozen=True):
    """A model's text. A `reused` reply was paid for earlier, and its `usage` is nothing.

    `bought` is the day of that, for a reply from the shared cache that knows it. `purchases` say
    what its requests took, whoever paid. A method's reply is made from several `replies`, and a
    vote's has their agreement as its `confidence`.
    """

    text: str
    ending: Ending = "complete"
    usage: Usage = Usage()
    reused: bool = False
    reasoning: str = ""
    source: Author = Author()
    bought: str = ""
    confidence: float | None = None
    replies: tuple[Exchange, ...] = ()
    purchases: tuple[Purchase, ...] = ()

    def __post_init__(self) -> None:
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise ValueError(f"a confidence is a number from 0 to 1, not {self.confidence!r}")

    def all_purchases(self) -> tuple[Purchase, ...]:
        """Also for a reply that names none: a user's own, or one that an earlier release stored."""
        if self.purchases or not (self.reused or self.bought or self.usage != Usage()):
            return self.purchases
        return (Purchase("", None if self.bought else self.usage),)


class Estimate(Struct, frozen=True):
    """What some prompts would take. `requests` leaves out repeats and replies already cached.

    `usage` counts on the provider's prefix cache only where that is known to apply.
    """

    prompts: int
    requests: int
    usage: Usage
    input_tokens_without_savings: int
    cost_without_prefix_cache: float | None
