"""One person's play in a world of tools: each line is a call."""

from nextstate.agents.hosted_world import HostedWorld
from nextstate.core.actions import action_text, parse_action
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.schemas import schema_name, schemas_text
from nextstate.core.transition import Transition
from nextstate.evaluate.play.session import Session

_HOW = 'Type a tool\'s name, and then its arguments as JSON: TOOL {"KEY": VALUE}'


class ToolSession(Session):
    """Nothing is guessed from a line, and a real call is never made again."""

    world: HostedWorld

    def offered(self) -> list[str]:
        calls = filter(None, map(as_call, self.world.commands(self.state)))
        blanks = {call.name: f"{call.name} {action_text(call.arguments)}" for call in calls}
        return [blanks.get(name, name) for name in map(schema_name, self.world.schemas)]

    def opening(self) -> str:
        tools = "Tools: " + ", ".join(map(schema_name, self.world.schemas))
        return "\n\n".join(filter(None, [super().opening(), f"{tools}\n{_HOW}"]))

    def tidied(self, line: str) -> str:
        return line.strip()

    def _play(self, line: str) -> str:
        return self._step(line)

    def _action(self, command: str) -> Json:
        if command.startswith("{"):
            return parse_action(command)
        name, *arguments = command.split(maxsplit=1)
        return {"name": name, "arguments": arguments[0] if arguments else {}}

    def _step_lines(self, row: Transition) -> list[str]:
        lines = [row.after.observation]
        if row.format.has_state:
            lines += self._changes(self._label, "action", row.before, row.after)
        return lines

    def _is_won(self, at: Step) -> bool:
        return self.world.won_variant(self._variant, at)

    def _meta(self, word: str) -> str:
        if word == "/rules":
            return f"{self.world.rules or ''}\n{schemas_text(self.world.schemas)}".strip()
        return super()._meta(word)

    def _undo(self) -> str:
        if self.world.has_real_tools:
            return "A real call cannot be taken back. /restart begins a new episode."
        return super()._undo()

    def _help(self) -> str:
        return f"{_HOW}\n{super()._help()}"
