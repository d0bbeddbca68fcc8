"""A language model: any back end, behind the shared cache and the run's ledger."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Generic, Protocol

import msgspec
from msgspec import structs

from nextstate.models.base import Estimate, Prompt, Reply, Usage
from nextstate.models.estimate import estimate
from nextstate.models.ledger import answered
from nextstate.models.options import ModelOptions
from nextstate.models.prices import FREE
from nextstate.models.remote.api import Api
from nextstate.models.remote.backend import RemoteBackend
from nextstate.models.remote.batch import BatchBackend
from nextstate.models.store import ReplyStore
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.generic import K
from nextstate.util.parallel import FEW_OBJECTS, check_stop, map_futures, rare_collection
from nextstate.util.terminal import tell

_MOST_BUFFERED = 256
"""How many cached or repeated prompts may pile up while the back end looks for its next one."""


class Backend(Protocol):
    """A model that costs no money. Making one loads no weights."""

    @property
    def identity(self) -> dict[str, object]:
        """Everything that can change a reply, as JSON values. It is part of each cache key."""

    @property
    def concurrency(self) -> int:
        """How many calls of `complete` may run at once."""

    def complete(self, prompt: Prompt) -> Reply:
        """Answer one prompt. Every reply is final and is cached; a failure is raised."""

    def complete_many(
        self, prompts: Iterable[tuple[str, Prompt]]
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        """Yield one result for each key, in any order, as soon as it is known.

        The prompts are distinct and uncached, and those with a shared prefix are neighbours. Read
        them only as far ahead as needed. One run may call this many times.
        """

    def count_tokens(self, text: str) -> int:
        """About how many tokens the text has, for estimates."""

    def close(self) -> None:
        """Release what was loaded."""


class Model:
    """Sends each distinct prompt once, and stores its reply before anyone else sees it."""

    def __init__(self, source: Backend | Api, options: ModelOptions) -> None:
        self._source = source
        self._paid = source if isinstance(source, Api) else None
        self._options = options
        self.concurrency = source.concurrency
        self.uncapped = self._paid is not None and options.max_cost is None
        self._store: ReplyStore | None = None
        self._backend: Backend | RemoteBackend | None = None if isinstance(source, Api) else source
        """A paid one spends the money of one run, so `attach` makes it."""
        self._opening = threading.Lock()
        self._turns = threading.Semaphore(self.concurrency)
        self._answered: set[str] = set()

    @property
    def identity(self) -> dict[str, object]:
        return self._source.identity

    def attach(self, folder: Path | None, name: str = "") -> ReplyStore:
        """Keep what a restart needs (money spent, batches sent) in this locked run folder.

        Of several models in one run, all but one need a `name`. They share the cap: see `spending`.
        """
        if self._paid and self._backend:
            self._backend.close()
        if self._store:
            self._store.close()
            self._store = None
        self._store = store = ReplyStore(folder, name, self.identity, self._paid, self._options)
        if self._paid:
            kind = BatchBackend if self._options.batch else RemoteBackend
            self._backend = kind(self._paid, store)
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
        price = self._paid.pricing.asked if self._paid else FREE
        if price and price.caveat:
            tell(f"Warning: {price.caveat}")
        shortest = self._paid.cheaper_from() if self._paid else None
        limit = self._options.max_tokens
        needed = store.needed(prompts, self._answered)
        return estimate(needed, self._source.count_tokens, price, limit, shortest)

    def update_warnings(self) -> None:
        """Bring the run's warnings up to date, after calls of `complete`."""
        self._open_store().update_warnings()

    def close(self) -> None:
        if self._backend:
            self._backend.close()
        if self._store:
            self._store.close()
            self._store = None

    def _open_store(self) -> ReplyStore:
        with self._opening:
            return self._store or self.attach(None)

    def _ask(self, digest: str, prompt: Prompt, requester: str | None) -> Reply:
        store, backend = self._open_store(), self._backend
        assert backend
        if isinstance(backend, RemoteBackend):
            return backend.order(digest, prompt, requester).result()
        with self._turns:
            if reply := store.ledger.claim(digest, requester or ""):  # Another caller was first.
                return reply
            store.check()
            return store.keep(digest, backend.complete(prompt), requester)

    def _ask_all(
        self, prompts: Iterator[tuple[str, Prompt]], queue: "_PromptQueue[K]"
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        store, backend = self._open_store(), self._backend
        assert backend
        if isinstance(backend, RemoteBackend) and not isinstance(backend, BatchBackend):
            jobs = (
                (digest, (digest, prompt, queue.first_requester(digest)))
                for digest, prompt in prompts
            )
            with rare_collection(FEW_OBJECTS):
                yield from map_futures(lambda job: backend.order(*job), jobs, self.concurrency)
            return
        for digest, result in backend.complete_many(prompts):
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
