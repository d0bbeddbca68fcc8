"""One person's play in a world, real or simulated: the reply to each line that they type."""

import re
from difflib import get_close_matches
from typing import ClassVar

from nextstate.core.chance import Chance
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.envs.commands import CommandTable
from nextstate.envs.world import World
from nextstate.simulators.environment import UnusablePrediction
from nextstate.util.errors import Unanswered, WorldError

META_COMMANDS = {
    "/help": "this text",
    "/commands": "every command on offer",
    "/rules": "the rules",
    "/state": "the state, as a simulator sees them",
    "/undo": "take back one step",
    "/restart": "back to the start",
    "/quit": "leave (or Ctrl-D)",
}
_ALIASES = {"exit": "/quit", "quit": "/quit", "help": "/help"}
_ID = re.compile(r" \(ID: \d+\)")


class Session:
    """`label` stands before each change that an action makes. `path` has the steps so far."""

    recoverable: ClassVar[tuple[type[Exception], ...]] = (WorldError,)
    """The errors of the world after which play goes on."""
    help_command = "/commands"
    label = "change"
    """The usual one, in the real world."""

    def __init__(
        self, world: World, variant: int, *, show_changes: bool, label: str, seed: int = 0
    ) -> None:
        self.world, self.path = world, [world.start(variant)]
        self._variant, self._show_changes, self._label = variant, show_changes, label
        self._table = CommandTable()
        self._seed, self._restarts = seed, 0
        self._offered: tuple[Step, list[str]] | None = None

    @property
    def state(self) -> Step:
        """Where play is."""
        return self.path[-1]

    def offered(self) -> list[str]:
        """The commands on offer, worked out once for all the keystrokes of a line."""
        if self._offered is None or self._offered[0] is not self.state:
            self._offered = self.state, self._table.commands(self.world.commands(self.state))
        return self._offered[1]

    def opening(self) -> str:
        """The task and the surroundings."""
        start = self.path[0]
        parts = start.task_text, self.world.observation(start)
        return "\n\n".join(filter(None, parts))

    def tidied(self, line: str) -> str:
        """A line as `reply` takes it."""
        return " ".join(line.split())

    def reply(self, line: str) -> str | None:
        """What to show for a line of input, or None to leave."""
        try:
            return self._reply(line)
        except self.recoverable as error:
            return f"! {error}"

    def _reply(self, line: str) -> str | None:
        goes_on = self.world.can_continue(self.state)
        if line in self.offered() and goes_on:
            return self._play(line)
        meta = _ALIASES.get(line.lower(), line)
        if meta.startswith("/"):
            return None if meta == "/quit" else self._meta(meta)
        return self._play(line) if goes_on else "The episode is over. /undo, /restart or /quit."

    def _play(self, line: str) -> str:
        if line in self.offered():
            return self._step(line)
        meant = [c for c in self.offered() if line.lower() in (c.lower(), _without_ids(c))]
        if len(meant) > 1:
            return "\n  ".join(["Which one? No time has passed.", *meant])
        if meant:
            return f"({meant[0]})\n{self._step(meant[0])}"
        try:
            return self._step(line) + self._suggestion(line)
        except self.recoverable:
            return f"That is not on offer. No time has passed.{self._suggestion(line)}"

    def _step(self, command: str) -> str:
        # `/undo` keeps a draw, and `/restart` takes the next seed.
        before, seed = self.state, self._seed + self._restarts
        try:
            with Chance(f"play {self._variant} {seed} {len(self.path)}"):
                transition = self.world.transition(before, self._action(command))
        except UnusablePrediction as error:
            return f"! {error.headline}, so no time has passed: {error.reason}."
        except Unanswered as failure:
            return f"! No answer came, and no time has passed. {failure}"
        self.path.append(transition.after)
        return "\n".join([*self._step_lines(transition), *self._ending_lines(before)])

    def _action(self, command: str) -> Json:
        return self._table.action(command)

    def _step_lines(self, row: Transition) -> list[str]:
        """The reply, and what has changed."""
        lines = [row.after.observation] if row.after.observation else []
        lines += self._changes(self._label, "action", row.before, row.after)
        if self._show_changes and row.after.reward:
            lines.append(f"  reward {row.after.reward:g}")
        return lines or ["Nothing changes." if self._show_changes else ""]

    def _is_won(self, at: Step) -> bool:
        return self.world.won(at)

    def _ending_lines(self, before: Step) -> list[str]:
        """A line for a win or an ending that the last step brought."""
        won = self._is_won(self.state)
        if self.state.done:
            return ["You have won. The episode is over." if won else "The episode is over."]
        if won and not self._is_won(before):
            return ["You have reached the goal. Play on, /undo or /quit."]
        return []

    def _state_lines(self) -> list[str]:
        return self.world.format.lines(self.state)

    def _changes(self, label: str, task: TaskName, old: Step, new: Step) -> list[str]:
        """A reply is no change to list, since the player has just read it."""
        found = self.world.format.differences(task, old, new) if self._show_changes else []
        return [f"  {label:<6} {each.in_brief()}" for each in found if each.kind != "reply"]

    def _suggestion(self, line: str) -> str:
        offered = {_without_ids(command): command for command in self.offered()}
        close = get_close_matches(_without_ids(line), offered, n=1)
        return f"\nDid you mean: {offered[close[0]]}" if close else f"\nTry {self.help_command}."

    def _meta(self, word: str) -> str:
        match word:
            case "/commands":
                return "\n".join(self.offered())
            case "/rules":
                return str(self.world.rules or "This world has no rules in words.")
            case "/state":
                return "\n".join(self._state_lines())
            case "/undo":
                return self._undo()
            case "/restart":
                return self._restart()
            case "/help":
                return self._help()
        return f"There is no {word}.\n{self._help()}"

    def _undo(self) -> str:
        if len(self.path) == 1:
            return "There is nothing to take back."
        self.path.pop()
        try:
            self.offered()  # A live world goes back by playing the episode again.
        except WorldError:
            return f"This world is random and cannot go back. It restarts.\n\n{self._restart()}"
        return self.world.describe(self.state)

    def _restart(self) -> str:
        self.world.release(self.state)
        self.path = [self.world.start(self._variant)]
        self._restarts += 1
        return self.opening()

    def _help(self) -> str:
        lines = [f"Task: {self.state.task_text}"] if self.state.task_text else []
        if self.world.syntax:
            lines += ["Commands (an ID may be left out):", *(f"  {s}" for s in self.world.syntax)]
        return "\n".join([*lines, *(f"{name:<10} {does}" for name, does in META_COMMANDS.items())])


def _without_ids(command: str) -> str:
    return _ID.sub("", command).lower()
