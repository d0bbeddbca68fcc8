"""Fast decoding: prefixes are read once, drafts are checked in bulk, and rows share each pass."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from nextstate.models.local.drafts import Draft, Drafter, HitRate
from nextstate.models.local.generation import Generation, Mask
from nextstate.models.local.kv_cache import KVCache, Segment, prepare, read
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop

_PREFILL_TOKENS = 256
"""A prompt is read in chunks: Ctrl-C is seen between them, and other rows share their passes."""


class Decoder:
    """Gives the tokens that `decode_plainly` would. It takes over the network."""

    def __init__(self, network: Any, rows_at_once: int) -> None:
        prepare(network)
        self._network = network
        self._caches = [KVCache() for _ in range(rows_at_once)]
        self._hit_rate = HitRate()
        # A CPU pays for every drafted token; on a GPU they are nearly free.
        self._least_chance = 0.35 if network.device.type == "cpu" else 0.1

    def decode(self, answers: Iterable[tuple[K, Generation]]) -> Iterator[tuple[K, Generation]]:
        """Finish answers, and yield each as it ends. The next starts when there is room."""
        waiting = iter(answers)
        active: list[_Decoding[K]] = []
        while True:
            while self._has_room(active) and (job := next(waiting, None)):
                key, answer = job
                if answer.ending:
                    yield job
                else:
                    cache = self._cache_for(answer, [row.cache for row in active])
                    active.append(_Decoding(key, answer, cache, self._hit_rate))
            if not active:
                return
            check_stop()
            segments = [row.propose(self._least_chance) for row in active]
            for row, logits in zip(active, read(self._network, segments), strict=True):
                row.settle(logits)
            yield from ((row.key, row.answer) for row in active if row.answer.ending)
            active = [row for row in active if not row.answer.ending]

    def _has_room(self, active: "list[_Decoding[K]]") -> bool:
        # One prompt is read at a time, as the next may begin the same way.
        return len(active) < len(self._caches) and all(row.answer.tokens for row in active)

    def _cache_for(self, answer: Generation, busy: list[KVCache]) -> KVCache:
        """A free KV cache, holding as much of the prompt as any cache does."""
        # The last token is always read again, for its logits.
        tokens = answer.prompt_tokens[:-1]
        shared = {cache: cache.shared(tokens) for cache in self._caches}
        source = max(shared, key=shared.__getitem__)
        cache = max((free for free in shared if free not in busy), key=shared.__getitem__)
        cache.copy_from(source, shared[source])
        answer.cached_tokens = shared[source]
        return cache


class _Decoding(Generic[K]):
    """An answer under way. Each step is `propose`, a pass of the network, then `settle`."""

    def __init__(self, key: K, answer: Generation, cache: KVCache, hit_rate: HitRate) -> None:
        self.key = key
        self.answer = answer
        self.cache = cache
        self._hit_rate = hit_rate
        self._drafter = Drafter(answer, hit_rate)
        self._guesses: list[Draft] = []
        self._then: Mask | None = None

    def propose(self, least_chance: float) -> Segment:
        unread = (self.answer.prompt_tokens + self.answer.tokens)[len(self.cache.tokens) :]
        if len(unread) > _PREFILL_TOKENS:
            return Segment(self.cache, unread[:_PREFILL_TOKENS], [])
        self._guesses, self._then = self._drafter.draft(least_chance)
        # Logits are costly, and are needed only where the schema leaves a choice.
        choices = [at for at, guess in enumerate(self._guesses) if guess.kind is not None]
        if self._then is not None:
            choices.append(len(self._guesses))
        drafted = [guess.token for guess in self._guesses]
        return Segment(self.cache, unread + drafted, [len(unread) - 1 + at for at in choices])

    def settle(self, logits: NDArray[np.float32]) -> None:
        answer, choices = self.answer, iter(logits)
        if len(self.cache.tokens) < len(answer.prompt_tokens):
            return
        for guess in self._guesses:
            token = guess.token
            if guess.kind is not None:
                token = answer.choose(next(choices), guess.allowed)
                self._hit_rate.note(guess.kind, token == guess.token)
            answer.add(token)
            if answer.ending or token != guess.token:
                break
        else:
            assert self._then is not None
            answer.add(answer.choose(next(choices), self._then))
        self.cache.keep(len(answer.prompt_tokens) + len(answer.tokens) - 1)
