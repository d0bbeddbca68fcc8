"""An exported pair as the line that a trainer reads, and the tokens that it makes of that."""

from typing import Any

from nextstate.models.estimate import rough_tokens
from nextstate.models.local.chat import NO_THINKING, Chat
from nextstate.util.errors import require_extra


class LineFormat:
    """Texts, or with `chat` messages, for any model or for one whose tokenizer is read."""

    def __init__(self, chat: bool, model: str | None) -> None:
        self._as_messages = chat
        self._chat: Chat | None = None
        self._tokenizer: Any = None
        if model is None:
            return
        require_extra("hf", "--tokenizer", "torch", "transformers", "llguidance")
        from nextstate.models.local.loading import load_chat, load_tokenizer
        from nextstate.models.local.source import locate

        source = locate(model, "main")
        self._chat = load_chat(source) if chat else None
        self._tokenizer = self._chat.tokenizer if self._chat else load_tokenizer(source)

    def line(self, pair: dict[str, Any]) -> dict[str, Any]:
        """Given `messages` alone, TRL would train on the question as well as on the answer."""
        if not self._as_messages:
            return pair
        question = {"role": "user", "content": pair["prompt"]}
        answer = {"role": "assistant", "content": pair["completion"]}
        arguments = self._chat.training_arguments(pair["prompt"]) if self._chat else NO_THINKING
        chat = {"prompt": [question], "completion": [answer], "chat_template_kwargs": arguments}
        return {"messages": [question, answer]} | pair | chat

    def tokens(self, line: dict[str, Any]) -> int:
        """Without a model, an estimate."""
        if self._chat:
            text = self._tokenizer.apply_chat_template(
                line["messages"], tokenize=False, **line["chat_template_kwargs"]
            )
            return len(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))
        if self._as_messages:
            text = "".join(message["content"] for message in line["messages"])
        else:
            text = line["prompt"] + line["completion"]
        if self._tokenizer is None:
            return rough_tokens(len(text))
        return len(self._tokenizer.encode(text, verbose=False)) + 1  # A trainer adds the end.
