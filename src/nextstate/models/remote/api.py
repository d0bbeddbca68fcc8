"""What the providers' APIs have in common. Each provider's file fills in the rest."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Container
from importlib import import_module
from typing import IO, TYPE_CHECKING, ClassVar

from msgspec import Struct

from nextstate.models.base import Prompt
from nextstate.models.estimate import rough_tokens
from nextstate.models.ledger import Batch
from nextstate.models.options import ModelOptions
from nextstate.models.prices import Pricing
from nextstate.models.remote.endpoint import Endpoint
from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.replies import JsonObject, parse_object
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json
from nextstate.util.parallel import rare_collection

if TYPE_CHECKING:
    from nextstate.models.remote.transport import Transport

DEFAULT_CONCURRENCY = 16
REASONING_ROOM = 16_000
"""Tokens that our highest limit leaves for reasoning; twice this at a higher effort."""

_OUR_PARAMETERS = {
    "model": "name the model after the colon",
    "messages": "use --template",
    "n": "only one answer a prompt is read",
    "best_of": "only one answer a prompt is paid for",
    "max_tokens": "use --max-tokens",
    "max_completion_tokens": "use --max-tokens",
    "temperature": "use --temperature",
    "reasoning_effort": "use --reasoning-effort",
}


class RequestParams(Struct, frozen=True):
    """What we choose about a request: its token limit, and which of our defaults it omits."""

    limit: int
    without: frozenset[str]

    def omitting(self, *names: str) -> "RequestParams":
        return RequestParams(self.limit, self.without.union(names))


class BatchStatus(Struct, frozen=True):
    """Where a batch stands. `sources` names the results of one that has ended."""

    ended: bool
    sources: tuple[str, ...] = ()
    failure: str = ""
    cancelled: bool = False


class Api(ABC):
    """One provider's wire format, on its SDK. Failed attempts raise `RequestError`.

    A request holds the user's settings, which never give way, and our defaults. `without` names
    the defaults to leave out.
    """

    provider: ClassVar[str]
    sdk_client: ClassVar[str]
    route: ClassVar[str]
    batch_requests: ClassVar[int]
    batch_bytes: ClassVar[int]
    is_official_model = True
    temperature: float | None = None
    """The temperature to ask for, if any."""

    def __init__(self, model: str, options: ModelOptions) -> None:
        self.model = model
        self.options = options
        self.endpoint = Endpoint(self.provider, options.base_url)
        self.pricing = Pricing(self.provider, model, self.endpoint.url, options)
        self.concurrency = options.concurrency or DEFAULT_CONCURRENCY
        if options.temperature is not None:
            self.temperature = float(options.temperature)
        self.budgets = _reasoning_budgets(options.params)
        self.thinking_budget = max(self.budgets.values(), default=0)
        """Tokens that the user has set aside for reasoning. Every limit must be above them."""
        effort = options.reasoning_effort
        self.asks_reasoning = effort not in (None, "none") or self.thinking_budget > 0
        self._transport: Transport | None = None
        for name in options.params:
            if name in _OUR_PARAMETERS:
                raise NextstateError(f"--param cannot set {name}: {_OUR_PARAMETERS[name]}.")
        stated = to_json(options.params).decode()
        if self.endpoint.hide(stated) != stated or "api_key" in options.params:
            raise NextstateError(
                f"--param is stored with the run. Keep the key in {self.endpoint.key_variable}."
            )
        if options.max_cost is not None and self.pricing.asked is None:
            raise NextstateError(
                f"--max-cost needs a price, and the price of {model} at {self.endpoint.shown} "
                f"{'with these parameters ' if options.params else ''}is unknown. Give --price "
                "IN,OUT in dollars a million tokens."
            )

    @property
    def identity(self) -> dict[str, object]:
        """Everything that can change a reply, as JSON values."""
        return {
            "provider": self.provider,
            "model": self.model,
            "endpoint": self.endpoint.identity,
            "temperature": self.temperature,
            "max_tokens": self.options.max_tokens,
            "reasoning_effort": self.options.reasoning_effort,
            "params": self.options.params,
        }

    @property
    @abstractmethod
    def user_params(self) -> JsonObject:
        """The parameters that the user set. One that is None takes away a default of ours."""

    @property
    def settings(self) -> list[str]:
        """The names of those that are sent."""
        return [name for name, value in self.user_params.items() if value is not None]

    @abstractmethod
    def defaults(self, prompt: Prompt, without: Container[str]) -> list[str]:
        """The names of our defaults in a request. Those that cannot change an answer are first."""

    @abstractmethod
    def is_snapshot(self, model: str) -> bool:
        """Whether the provider keeps the weights fixed under this name, as a reply gives it."""

    @abstractmethod
    def body(self, prompt: Prompt, limit: int | None, without: Container[str]) -> JsonObject:
        """The whole request."""

    def shortest_cached_prefix(self) -> int:
        """The tokens from which the provider caches a prefix."""
        return 1024

    def cheaper_from(self) -> int | None:
        """The tokens from which a shared prefix is known to be cheaper here, if it ever is."""
        # A batch's requests run at any time and place, and an unknown server may not cache at all.
        price = self.pricing.asked
        if self.options.batch or not price or price.caveat or price.cached == price.input:
            return None
        return self.shortest_cached_prefix()

    def count_tokens(self, text: str) -> int:
        return rough_tokens(len(text))

    def lost_settings(self, rejected: Container[str]) -> list[str]:
        """The user's settings that replies lack, if they were made without these parameters."""
        lost = [name for name in self.settings if name in rejected]
        if "effort" in rejected and "output_config" in self.user_params:
            lost.append("effort")
        if self.options.max_tokens and not self.takes_limit(rejected):
            lost.append("--max-tokens")
        return lost

    def limit_names(self, without: Container[str]) -> list[str]:
        """The names to try in turn for the token limit, where servers differ on it."""
        return []

    def takes_limit(self, without: Container[str]) -> bool:
        return bool(self.limit_names(without)) or not self.limit_names(())

    def highest_limit(self, prompt: Prompt) -> int:
        """Tokens for the longest right answer, indented and with words around it, and reasoning."""
        return prompt.max_answer_chars // 2 + 500 + max(self._room(), self.thinking_budget)

    async def send(self, body: JsonObject) -> JsonObject:
        """Make one attempt, and give the reply's document."""
        return await self.connect().ask(self.endpoint.url + self.route, body)

    @abstractmethod
    def batch_line(self, digest: str, body: JsonObject) -> bytes:
        """One request of a batch."""

    @abstractmethod
    async def create_batch(self, batch: Batch, lines: IO[bytes]) -> str:
        """Submit a file of `batch_line`s, and give the provider's id."""

    @abstractmethod
    async def find_batch(self, batch: Batch, taken: Container[str]) -> str | None:
        """The id of a batch that may have been accepted though no reply said so."""

    @abstractmethod
    async def batch_progress(self, name: str) -> BatchStatus:
        """Fetch the status of a batch."""

    @abstractmethod
    def batch_results(self, source: str) -> AsyncIterator[tuple[str, JsonObject | RequestError]]:
        """Each request's reply or error, by digest."""

    def connect(self) -> "Transport":
        """A missing key is refused here."""
        if self._transport is None:
            key, seconds = self.endpoint.key(), self.options.timeout or 600
            with rare_collection():  # An SDK defines thousands of classes.
                from nextstate.models.remote.transport import Transport

                sdk = import_module(self.provider)
            self._transport = Transport(sdk, self.sdk_client, self.endpoint, key, seconds)
        return self._transport

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    def _room(self) -> int:
        low = self.options.reasoning_effort in (None, "none", "minimal", "low")
        return REASONING_ROOM * (1 if low else 2)

    def _remaining_defaults(self, defaults: JsonObject, without: Container[str]) -> JsonObject:
        """The defaults that are neither left out nor replaced by the user. Batches don't stream."""
        unused = set(self.user_params)
        if self.options.batch:
            unused.add("stream")
        return {k: value for k, value in defaults.items() if k not in without and k not in unused}

    def _with_user_params(self, body: JsonObject) -> JsonObject:
        body = body | self.user_params
        return {name: value for name, value in body.items() if value is not None}

    async def _post(self, path: str, content: bytes) -> JsonObject:
        with self.connect().client() as client:
            return parse_object(await client.post(path, content=content, cast_to=bytes))

    async def _get(self, path: str, **query: object) -> JsonObject:
        with self.connect().client() as client:
            content = await client.get(path, cast_to=bytes, options={"params": query})
        return parse_object(content)

    async def _pages(self, path: str, cursor: str) -> AsyncIterator[JsonObject]:
        query: JsonObject = {"limit": 100}
        while True:
            page = await self._get(path, **query)
            items = page.get("data") or []
            for item in items:
                yield item
            if not (items and page.get("has_more")):
                return
            query[cursor] = items[-1]["id"]

    async def _lines(self, path: str) -> list[JsonObject]:
        with self.connect().client() as client:
            content: bytes = await client.get(path, cast_to=bytes)
        return [parse_object(line) for line in content.splitlines() if line.strip()]


def _reasoning_budgets(params: JsonObject) -> dict[str, int]:
    """The user's parameters that set tokens aside for reasoning."""
    budgets = {
        name: value.get("budget_tokens") or value.get("max_tokens")
        for name, value in params.items()
        if isinstance(value, dict)
    }
    return {name: budget for name, budget in budgets.items() if isinstance(budget, int)}
