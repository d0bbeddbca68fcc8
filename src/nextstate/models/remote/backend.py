"""A model behind an HTTP API, asked one prompt at a time."""

import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

from msgspec import structs

from nextstate.models.base import Author, Prompt, Reply, Usage
from nextstate.models.budget import LIMIT_CHECK, Budget
from nextstate.models.estimate import rough_tokens
from nextstate.models.ledger import Ledger
from nextstate.models.notes import CUT_PROMPT, Notes
from nextstate.models.prices import Price, Tariff
from nextstate.models.remote import limit_check
from nextstate.models.remote.api import Api
from nextstate.models.remote.faults import Fault
from nextstate.models.remote.inquiry import (
    Experience,
    Inquiry,
    Terms,
    Withheld,
    check_settings_held,
)
from nextstate.models.remote.limits import Pace, Prefixes, Window
from nextstate.models.remote.replies import (
    Json,
    UnknownFinish,
    WireReply,
    mended,
    parsed,
    read_bill,
    read_reply,
)
from nextstate.models.remote.retry import Retrier
from nextstate.models.remote.screening import NoticeFilter
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from nextstate.util.files import to_json
from nextstate.util.terminal import tell

DEFAULT_CONCURRENCY = 16
_RESCUES = 3
"""So many rows that passed only unstreamed, with no good stream, end streaming."""

_NO_THOUGHT = (
    "Requests use JSON mode, and a reply came without reasoning. If this model should think first, "
    "turn the mode off with --param response_format=null: on some servers it prevents thinking."
)


