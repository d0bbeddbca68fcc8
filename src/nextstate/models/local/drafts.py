"""Guessing an answer's next tokens, so that one pass of the network can check many.

Answers mostly copy the state in the prompt, so the guess is whatever followed the most similar
earlier passage. A wrong guess costs time, and never changes the answer.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextstate.models.local.generation import Generation, Mask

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
        """Count a guess that the model has checked."""
        self._tried[kind] += 1
        self._right[kind] += right


class Drafter:
    """Drafts for one answer, from its prompt and from what it has said so far."""

    def __init__(self, answer: Generation, hit_rate: HitRate) -> None:
        self._answer = answer
        self._hit_rate = hit_rate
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
            if guess is None or answer.is_end(guess.token):
                break
            chance *= 1 if guess.kind is None else self._hit_rate.chance(guess.kind)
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
