"""What every language model takes and gives, whoever serves it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from msgspec import Struct, structs

from nextstate.errors import Unanswered

K = TypeVar("K")

Ending = Literal["complete", "cut_off", "refused", "too_long"]
"""How a reply ended. All four are final: asking again would only pay twice."""


class Prompt(Struct, frozen=True):
    """One user message, in parts that go from general to particular.

    Other prompts start with the same leading parts, so each boundary is a place to cache a prefix.
    `schema` is the JSON Schema of the answer, or None for prose. `answer_chars` is about how long
    a right answer is, and `max_answer_chars` a length that no right answer needs.
    """

    parts: tuple[str, ...]
    schema: dict[str, Any] | None = None
    answer_chars: int = 2000
    max_answer_chars: int = 8000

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

    def beyond(self, other: "Usage") -> "Usage":
        """What this has more than another. Without more tokens, that is nothing."""
        pairs = zip(structs.astuple(self)[:4], structs.astuple(other)[:4], strict=True)
        given, cached, made, reasoning = (max(0, ours - theirs) for ours, theirs in pairs)
        if not given + made:
            return Usage()
        cost = None if self.cost is None else max(0.0, self.cost - (other.cost or 0.0))
        return Usage(given, cached, made, reasoning, cost)


class Author(Struct, frozen=True):
    """The model that a server says it ran. What it does not say is empty."""

    model: str = ""
    fingerprint: str = ""

    def may_be(self, other: "Author") -> bool:
        pairs = (self.model, other.model), (self.fingerprint, other.fingerprint)
        return all(ours == theirs or not (ours and theirs) for ours, theirs in pairs)

    def __str__(self) -> str:
        return f"{self.model} ({self.fingerprint})" if self.fingerprint else self.model


class Reply(Struct, frozen=True):
    """A model's text. A `reused` reply was paid for earlier, and its `usage` is nothing.

    `bought` is the day of that, for a reply from the shared cache that knows it.
    """

    text: str
    ending: Ending = "complete"
    usage: Usage = Usage()
    reused: bool = False
    reasoning: str = ""
    source: Author = Author()
    bought: str = ""


class ModelOptions(Struct, frozen=True, kw_only=True):
    """How to reach and drive a model. None leaves the choice to the back end."""

    base_url: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    params: dict[str, Any] = {}
    concurrency: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    timeout: float | None = None
    max_cost: float | None = None
    price: str | None = None
    cache: bool = True
    allow_mixed: bool = False
    batch: bool = False
    threads: int | None = None
    device: str | None = None
    ray: str | None = None


class Estimate(Struct, frozen=True):
    """What some prompts would take. `requests` leaves out repeats and replies already cached.

    `usage` counts on the provider's prefix cache only where that is known to apply.
    """

    prompts: int
    requests: int
    usage: Usage
    input_tokens_without_savings: int
    cost_without_prefix_cache: float | None


class Model(Protocol):
    """A language model behind the cache, the retry policy, the rate limits and the cost cap.

    Making one is quick and needs neither a key nor the weights: they load at the first request.
    """

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that can change a reply, as JSON values. Never a key."""

    @property
    def concurrency(self) -> int:
        """How many threads should call `complete` at once."""

    def attach(self, folder: Path) -> None:
        """Keep what a restart needs (money spent, batches sent) in this locked run folder."""

    def identify(self, prompts: Iterable[Prompt]) -> None:
        """If only some of these are cached, ask one of the others, to learn who answers now."""

    def complete(self, prompt: Prompt) -> Reply:
        """Answer one prompt, from any thread.

        Raises `Unanswered` if only this prompt failed, `Stopped` if the run should stop and can
        resume, and `NextstateError` if the key, the model or a setting is wrong.
        """

    def complete_all(
        self, prompts: Iterable[tuple[K, Prompt]]
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        """Answer a stream of prompts in any order, as `parallel.map_unordered` would."""

    def estimate(self, prompts: Iterable[Prompt]) -> Estimate:
        """Count requests, tokens and cost, without sending anything."""

    def close(self) -> None:
        """Release connections and files."""
