"""Prompts sent through a provider's batch API, and picked up again after a restart."""

import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import IO, NoReturn

from msgspec import structs

from nextstate.models.base import Prompt, Reply
from nextstate.models.ledger import Batch
from nextstate.models.remote.api import BatchStatus, RequestParams
from nextstate.models.remote.backend import RemoteBackend
from nextstate.models.remote.diagnosis import LEAST_SPARE, ErrorDiagnosis
from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.replies import JsonObject
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from nextstate.util.generic import T
from nextstate.util.parallel import pause
from nextstate.util.terminal import tell

Results = Iterator[tuple[str, Reply | Unanswered]]

ROUNDS = 3
"""How many batches a request may fail in before its row is left for the next run."""
FIRST_POLL = 0.2
LONGEST_POLL = 60.0
_NO_API = "has no batch API; run without --batch"
_NO_BATCH = "does not know this run's batch; use the key that sent it, or a new --out to pay again"


class BatchBackend(RemoteBackend):
    """Each batch is written to the ledger before it is sent, so none is ever sent twice."""

    def order(self, digest: str, prompt: Prompt, requester: str | None) -> NoReturn:
        raise NextstateError("--batch needs all prompts in advance, so only a one-step run has it.")

    def complete_many(self, prompts: Iterable[tuple[str, Prompt]]) -> Results:
        shared: dict[str, str] = {}
        self._todo: dict[str, Prompt] = {}
        for digest, prompt in prompts:  # Every prompt is held until answered, so share its parts.
            parts = tuple(shared.setdefault(part, part) for part in prompt.parts)
            self._todo[digest] = structs.replace(prompt, parts=parts)
        self._most_queued = sys.maxsize
        self._diagnoses: dict[str, ErrorDiagnosis] = {}
        self._failures: Counter[str] = Counter()
        self._connect()
        for batch in self._ledger.open_batches():
            self._pick_up(batch)
        wait = FIRST_POLL
        while self._todo:
            self._submit_what_fits()
            for batch, digests in self._ledger.open_batches().items():
                progress = self._call(partial(self._api.batch_progress, batch.id or ""), _NO_BATCH)
                if progress.ended:
                    yield from self._collect(batch, digests, progress)
                    wait = 0.0
            if self._ledger.refusal:
                raise self._ledger.refusal
            pause(wait)
            wait = min(LONGEST_POLL, max(FIRST_POLL, wait * 1.5))

    def _pick_up(self, batch: Batch) -> None:
        name = batch.id or self._call(partial(self._find, batch), _NO_API)
        if name:
            self._ledger.name_batch(batch, name)
            tell(f"Picking up batch {self._api.endpoint.quote(name)} of {batch.size:,} requests.")
        else:
            self._forget(batch)

    async def _find(self, batch: Batch) -> str | None:
        return await self._api.find_batch(batch, self._ledger.batch_names())

    def _forget(self, batch: Batch) -> None:
        """Free the requests of a batch that the provider never got."""
        for digest in self._ledger.open_batches().get(batch, ()):
            self._ledger.release(digest, maybe_billed=False)

    def _submit_what_fits(self) -> None:
        while unsent := [digest for digest in self._todo if digest not in self._ledger.held]:
            if not self._ledger.held:
                params = self._diagnosis_of(unsent[0]).params
                self._tasks.run(self._check_limit(self._todo[unsent[0]], params))
            try:
                with tempfile.TemporaryFile() as lines:
                    if holds := self._fill(lines, unsent):
                        lines.flush()
                        self._submit(lines, holds)
                        continue
            except OSError as error:
                raise Stopped(
                    f"Cannot write a batch to the temporary folder: {error.strerror}. Make room "
                    "there, or set TMPDIR to another folder."
                ) from None
            if self._ledger.held:
                return
            raise self._budget.exhausted(self._worst_of(unsent[0]))

    def _worst_of(self, digest: str) -> float:
        return self._budget.worst_cost(self._todo[digest], self._diagnoses[digest].params)

    def _fill(self, lines: IO[bytes], unsent: list[str]) -> list[tuple[str, float]]:
        """Write as many requests as one batch and the budget take."""
        holds: list[tuple[str, float]] = []
        room = self._budget.room()
        most = self._most_queued if self._budget.allows_parallel else 1
        places = max(0, most - len(self._ledger.held))
        for digest in unsent[: min(places, self._api.batch_requests)]:
            prompt = self._todo[digest]
            diagnosis = self._diagnosis_of(digest)
            if diagnosis.is_outdated():
                diagnosis.restart()
            params = diagnosis.params
            body = self._api.body(prompt, params.limit, params.without)
            line = self._api.batch_line(digest, body)
            dollars = self._worst_of(digest)
            if dollars > room or (holds and lines.tell() + len(line) > self._api.batch_bytes):
                break
            lines.write(line)
            holds.append((digest, dollars))
            room -= dollars
        return holds

    def _submit(self, lines: IO[bytes], holds: list[tuple[str, float]]) -> None:
        self._retrier.check()
        batch = Batch(uuid.uuid4().hex, len(holds), time.time())
        self._ledger.begin_batch(batch, holds)
        unsure = False

        async def create() -> str:
            nonlocal unsure
            if unsure and (name := await self._find(batch)):
                return name
            lines.seek(0)
            unsure = True
            try:
                name = await self._api.create_batch(batch, lines)
            except RequestError as error:
                unsure = not (error.unreachable or 400 <= (error.status or 0) < 500)
                raise
            if not name:
                raise RequestError("the reply names no batch")
            return name

        try:
            name = self._call(create, _NO_API)
        except NextstateError:
            if not unsure:
                self._forget(batch)
            raise
        self._ledger.name_batch(batch, name)
        tell(
            f"Sent batch {self._api.endpoint.quote(name)} of {batch.size:,} requests. It can take "
            "up to 24 hours. You may stop now: the same command picks it up."
        )

    def _collect(self, batch: Batch, digests: set[str], progress: BatchStatus) -> Results:
        """The caller records each reply before the next is read, which also frees its hold."""
        results = self._call(partial(self._results, progress), _NO_BATCH)
        if results and len(digests) == batch.size and digests.isdisjoint(results):
            # Someone else's batch of the same size was taken for ours. Look again.
            self._ledger.begin_batch(Batch(uuid.uuid4().hex, 0, 0, batch.id), [])
            self._pick_up(self._ledger.name_batch(batch, None))
            return
        missing = RequestError("the batch ended without this request")
        arrived = {digest: result for digest, result in results.items() if digest in digests}
        errors: dict[str, RequestError] = {}
        first_stop = None
        for digest, result in (dict.fromkeys(digests, missing) | arrived).items():
            try:
                if reply := self._take(digest, result):
                    self._finish(digest)
                    yield digest, reply
            except RequestError as error:
                errors[digest] = error
            except NextstateError as stop:  # The rest of the batch is billed too, and must count.
                first_stop = first_stop or stop
        if first_stop:
            raise first_stop
        if progress.cancelled and errors:
            raise Stopped(
                f"Batch {self._api.endpoint.quote(batch.id or '')} was cancelled at the provider. "
                "Its finished part is kept, and nothing is sent again unless you resume."
            )
        if "token_limit_exceeded" in progress.failure and batch.size > 1:
            self._most_queued = min(self._most_queued, batch.size // 2)
            tell("That batch was too large for the account's queue, so smaller ones go in turn.")
            return
        if progress.failure:
            cause = self._api.endpoint.quote(progress.failure)
            raise Stopped(f"The provider did not run the batch: {cause}")
        for digest, failure in errors.items():
            if digest in self._todo and (verdict := self._handle_failure(digest, failure)):
                self._finish(digest)
                yield digest, verdict

    async def _results(self, progress: BatchStatus) -> dict[str, JsonObject | RequestError]:
        return {
            digest: result
            for source in progress.sources
            async for digest, result in self._api.batch_results(source)
        }

    def _diagnosis_of(self, digest: str) -> ErrorDiagnosis:
        if digest not in self._diagnoses:
            prompt = self._todo.get(digest) or Prompt(())
            self._diagnoses[digest] = self._new_diagnosis(digest, prompt)
        return self._diagnoses[digest]

    def _finish(self, digest: str) -> None:
        self._todo.pop(digest, None)
        self._diagnoses.pop(digest, None)

    def _take(self, digest: str, result: JsonObject | RequestError) -> Reply | None:
        """The final reply, or None to ask again with a higher limit."""
        picked_up = digest not in self._diagnoses and not self._options.max_tokens
        diagnosis, prompt = self._diagnosis_of(digest), self._todo.get(digest) or Prompt(())
        params = diagnosis.params
        if not picked_up:
            reply = self._sender.receive(digest, prompt, params, result)
            return self._final_reply(digest, diagnosis, reply)
        # The limit that it was sent with is forgotten. If it was cut off, its length tells.
        highest = RequestParams(self._api.highest_limit(prompt), params.without)
        reply = self._sender.receive(digest, prompt, highest, result)
        used = reply.usage.output_tokens
        if used and (reply.ending == "cut_off" or (used >= LEAST_SPARE and params != highest)):
            diagnosis.params = RequestParams(used, params.without)
        return self._final_reply(digest, diagnosis, reply)

    def _handle_failure(self, digest: str, error: RequestError) -> Reply | Unanswered | None:
        """What becomes of a request that failed. None sends it again in the next batch."""
        diagnosis = self._diagnoses[digest]
        if error.kind in ("rejected", "too_long"):
            if diagnosis.is_outdated():
                return None
            try:
                return self._tasks.run(diagnosis.after_rejection(error))
            except RequestError as unsettled:
                error = unsettled
        if fatal := self._retrier.fatal(error):
            raise fatal
        self._failures[digest] += 1
        if error.kind == "transient" and self._failures[digest] < ROUNDS:
            return None
        return self._retrier.unanswered(error)

    def _call(self, call: Callable[[], Awaitable[T]], if_missing: str) -> T:
        """Call the batch API, with retries. `if_missing` says what a 404 means."""

        async def attempt() -> T:
            try:
                return await call()
            except RequestError as error:
                if error.kind != "missing":
                    raise
                shown, said = self._api.endpoint.shown, self._api.endpoint.quote(str(error))
                raise NextstateError(f"{shown} {if_missing} ({said}).") from None

        try:
            return self._tasks.run(self._retrier.run("batch", attempt, lambda: False))
        except Unanswered as error:
            raise Stopped(str(error)) from None
