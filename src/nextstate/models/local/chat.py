"""A model's chat template: the text it makes of a message, and how it marks reasoning."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import TemplateError

DAY = datetime(2024, 7, 26)
"""Today, for every template. It is the day that Llama 3's fall back on when they have no clock."""

NO_THINKING = {"enable_thinking": False}
"""The argument that every template is given, in a run and in training."""

_QUESTION, _ANSWER = "Hello.", "Welcome."
_CLOCK = "strftime_now"
# transformers passes a template data and no functions, so its clock is replaced by a macro.
_STOPPED_CLOCK = (
    "{% macro strftime_now(format) %}{% set day = namespace(text=format) %}"
    "{% for code, text in stopped_clock %}{% set day.text = day.text.replace(code, text) %}"
    "{% endfor %}{{ day.text }}{% endmacro %}\n"
)
_CODES = [
    pair
    for code in "aAbBcdDeFHIjmMpRSTuwxXyYzZ"
    for text in [DAY.strftime(f"%{code}")]
    for pair in [(f"%{code}", text), (f"%-{code}", text.lstrip("0") or "0")]
]

_ONE_TURN = (
    "{% macro text(content) %}{{ (content if content is string else content[0].text) | trim }}"
    "{% endmacro %}{{ before_prompt }}{{ text(messages[0].content) }}{{ after_prompt }}"
    "{% for reply in messages[1:] %}{{ before_answer }}{{ text(reply.content) }}{{ after_answer }}"
    "{% endfor %}"
)

_TEXT_PART = r"""\.text\b|['"]text\\?['"]"""
_WORD = "(?i:think|thought|reason)"
_NAME = rf"[\w:]{{0,20}}{_WORD}\w*"
_TAG = re.compile(rf"([<\[◁]\|?)(/?)({_NAME}\|?[>\]▷])")


class Thought(NamedTuple):
    """The marks around a model's reasoning. `opening` is empty if the template has written it."""

    opening: str
    closing: str


class Chat:
    """Chats of one user message. Thinking is switched off where the template has a switch."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._template: str = tokenizer.get_chat_template()
        self.has_clock = _CLOCK in self._template
        self.needs_parts = False
        if not self._shows_message():
            self.needs_parts = True
            if _QUESTION not in self._render(_QUESTION):
                raise ValueError("its chat template leaves out the user's message")
        self.thought = self._find_thought()

    def prompt(self, text: str) -> str:
        """The chat, up to where the model's reply starts."""
        return self._render(text)

    def training_arguments(self, text: str) -> dict[str, Any]:
        """The arguments of `apply_chat_template` that give a trainer this prompt and a valid reply.

        They hold another template if the model's own would not. It may tell the date, or leave
        out of a finished chat the thought that it opens in a prompt.
        """
        if self._suits_training:
            return NO_THINKING
        before, _, after = self.prompt(text).partition(text.strip())
        finished = self._render(_QUESTION, {"role": "assistant", "content": _ANSWER})
        return {
            "chat_template": _ONE_TURN,
            "before_prompt": before,
            "after_prompt": after,
            "before_answer": "".join(self.thought or ()),
            "after_answer": finished.rpartition(_ANSWER)[2],
        }

    @cached_property
    def _suits_training(self) -> bool:
        if self.has_clock or self.needs_parts:
            return False
        prompt = self.prompt(_QUESTION)
        finished = self._render(_QUESTION, {"role": "assistant", "content": _ANSWER})
        if not finished.startswith(prompt):
            return False
        marks = finished.removeprefix(prompt).rpartition(_ANSWER)[0]
        if self.thought is None:
            return not marks
        if not marks:
            return bool(self.thought.opening)
        return "".join(marks.split()) == "".join("".join(self.thought).split())

    def _shows_message(self) -> bool:
        """A template for images may read only a list of parts, and skip or trip over a text."""
        with suppress(TemplateError, TypeError):
            return _QUESTION in self._render(_QUESTION)
        return False

    def _render(self, text: str, *replies: dict[str, str], thinking: bool = False) -> str:
        messages: list[dict[str, Any]] = [{"role": "user", "content": text}, *replies]
        if self.needs_parts:
            messages = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]
        chat: str = self.tokenizer.apply_chat_template(
            messages,
            chat_template=_STOPPED_CLOCK + self._template if self.has_clock else self._template,
            add_generation_prompt=not replies,
            tokenize=False,
            enable_thinking=thinking,
            stopped_clock=_CODES if self.has_clock else None,
        )
        return chat

    def _find_thought(self) -> Thought | None:
        prompt = self._render(_QUESTION)
        if tags := list(_TAG.finditer(prompt.rpartition(_QUESTION)[2])):
            bracket, closed, name = tags[-1].groups()
            return None if closed else Thought("", f"{bracket}/{name}")
        shown = self._shown_thought(prompt)
        if shown and not shown.opening:
            return shown
        if prompt != self._render(_QUESTION, thinking=True):
            return None
        added = [token.content for token in self.tokenizer.added_tokens_decoder.values()]
        known = (
            Thought(bracket + name, f"{bracket}/{name}")
            for bracket, closed, name in _TAG.findall(" ".join([self._template, *added]))
            if closed
        )
        return shown or next(known, None)

    def _shown_thought(self, prompt: str) -> Thought | None:
        """Whatever marks the template puts around the reasoning of a finished reply."""
        reply = {"role": "assistant", "reasoning_content": "Hmm.", "content": _ANSWER}
        with suppress(TemplateError, TypeError):  # A template need not take such a reply.
            marks = re.escape(prompt.rstrip()) + r"(.*)Hmm\.(.*)" + re.escape(_ANSWER)
            found = re.match(marks, self._render(_QUESTION, reply), re.DOTALL)
            if found and found[2].strip():
                return Thought(found[1].strip(), found[2].strip())
        return None


def is_plain(folder: Path) -> bool:
    """True only if `Chat` would find no clock, thought or parts. It needs no transformers."""
    signs = {
        "*chat_template.j*": f"{_CLOCK}|{_WORD}|{_TEXT_PART}",
        "tokenizer_config.json": f"{_CLOCK}|{_WORD}|{_TEXT_PART}",
        "*token*.json": f"/{_NAME}",
    }
    return not any(
        re.search(sign, path.read_text("utf-8", "replace"))
        for pattern, sign in signs.items()
        for path in folder.glob(pattern)
    )
