"""A model's chat template: the text it makes of a message, and the thought it leaves room for."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import TemplateError

DAY = datetime(2024, 7, 26)
"""Today, for every template. It is the day that Llama 3's fall back on when they have no clock."""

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
        self.thought = self._find_thought()

    def prompt(self, text: str) -> str:
        """The chat, up to where the model's reply starts."""
        return self._render(text)

    def _render(self, text: str, *replies: dict[str, str], thinking: bool = False) -> str:
        chat: str = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": text}, *replies],
            chat_template=_STOPPED_CLOCK + self._template if self.has_clock else self._template,
            add_generation_prompt=not replies,
            tokenize=False,
            enable_thinking=thinking,
            stopped_clock=_CODES,
        )
        return chat

    def _find_thought(self) -> Thought | None:
        prompt = self._render("Hello.")
        if tags := list(_TAG.finditer(prompt.rpartition("Hello.")[2])):
            bracket, closed, name = tags[-1].groups()
            return None if closed else Thought("", f"{bracket}/{name}")
        shown = self._shown_thought(prompt)
        if shown and not shown.opening:
            return shown
        if prompt != self._render("Hello.", thinking=True):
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
        reply = {"role": "assistant", "reasoning_content": "Hmm.", "content": "Welcome."}
        with suppress(TemplateError, TypeError):  # A template need not take such a reply.
            marks = re.escape(prompt.rstrip()) + r"(.*)Hmm\.(.*)Welcome\."
            found = re.match(marks, self._render("Hello.", reply), re.DOTALL)
            if found and found[2].strip():
                return Thought(found[1].strip(), found[2].strip())
        return None


def is_plain(folder: Path) -> bool:
    """True only if `Chat` would find no clock and no thought. It spares importing transformers."""
    signs = {
        "*chat_template.j*": f"{_CLOCK}|{_WORD}",
        "tokenizer_config.json": f"{_CLOCK}|{_WORD}",
        "*token*.json": f"/{_NAME}",
    }
    return not any(
        re.search(sign, path.read_text("utf-8", "replace"))
        for pattern, sign in signs.items()
        for path in folder.glob(pattern)
    )
