"""`openai:MODEL` and `anthropic:MODEL` as agents: a plain loop of native tool calls."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from nextstate.agents.episode import AgentView
from nextstate.agents.registry import Agent, agent_kind
from nextstate.core.tools.schemas import Schema
from nextstate.models.base import ENDINGS, SAMPLING, Estimate, Prompt
from nextstate.models.model import Model
from nextstate.models.options import ModelOptions
from nextstate.models.registry import open_model
from nextstate.models.server_notes import NotesFile
from nextstate.models.tool_chat import CHATS, ToolCall
from nextstate.util.errors import NextstateError
from nextstate.util.files import digest
from nextstate.util.generic import clipped

MAX_TURNS = 50
ESTIMATED_TURNS = 8
_ESTIMATED_TURN_CHARS = 1000
"""A call and its reply."""
_STREAMING = "stream", "stream_options"


class LanguageModelAgent(Agent):
    """Each `key` is its own sample. Under one key, the same chat so far gets the same reply.

    So a resumed episode pays only for new turns, and an episode in a simulator differs from its
    real twin only after the tools' replies have.
    """

    def __init__(self, name: str, model: Model, options: ModelOptions) -> None:
        self.name, self.concurrency = name, model.concurrency
        self._model, self._options = model, options
        self._new_chat = CHATS[agent_kind(name)]
        self._notes = NotesFile(None)

    def play(self, view: AgentView, key: str) -> None:
        chat, sample = self._new_chat(view.task, view.tools), 1 + int(digest(key), 16) // 2
        for _ in range(MAX_TURNS):
            reply = self._model.complete(chat.prompt(sample), key)
            if reply.ending != "tool_calls":
                if reply.ending in ENDINGS:
                    self._warn(ENDINGS[reply.ending])
                return
            calls = chat.add_calls(reply)
            chat.add_replies(calls, [_make(call, view) for call in calls])
        self._warn(f"it reached the limit of {MAX_TURNS} turns")

    def identity(self) -> dict[str, object]:
        identity = self._model.identity | {"max_turns": MAX_TURNS}
        if self._options.temperature is None and identity["temperature"] is not None:
            identity["temperature"] = SAMPLING
        return identity

    def bind(self, folder: Path | None) -> None:
        self._notes = self._model.attach(folder, self.name).notes

    def estimate(self, task: str, tools: Sequence[Schema]) -> Estimate:
        """For an episode of `ESTIMATED_TURNS` turns, without the provider's prefix cache."""
        first = self._new_chat(task, tools).prompt(sample=-1)  # No episode has this sample.
        return self._model.estimate(_grown(first))

    def close(self) -> None:
        self._model.close()

    def _warn(self, cause: str) -> None:
        message = f"an episode of {self.name} ended early, and is judged as it stands: {cause}."
        self._notes.warn(cause, message)


def open_llm_agent(spec: str, options: ModelOptions) -> Agent:
    """It takes those of the `options` that apply to its provider. Close it when done."""
    if options.batch:
        raise NextstateError(f"--batch needs all prompts at once, and {spec} plays turn by turn.")
    if "tools" in options.params:
        raise NextstateError(f"--param cannot set tools: {spec} gets those of the world.")
    params = {name: value for name, value in options.params.items() if name not in _STREAMING}
    options = structs.replace(options.only_for(agent_kind(spec)), params=params)
    return LanguageModelAgent(spec, open_model(spec, options), options)


def _make(call: ToolCall, view: AgentView) -> str:
    if isinstance(call.arguments, dict):
        return view.call(call.name, call.arguments)
    given = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    return f"Error: the arguments must be a valid JSON object, not: {clipped(given, 500)}"


def _grown(first: Prompt) -> Iterator[Prompt]:
    for turn in range(ESTIMATED_TURNS):
        yield structs.replace(first, parts=(first.text + " " * turn * _ESTIMATED_TURN_CHARS,))
