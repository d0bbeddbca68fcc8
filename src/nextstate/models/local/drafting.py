"""Guessing an answer's next tokens from its prompt, so that one pass can check many."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextstate.models.local.generation import Generation, Mask

_LEAST_CHANCE = 0.35
"""A draft ends where the chance that all of it is right would fall below this."""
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
    """Answers mostly copy the state, so it guesses what followed the most similar earlier passage.

    A wrong guess costs time, and never changes the answer.
    """

    def __init__(self, answer: Generation, hit_rate: HitRate) -> None:
        self._answer = answer
        self.hit_rate = hit_rate
        self._text = np.array(answer.prompt_tokens)
        # For each place in the text, how much what precedes it resembles the end of the text.
        self._similarity = np.zeros(len(self._text), np.float32)

    def draft(self, most: int) -> tuple[list[Draft], Mask | None]:
        """Guesses, and what is allowed after the last of them: None if the answer would end."""
        answer = self._answer
        self._catch_up()
        similarity, chance = self._similarity, 1.0
        room = min(most, answer.max_tokens - len(answer.tokens) - 1)
        guesses: list[Draft] = []
        allowed: Mask | None = answer.allowed()
        while allowed is not None and len(guesses) < room:
            guess = self._guess(similarity, allowed)
            if guess is None or guess.token in answer.vocabulary.eos_tokens:
                break
            chance *= 1 if guess.kind is None else self.hit_rate.chance(guess.kind)
            if chance < _LEAST_CHANCE:
                break
            guesses.append(guess)
            similarity = self._advanced(similarity, guess.token)[:-1]
            allowed = answer.allowed() if answer.suppose(guess.token) else None
        answer.retract(len(guesses))
        return guesses, allowed

    def _guess(self, similarity: NDArray[np.float32], allowed: Mask) -> Draft | None:
        if np.count_nonzero(allowed) == 1:
            return Draft(int(allowed.argmax()), allowed, None)
        scores = similarity * allowed.take(self._text)
        # Of equals, the last: the row's state ends the prompt.
        best = len(scores) - 1 - int(scores[::-1].argmax())
        score, token = float(scores[best]), int(self._text[best])
        if not score:
            return None
        scores[self._text == token] = 0
        lead = score - float(scores[scores.argmax()])
        return Draft(token, allowed, (int(score).bit_length(), int(lead).bit_length()))

    def _catch_up(self) -> None:
        seen = len(self._text) - len(self._answer.prompt_tokens)
        for token in self._answer.tokens[seen:]:
            self._similarity = self._advanced(self._similarity, token)
            self._text = np.concatenate([self._text, [token]])

    def _advanced(self, similarity: NDArray[np.float32], token: int) -> NDArray[np.float32]:
        # A mismatch only weakens a passage, so copying resumes in place after one changed value.
        moved = np.zeros(len(similarity) + 1, np.float32)
        after, matches = moved[1:], (self._text == token).nonzero()
        np.multiply(similarity, _AFTER_MISMATCH, out=after)
        after[matches] = np.minimum(similarity[matches] + 1, _SIMILARITY_CAP)
        return moved