class RemoteBackend:
    """Holds the money for each request, and counts whatever the server says it used."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._options = options = api.options
        self._tariff = Tariff(api.provider, api.model, api.endpoint.url, options)
        self.concurrency = options.concurrency or DEFAULT_CONCURRENCY
        self._lock = threading.RLock()
        self._budget: Budget | None = None
        self._request_pace = Pace(options.requests_per_minute)
        self._token_pace = Pace(options.tokens_per_minute)
        self._told_of_json_mode, self._rescued = False, 0
        self._odd_finishes: set[tuple[str, int]] = set()
        self._normal_finishes: set[str] = set()
        if options.max_cost is not None and self.price() is None:
            raise NextstateError(
                f"--max-cost needs a price, and the price of {api.model} at {api.endpoint.shown} "
                f"{'with these parameters ' if options.params else ''}is unknown. Give --price "
                "IN,OUT in dollars a million tokens."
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

    def price(self) -> Price | None:
        return self._tariff.asked

    def shortest_cached_prefix(self) -> int | None:
        # A batch's requests run at any time and place, and an unknown server may not cache at all.
        price = self.price()
        if self._options.batch or not price or price.caveat or price.cached == price.input:
            return None
        return self._api.shortest_cached_prefix()

    def is_snapshot(self, model: str) -> bool:
        return self._api.endpoint.is_makers and self._api.is_snapshot(model)

    def lost_settings(self, rejected: dict[str, str]) -> list[str]:
        api = self._api
        lost = [
            name for name, value in api.chosen.items() if name in rejected and value is not None
        ]
        if "effort" in rejected and "output_config" in api.chosen:
            lost.append("effort")
        if self._options.max_tokens and not api.takes_limit(rejected):
            lost.append("--max-tokens")
        return lost

    def attach(self, ledger: Ledger, notes: Notes) -> None:
        if not self._options.batch and ledger.open_batches():
            raise NextstateError(
                "This run has a batch that is sent but not yet collected. Add --batch to pick it "
                "up; without that, its rows would be paid for twice."
            )
        self._ledger = ledger
        self._notes = notes
        self._budget = None
        self._replies = 0
        self._notices = NoticeFilter(ledger)
        self._experience = Experience(self._api, notes, lambda: ledger.longest)
        self._retrier = Retrier(self._api.endpoint, self._api.model)
        self._window = Window(self.concurrency, self._retrier.check)
        self._prefixes = Prefixes(self._retrier.check)

    def complete(self, prompt: Prompt) -> Reply:
        return self.complete_as(uuid.uuid4().hex, prompt)

    def complete_as(self, digest: str, prompt: Prompt) -> Reply:
        self._start()
        inquiry, accepted = self._inquiry(digest, prompt), self._experience.accepted
        faults: list[Fault] = []

        def attempt() -> Reply:
            inquiry.restart()
            broke = bool(faults) and faults[-1].partial and not faults[-1].slow
            if unstreamed := broke or (len(faults) % 3 == 2 and "stream" not in accepted):
                inquiry.terms = inquiry.terms.lacking("stream")  # It may be the fault, or hide it.
            self._check_limit(prompt, inquiry.terms)
            try:
                with self._prefixes.turn(self._prefixes_to_warm(prompt)):
                    reply = self._settle(digest, prompt, inquiry)
            except Fault as fault:
                faults.append(fault)
                raise
            if unstreamed and not (faults[-1].throttled or faults[-1].says_down):
                self._rescued += "stream" not in (*accepted, *self._api.chosen)
                if self._rescued >= _RESCUES and "stream" not in accepted:
                    self._experience.reject("stream", faults[-1])
            return reply

        try:
            return self._retrier.run(digest, attempt, partial(self._ledger.failed_before, digest))
        except NextstateError as error:
            if faults:
                self._ledger.mark_failed(digest)
            if not isinstance(error, Unanswered):
                self._retrier.halt(error)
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
                self._budget = Budget(
                    self._ledger,
                    self._notes,
                    self._options,
                    price,
                    limit_is_certain=self._api.endpoint.is_makers,
                    has_reasoning_budget=bool(self._api.budgets),
                )
                self._limit_check = limit_check.LimitCheck(
                    self._budget, self._ledger, self._send_check
                )
            return self._budget

    def _check_limit(self, prompt: Prompt, terms: Terms) -> None:
        """Buy the check before a request that fits the cap, if others could go beside it."""
        budget = self._start()
        wanted = budget.needs_check and (self.concurrency > 1 or self._options.batch)
        if wanted and self._worst_cost(prompt, terms) <= budget.room():
            self._limit_check.run(self._replies)

    def _send_check(self, limit: int) -> Reply:
        """The first is sent as any request is. Later ones lack defaults that may be rejected."""
        prompt, terms = limit_check.PROMPT, Terms(limit, frozenset(self._notes.rejected))
        if limit > 1:
            terms = terms.lacking(*set(self._api.defaults(prompt, ())) - self._experience.accepted)
        return self._request(LIMIT_CHECK, prompt, terms, probing=True)

    def _inquiry(self, digest: str, prompt: Prompt) -> Inquiry:
        return Inquiry(prompt, self._experience, partial(self._probe, digest))

    def _settle(self, digest: str, prompt: Prompt, inquiry: Inquiry) -> Reply:
        """Send requests until the inquiry has a final reply, or a fault is left to the retrier."""
        with ExitStack() as quiet:
            crowded = None
            while True:
                terms = inquiry.terms
                try:
                    reply = self._request(digest, prompt, terms)
                except Fault as fault:
                    if fault.kind not in ("rejected", "too_long"):
                        raise
                    if not self._window.is_mine() and inquiry.needs_quiet(fault):
                        crowded = terms if fault.may_be_length else None
                        quiet.enter_context(self._window.alone())
                    if inquiry.is_outdated():
                        quiet.close()
                        inquiry.restart()
                    elif final := inquiry.after_rejection(fault):
                        return final
                    continue
                if terms == crowded:
                    self._window.shrink()
                if final := self._conclude(digest, inquiry, reply):
                    return final

    def _conclude(self, digest: str, inquiry: Inquiry, reply: Reply) -> Reply | None:
        """The final reply, which the caller records. Any other is charged here."""
        final = None
        self._replies += 1
        try:
            check_settings_held(self._api, inquiry.terms.limit, reply)
            final = inquiry.after_reply(reply)
        finally:
            if final is None:
                self._ledger.charge(digest, reply.usage)
        return final

    def _probe(self, digest: str, prompt: Prompt, terms: Terms) -> bool:
        try:
            self._ledger.charge(digest, self._request(digest, prompt, terms, probing=True).usage)
        except Fault as fault:
            if fault.kind in ("rejected", "too_long"):
                return False
            raise
        return True

    def _request(self, digest: str, prompt: Prompt, terms: Terms, probing: bool = False) -> Reply:
        booked = rough_tokens(sum(map(len, prompt.parts)) + prompt.answer_chars)
        body = self._api.body(prompt, terms.limit, terms.without)
        if digest == LIMIT_CHECK:  # Its limit is below any budget for reasoning.
            body = {name: value for name, value in body.items() if name not in self._api.budgets}
        with self._window.slot():
            self._retrier.sleep(self._token_pace.book(booked))
            self._retrier.sleep(self._request_pace.book(1))
            worst = partial(self._worst_cost, prompt, terms, probing)
            try:
                self._start().reserve(digest, worst, self._retrier.check)
            except Stopped as error:
                self._retrier.halt(error)
            if not probing:
                self._retrier.sending(digest)
            try:
                reply = self._read(digest, prompt, terms, partial(self._api.send, body))
            except Fault as fault:
                self._token_pace.correct(0 if fault.maybe_billed else -booked)
                raise
        if used := reply.usage.input_tokens + reply.usage.output_tokens:
            self._token_pace.correct(used - booked)
        return reply

    def _read(self, digest: str, prompt: Prompt, terms: Terms, get: Callable[[], Any]) -> Reply:
        """A request's reply. If it fails, its hold ends here, and what it used is charged."""
        try:
            if isinstance(document := get(), Fault):  # A batch's results hold them as values.
                raise document
            answer = self._answer(document)
            if self._notices.rejects(digest, prompt, answer):
                raise _notice_fault(answer, document)
        except Fault as fault:
            usage = self._usage(digest, prompt, terms, fault.document)
            fault.maybe_billed |= usage is not None
            if fault.kind == "final":
                usage = usage or Usage(cost=None if fault.maybe_billed else 0.0)
                text = self._api.endpoint.hide(mended(fault.written or ""))
                return Withheld(text, fault.ending or "complete", usage)
            if usage:
                self._ledger.charge(digest, usage, partial=fault.partial)
            self._ledger.release(digest, maybe_billed=fault.maybe_billed)
            raise
        except BaseException:
            self._ledger.release(digest, maybe_billed=True)
            raise
        usage = self._usage(digest, prompt, terms, document)
        if usage is None:
            written = len(answer.text) + len(answer.reasoning)
            self._start().observe_uncounted(digest, prompt, terms.limit, written)
        self._remark(prompt, terms, answer, document)
        hide = self._api.endpoint.hide
        # A hosted model runs on many configurations at once, each with its own fingerprint.
        fingerprint = "" if answer.fingerprint and self._is_hosted else answer.fingerprint
        source = Author(hide(answer.model), hide(fingerprint))
        reply = Reply(hide(answer.text), answer.ending, usage or Usage(cost=None))
        return structs.replace(reply, reasoning=hide(answer.reasoning), source=source)

    def _answer(self, document: Json) -> WireReply:
        """An unknown reason to finish is a normal one once the same whole JSON has come twice."""
        try:
            return read_reply(document)
        except UnknownFinish as odd:
            if not isinstance(parsed(odd.text), dict):
                raise
            if odd.finish not in self._normal_finishes:
                if (seen := (odd.finish, hash(odd.text))) not in self._odd_finishes:
                    self._odd_finishes.add(seen)
                    raise
                self._normal_finishes.add(odd.finish)
            return read_reply(document, [odd.finish])

    def _usage(self, digest: str, prompt: Prompt, terms: Terms, document: Any) -> Usage | None:
        if not (bill := read_bill(document)):
            return None
        usage = self._tariff.priced(bill.usage, bill.written_tokens, bill.tier)
        self._start().observe(digest, sum(map(len, prompt.parts)), terms.limit, usage, bill.apart)
        return usage

    def _remark(self, prompt: Prompt, terms: Terms, answer: WireReply, document: Json) -> None:
        """Note what a reply shows about the server."""
        notes, usage = self._notes, answer.usage
        ours = self._api.defaults(prompt, terms.without)
        thought = answer.reasoning or (usage and usage.reasoning_tokens)
        if "response_format" in ours and not (thought or self._api.is_makers_model):
            with self._lock:
                if not self._told_of_json_mode:
                    tell(_NO_THOUGHT)
                self._told_of_json_mode = True
        expected = rough_tokens(sum(map(len, prompt.parts)))
        if usage is None:
            if not document.get("streamed"):
                notes.warn("usage", "the server counts no tokens, so the cost is unknown.")
            elif "stream" in ours and self.price() and answer.ending == "complete":
                notes.reject("stream", "(its streams count no tokens)")
        elif _looks_cut(usage.input_tokens, expected):
            notes.warn(
                CUT_PROMPT,
                f"the server counted {usage.input_tokens:,} tokens in a prompt of about "
                f"{expected:,}, so it may have cut the prompt to its context. If so, raise that "
                "(Ollama: OLLAMA_CONTEXT_LENGTH), then give another --out.",
            )

    @cached_property
    def _is_hosted(self) -> bool:
        return self._api.endpoint.is_makers or self._tariff.knows_seller

    def _worst_cost(self, prompt: Prompt, terms: Terms, probing: bool = False) -> float:
        options = self._options
        if not (probing or self._api.takes_limit(terms.without)):
            for flag, value in (("cost", options.max_cost), ("tokens", options.max_tokens)):
                if value is not None:
                    raise NextstateError(f"--max-{flag} cannot hold: the server takes no limit.")
        return self._start().worst_cost(prompt, terms.limit, len(to_json(options.params)))

    def _prefixes_to_warm(self, prompt: Prompt) -> list[int]:
        """Waiting costs time, so it is done only where a cached prefix is known to be cheaper."""
        price = self.price()
        if self._api.provider == "anthropic" or (price and price.written != price.input):
            depth = len(prompt.parts) - 1
        else:  # These servers cache by themselves, and only the long first part is worth a wait.
            depth = int(self.shortest_cached_prefix() is not None)
        sizes = accumulate(map(len, prompt.parts[:-1][:depth]))
        return [
            hash(prompt.parts[:end])
            for end, size in enumerate(sizes, 1)
            if rough_tokens(size) >= 1024
        ]


def _notice_fault(answer: WireReply, document: Json) -> Fault:
    """A stream without counts is `partial`, so that the next try goes unstreamed and gets them."""
    text = answer.text.strip()
    return Fault(
        f"no model wrote the reply: {text}" if text else "the reply is empty",
        maybe_billed=not document.get("usage"),
        partial=answer.usage is None and bool(document.get("streamed")),
        document=document,
    )


def _looks_cut(counted: int, expected: int) -> bool:
    """Far too few tokens, or somewhat too few and just a context's size."""
    at_a_context = any(abs(counted - 2**power) <= 4 for power in range(11, 16))
    return expected > 500 and 0 < counted < expected * (0.85 if at_a_context else 0.6)
