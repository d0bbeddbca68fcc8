"""Guessing an answer's next tokens from its prompt, so that one pass can check many."""

from collections import Counter, defaultdict
from typing import NamedTuple

import torch
from torch.nn.functional import pad

from nextstate.models.local.generation import Generation, Mask, stacked

_LEAST_CHANCE = 0.35
"""A draft ends where the chance that all of it is right would fall below this."""
_AFTER_MISMATCH = 0.4
_SIMILARITY_CAP = 200.0
_PADDING = -1

Kind = tuple[int, int]
"""How like the present the best passage is, and how far it leads those that go on otherwise."""


class Guess(NamedTuple):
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


class Draft:
    """An answer's guesses, and what is allowed after them: None if the answer would end there."""

    def __init__(self, answer: Generation, most: int) -> None:
        self.answer = answer
        self.guesses: list[Guess] = []
        self.then: Mask | None = answer.allowed()
        self.chance = 1.0
        self._most = min(most, answer.max_tokens - len(answer.tokens) - 1)

    @property
    def may_grow(self) -> bool:
        return self.then is not None and len(self.guesses) < self._most


class Drafter:
    """Answers mostly copy the state, so it guesses what followed the most similar earlier passage.

    A wrong guess costs time, and never changes the answer. All answers are searched at once, on
    the network's device.
    """

    def __init__(self, device: torch.device, hit_rate: HitRate) -> None:
        self._hit_rate = hit_rate
        self._lengths: dict[Generation, int] = {}  # Of each row of the two tables.
        self._text = torch.empty(0, 0, dtype=torch.int32, device=device)
        # For each place in the text, how much what precedes it resembles the end of the text.
        self._similarity = torch.empty(0, 0, device=device)

    @torch.inference_mode()
    def draft(self, answers: list[Generation], most: int) -> dict[Generation, Draft]:
        """Up to `most` guesses for each answer. Other answers are forgotten."""
        self._follow(answers)
        self._catch_up()
        drafts = [Draft(answer, most) for answer in self._lengths]
        try:
            self._grow_all(drafts)
        finally:  # The answers go on even if memory runs out.
            for draft in drafts:
                draft.answer.retract(len(draft.guesses))
        return {draft.answer: draft for draft in drafts}

    def _grow_all(self, drafts: list[Draft]) -> None:
        text, similarity = self._text, self._similarity
        rows = [row for row, draft in enumerate(drafts) if draft.may_grow]
        while rows:
            drafts, text, similarity = [drafts[row] for row in rows], text[rows], similarity[rows]
            masks = [draft.then for draft in drafts if draft.then is not None]
            guesses = _guesses(text, similarity, masks)
            rows = [row for row, guess in enumerate(guesses) if self._grow(drafts[row], guess)]
            tokens = [guess.token if guess else _PADDING for guess in guesses]
            similarity = _advanced(text, similarity, text.new_tensor(tokens))

    def _grow(self, draft: Draft, guess: Guess | None) -> bool:
        """Add a guess that is likely enough. Returns whether another may follow."""
        answer = draft.answer
        if guess is None or guess.token in answer.vocabulary.eos_tokens:
            return False
        if guess.kind is not None:
            draft.chance *= self._hit_rate.chance(guess.kind)
        if draft.chance < _LEAST_CHANCE:
            return False
        draft.guesses.append(guess)
        draft.then = answer.allowed() if answer.suppose(guess.token) else None
        return draft.may_grow

    def _follow(self, answers: list[Generation]) -> None:
        """Give the tables one row for each answer, with room for all its tokens."""
        wanted, new = set(answers), [answer for answer in answers if answer not in self._lengths]
        kept = [row for row, answer in enumerate(self._lengths) if answer in wanted]
        width = max(len(answer.prompt_tokens) + len(answer.tokens) for answer in answers)
        more = 0, width - self._text.shape[1], 0, len(new)
        self._text = pad(self._text[kept], more, value=_PADDING)
        self._similarity = pad(self._similarity[kept], more)
        self._lengths = {answer: n for answer, n in self._lengths.items() if answer in wanted}
        for row, answer in enumerate(new, len(kept)):
            length = self._lengths[answer] = len(answer.prompt_tokens)
            self._text[row, :length] = torch.from_numpy(answer.prompt_tokens)

    def _catch_up(self) -> None:
        """Add the tokens that the answers have got since the last draft."""
        steps: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for row, (answer, length) in enumerate(self._lengths.items()):
            for step, token in enumerate(answer.tokens[length - len(answer.prompt_tokens) :]):
                steps[step].append((row, length + step, token))
                self._lengths[answer] += 1
        for additions in steps.values():
            rows, places, tokens = self._text.new_tensor(additions).T
            self._similarity[rows] = _advanced(self._text[rows], self._similarity[rows], tokens)
            self._text[rows, places] = tokens


def _guesses(text: torch.Tensor, similarity: torch.Tensor, masks: list[Mask]) -> list[Guess | None]:
    """For each row, the only token that is allowed, or else that of the best passage."""
    distinct, numbers = stacked(masks, text.device)
    scores = similarity * (distinct[numbers[:, None], text] & (text != _PADDING))
    # Of equals, the last: the row's state ends the prompt.
    score, from_end = scores.flip(1).max(1, keepdim=True)
    token = text.flip(1).gather(1, from_end)
    lead = score - (scores * (text != token)).amax(1, keepdim=True)
    guesses: list[Guess | None] = []
    for mask, (found, best, by) in zip(
        masks, torch.cat([token, score, lead], 1).tolist(), strict=True
    ):
        if mask.only is not None:
            guesses.append(Guess(mask.only, mask, None))
        elif best:
            guesses.append(Guess(int(found), mask, (int(best).bit_length(), int(by).bit_length())))
        else:
            guesses.append(None)
    return guesses


def _advanced(text: torch.Tensor, similarity: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """The similarity after one more token in each row."""
    # A mismatch only weakens a passage, so copying resumes in place after one changed value.
    moved = torch.where(text == tokens[:, None], similarity + 1, similarity * _AFTER_MISMATCH)
    return pad(moved.clamp(max=_SIMILARITY_CAP), (1, -1))
