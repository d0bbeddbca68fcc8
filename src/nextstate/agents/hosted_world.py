"""`HostedWorld`: a host's tools as a `World`, for Gymnasium and `play`."""

from collections.abc import Sequence
from typing import Any

from nextstate.agents.episode import Episode, error_reply
from nextstate.agents.tool_host import ToolHost
from nextstate.core.chance import current_seed
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.tools.calls import given_call
from nextstate.core.tools.schemas import is_read_only, schema_list, schema_part
from nextstate.envs.world import World, WorldWrapper
from nextstate.simulators.environment import simulate
from nextstate.simulators.protocol import BaseSimulator

_NO_CALL = 'an action is a call: {"name": TOOL, "arguments": {...}}'
_BLANKS = {"string": "", "integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}


class HostedWorld(WorldWrapper):
    """A step is a call in an `Episode`: a bad one only gets an error as its reply."""

    def __init__(self, host: ToolHost) -> None:
        super().__init__(host.world)
        self.host, self.schemas = host, host.tools
        self.has_real_tools = not host.simulated
        may_call_any = host.simulated or host.world.disposable
        self._blank_calls = [
            _blank_call(schema_part(schema, "function"))
            for schema in host.tools
            if may_call_any or is_read_only(schema)
        ]

    def start(self, variant: int) -> Step:
        self.inner.check_variant(variant)
        self.inner.settle_goal(variant)
        return self.host.start(variant)

    def commands(self, at: Step) -> Sequence[Json]:
        """A call with blank values to each tool that may be tried out."""
        return self._blank_calls

    def step(self, at: Step, action: Json) -> Step:
        episode = Episode(self.host, at, current_seed())
        call = given_call(action)
        reply = episode.reply(*call) if call else error_reply(_NO_CALL)
        after = at.replace(reward=0) if episode.at is at else episode.at
        return after.replace(observation=reply.text, error=reply.error)

    def won_variant(self, variant: int, at: Step) -> bool:
        return self.host.won(variant, at)

    def release(self, at: Step) -> None:
        self.inner.release(at)

    def observation(self, at: Step) -> str:
        """An agent is never shown the state."""
        return at.observation


def for_a_player(real: World, simulator: BaseSimulator | None, answer: str, rules: object) -> World:
    """A world or its simulator, in which a bad call to a tool only gets an error as its reply."""
    if real.has_real_tools:
        return HostedWorld(ToolHost(real, simulator, answer, rules))
    return simulate(simulator, real, answer, rules) if simulator else real


def _blank_call(function: dict[str, Any]) -> Json:
    parameters = schema_part(function, "parameters")
    properties, required = (
        schema_part(parameters, "properties"),
        schema_list(parameters, "required"),
    )
    arguments = {
        name: _blank(schema_part(properties, name)) for name in properties if name in required
    }
    return {"name": function["name"], "arguments": arguments}


def _blank(schema: dict[str, Any]) -> Any:
    choices = schema.get("enum")
    return choices[0] if choices and type(choices) is list else _BLANKS.get(str(schema.get("type")))
