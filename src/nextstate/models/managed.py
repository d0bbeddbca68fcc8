"""A language model: any back end, behind the shared cache and the run's ledger."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any, Generic

import msgspec
from msgspec import structs

from nextstate.models.backend import AnswersMany, Backend, Paid
from nextstate.models.base import Estimate, Prompt, Reply, Usage
from nextstate.models.books import Books
from nextstate.models.estimate import estimate
from nextstate.models.options import ModelOptions
from nextstate.models.prices import FREE
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop, map_unordered
from nextstate.util.terminal import tell

_MOST_KEPT_BACK = 256
"""How many cached or repeated prompts may pile up while the back end looks for its next one."""


class Model:
    """Sends each distinct prompt once, and stores its reply before anyone else sees it.

    Making one is quick and needs neither a key nor the weights: they load at the first request.
    """

    def __init__(self, backend: Backend, options: ModelOptions) -> None:
        self._backend = backend
        self._paid = backend if isinstance(backend, Paid) else None
        self._options, self.concurrency = options, backend.concurrency
        self.uncapped = self._paid is not None and options.max_cost is None
        self._books: Books | None = None
        self._changed = threading.Condition()
        self._in_flight: set[str] = set()

    @property
    def identity(self) -> dict[str, Any]:
        return self._backend.identity

    def attach(self, folder: Path) -> None:
        """Keep what a restart needs (money spent, batches sent) in this locked run folder."""
        self._open(folder)

    def identify(self, prompts: Iterable[Prompt]) -> None:
        """If only some of these are cached, ask one of the others, to learn who answers now."""
        books = self._ready()
        cached = books.awaits_snapshot()
        if not self._paid or self._options.batch or not (cached or books.may_be_stale()):
            return
        lacking = None
        for prompt in prompts:
            check_stop()
            digest = books.digests.of(prompt)
            if not books.has(digest):
                if lacking is None or books.ledger.failed_before(lacking[0]):
                    lacking = digest, prompt, None
            else:
                cached = True
            if cached and lacking and not books.ledger.failed_before(lacking[0]):
                break
        if cached and lacking:
            with suppress(Unanswered):
                self._ask(lacking)

    def complete(self, prompt: Prompt, key: object = None) -> Reply:
        """From any thread. Raises `Unanswered` if only this prompt failed. For `key`, see below."""
        books, asker = self._ready(), "" if key is None else _asker(key)
        digest = books.digests.of(prompt)
        return books.find(digest, asker) or self._ask((digest, prompt, asker))

    def complete_all(
        self, prompts: Iterable[tuple[K, Prompt]]
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        """A key that is the same after a restart gets the usage that a kill kept from it."""
        # Batches must all be sent before the wait for any of them begins.
        most = math.inf if self._options.batch else _MOST_KEPT_BACK
        books = self._ready()
        sorter = _Sorter(iter(prompts), books, most)
        while not sorter.ended:
            fresh = sorter.fresh()
            try:
                if first := next(fresh, None):
                    for digest, result in self._ask_all(chain([first], fresh), sorter):
                        yield from sorter.deliver(digest, result)
                        yield from sorter.known()
            except NextstateError:
                yield from sorter.known()
                raise
            finally:
                books.remark()
            yield from sorter.known()

    def estimate(self, prompts: Iterable[Prompt]) -> Estimate:
        books = self._ready()
        seen: set[bytes] = set()

        def is_new(prompt: Prompt) -> bool:
            check_stop()
            digest = books.digests.of(prompt)
            if (short := bytes.fromhex(digest)) in seen:
                return False
            seen.add(short)
            return not books.has(digest)

        price = self._paid.price() if self._paid else FREE
        if price and price.caveat:
            tell(f"Warning: {price.caveat}")
        marked = ((prompt, is_new(prompt)) for prompt in prompts)
        shortest = self._paid.shortest_cached_prefix() if self._paid else None
        limit = self._options.max_tokens
        return estimate(marked, self._backend.count_tokens, price, limit, shortest)

    def remark(self) -> None:
        """Bring the run's warnings up to date, after calls of `complete`."""
        self._ready().remark()

    def close(self) -> None:
        self._backend.close()
        if self._books:
            self._books.close()
            self._books = None

    def _ready(self) -> Books:
        with self._changed:
            return self._books or self._open(None)

    def _open(self, folder: Path | None) -> Books:
        if self._books:
            self._books.close()
            self._books = None
        self._books = books = Books(folder, self._backend, self._options)
        if self._paid:
            self._paid.attach(books.ledger, books.notes)
        return books

    def _ask(self, job: tuple[str, Prompt, str | None]) -> Reply:
        digest, prompt, asker = job
        books = self._ready()
        with self._turn(digest):
            if reply := books.ledger.claim(digest, asker or ""):  # Another thread was first.
                return reply
            books.check()
            if self._paid:
                reply = self._paid.complete_as(digest, prompt)
            else:
                reply = self._backend.complete(prompt)
            return books.keep(digest, reply, asker)

    def _ask_all(
        self, prompts: Iterator[tuple[str, Prompt]], sorter: "_Sorter[K]"
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        if not isinstance(self._backend, AnswersMany):
            jobs = ((digest, (digest, prompt, sorter.payer(digest))) for digest, prompt in prompts)
            yield from map_unordered(self._ask, jobs, self.concurrency)
            return
        books = self._ready()
        for digest, result in self._backend.complete_many(prompts):
            if isinstance(result, Reply):
                try:
                    result = books.keep(digest, result, sorter.payer(digest))
                except NextstateError:  # Another model's. A batch raises this once it is all read.
                    continue
            yield digest, result
            books.check()

    @contextmanager
    def _turn(self, digest: str) -> Iterator[None]:
        """Wait until the back end has room, and no other thread is asking the same."""
        with self._changed:
            while digest in self._in_flight or len(self._in_flight) >= self.concurrency:
                self._changed.wait()
            self._in_flight.add(digest)
        try:
            yield
        finally:
            with self._changed:
                self._in_flight.remove(digest)
                self._changed.notify_all()


class _Sorter(Generic[K]):
    """Splits a stream into prompts to send, repeats that wait for them, and known replies."""

    def __init__(self, prompts: Iterator[tuple[K, Prompt]], books: Books, most: float) -> None:
        self._prompts = prompts
        self._books = books
        self._most = most
        self._waiting: dict[str, list[K]] = {}
        self._repeats = 0
        self._known: deque[tuple[K, Reply]] = deque()
        self.ended = False

    def fresh(self) -> Iterator[tuple[str, Prompt]]:
        """The prompts to send. It ends early when too much is kept back; call it again then."""
        for key, prompt in self._prompts:
            check_stop()
            digest = self._books.digests.of(prompt)
            if digest in self._waiting:
                self._waiting[digest].append(key)
                self._repeats += 1
            elif reply := self._books.find(digest, _asker(key)):
                self._known.append((key, reply))
            else:
                self._waiting[digest] = [key]
                yield digest, prompt
            if len(self._known) + self._repeats >= self._most:
                return
        self.ended = True

    def payer(self, digest: str) -> str | None:
        """Who asked first. A batch from before a restart can hold replies that nobody awaits."""
        return _asker(self._waiting[digest][0]) if digest in self._waiting else None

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


def _asker(key: object) -> str:
    try:
        name = msgspec.json.encode(key, enc_hook=repr)
    except (TypeError, ValueError):
        name = ascii(key).encode()
    return sha256(name).hexdigest()[:24]
