"""A model behind an HTTP API, asked one prompt at a time."""

import asyncio
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import partial
from itertools import accumulate

from nextstate.models.base import Prompt, Reply
from nextstate.models.estimate import rough_tokens
from nextstate.models.remote.api import Api, RequestParams
from nextstate.models.remote.budget import LIMIT_CHECK
from nextstate.models.remote.diagnosis import (
    ErrorDiagnosis,
    ServerCapabilities,
    check_settings_held,
)
from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.loop import Tasks, wait_until, wake
from nextstate.models.remote.sender import RequestSender
from nextstate.models.remote.throttling import PrefixWarmer
from nextstate.models.store import ReplyStore
from nextstate.util.errors import NextstateError, Unanswered

_UNSTREAMED_SUCCESSES = 3
"""Streaming is turned off after so many rows have passed only without it, and none with it."""
_CHECK_PROMPT = Prompt(
    ("List the ten smallest prime numbers above 100, each in words.",), answer_chars=0
)
"""Its answer is longer than any of the check's limits, but cheap where the limit is ignored."""
_CHECK_LIMITS = 1, 2, 16
"""The first usually settles it. Some servers reject a limit below 16, or raise it to that."""


class RemoteBackend:
    """Repeats and changes a prompt's request until it has a final reply."""

    def __init__(self, api: Api, store: ReplyStore) -> None:
        if not api.options.batch and store.ledger.open_batches():
            raise NextstateError(
                "This run has a batch that is sent but not yet collected. Add --batch to pick it "
                "up; without that, its rows would be paid for twice."
            )
        self._api, self._options = api, api.options
        self._store, self._ledger, self._notes = store, store.ledger, store.notes
        self._tasks = Tasks()
        self._in_flight: set[str] = set()
        self._replies = self._check_due = self._unstreamed_successes = 0
        self._checking = asyncio.Lock()
        self._server = ServerCapabilities(api, store)
        self._sender = sender = RequestSender(api, store)
        self._retrier, self._limiter, self._budget = sender.retrier, sender.limiter, sender.budget
        self._prefixes = PrefixWarmer(sender.retrier.check)

    def order(self, digest: str, prompt: Prompt, requester: str | None) -> Future[Reply]:
        """Start to buy a reply. It is stored before anyone sees it."""
        return self._tasks.start(self._buy(digest, prompt, requester))

    def close(self) -> None:
        self._tasks.close(self._api.close)

    async def _buy(self, digest: str, prompt: Prompt, requester: str | None) -> Reply:
        """Wait until there is room, and nobody else is asking the same."""
        asked, most = self._in_flight, self._api.concurrency
        await wait_until(lambda: digest not in asked and len(asked) < most, self._retrier.check)
        if reply := self._ledger.claim(digest, requester or ""):  # Another caller was first.
            return reply
        self._store.check()
        asked.add(digest)
        try:
            return self._store.keep(digest, await self._complete(digest, prompt), requester)
        finally:
            asked.remove(digest)
            wake()

    async def _complete(self, digest: str, prompt: Prompt) -> Reply:
        self._connect()
        errors: list[RequestError] = []
        diagnosis = self._new_diagnosis(digest, prompt)
        attempt = partial(self._attempt, digest, prompt, diagnosis, errors)
        try:
            return await self._retrier.run(
                digest, attempt, partial(self._ledger.failed_before, digest)
            )
        except NextstateError as stop:
            if errors:
                self._ledger.mark_failed(digest)
            if not isinstance(stop, Unanswered):
                self._retrier.halt(stop)
            raise

    def _connect(self) -> None:
        """Load the SDK and the price, which a wholly cached run never needs."""
        self._api.connect()
        if (price := self._api.pricing.asked) and price.caveat:
            self._notes.warn("price", price.caveat)

    async def _attempt(
        self, digest: str, prompt: Prompt, diagnosis: ErrorDiagnosis, errors: list[RequestError]
    ) -> Reply:
        """One try of the retrier. `errors` are those of this prompt's earlier tries."""
        diagnosis.restart()
        accepted = self._server.accepted
        broke_off = bool(errors) and errors[-1].partial and not errors[-1].slow
        # Streaming may be the cause of the errors, or may hide it.
        unstreamed = broke_off or (len(errors) % 3 == 2 and "stream" not in accepted)
        if unstreamed:
            diagnosis.params = diagnosis.params.omitting("stream")
        await self._check_limit(prompt, diagnosis.params)
        try:
            async with self._prefixes.turn(self._prefixes_to_warm(prompt)):
                reply = await self._ask_until_final(digest, prompt, diagnosis)
        except RequestError as error:
            errors.append(error)
            raise
        if unstreamed and "stream" not in accepted and not prompt.chat:
            last = errors[-1]
            if not (last.throttled or last.says_down or "stream" in self._api.user_params):
                self._unstreamed_successes += 1
                if self._unstreamed_successes >= _UNSTREAMED_SUCCESSES:
                    self._server.reject("stream", last)
        return reply

    async def _check_limit(self, prompt: Prompt, params: RequestParams) -> None:
        """Test the token limit before a request that fits the cap, if others may run beside it."""
        budget = self._budget
        wanted = budget.needs_check and (self._api.concurrency > 1 or self._options.batch)
        if not wanted or budget.worst_cost(prompt, params) > budget.room():
            return
        replies = self._replies
        async with self._checking:
            # A check that fails is repeated each time the replies double.
            if budget.needs_check and replies >= self._check_due:
                self._check_due = 2 * replies + 1
                await self._send_checks()

    async def _send_checks(self) -> None:
        """The first is sent as any request is. Later ones lack defaults that may be rejected."""
        for limit in _CHECK_LIMITS:
            params = RequestParams(limit, frozenset(self._notes.record.rejected))
            if limit > 1:
                defaults = set(self._api.defaults(_CHECK_PROMPT, ()))
                params = params.omitting(*defaults - self._server.accepted)
            try:
                reply = await self._sender.send(LIMIT_CHECK, _CHECK_PROMPT, params, probing=True)
            except RequestError as error:  # The run's own requests find out what is wrong.
                if error.slow or error.throttled or error.says_down or error.maybe_billed:
                    return
                continue
            self._ledger.charge(LIMIT_CHECK, reply.usage)
            kept = _keeps_to(limit, reply)
            if kept is None:
                continue
            if kept:  # Stored with the run, so that no restart pays for another check.
                self._notes.update(limit_check=reply.usage)
            else:
                self._budget.note_overrun()
            return

    def _new_diagnosis(self, digest: str, prompt: Prompt) -> ErrorDiagnosis:
        return ErrorDiagnosis(prompt, self._server, partial(self._probe, digest))

    async def _ask_until_final(
        self, digest: str, prompt: Prompt, diagnosis: ErrorDiagnosis
    ) -> Reply:
        """Send requests until there is a final reply, or an error that the retrier must handle."""
        async with AsyncExitStack() as exclusive:
            crowded = None
            while True:
                params = diagnosis.params
                try:
                    reply = await self._sender.send(digest, prompt, params)
                except RequestError as error:
                    if error.kind not in ("rejected", "too_long"):
                        raise
                    if not self._limiter.is_mine() and diagnosis.needs_exclusive_access(error):
                        crowded = params if error.may_be_length else None
                        await exclusive.enter_async_context(self._limiter.alone())
                    if diagnosis.is_outdated():
                        await exclusive.aclose()
                        diagnosis.restart()
                    elif final := await diagnosis.after_rejection(error):
                        return final
                    continue
                if params == crowded:
                    self._limiter.shrink()
                if final := self._final_reply(digest, diagnosis, reply):
                    return final

    def _final_reply(self, digest: str, diagnosis: ErrorDiagnosis, reply: Reply) -> Reply | None:
        """The final reply, which the caller records. Any other is charged here."""
        final = None
        self._replies += 1
        try:
            check_settings_held(self._api, diagnosis.params.limit, reply)
            final = diagnosis.after_reply(reply)
        finally:
            if final is None:
                self._ledger.charge(digest, reply.usage)
        return final

    async def _probe(self, digest: str, prompt: Prompt, params: RequestParams) -> bool:
        try:
            reply = await self._sender.send(digest, prompt, params, probing=True)
        except RequestError as error:
            if error.kind in ("rejected", "too_long"):
                return False
            raise
        self._ledger.charge(digest, reply.usage)
        return True

    def _prefixes_to_warm(self, prompt: Prompt) -> list[int]:
        """Waiting costs time, so it is done only where a cached prefix is known to be cheaper."""
        price = self._api.pricing.asked
        if self._api.provider == "anthropic" or (price and price.written != price.input):
            depth = len(prompt.parts) - 1
        else:  # These servers cache by themselves, and only the long first part is worth a wait.
            depth = int(self._api.cheaper_from() is not None)
        sizes = accumulate(map(len, prompt.parts[:-1][:depth]))
        return [
            hash(prompt.parts[:end])
            for end, size in enumerate(sizes, 1)
            if rough_tokens(size) >= 1024
        ]


def _keeps_to(limit: int, reply: Reply) -> bool | None:
    """Whether a reply shows that the server keeps to the limit. None if it leaves that open."""
    used = reply.usage.output_tokens
    if reply.ending == "cut_off":
        # Some servers count a closing token. Any other excess may be reasoning outside the limit.
        return used <= limit + 1 or used - _CHECK_LIMITS[-1] in (0, 1)
    # Some servers call every ending a stop, but one token can also be a whole answer.
    return None if used <= limit == 1 else used == limit
