"""One request: its turn under the rate limits, its money, and the reading of its reply."""

from functools import cached_property, partial

from nextstate.models.base import ModelVersion, Prompt, Reply, Usage
from nextstate.models.estimate import rough_tokens
from nextstate.models.gateway_errors import GatewayErrorFilter
from nextstate.models.remote.api import Api, RequestParams
from nextstate.models.remote.budget import LIMIT_CHECK, Budget
from nextstate.models.remote.diagnosis import WithheldReply
from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.replies import (
    JsonObject,
    UnknownFinishReason,
    fix_surrogates,
    is_json_object,
    read_reply,
    read_usage,
    with_tool_calls,
)
from nextstate.models.remote.retry import Retrier
from nextstate.models.remote.throttling import ConcurrencyLimiter, RateLimiter
from nextstate.models.server_notes import CUT_PROMPT
from nextstate.models.store import ReplyStore
from nextstate.util.errors import Stopped
from nextstate.util.terminal import tell

_NO_REASONING = (
    "Requests use JSON mode, and a reply came without reasoning. If this model should think first, "
    "turn the mode off with --param response_format=null: on some servers it prevents thinking."
)


class RequestSender:
    """Reserves the money for each request of a run, and counts what the server says it used."""

    def __init__(self, api: Api, store: ReplyStore) -> None:
        self._api, self._ledger, self._notes = api, store.ledger, store.notes
        self.retrier = Retrier(api.endpoint, api.model)
        self.limiter = ConcurrencyLimiter(api.concurrency, self.retrier.check)
        self.budget = Budget(api, store)
        self._request_rate = RateLimiter(api.options.requests_per_minute)
        self._token_rate = RateLimiter(api.options.tokens_per_minute)
        self._gateway_filter = GatewayErrorFilter(store.ledger)
        self._told_of_json_mode = False
        self._unknown_finishes: set[tuple[str, int]] = set()
        self._normal_finishes: set[str] = set()

    async def send(
        self, digest: str, prompt: Prompt, params: RequestParams, probing: bool = False
    ) -> Reply:
        """Make one attempt. A `probing` one tests the server, and is not of a row."""
        booked = rough_tokens(prompt.chars + prompt.answer_chars)
        body = self._api.body(prompt, params.limit, params.without)
        if digest == LIMIT_CHECK:  # Its limit is below any budget for reasoning.
            body = {name: value for name, value in body.items() if name not in self._api.budgets}
        async with self.limiter.slot():
            await self.retrier.sleep(self._token_rate.book(booked))
            await self.retrier.sleep(self._request_rate.book(1))
            worst = partial(self.budget.worst_cost, prompt, params, probing)
            try:
                await self.budget.reserve(digest, worst, self.retrier.check)
            except Stopped as stop:
                self.retrier.halt(stop)
            if not probing:
                self.retrier.sending(digest)
            try:
                reply = self.receive(digest, prompt, params, await self._result_of(body))
            except RequestError as error:
                self._token_rate.correct(0 if error.maybe_billed else -booked)
                raise
            except BaseException:
                self._ledger.release(digest, maybe_billed=True)
                raise
        if reply.usage.tokens:
            self._token_rate.correct(reply.usage.tokens - booked)
        return reply

    def receive(
        self,
        digest: str,
        prompt: Prompt,
        params: RequestParams,
        document: JsonObject | RequestError,
    ) -> Reply:
        """The reply in a document. On a failure the hold ends, and what was used is charged."""
        hide = self._api.endpoint.hide
        try:
            if isinstance(document, RequestError):
                raise document
            answer = self._parse(document)
            if prompt.chat:
                answer = with_tool_calls(answer, document)
            if self._gateway_filter.rejects(digest, prompt, answer, bool(document.get("usage"))):
                raise _gateway_error(answer, document)
        except RequestError as error:
            usage = self._usage(digest, prompt, params, error.document)
            error.maybe_billed |= usage is not None
            if error.kind == "final":
                usage = usage or Usage(cost=None if error.maybe_billed else 0.0)
                text = hide(fix_surrogates(error.written or ""))
                return WithheldReply(text, error.ending or "complete", usage)
            if usage:
                self._ledger.charge(digest, usage, partial=error.partial)
            self._ledger.release(digest, maybe_billed=error.maybe_billed)
            raise
        usage = self._usage(digest, prompt, params, document)
        if usage is None:
            written = len(answer.text) + len(answer.reasoning)
            self.budget.observe_uncounted(digest, prompt, params.limit, written)
        self._note_server_behaviour(prompt, params, answer, document)
        # A hosted model runs on many configurations at once, each with its own fingerprint.
        fingerprint = answer.source.fingerprint
        if fingerprint and self._is_hosted:
            fingerprint = ""
        source = ModelVersion(hide(answer.source.model), hide(fingerprint))
        text, reasoning = hide(answer.text), hide(answer.reasoning)
        usage = usage or Usage(cost=None)
        return Reply(text, answer.ending, usage, reasoning=reasoning, source=source)

    async def _result_of(self, body: JsonObject) -> JsonObject | RequestError:
        """A failure is a value here, as it is in a batch's results."""
        try:
            return await self._api.send(body)
        except RequestError as error:
            return error

    def _parse(self, document: JsonObject) -> Reply:
        """An unknown finish reason counts as normal once the same whole JSON has come twice."""
        try:
            return read_reply(document)
        except UnknownFinishReason as unknown:
            if not is_json_object(unknown.text):
                raise
            seen = unknown.finish, hash(unknown.text)
            if unknown.finish not in self._normal_finishes and seen not in self._unknown_finishes:
                self._unknown_finishes.add(seen)
                raise
            self._normal_finishes.add(unknown.finish)
            return read_reply(document, [unknown.finish])

    def _usage(
        self, digest: str, prompt: Prompt, params: RequestParams, document: object
    ) -> Usage | None:
        reported = read_usage(document)
        if reported is None:
            return None
        usage = self._api.pricing.priced(reported.usage, reported.written_tokens, reported.tier)
        self.budget.observe(digest, prompt.chars, params.limit, usage, reported.reasoning_is_extra)
        return usage

    def _note_server_behaviour(
        self, prompt: Prompt, params: RequestParams, answer: Reply, document: JsonObject
    ) -> None:
        usage = answer.usage
        defaults = self._api.defaults(prompt, params.without)
        reasoned = answer.reasoning or usage.reasoning_tokens
        if "response_format" in defaults and not (reasoned or self._api.is_official_model):
            if not self._told_of_json_mode:
                tell(_NO_REASONING)
            self._told_of_json_mode = True
        expected = rough_tokens(prompt.chars)
        if not usage.tokens:
            if not document.get("streamed"):
                self._notes.warn("usage", "the server counts no tokens, so the cost is unknown.")
            elif "stream" in defaults and self._api.pricing.asked and answer.ending == "complete":
                self._notes.reject("stream", "(its streams count no tokens)")
        # Much of a chat's JSON, such as its signatures, never reaches the model.
        elif not prompt.chat and _looks_cut(usage.input_tokens, expected):
            self._notes.warn(
                CUT_PROMPT,
                f"the server counted {usage.input_tokens:,} tokens in a prompt of about "
                f"{expected:,}, so it may have cut the prompt to its context. If so, raise that "
                "(Ollama: OLLAMA_CONTEXT_LENGTH), then give another --out.",
            )

    @cached_property
    def _is_hosted(self) -> bool:
        return self._api.endpoint.is_official or self._api.pricing.is_listed_server


def _gateway_error(answer: Reply, document: JsonObject) -> RequestError:
    """A stream without counts is `partial`, so that the next try goes unstreamed and gets them."""
    text = answer.text.strip()
    return RequestError(
        f"no model wrote the reply: {text}" if text else "the reply is empty",
        maybe_billed=not document.get("usage"),
        partial=not answer.usage.tokens and bool(document.get("streamed")),
        document=document,
    )


def _looks_cut(counted: int, expected: int) -> bool:
    """Whether a prompt had far too few tokens, or somewhat too few and just a context's size."""
    at_a_context = any(abs(counted - 2**power) <= 4 for power in range(11, 16))
    return expected > 500 and 0 < counted < expected * (0.85 if at_a_context else 0.6)
