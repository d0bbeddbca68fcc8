"""A language model: any back end, behind the shared cache and the run's ledger."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, runtime_checkable

import msgspec
from msgspec import structs

from nextstate.models.base import Estimate, Prompt, Reply, Usage
from nextstate.models.estimate import estimate
from nextstate.models.ledger import answered
from nextstate.models.options import ModelOptions
from nextstate.models.prices import FREE
from nextstate.models.remote.loop import wait_until, wake
from nextstate.models.store import ReplyStore
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop, map_futures, rare_collection
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.models.remote.backend import RemoteBackend

_MOST_BUFFERED = 256
"""How many cached or repeated prompts may pile up while the back end looks for its next one."""
_YOUNG_OBJECTS = 10_000
"""More than the requests in flight hold, so that the collector does not keep searching those."""


class Backend(Protocol):
    """One way to reach a model. Making one loads no weights and opens no connection."""

    @property
    def identity(self) -> dict[str, object]:
        """Everything that can change a reply, as JSON values. It is part of each cache key."""

    @property
    def concurrency(self) -> int:
        """How many prompts it takes at once, from different callers."""

    def count_tokens(self, text: str) -> int:
        """About how many tokens the text has, for estimates."""

    def close(self) -> None:
        """Release what was loaded."""


@runtime_checkable
class BulkBackend(Protocol):
    """A back end that does better when it sees many prompts at once."""

    def complete_many(
        self, prompts: Iterable[tuple[str, Prompt]]
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        """Yield one result for each key, in any order, as soon as it is known.

        The prompts are distinct and uncached, and those with a shared prefix are neighbours. Read
        them only as far ahead as needed. One run may call this many times.
        """


class Model:
    """Sends each distinct prompt once, and stores its reply before anyone else sees it.

    `paid` is the back end again, if it spends money and so needs the ledger.
    """

    def __init__(
        self, backend: Backend, options: ModelOptions, paid: "RemoteBackend | None"
    ) -> None:
        self._backend = backend
        self._paid = paid
        self._options = options
        self.concurrency = backend.concurrency
        self.uncapped = paid is not None and options.max_cost is None
        self._store: ReplyStore | None = None
        self._bulk = backend if isinstance(backend, BulkBackend) else None
        self._opening = threading.Lock()
        self._turns = threading.Semaphore(self.concurrency)
        self._in_flight: set[str] = set()
        self._answered: set[str] = set()

    @property
    def identity(self) -> dict[str, object]:
        return self._backend.identity

    def attach(self, folder: Path | None, name: str = "") -> ReplyStore:
        """Keep what a restart needs (money spent, batches sent) in this locked run folder.

        Of several models in one run, all but one need a `name`. They share the cap: see `spending`.
        """
        if self._store:
            self._store.close()
            self._store = None
        self._store = store = ReplyStore(folder, name, self.identity, self._paid, self._options)
        if self._paid:
            self._paid.attach(store.ledger, store.notes, store.spending)
        return store

    def recall(self, folder: Path) -> None:
        """Leave out of estimates what the run in this folder has paid for. Nothing is written."""
        self._answered = answered(folder)

    def identify(self, prompts: Iterable[Prompt]) -> None:
        """If only some of these are cached, ask one of the others, to learn who answers now."""
        store = self._open_store()
        cached = store.awaits_snapshot()
        if not self._paid or self._options.batch or not (cached or store.may_be_stale()):
            return
        uncached: tuple[str, Prompt] | None = None
        for prompt in prompts:
            check_stop()
            digest = store.digest(prompt)
            if store.has(digest):
                cached = True
            elif uncached is None or store.ledger.failed_before(uncached[0]):
                uncached = digest, prompt
            if cached and uncached and not store.ledger.failed_before(uncached[0]):
                break
        if cached and uncached:
            with suppress(Unanswered):
                self._ask(*uncached, requester=None)

    def complete(self, prompt: Prompt, key: object = None) -> Reply:
        """Ask from any thread. Raises `Unanswered` if only this prompt failed.

        `key` is as in `complete_all`.
        """
        store = self._open_store()
        requester = "" if key is None else _requester_id(key)
        digest = store.digest(prompt)
        return store.find(digest, requester) or self._ask(digest, prompt, requester)

    def complete_all(
        self, prompts: Iterable[tuple[K, Prompt]]
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        """Replies in any order, each with its prompt's key.

        If the process is killed before the caller has stored a reply, the same key gets that
        reply's usage again after the restart.
        """
        # Batches must all be sent before the wait for any of them begins.
        most = math.inf if self._options.batch else _MOST_BUFFERED
        store = self._open_store()
        queue = _PromptQueue(iter(prompts), store, most)
        while not queue.ended:
            fresh = queue.fresh()
            try:
                if first := next(fresh, None):
                    for digest, result in self._ask_all(chain([first], fresh), queue):
                        yield from queue.deliver(digest, result)
                        yield from queue.known()
            except NextstateError:
                yield from queue.known()
                raise
            finally:
                store.update_warnings()
            yield from queue.known()

    def estimate(self, prompts: Iterable[Prompt]) -> Estimate:
        store = self._open_store()
        price = self._paid.price() if self._paid else FREE
        if price and price.caveat:
            tell(f"Warning: {price.caveat}")
        shortest = self._paid.shortest_cached_prefix() if self._paid else None
        limit = self._options.max_tokens
        needed = store.needed(prompts, self._answered)
        return estimate(needed, self._backend.count_tokens, price, limit, shortest)

    def update_warnings(self) -> None:
        """Bring the run's warnings up to date, after calls of `complete`."""
        self._open_store().update_warnings()

    def close(self) -> None:
        self._backend.close()
        if self._store:
            self._store.close()
            self._store = None

    def _open_store(self) -> ReplyStore:
        with self._opening:
            return self._store or self.attach(None)

    def _ask(self, digest: str, prompt: Prompt, requester: str | None) -> Reply:
        if not self._bulk or self._paid:
            return self._order((digest, prompt, requester)).result()
        store = self._open_store()
        with self._turns:
            if reply := store.ledger.claim(digest, requester or ""):  # Another caller was first.
                return reply
            store.check()
            [(_, result)] = self._bulk.complete_many([(digest, prompt)])
            if isinstance(result, Unanswered):
                raise result
            return store.keep(digest, result, requester)

    def _order(self, job: tuple[str, Prompt, str | None]) -> Future[Reply]:
        assert self._paid
        return self._paid.tasks.start(self._buy(self._paid, self._open_store(), *job))

    async def _buy(
        self,
        paid: "RemoteBackend",
        store: ReplyStore,
        digest: str,
        prompt: Prompt,
        requester: str | None,
    ) -> Reply:
        """Wait until the back end has room, and nobody else is asking the same."""
        asked = self._in_flight
        await wait_until(lambda: digest not in asked and len(asked) < self.concurrency, check_stop)
        if reply := store.ledger.claim(digest, requester or ""):  # Another caller was first.
            return reply
        store.check()
        asked.add(digest)
        try:
            return store.keep(digest, await paid.complete(prompt, digest), requester)
        finally:
            asked.remove(digest)
            wake()

    def _ask_all(
        self, prompts: Iterator[tuple[str, Prompt]], queue: "_PromptQueue[K]"
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        if not self._bulk:
            jobs = (
                (digest, (digest, prompt, queue.first_requester(digest)))
                for digest, prompt in prompts
            )
            with rare_collection(_YOUNG_OBJECTS):
                yield from map_futures(self._order, jobs, self.concurrency)
            return
        store = self._open_store()
        for digest, result in self._bulk.complete_many(prompts):
            if isinstance(result, Reply):
                try:
                    result = store.keep(digest, result, queue.first_requester(digest))
                except NextstateError:  # Another model's. A batch raises this once it is all read.
                    continue
            yield digest, result
            store.check()


class _PromptQueue(Generic[K]):
    """Splits a stream into prompts to send, repeats that wait for them, and known replies."""

    def __init__(self, prompts: Iterator[tuple[K, Prompt]], store: ReplyStore, most: float) -> None:
        self._prompts = prompts
        self._store = store
        self._most = most
        self._waiting: dict[str, list[K]] = {}
        self._repeats = 0
        self._known: deque[tuple[K, Reply]] = deque()
        self.ended = False

    def fresh(self) -> Iterator[tuple[str, Prompt]]:
        """The prompts to send. It ends early when too much is buffered; call it again then."""
        for key, prompt in self._prompts:
            check_stop()
            digest = self._store.digest(prompt)
            if digest in self._waiting:
                self._waiting[digest].append(key)
                self._repeats += 1
            elif reply := self._store.find(digest, _requester_id(key)):
                self._known.append((key, reply))
            else:
                self._waiting[digest] = [key]
                yield digest, prompt
            if len(self._known) + self._repeats >= self._most:
                return
        self.ended = True

    def first_requester(self, digest: str) -> str | None:
        """None for a reply that nobody awaits, as a batch from before a restart can hold."""
        return _requester_id(self._waiting[digest][0]) if digest in self._waiting else None

    def deliver(
        self, digest: str, result: Reply | Unanswered
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        keys = self._waiting.pop(digest, [])
        self._repeats -= len(keys[1:])
        for key in keys:
            yield key, result
            if isinstance(result, Reply):
                result = structs.replace(result, usage=Usage(), reused=True)

    def known(self) -> Iterator[tuple[K, Reply]]:
        while self._known:
            yield self._known.popleft()


def _requester_id(key: object) -> str:
    try:
        name = msgspec.json.encode(key, enc_hook=repr)
    except (TypeError, ValueError):
        name = ascii(key).encode()
    return sha256(name).hexdigest()[:24]
