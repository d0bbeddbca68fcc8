"""Fast decoding: prefixes are read once, drafts are checked in bulk, and rows share each pass."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple

import numpy as np
import torch

from nextstate.models.local.drafting import Draft, Drafter, HitRate
from nextstate.models.local.forward import Segment, Tiling, group_size, prepare, read
from nextstate.models.local.generation import Choice, Generation, choose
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
    cache would then be expected to outgrow `cache_tokens`.
    """

    rows: int
    pass_tokens: int
    tiling: Tiling
    cache_tokens: float

    @property
    def are_least(self) -> bool:
        return self.rows == 1 and self.pass_tokens <= _MOST_DRAFTED

    def halved(self) -> "Limits":
        return Limits(
            rows=max(1, self.rows // 2),
            pass_tokens=max(_MOST_DRAFTED, self.pass_tokens // 2),
            tiling=Tiling(self.tiling.tokens, self.tiling.most_keys // 2),
            cache_tokens=self.cache_tokens / 2,
        )


def limits_for(network: Any, rows: int | None) -> Limits:
    """What suits the network's device. `rows` is the user's choice."""
    device = network.device
    if device.type != "cuda":
        # Short passes, as Ctrl-C is seen between them.
        return Limits(
            rows or CPU_ROWS, pass_tokens=256, tiling=Tiling(64, 0), cache_tokens=math.inf
        )
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(device)
    tokens = int(_SHARE_OF_MEMORY * free / bytes_per_token(network))
    # The kernel takes 64 queries at a time, and smaller tiles have fewer keys to hide.
    tiling = Tiling(max(16, 64 // group_size(network)), most_keys=tokens)
    return Limits(rows or GPU_ROWS, pass_tokens=8192, tiling=tiling, cache_tokens=tokens)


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
                self._add_rows(active, lambda: waiting.popleft() if waiting else next(coming, None))
                if rows := [row for row in active if not row.answer.ending]:
                    self._advance(rows)
            except BaseException as error:
                self._forget()  # The pass left slots unwritten.
                if self._limits.are_least or not isinstance(error, torch.OutOfMemoryError):
                    raise
                self._limits = self._limits.halved()
                tell("The device ran out of memory. Going on with half as much at a time.")
                waiting.extendleft((row.key, row.answer) for row in reversed(active))
                active = []
                continue
            if not active:
                return
            yield from ((row.key, row.answer) for row in active if row.answer.ending)
            active = [row for row in active if not row.answer.ending]

    def _forget(self) -> None:
        self._cache = KVCache(self._limits.cache_tokens)
        self._drafter = Drafter(self._network.device, self._hit_rate)
        self._recent: deque[_Row[Any]] = deque(maxlen=_PROMPTS_KEPT)

    def _add_rows(
        self, active: "list[_Row[K]]", next_job: Callable[[], tuple[K, Generation] | None]
    ) -> None:
        """Share the next pass among the active rows, and start more while there is room."""
        limits = self._limits
        room = limits.pass_tokens
        for row in active:
            room -= row.take_unread(room)
        expected = sum(row.expected_tokens for row in active)
        while room > 0 and len(active) < limits.rows:
            if active and expected > limits.cache_tokens:
                break
            if (job := next_job()) is None:
                break
            row = _Row(*job, self._known_start(job[1]))
            active.append(row)
            self._recent.append(row)
            room -= row.take_unread(room)
            expected += row.expected_tokens

    def _known_start(self, answer: Generation) -> Sequence:
        """A sequence with as much of the prompt as an earlier row has, or gets in this pass."""
        if not self._recent:
            return self._cache.sequence()
        source = max(self._recent, key=lambda row: row.shared(answer))
        answer.cached_tokens = source.shared(answer)
        return source.sequence.branch(answer.cached_tokens)

    def _advance(self, rows: "list[_Row[K]]") -> None:
        """One pass of the network. It gives a token or more to each row whose prompt is read."""
        ready = [row for row in rows if row.is_ready]
        most = min(_MOST_DRAFTED, self._limits.pass_tokens // len(rows))
        drafts = self._drafter.draft([row.answer for row in ready], most) if ready else {}
        choices = [choice for row in ready for choice in row.propose(drafts[row.answer])]
        segments = [row.segment for row in rows]
        logits = read(self._network, self._cache, segments, self._limits.tiling)
        tokens = iter(choose(logits, choices))
        for row in ready:
            chosen = [next(tokens) for _ in row.segment.wanted]
            row.settle(drafts[row.answer], iter(chosen), self._hit_rate)


class _Row(Generic[K]):
    """An answer under way. Each pass of the network reads its `segment`."""

    def __init__(self, key: K, answer: Generation, sequence: Sequence) -> None:
        self.key = key
        self.answer = answer
        self.sequence = sequence
        self.segment = Segment(sequence, [], [])
        self.is_ready = False
        self.expected_tokens = len(answer.prompt_tokens) - len(sequence) + answer.expected_tokens

    def shared(self, other: Generation) -> int:
        """How much of another's prompt it holds. The last token is read again, for its logits."""
        mine = self.answer.prompt_tokens[: min(len(self.sequence), len(other.prompt_tokens) - 1)]
        differences = np.flatnonzero(mine != other.prompt_tokens[: len(mine)])
        return int(differences[0]) if len(differences) else len(mine)

    def take_unread(self, room: int) -> int:
        """Start a segment with the tokens that are not yet read. Returns how much room they took.

        The one token that the last pass chose takes none.
        """
        answer, done = self.answer, len(self.sequence)
        if answer.ending:  # Its prompt is too long.
            return 0
        unread = answer.prompt_tokens[done:].tolist()
        unread += answer.tokens[max(0, done - len(answer.prompt_tokens)) :]
        self.is_ready = len(unread) <= room + 1
        self.segment = Segment(self.sequence, unread[: room + 1], [])
        self.sequence.extend(len(self.segment.tokens))
        return len(self.segment.tokens) - 1

    def propose(self, draft: Draft) -> list[Choice]:
        """Add a draft to the segment. Logits are costly, so they are wanted only at the choices."""
        masks = {at: g.allowed for at, g in enumerate(draft.guesses) if g.kind is not None}
        if draft.then is not None:
            masks[len(draft.guesses)] = draft.then
        self.segment.wanted.extend(len(self.segment.tokens) - 1 + at for at in masks)
        self.segment.tokens.extend(guess.token for guess in draft.guesses)
        self.sequence.extend(len(draft.guesses))
        return [Choice(self.answer, at, mask) for at, mask in masks.items()]

    def settle(self, draft: Draft, chosen: Iterator[int], hit_rate: HitRate) -> None:
        """Take the chosen tokens, up to the first that differs from the draft."""
        answer = self.answer
        for guess in draft.guesses:
            token = guess.token
            if guess.kind is not None:
                token = next(chosen)
                hit_rate.note(guess.kind, token == guess.token)
            answer.add(token)
            if answer.ending or token != guess.token:
                break
        else:
            answer.add(next(chosen))
        self.sequence.keep(len(answer.prompt_tokens) + len(answer.tokens) - 1)
