"""Fast decoding: prefixes are read once, drafts are checked in bulk, and rows share each pass."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from nextstate.models.local.answer import Generation, Mask
from nextstate.models.local.drafts import Draft, Drafter, HitRate
from nextstate.models.local.memory import Memory, Piece, prepare, read
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop

_PREFILL_TOKENS = 256
"""A prompt is read in chunks: Ctrl-C is seen between them, and other rows share their passes."""


class Decoder:
    """Gives the tokens that `decode_plainly` would. It takes over the network."""

    def __init__(self, network: Any, rows_at_once: int) -> None:
        prepare(network)
        self._network = network
        self._memories = [Memory() for _ in range(rows_at_once)]
        self._record = HitRate()
        # A CPU pays for every drafted token; on a GPU they are nearly free.
        self._worthwhile = 0.35 if network.device.type == "cpu" else 0.1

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
                    memory = self._recall(answer, [row.memory for row in active])
                    active.append(_Decoding(key, answer, memory, self._record))
            if not active:
                return
            check_stop()
            pieces = [row.propose(self._worthwhile) for row in active]
            for row, logits in zip(active, read(self._network, pieces), strict=True):
                row.settle(logits)
            yield from ((row.key, row.answer) for row in active if row.answer.ending)
            active = [row for row in active if not row.answer.ending]

    def _has_room(self, active: "list[_Decoding[K]]") -> bool:
        # One prompt is read at a time, as the next may begin the same way.
        return len(active) < len(self._memories) and all(row.answer.tokens for row in active)

    def _recall(self, answer: Generation, busy: list[Memory]) -> Memory:
        """A free memory, holding as much of the prompt as any memory does."""
        # The last token is always read again, for its logits.
        tokens = answer.prompt_tokens[:-1]
        shared = {memory: memory.shared(tokens) for memory in self._memories}
        source = max(shared, key=shared.__getitem__)
        memory = max((free for free in shared if free not in busy), key=shared.__getitem__)
        memory.copy_from(source, shared[source])
        answer.cached_tokens = shared[source]
        return memory


class _Decoding(Generic[K]):
    """An answer under way. Each step is `propose`, a pass of the network, then `settle`."""

    def __init__(self, key: K, answer: Generation, memory: Memory, record: HitRate) -> None:
        self.key = key
        self.answer = answer
        self.memory = memory
        self._record = record
        self._drafter = Drafter(answer, record)
        self._guesses: list[Draft] = []
        self._then: Mask | None = None

    def propose(self, worthwhile: float) -> Piece:
        unread = (self.answer.prompt_tokens + self.answer.tokens)[len(self.memory.tokens) :]
        if len(unread) > _PREFILL_TOKENS:
            return Piece(self.memory, unread[:_PREFILL_TOKENS], [])
        self._guesses, self._then = self._drafter.draft(worthwhile)
        # Logits are costly, and are needed only where the schema leaves a choice.
        choices = [at for at, guess in enumerate(self._guesses) if guess.kind is not None]
        if self._then is not None:
            choices.append(len(self._guesses))
        drafted = [guess.token for guess in self._guesses]
        return Piece(self.memory, unread + drafted, [len(unread) - 1 + at for at in choices])

    def settle(self, logits: NDArray[np.float32]) -> None:
        answer, choices = self.answer, iter(logits)
        if len(self.memory.tokens) < len(answer.prompt_tokens):
            return
        for guess in self._guesses:
            token = guess.token
            if guess.kind is not None:
                token = answer.choose(next(choices), guess.allowed)
                self._record.note(guess.kind, token == guess.token)
            answer.add(token)
            if answer.ending or token != guess.token:
                break
        else:
            assert self._then is not None
            answer.add(answer.choose(next(choices), self._then))
        self.memory.keep(len(answer.prompt_tokens) + len(answer.tokens) - 1)
