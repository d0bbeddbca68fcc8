"""An answer as it grows token by token: what may come next, what does, and when it ends."""

import json
import zlib
from functools import lru_cache

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from nextstate.errors import NextstateError
from nextstate.models.base import Ending, Prompt, Reply, Usage
from nextstate.models.local.loading import Loaded
from nextstate.models.local.settings import Settings

Mask = NDArray[np.bool_]
"""For each token of the vocabulary, whether it may come next."""


class Answer:
    """One prompt's answer. Both decoders build theirs here, so they obey the same rules."""

    def __init__(self, model: Loaded, settings: Settings, prompt: Prompt) -> None:
        self.prompt_tokens = model.encode_chat(prompt.text)
        self.tokens: list[int] = []
        self.cached_tokens = 0
        room = model.context - len(self.prompt_tokens)
        self.max_tokens = min(room, settings.max_tokens or room)
        self.ending: Ending | None = None if room > 0 else "too_long"
        self._vocabulary = model.vocabulary
        self._chars_left = prompt.max_answer_chars
        self._temperature = settings.temperature
        self._seed = (settings.seed, zlib.crc32(np.array(self.prompt_tokens, "<i4").tobytes()))
        self._matcher = None
        if prompt.schema is not None:
            self._matcher = _matcher(model.vocabulary, json.dumps(prompt.schema)).deep_copy()

    def allowed(self) -> Mask:
        """The tokens that keep the answer within its schema."""
        size = self._vocabulary.vocab_size
        if self._matcher is None:
            return np.ones(size, np.bool_)
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        if self._matcher.is_error():
            cause = self._matcher.get_error().partition("\n")[0]
            raise NextstateError(f"The answer could not be held to its schema: {cause}")
        return np.unpackbits(bits, count=size, bitorder="little").view(np.bool_)

    def choose(self, logits: NDArray[np.float32], allowed: Mask) -> int:
        """The next token: the likeliest that is allowed, or a sample if there is a temperature."""
        if np.isnan(logits).any():
            raise NextstateError(
                "The model computed NaN. Its weights are broken, or overflow its dtype."
            )
        if self._temperature:
            # Gumbel noise that depends only on the prompt and the position: the sample is the same
            # whatever was drafted, and wherever and in whatever order the prompts are answered.
            random = np.random.default_rng([*self._seed, len(self.tokens)])
            logits = logits + self._temperature * random.gumbel(size=len(logits)).astype(np.float32)
        return int(np.where(allowed, logits[: len(allowed)], -np.inf).argmax())

    def add(self, token: int) -> None:
        """Append an allowed token, and end the answer if it is whole or out of room."""
        if token in self._vocabulary.eos_tokens:
            self.ending = "complete"
            return
        self.tokens.append(token)
        self._chars_left -= sum(byte & 0xC0 != 0x80 for byte in self._bytes([token]))
        if not self.suppose(token):
            self.ending = "complete"
        elif self._chars_left < 0 or len(self.tokens) >= self.max_tokens:
            self.ending = "cut_off"

    def suppose(self, token: int) -> bool:
        """Move the schema past an allowed token, until `retract`. Returns whether more may come."""
        if self._matcher is None:
            return True
        self._matcher.consume_token(token)
        # A matcher that failed counts as stopped too; the next `allowed` reports it.
        return self._matcher.is_error() or not self._matcher.is_stopped()

    def retract(self, count: int) -> None:
        """Take back the last `count` tokens given to `suppose`."""
        if self._matcher is not None and count:
            self._matcher.rollback(count)

    def is_end(self, token: int) -> bool:
        """Whether the model ends its turn with this token."""
        return token in self._vocabulary.eos_tokens

    def reply(self) -> Reply:
        """The answer, once it has ended."""
        assert self.ending is not None
        if self.ending == "too_long":
            return Reply("", "too_long")
        usage = Usage(len(self.prompt_tokens), self.cached_tokens, len(self.tokens))
        return Reply(self._bytes(self.tokens).decode(errors="replace"), self.ending, usage)

    def _bytes(self, tokens: list[int]) -> bytes:
        return self._vocabulary.decode_bytes(tokens)


@lru_cache(maxsize=16)
def _matcher(vocabulary: LLTokenizer, schema: str) -> LLMatcher:
    # One spelling, that of `json.dumps`: free whitespace lets small models pad for ever, and
    # a fixed one makes most punctuation certain.
    grammar = LLMatcher.grammar_from_json_schema(
        schema, {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    )
    matcher = LLMatcher(vocabulary, grammar, log_level=0)
    if matcher.is_error():
        cause = matcher.get_error().partition("\n")[0]
        raise NextstateError(f"The answer's JSON Schema can't be enforced: {cause}")
    return matcher
