"""Fast decoding: prefixes are read once, drafts are checked in bulk, and rows share each pass."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Generic, NamedTuple

import torch

from nextstate.models.local.drafting import Draft, Drafter, HitRate
from nextstate.models.local.forward import Segment, prepare, read
from nextstate.models.local.generation import Choice, Generation, Mask, choose
from nextstate.models.local.kv_cache import KVCache, Sequence, bytes_per_token
from nextstate.models.local.settings import CPU_ROWS, GPU_ROWS
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop
from nextstate.util.terminal import tell

_MOST_DRAFTED = 64
_PROMPTS_KEPT = 4
"""Prompts come sorted, so the one that is most like the next is among the last few."""
_SHARE_OF_MEMORY = 0.6
"""Of what is free on a GPU, for the KV cache. A pass needs the rest."""


class Limits(NamedTuple):
    """How much is done at a time.

    A pass takes about `pass_tokens` tokens of prompts, and as many of drafts. No row starts if the
    cache would then be expected to outgrow `cache_tokens`. See `read` for `most_keys`.
    """

    rows: int
    pass_tokens: int
    most_keys: int
    cache_tokens: float

    def halved(self) -> "Limits":
        return Limits(
            rows=max(1, self.rows // 2),
            pass_tokens=max(_MOST_DRAFTED, self.pass_tokens // 2),
            most_keys=self.most_keys // 2,
            cache_tokens=self.cache_tokens / 2,
        )


def limits_for(network: Any, rows: int | None) -> Limits:
    """What suits the network's device. `rows` is the user's choice."""
    device = network.device
    if device.type != "cuda":
        # Short passes, as Ctrl-C is seen between them.
        return Limits(rows or CPU_ROWS, pass_tokens=256, most_keys=0, cache_tokens=math.inf)
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(device)
    tokens = int(_SHARE_OF_MEMORY * free / bytes_per_token(network))
    return Limits(rows or GPU_ROWS, pass_tokens=8192, most_keys=tokens, cache_tokens=tokens)


class Decoder:
    """Gives the tokens that `decode_plainly` would. It takes over the network."""

    def __init__(self, network: Any, limits: Limits) -> None:
        prepare(network)
        self._network = network
        self._limits = limits
        self._hit_rate = HitRate()
        self._forget()

    def decode(self, answers: Iterable[tuple[K, Generation]]) -> Iterator[tuple[K, Generation]]:
        """Finish answers, and yield each as it ends. The next starts when there is room.

        If memory runs out, the answers under way keep their tokens and go on in smaller passes.
        """
        coming = iter(answers)
        waiting: deque[tuple[K, Generation]] = deque()
        active: list[_Row[K]] = []
        while True:
            check_stop()
            try:
                self._step(active, waiting, coming)
            except BaseException as error:
                self._forget()  # The pass left slots unwritten.
                at_least = len(active) <= 1 and self._limits.pass_tokens <= _MOST_DRAFTED
                if at_least or not isinstance(error, torch.OutOfMemoryError):
                    raise
                self._limits = self._limits._replace(rows=len(active)).halved()
                tell(f"The device ran out of memory. Rows at a time are now {self._limits.rows}.")
                waiting.extendleft((row.key, row.answer) for row in reversed(active))
                active = []
                continue
            if not active:
                return
            yield from ((row.key, row.answer) for row in active if row.answer.ending)
            active = [row for row in active if not row.answer.ending]

    def _forget(self) -> None:
        self._cache = KVCache(self._limits.cache_tokens)
        self._recent = deque([self._cache.sequence()], _PROMPTS_KEPT)

    def _step(
        self,
        active: "list[_Row[K]]",
        waiting: deque[tuple[K, Generation]],
        coming: Iterator[tuple[K, Generation]],
    ) -> None:
        """One pass for the active rows, and for those that there is room to add to them."""
        limits = self._limits
        drafted = min(_MOST_DRAFTED, limits.pass_tokens // max(1, len(active)))
        room = limits.pass_tokens
        for row in active:
            room -= row.propose(room, drafted)
        expected = sum(row.expected_tokens for row in active)
        while (
            room > 0
            and len(active) < limits.rows
            and (not active or expected < limits.cache_tokens)
        ):
            job = waiting.popleft() if waiting else next(coming, None)
            if job is None:
                break
            row = _Row(*job, self._start(job[1]), self._hit_rate)
            active.append(row)
            room -= row.propose(room, drafted)
            expected += row.expected_tokens
        if rows := [row for row in active if row.segment.unread]:
            logits = read(self._network, self._cache, [r.segment for r in rows], limits.most_keys)
            tokens = iter(choose(logits, [choice for row in rows for choice in row.choices]))
            for row in rows:
                row.settle([next(tokens) for _ in row.choices])

    def _start(self, answer: Generation) -> Sequence:
        """A sequence with as much of the prompt as an earlier one has, or gets in this pass."""
        # The last token is always read again, for its logits.
        tokens = answer.prompt_tokens[:-1]
        shared = {sequence: sequence.shared(tokens) for sequence in self._recent}
        source = max(shared, key=shared.__getitem__)
        answer.cached_tokens = shared[source]
        self._recent.append(source.branch(shared[source]))
        return self._recent[-1]


class _Row(Generic[K]):
    """An answer under way. Each step is `propose`, a pass of the network, then `settle`."""

    def __init__(self, key: K, answer: Generation, sequence: Sequence, hit_rate: HitRate) -> None:
        self.key = key
        self.answer = answer
        self.segment = Segment(sequence, 0, [])
        self.choices: list[Choice] = []
        unshared = len(answer.prompt_tokens) - len(sequence.tokens)
        self.expected_tokens = unshared + answer.expected_tokens
        self._sequence = sequence
        self._drafter = Drafter(answer, hit_rate)
        self._guesses: list[Draft] = []

    def propose(self, room: int, drafted: int) -> int:
        """Set `segment` and `choices`. Returns how much of the room for unread tokens it took."""
        answer, sequence = self.answer, self._sequence
        if answer.ending:  # Its prompt is too long.
            return 0
        done = len(sequence.tokens)
        unread = answer.prompt_tokens[done:]
        unread += answer.tokens[max(0, done - len(answer.prompt_tokens)) :]
        self._guesses = []
        masks: dict[int, Mask] = {}
        if len(unread) > room + 1:  # The one token that every pass adds is not counted.
            unread = unread[:room]
            taken = room
        else:
            taken = len(unread) - 1
            self._guesses, then = self._drafter.draft(drafted)
            # Logits are costly, and are needed only where the schema leaves a choice.
            masks = {at: g.allowed for at, g in enumerate(self._guesses) if g.kind is not None}
            if then is not None:
                masks[len(self._guesses)] = then
        sequence.extend(unread + [guess.token for guess in self._guesses])
        wanted = [len(unread) - 1 + at for at in masks]
        self.segment = Segment(sequence, len(unread) + len(self._guesses), wanted)
        self.choices = [Choice(answer, at, mask) for at, mask in masks.items()]
        return taken

    def settle(self, tokens: list[int]) -> None:
        """Take the tokens of `choices`, up to the first that differs from the draft."""
        answer, chosen = self.answer, iter(tokens)
        for guess in self._guesses:
            token = guess.token
            if guess.kind is not None:
                token = next(chosen)
                self._drafter.hit_rate.note(guess.kind, token == guess.token)
            answer.add(token)
            if answer.ending or token != guess.token:
                break
        else:
            for token in chosen:  # There is none while the prompt is being read.
                answer.add(token)
        if self._guesses:
            self._sequence.keep(len(answer.prompt_tokens) + len(answer.tokens) - 1)
