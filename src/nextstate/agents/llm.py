"""`openai:MODEL` and `anthropic:MODEL` as agents: a plain loop of native tool calls."""

import json
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from nextstate.agents.episode import AgentView
from nextstate.agents.registry import Agent, EndedEarly
from nextstate.core.tools.schemas import Schema
from nextstate.models.base import ENDINGS, SAMPLING, Estimate
from nextstate.models.options import ModelOptions
from nextstate.models.registry import open_model
from nextstate.models.tool_chat import CHATS, ToolCall
from nextstate.simulators.registry import spec_kind
from nextstate.util.errors import NextstateError
from nextstate.util.files import digest
from nextstate.util.generic import clipped
from nextstate.util.terminal import tell

ESTIMATED_TURNS = 8
_ESTIMATED_TURN_CHARS = 1000
"""A call and its reply."""
_STREAMING = "stream", "stream_options"


class LanguageModelAgent(Agent):
    """Each `key` is its own sample. Under one key, the same chat so far gets the same reply.

    So a resumed episode pays only for new turns, and an episode in a simulator differs from its
    real twin only after the tools' replies have.
    """

    def __init__(self, name: str, options: ModelOptions, max_turns: int) -> None:
        if options.batch:
            raise NextstateError(
                f"--batch needs all prompts at once, and {name} plays turn by turn."
            )
        if "tools" in options.params:
            raise NextstateError(f"--param cannot set tools: {name} gets those of the world.")
        params = {key: value for key, value in options.params.items() if key not in _STREAMING}
        self._model = open_model(name, structs.replace(options, params=params))
        self.name, self.concurrency = name, self._model.concurrency
        self._temperature, self._max_turns = options.temperature, max_turns
        self._new_chat = CHATS[spec_kind(name)]

    def play(self, view: AgentView, key: str) -> None:
        chat, sample = self._new_chat(view.task, view.tools), 1 + int(digest(key), 16) // 2
        for _ in range(self._max_turns):
            reply = self._model.complete(chat.prompt(sample), key)
            if reply.ending in ENDINGS:
                raise EndedEarly(ENDINGS[reply.ending])
            if reply.ending != "tool_calls":
                return
            calls = chat.add_calls(reply)
            chat.add_replies(calls, [_make(call, view) for call in calls])
        raise EndedEarly(f"it reached the limit of {self._max_turns} turns")

    def identity(self) -> dict[str, object]:
        identity = self._model.identity | {"max_turns": self._max_turns}
        if self._temperature is None and identity["temperature"] is not None:
            identity["temperature"] = SAMPLING
        return identity

    def bind(self, folder: Path | None) -> None:
        self._model.attach(folder, self.name)
        if folder and self._model.uncapped:
            tell(f"{self.name} has no cap. --dry-run estimates its cost; --max-cost caps it.")

    def estimate(self, task: str, tools: Sequence[Schema]) -> Estimate:
        """For an episode of `ESTIMATED_TURNS` turns, without the provider's prefix cache."""
        first = self._new_chat(task, tools).prompt(sample=-1)  # No episode has this sample.
        sizes = range(min(ESTIMATED_TURNS, self._max_turns))
        texts = (first.text + " " * turn * _ESTIMATED_TURN_CHARS for turn in sizes)
        return self._model.estimate(structs.replace(first, parts=(text,)) for text in texts)

    def close(self) -> None:
        self._model.close()


def _make(call: ToolCall, view: AgentView) -> str:
    if isinstance(call.arguments, dict):
        return view.call(call.name, call.arguments)
    given = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    return f"Error: the arguments must be a valid JSON object, not: {clipped(given, 500)}"
