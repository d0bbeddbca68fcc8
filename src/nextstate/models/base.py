"""What every language model takes and gives, whoever serves it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct, structs

from nextstate.core.json_values import Serializable
from nextstate.core.tasks import TaskName

Ending = Literal[
    "complete", "cut_off", "refused", "too_long", "crashed", "unreadable", "tool_calls"
]
"""How a reply ended. None is retried. For a program that crashed, or a method whose replies were
unreadable, the reply's text is the reason. After `tool_calls`, it is the message as JSON."""

SAMPLING = 0.7
"""Our default temperature for samples."""

ENDINGS = {
    "refused": "the model refused",
    "cut_off": "the reply was cut off at the token limit",
    "too_long": "the prompt is too long for the model",
}
"""Why a reply with one of these endings holds no answer."""


class Prompt(Struct, frozen=True):
    """One user message, in parts that go from general to particular.

    Other prompts start with the same leading parts, so each boundary is a place to cache a prefix.
    `schema` is the JSON Schema of the answer, or None for prose. `answer_chars` is about how long
    a right answer is, and `max_answer_chars` a length that no right answer needs. A `sample`
    above 0 is drawn at random, and each number is another draw.

    A `chat` is sent in place of the message: a request's `tools` and `messages`, in the provider's
    format. Then the one part is its JSON text, so that all of it counts in keys and costs.
    """

    parts: tuple[str, ...]
    schema: dict[str, Any] | None = None
    answer_chars: int = 2000
    max_answer_chars: int = 8000
    sample: int = 0
    chat: dict[str, Any] | None = None

    @property
    def temperature(self) -> float:
        """The temperature to use where the user has set none."""
        return SAMPLING if self.sample else 0.0

    @property
    def chars(self) -> int:
        return sum(map(len, self.parts))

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

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def in_words(self) -> str:
        """Tokens and cost, in a sentence."""
        cost = "unknown (give --price)" if self.cost is None else f"${self.cost:,.4f}"
        return (
            f"Tokens: {self.input_tokens:,} in ({self.cached_tokens:,} cached), "
            f"{self.output_tokens:,} out. Cost: {cost}."
        )

    def beyond(self, other: "Usage") -> "Usage":
        """The excess of this over another. It is zero unless there are more tokens."""
        excess = Usage(
            input_tokens=max(0, self.input_tokens - other.input_tokens),
            cached_tokens=max(0, self.cached_tokens - other.cached_tokens),
            output_tokens=max(0, self.output_tokens - other.output_tokens),
            reasoning_tokens=max(0, self.reasoning_tokens - other.reasoning_tokens),
        )
        if not excess.tokens:
            return Usage()
        cost = None if self.cost is None else max(0.0, self.cost - (other.cost or 0.0))
        return structs.replace(excess, cost=cost)


class Purchase(Struct, frozen=True):
    """What a reply took when it was bought, by this run or another. None is unknown.

    Equal prompts share one `request`. It is empty where no request is known.
    """

    request: str
    usage: Usage | None


def total_usage(purchases: Iterable[Purchase]) -> Usage | None:
    """What replies took when they were bought, each request counted once. None is unknown."""
    total = Usage()
    seen = set()
    for purchase in purchases:
        if purchase.usage is None:
            return None
        if not purchase.request or purchase.request not in seen:
            total += purchase.usage
        seen.add(purchase.request)
    return None if seen and total == Usage() else total


class ModelVersion(Struct, frozen=True):
    """The model that a server says it ran. What it does not say is empty."""

    model: str = ""
    fingerprint: str = ""

    def __bool__(self) -> bool:
        return bool(self.model or self.fingerprint)

    def may_be(self, other: "ModelVersion") -> bool:
        """Whether nothing that both state differs."""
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
    source: ModelVersion = ModelVersion()
    bought: str = ""
    confidence: float | None = None
    replies: tuple[Exchange, ...] = ()
    purchases: tuple[Purchase, ...] = ()

    def __post_init__(self) -> None:
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise ValueError(f"a confidence is a number from 0 to 1, not {self.confidence!r}")

    def all_purchases(self) -> tuple[Purchase, ...]:
        """`purchases`, made from `usage` for a user's own reply or an earlier release's.

        Of a method's `replies`, those releases kept at most one purchase.
        """
        if len(self.purchases) >= max(1, len(self.replies)):
            return self.purchases
        if self.reused or self.bought or self.usage != Usage():
            return (Purchase("", None if self.bought else self.usage),)
        return ()

    def paid_as(self, parts: Sequence["Reply"]) -> "Reply":
        """This reply, with the bills of all those that it was made from."""
        return structs.replace(
            self,
            usage=sum((part.usage for part in parts), Usage()),
            reused=bool(parts) and all(part.reused for part in parts),
            bought=min((part.bought for part in parts if part.bought), default=""),
            purchases=tuple(each for part in parts for each in part.all_purchases()),
        )


class Estimate(Struct, frozen=True):
    """What some prompts would take. `requests` leaves out repeats and replies already cached.

    `usage` counts on the provider's prefix cache only where that is known to apply.
    """

    prompts: int
    requests: int
    usage: Usage
    input_tokens_without_savings: int
    cost_without_prefix_cache: float | None
