"""`Agent`, and from the name of one on the command line to it."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

from nextstate.agents.episode import AgentView
from nextstate.core.tools.schemas import Schema
from nextstate.models.base import Estimate, Usage
from nextstate.models.options import ModelOptions
from nextstate.simulators.registry import spec_kind
from nextstate.simulators.user import UserSimulator
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files.importing import load_object
from nextstate.util.generic import Closable

MAX_TURNS = 50
MODEL_KINDS = ("openai", "anthropic")
_FORMS = ("py:MODULE:OBJECT", *(f"{kind}:MODEL" for kind in MODEL_KINDS))


class EndedEarly(Exception):
    """An agent could not go on, as when its model refused. The message says why."""


class Agent(Closable):
    """Something that works on a task by calling tools."""

    name: str
    """As written on the command line."""
    concurrency = 1
    """How many threads may call `play` at once."""
    in_memory = False
    """Whether it is a Python object. If that has changed, its run starts anew."""

    def play(self, view: AgentView, key: str) -> None:
        """Play one episode to its end.

        `key` is unique to the variant and the repeat, and the same in the real world and in the
        simulator. Whatever `view.call` raises must pass through. `Unanswered` leaves the episode
        for a resume, any other `NextstateError` ends the run, and the rest are the agent's crash,
        apart from `EndedEarly`.
        """
        raise NotImplementedError

    def identity(self) -> dict[str, object]:
        """Everything besides the name that can change its calls, for the manifest."""
        return {}

    def bind(self, folder: Path | None) -> None:
        """Take the run's locked folder, for whatever a restart needs."""

    def estimate(self, task: str, tools: Sequence[Schema]) -> Estimate:
        """What one episode would take. Nothing is sent."""
        return Estimate(0, 0, Usage(), 0, 0.0)


class PythonAgent(Agent):
    """A user's function of an episode. It is known by its files, as a Python simulator is."""

    def __init__(
        self, target: object, name: str | None, concurrency: int, module: ModuleType | None = None
    ) -> None:
        if not callable(target) or inspect.iscoroutinefunction(target):
            raise _no_agent(name or repr(target))
        self._function: Callable[[AgentView], object] = target
        self._code = UserSimulator(target, name, module=module)
        self.name, self.in_memory = self._code.name, self._code.in_memory
        self.concurrency = concurrency

    def play(self, view: AgentView, key: str) -> None:
        result = self._function(view)
        if inspect.iscoroutine(result) or inspect.isgenerator(result):  # Its body has not run.
            result.close()
            raise _no_agent(self.name)

    def identity(self) -> dict[str, object]:
        return self._code.identity()


def _no_agent(name: str) -> NextstateError:
    return NextstateError(
        f"{name} is not an agent: write a plain `def` of an episode, without `async` or `yield`."
    )


def open_agent(
    spec: object, options: ModelOptions | None = None, max_turns: int = MAX_TURNS
) -> Agent:
    """From a name or a function. The rest is for a language model. Close it when done."""
    options = options or ModelOptions()
    if not isinstance(spec, str):
        return PythonAgent(spec, None, options.concurrency or 1)
    if spec_kind(spec) in MODEL_KINDS:
        from nextstate.agents.llm import LanguageModelAgent

        return LanguageModelAgent(spec, options, max_turns)
    if spec_kind(spec) != "py":
        raise unknown("agent", spec, _FORMS)
    target, module = load_object(spec, "my_agent")
    return PythonAgent(target, spec, options.concurrency or 1, module)
