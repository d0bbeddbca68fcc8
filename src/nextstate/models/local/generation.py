"""An answer as it grows token by token: what may come next, what does, and when it ends."""

import json
import secrets
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from nextstate.models.base import Ending, Prompt, Reply, Usage
from nextstate.models.local.chat import Thought
from nextstate.models.local.loading import Loaded
from nextstate.models.local.settings import Settings
from nextstate.util.errors import NextstateError

THOUGHT_TOKENS = 16_000
"""The longest thought, unless the user sets a limit."""
_CHOICES_AT_ONCE = 1024
# One style, that of `json.dumps`: free whitespace lets small models pad for ever, and
# a fixed one makes most punctuation certain.
_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Mask:
    """The tokens that may come next. `only` is the token, if there is no choice."""

    def __init__(self, flags: NDArray[np.bool_]) -> None:
        self.flags = flags
        self.only = int(flags.argmax()) if np.count_nonzero(flags) == 1 else None


def stacked(masks: list[Mask], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The flags of the distinct masks, and for each mask its row among them.

    Most answers are at one of a few points of the schema, so little goes to the device.
    """
    rows = {mask: row for row, mask in enumerate(dict.fromkeys(masks))}
    flags = torch.from_numpy(np.stack([mask.flags for mask in rows]))
    return flags.to(device), torch.tensor([rows[mask] for mask in masks], device=device)


class Generation:
    """One prompt's answer. Both decoders build theirs here, so they obey the same rules."""

    def __init__(
        self, model: Loaded, settings: Settings, prompt: Prompt, prompt_tokens: list[int]
    ) -> None:
        self.prompt_tokens = np.array(prompt_tokens, "<i4")
        self.tokens: list[int] = []
        self.cached_tokens = 0
        room = model.context - len(self.prompt_tokens)
        self.max_tokens = min(room, settings.max_tokens or room)
        self.expected_tokens = max(0, min(self.max_tokens, prompt.answer_chars // 2))
        self.ending: Ending | None = None if room > 0 else "too_long"
        self.vocabulary = model.vocabulary
        self._choices = model.choices
        self._chars_left = prompt.max_answer_chars
        self.temperature = settings.temperature or prompt.temperature
        seed = secrets.randbits(64) if settings.seed is None else settings.seed
        self._seed = seed, zlib.crc32(self.prompt_tokens.tobytes(), prompt.sample)
        thought = model.chat.thought
        self._opening, self._closing = (mark.encode() for mark in thought or ("", ""))
        self._longest_thought = settings.max_tokens or THOUGHT_TOKENS
        self._text = bytearray()
        self._thinking = thought is not None and not thought.opening
        self._may_think = thought is not None
        self._reasoning = b""
        self._reasoning_tokens = 0
        self._matcher = None
        if prompt.schema is not None:
            schema = json.dumps(prompt.schema)
            self._matcher = _matcher_for(model.vocabulary, schema, thought).deep_copy()

    def allowed(self) -> Mask:
        """The tokens that keep the answer within its schema. A thought before it is free."""
        if self._matcher is None:
            return _unpacked(None, self._choices)
        bits = self._matcher.compute_bitmask()
        if self._matcher.is_error():
            cause = self._matcher.get_error().partition("\n")[0]
            raise NextstateError(f"The answer could not be held to its schema: {cause}")
        return _unpacked(bits, self._choices)

    def noise(self, ahead: int) -> NDArray[np.float32]:
        """What makes a sample of the likeliest token, `ahead` tokens after the next.

        It depends only on the seed, the prompt and the position: the sample is the same whatever
        was drafted, and wherever and in whatever order it is drawn.
        """
        random = np.random.default_rng([*self._seed, len(self.tokens) + ahead])
        return self.temperature * random.gumbel(size=self._choices).astype(np.float32)

    def add(self, token: int) -> None:
        """Append an allowed token, and end the answer if it is whole or out of room."""
        if token in self.vocabulary.eos_tokens:
            self.ending = "cut_off" if self._thinking else "complete"
            return
        self.tokens.append(token)
        self._append_bytes(self.vocabulary.decode_bytes([token]))
        if not self.suppose(token):
            self.ending = "complete"
        elif (
            self._chars_left < 0
            or len(self.tokens) >= self.max_tokens
            or (self._thinking and len(self.tokens) >= self._longest_thought)
        ):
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

    def reply(self) -> Reply:
        """The answer, once it has ended."""
        assert self.ending is not None
        if self.ending == "too_long":
            return Reply("", "too_long")
        usage = Usage(
            len(self.prompt_tokens), self.cached_tokens, len(self.tokens), self._reasoning_tokens
        )
        text, reasoning = (b"", self._text) if self._thinking else (self._text, self._reasoning)
        return Reply(
            (text.lstrip() if self._closing else text).decode(errors="replace"),
            self.ending,
            usage,
            reasoning=reasoning.strip().decode(errors="replace"),
        )

    def _append_bytes(self, piece: bytes) -> None:
        """Keep a token's bytes, and set the thought aside once it is closed."""
        self._text += piece
        if self._may_think and not self._thinking:
            start = self._text.lstrip()
            if start.startswith(self._opening):
                self._thinking, self._text = True, start.removeprefix(self._opening)
            elif not self._opening.startswith(start):
                self._may_think = False
        if not self._thinking:
            self._chars_left -= sum(byte & 0xC0 != 0x80 for byte in piece)
            return
        self._reasoning_tokens = len(self.tokens)
        thought, closed, rest = self._text.partition(self._closing)
        if closed:
            self._reasoning, self._text = bytes(thought), rest
            self._thinking = self._may_think = False


def generations(model: Loaded, settings: Settings, prompts: list[Prompt]) -> list[Generation]:
    """An empty answer for each prompt."""
    chats = model.encode_chats([prompt.text for prompt in prompts])
    return [Generation(model, settings, *each) for each in zip(prompts, chats, strict=True)]


class Choice(NamedTuple):
    """A token to choose for an answer, `ahead` tokens after its next."""

    answer: Generation
    ahead: int
    allowed: Mask


@torch.inference_mode()
def choose(logits: torch.Tensor, choices: list[Choice]) -> list[int]:
    """For each row of logits, the likeliest token that is allowed, or at a temperature a sample."""
    if logits.isnan().any():
        raise NextstateError(
            "The model computed NaN. Its weights are broken, or overflow its dtype."
        )
    tokens: list[int] = []
    for start in range(0, len(choices), _CHOICES_AT_ONCE):
        some = choices[start : start + _CHOICES_AT_ONCE]
        distinct, rows = stacked([choice.allowed for choice in some], logits.device)
        allowed = distinct[rows]
        scores = logits[start : start + len(some), : allowed.shape[1]].float()
        if any(choice.answer.temperature for choice in some):
            with ThreadPoolExecutor(torch.get_num_threads()) as threads:
                noise = list(threads.map(lambda choice: choice.answer.noise(choice.ahead), some))
            scores = scores + torch.from_numpy(np.stack(noise)).to(logits.device)
        tokens += scores.where(allowed, -torch.inf).argmax(1).tolist()
    return tokens


@lru_cache(maxsize=256)
def _unpacked(bits: bytes | None, size: int) -> Mask:
    if bits is None:
        return Mask(np.ones(size, np.bool_))
    flags = np.unpackbits(np.frombuffer(bits, np.uint8), count=size, bitorder="little")
    return Mask(flags.view(np.bool_))


@lru_cache(maxsize=16)
def _matcher_for(vocabulary: LLTokenizer, schema: str, thought: Thought | None) -> LLMatcher:
    """A matcher at the start of a reply. It is shared, so move only copies of it."""
    if thought is None:
        grammar = LLMatcher.grammar_from_json_schema(schema, _JSON_STYLE)
    else:
        answer = json.dumps(json.loads(schema) | {"x-guidance": _JSON_STYLE})
        rules = f"{_before_answer(vocabulary, thought)}\nanswer: %json {answer}"
        grammar = LLMatcher.grammar_from_lark(rules)
    matcher = LLMatcher(vocabulary, grammar, log_level=0)
    if matcher.is_error():
        cause = matcher.get_error().partition("\n")[0]
        raise NextstateError(f"The answer's JSON Schema can't be enforced: {cause}")
    return matcher


def _before_answer(vocabulary: LLTokenizer, thought: Thought) -> str:
    opening, closing = (_symbols(vocabulary, mark) for mark in thought)
    start = f"GAP? (({opening} | {_literal(thought.opening)}) rest GAP?)?"
    # A mark that is a control token may also be spelt out in ordinary ones.
    rules = [
        f"start: {start if thought.opening else 'rest GAP?'} answer",
        "rest: spelt" + (f" | TEXT {closing}" if closing.startswith("<[") else ""),
        f"spelt[lazy]: TEXT {_literal(thought.closing)}",
        "TEXT: /(?s:.*)/",
        r"GAP: /[ \n]{1,4}/",
    ]
    return "\n".join(rules)


def _symbols(vocabulary: LLTokenizer, mark: str) -> str:
    """A mark in the grammar's notation, where control tokens go by their numbers."""
    tokens = vocabulary.tokenize_str(mark, parse_special=True)
    return " ".join(
        " ".join(f"<[{token}]>" for token in run)
        if special
        else _literal(vocabulary.decode_str(list(run)))
        for special, run in groupby(tokens, vocabulary.is_special_token)
    )


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
