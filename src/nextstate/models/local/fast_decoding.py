"""Fast decoding: prefixes are read once, drafts are checked in bulk, and rows share each pass."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextstate.models.local.generation import Generation, Mask
from nextstate.models.local.kv_cache import KVCache, Segment, prepare, read
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop

_PREFILL_TOKENS = 256
"""A prompt is read in chunks: Ctrl-C is seen between them, and other rows share their passes."""
MAX_DRAFT = 64
_AFTER_MISMATCH = 0.4
_SIMILARITY_CAP = 200.0

Kind = tuple[int, int]
"""How like the present the best passage is, and how far it leads those that go on otherwise."""


class Draft(NamedTuple):
    """A drafted token and those allowed in its place. `kind` is None if it is the only one."""

    token: int
    allowed: Mask
    kind: Kind | None


class HitRate:
    """How often each kind of guess has been right. Drafts grow or shrink with it."""

    def __init__(self) -> None:
        self._tried: Counter[Kind] = Counter()
        self._right: Counter[Kind] = Counter()

    def chance(self, kind: Kind) -> float:
        """The estimated probability that the model agrees with such a guess."""
        prior = 1 - 0.6 / (1 + kind[1])
        return (self._right[kind] + 4 * prior) / (self._tried[kind] + 4)

    def note(self, kind: Kind, right: bool) -> None:
        self._tried[kind] += 1
        self._right[kind] += right


class Drafter:
    """Guesses an answer's next tokens, so that one pass of the network can check many.

    Answers mostly copy the state in the prompt, so the guess is whatever followed the most similar
    earlier passage. A wrong guess costs time, and never changes the answer.
    """

    def __init__(self, answer: Generation, hit_rate: HitRate) -> None:
        self._answer = answer
        self.hit_rate = hit_rate
        self._text = np.array(answer.prompt_tokens)
        # For each place in the text, how much what precedes it resembles the end of the text.
        self._similarity = np.zeros(len(self._text), np.float32)

    def draft(self, least_chance: float) -> tuple[list[Draft], Mask | None]:
        """Guesses, for as long as the chance that all are right is at least `least_chance`.

        Also returns what is allowed after the last of them, or None if the answer would end there.
        """
        answer = self._answer
        self._catch_up()
        similarity, chance = self._similarity, 1.0
        room = min(MAX_DRAFT, answer.max_tokens - len(answer.tokens) - 1)
        guesses: list[Draft] = []
        allowed: Mask | None = answer.allowed()
        while allowed is not None and len(guesses) < room:
            guess = self._guess(similarity, allowed)
            if guess is None or guess.token in answer.vocabulary.eos_tokens:
                break
            chance *= 1 if guess.kind is None else self.hit_rate.chance(guess.kind)
            if chance < least_chance:
                break
            guesses.append(guess)
            similarity = self._advanced(similarity, guess.token)[:-1]
            allowed = answer.allowed() if answer.suppose(guess.token) else None
        answer.retract(len(guesses))
        return guesses, allowed

    def _guess(self, similarity: NDArray[np.float32], allowed: Mask) -> Draft | None:
        if np.count_nonzero(allowed) == 1:
            return Draft(int(allowed.argmax()), allowed, None)
        scores = np.where(allowed[self._text], similarity, 0)
        # Of equals, the last: the row's state ends the prompt.
        best = len(scores) - 1 - int(scores[::-1].argmax())
        if not scores[best]:
            return None
        token = int(self._text[best])
        lead = scores[best] - np.where(self._text != token, scores, 0).max()
        return Draft(token, allowed, (int(scores[best]).bit_length(), int(lead).bit_length()))

    def _catch_up(self) -> None:
        seen = len(self._text) - len(self._answer.prompt_tokens)
        for token in self._answer.tokens[seen:]:
            self._similarity = self._advanced(self._similarity, token)
            self._text = np.append(self._text, token)

    def _advanced(self, similarity: NDArray[np.float32], token: int) -> NDArray[np.float32]:
        # A mismatch only weakens a passage, so copying resumes in place after one changed value.
        moved = np.zeros(len(similarity) + 1, np.float32)
        moved[1:] = np.where(self._text == token, similarity + 1, similarity * _AFTER_MISMATCH)
        return np.minimum(moved, _SIMILARITY_CAP)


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
            # One prompt is read at a time, as the next may begin the same way.
            while len(active) < len(self._caches) and all(row.answer.tokens for row in active):
                if not (job := next(waiting, None)):
                    break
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
                self._drafter.hit_rate.note(guess.kind, token == guess.token)
            answer.add(token)
            if answer.ending or token != guess.token:
                break
        else:
            assert self._then is not None
            answer.add(answer.choose(next(choices), self._then))
        self.cache.keep(len(answer.prompt_tokens) + len(answer.tokens) - 1)
