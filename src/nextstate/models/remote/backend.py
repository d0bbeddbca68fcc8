"""A model behind an HTTP API, asked one prompt at a time."""

import threading
import uuid
from itertools import accumulate
from typing import Any

from msgspec import structs

from nextstate.errors import NextstateError, Stopped
from nextstate.files import to_json
from nextstate.models.base import Prompt, Reply, Usage
from nextstate.models.budget import Budget
from nextstate.models.estimate import SHORTEST_CACHED_PREFIX, rough_tokens
from nextstate.models.ledger import Ledger
from nextstate.models.notes import CUT_PROMPT, Notes
from nextstate.models.prices import Price, listed_price, parse_price
from nextstate.models.remote.api import Answer, Api, Json
from nextstate.models.remote.faults import Fault
from nextstate.models.remote.limits import Pace, Prefixes, Window
from nextstate.models.remote.retry import Retrier

DEFAULT_CONCURRENCY = 16

_TEMPLATE_TOKENS = 256
"""More than any chat template adds to a message."""
_LIMIT_NAMES = {"max_tokens", "max_completion_tokens"}


class RemoteBackend:
    """Holds the money for each attempt, and adapts the request to what the server accepts."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._options = options = api.options
        self._price = None if options.price is None else parse_price(options.price, api.provider)
        self._price_is_settled = self._price is not None
        self._lock = threading.RLock()
        self._budget: Budget | None = None
        self._limit_too_large = float("inf")
        self._request_pace = Pace(options.requests_per_minute)
        self._token_pace = Pace(options.tokens_per_minute)
        if options.max_cost is not None and self.price() is None:
            raise NextstateError(
                f"--max-cost needs a price, and the price of {api.model} at {api.endpoint.shown} "
                "is unknown. Give --price IN,OUT in dollars a million tokens."
            )

    @property
    def identity(self) -> dict[str, Any]:
        api = self._api
        return {
            "provider": api.provider,
            "model": api.model,
            "endpoint": api.endpoint.identity,
            "temperature": api.temperature,
            "max_tokens": self._options.max_tokens,
            "reasoning_effort": self._options.reasoning_effort,
            "params": self._options.params,
        }

    @property
    def concurrency(self) -> int:
        return self._options.concurrency or DEFAULT_CONCURRENCY

    def price(self) -> Price | None:
        with self._lock:
            if not self._price_is_settled:
                api = self._api
                context = {name: str(value) for name, value in self._options.params.items()}
                context |= {"processing": "batch"} if self._options.batch else {}
                self._price = listed_price(api.provider, api.model, api.endpoint.url, context)
                self._price_is_settled = True
            return self._price

    def attach(self, ledger: Ledger, notes: Notes) -> None:
        if not self._options.batch and ledger.open_batches():
            raise NextstateError(
                "This run has a batch that is sent but not yet collected. Add --batch to pick it "
                "up; without that, its rows would be paid for twice."
            )
        self._ledger = ledger
        self._notes = notes
        self._budget = None
        self._retrier = Retrier(self._api.endpoint, self._api.model)
        self._window = Window(self.concurrency, self._retrier.check)
        self._prefixes = Prefixes(self._retrier.check)

    def complete(self, prompt: Prompt) -> Reply:
        return self.complete_as(uuid.uuid4().hex, prompt)

    def complete_as(self, digest: str, prompt: Prompt) -> Reply:
        self._start()
        faulted = False

        def suspect() -> bool:
            nonlocal faulted
            faulted = True
            return self._ledger.failed_before(digest)

        try:
            return self._retrier.run(digest, lambda: self._attempt(digest, prompt), suspect)
        except NextstateError:
            if faulted:
                self._ledger.mark_failed(digest)
            raise

    def count_tokens(self, text: str) -> int:
        return rough_tokens(len(text))

    def close(self) -> None:
        self._api.close()

    def _start(self) -> Budget:
        """What the first request needs, and a wholly cached run does not."""
        with self._lock:
            if self._budget is None:
                self._api.connect()
                price = self.price()
                if price and price.caveat:
                    self._notes.warn("price", price.caveat)
                self._budget = Budget(self._ledger, self._options.max_cost, price)
            return self._budget

    def _attempt(self, digest: str, prompt: Prompt) -> Reply:
        """One try, which may take several requests if the server rejects parts of it."""
        wanted = self._limit(prompt)
        limit = None if wanted >= self._limit_too_large else wanted
        with self._prefixes.turn(self._prefixes_to_warm(prompt)):
            while True:
                rejected = self._notes.rejected
                try:
                    reply = self._request(digest, prompt, self._api.body(prompt, limit, rejected))
                except Fault as fault:
                    if limit and fault.limit_too_large:
                        limit = self._api.lower_limit(fault, limit)
                        if limit != 0:
                            continue
                    elif self._drop_rejected(fault, prompt, rejected):
                        continue
                    if final := final_reply(fault):
                        return final
                    raise
                # A limit or a cap of the user's holds only if every request tries it first.
                if (
                    limit is None
                    and not self._options.max_tokens
                    and self._options.max_cost is None
                ):
                    self._limit_too_large = min(self._limit_too_large, wanted)
                return reply

    def _request(self, digest: str, prompt: Prompt, body: Json) -> Reply:
        booked = rough_tokens(sum(map(len, prompt.parts)) + prompt.answer_chars)
        with self._window.slot():
            self._retrier.sleep(self._token_pace.book(booked))
            self._retrier.sleep(self._request_pace.book(1))
            try:
                self._start().reserve(digest, self._worst_cost(prompt), self._retrier.check)
            except Stopped as error:
                self._retrier.halt(error)
            try:
                self._retrier.sending(digest)
                reply = self._reply(prompt, self._api.read(self._api.send(body)))
            except BaseException as error:
                billed = not isinstance(error, Fault) or error.maybe_billed
                self._ledger.release(digest, maybe_billed=billed)
                raise
        if used := reply.usage.input_tokens + reply.usage.output_tokens:
            self._token_pace.correct(used - booked)
        return reply

    def _limit(self, prompt: Prompt) -> int:
        return self._options.max_tokens or self._api.default_limit(prompt)

    def _worst_cost(self, prompt: Prompt) -> float:
        if self._price is None:
            return 0.0
        if self._options.max_cost is not None and self._notes.rejected.keys() >= _LIMIT_NAMES:
            raise NextstateError("--max-cost cannot hold, as the server takes no token limit.")
        # No tokenizer makes more than one token of a byte.
        size = sum(len(part) if part.isascii() else len(to_json(part)) for part in prompt.parts)
        size += len(to_json(self._options.params)) + _TEMPLATE_TOKENS
        return self._price.most(size, self._limit(prompt))

    def _prefixes_to_warm(self, prompt: Prompt) -> list[int]:
        """Waiting costs time, so it is done only where a cached prefix is known to be cheaper."""
        price = self._price
        if self._api.provider == "anthropic" or (price and price.written != price.input):
            depth = len(prompt.parts) - 1
        else:  # These servers cache by themselves, and only the long first part is worth a wait.
            depth = int(bool(price and price.cached != price.input and not price.caveat))
        sizes = accumulate(map(len, prompt.parts[:-1][:depth]))
        return [
            hash(prompt.parts[:end])
            for end, size in enumerate(sizes, 1)
            if rough_tokens(size) >= SHORTEST_CACHED_PREFIX
        ]

    def _drop_rejected(self, fault: Fault, prompt: Prompt, rejected: dict[str, str]) -> bool:
        """If the fault names a parameter that was sent, leave it out from now on."""
        if fault.kind != "invalid":
            return False
        api, options = self._api, self._options
        name = fault.named([*api.parameters(prompt, rejected), *api.marks(rejected)])
        if name is None:
            return False
        cause = api.endpoint.quote(str(fault))
        option = "reasoning_effort" if name in ("output_config", "effort") else name
        if fault.bad_value and (name in options.params or getattr(options, option, None)):
            self._retrier.halt(NextstateError(f"The value of {name} is not valid: {cause}"))
        self._notes.reject(name, cause)
        return True

    def _reply(self, prompt: Prompt, answer: Answer) -> Reply:
        usage = answer.usage or Usage(cost=None)
        if answer.usage is None:
            self._notes.warn("usage", "the server counts no tokens, so the cost is unknown.")
        else:
            cost = self._price and self._price.cost(usage, answer.written_tokens)
            usage = structs.replace(usage, cost=cost)
        expected = rough_tokens(sum(map(len, prompt.parts)))
        if _looks_cut(usage.input_tokens, expected):
            self._notes.warn(
                CUT_PROMPT,
                f"the server counted {usage.input_tokens:,} tokens in a prompt of about "
                f"{expected:,}, so it may have cut the prompt to its context. If so, raise that "
                "(Ollama: OLLAMA_CONTEXT_LENGTH), then run into a new folder with --no-cache.",
            )
        if answer.ending == "cut_off":
            self._notes.warn(
                "cut off",
                "an answer was cut off at the token limit or the end of the context. Such answers "
                "count as wrong. --max-tokens sets the limit.",
            )
        hide = self._api.endpoint.hide
        return Reply(hide(answer.text), answer.ending, usage, reasoning=hide(answer.reasoning))


def final_reply(fault: Fault) -> Reply | None:
    """The reply for a fault that is the model's last word on this prompt."""
    kind = fault.kind
    if kind == "cut_off":  # The model did work, and the error does not say how much.
        return Reply("", kind, Usage(cost=None))
    return Reply("", kind) if kind == "too_long" or kind == "refused" else None


def _looks_cut(counted: int, expected: int) -> bool:
    """Far too few tokens, or somewhat too few and just a context's size."""
    at_a_context = any(abs(counted - 2**power) <= 4 for power in range(11, 16))
    return expected > 500 and 0 < counted < expected * (0.85 if at_a_context else 0.6)
