"""The text of each action that an environment lists, and the way back to that action."""

import re
from copy import deepcopy
from typing import Any

import msgspec

from nextstate.core.actions import action_text
from nextstate.core.json_values import plain_copy

may_be_json = re.compile(r'\s*(?:[-0-9"\[{]|true|false|null)').match
"""Whether a text starts as JSON does."""


class CommandTable:
    """Ordinary text is its own command, and is not stored.

    Where two actions read alike, as 7 and "7" do, the one that was listed later gets a suffix.
    `has_json` is whether any listed action was not text.
    """

    def __init__(self, has_json: bool = False) -> None:
        self.has_json = has_json
        self._actions: dict[str, Any] = {}
        self._commands: dict[tuple[bool, str], str] = {}
        self._last_texts: list[str] = []

    def add(self, actions: list[Any]) -> list[str]:
        """The command of each action. Raises `TypeError` or `ValueError` if one is not JSON."""
        if not {*map(type, actions)} <= {str}:
            values = plain_copy([str(a) if isinstance(a, str) else a for a in actions])
            return list(map(self._add, actions, values))
        if actions != self._last_texts:
            if any(map(may_be_json, actions)):
                return list(map(self._add, actions, actions))
            self._last_texts = list(actions)
        return actions

    def lacks(self, command: str) -> bool:
        """Whether a listing could still tell what a command stands for."""
        return command not in self._actions and may_be_json(command) is not None

    def command(self, value: Any) -> str | None:
        """The command of a JSON value, if that was stored."""
        return self._commands.get((isinstance(value, str), action_text(value)))

    def action(self, command: str) -> Any:
        """A copy of the action as it was listed. An unlisted one may be JSON if others were."""
        if command in self._actions:
            return deepcopy(self._actions[command])
        try:
            return msgspec.json.decode(command) if self.has_json else command
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return command

    def value(self, command: str) -> Any:
        """The action as plain JSON, which is how simulators and logs have it."""
        action = self.action(command)
        if isinstance(action, str):
            return str(action)
        return plain_copy(action) if command in self._actions else action

    def _add(self, action: Any, value: Any) -> str:
        is_text, command = key = isinstance(value, str), action_text(value)
        if type(action) is str and not may_be_json(action):
            return action
        if key not in self._commands:
            if command in self._actions:
                command += " (as text)" if is_text else " (as JSON)"
            self._actions[command] = deepcopy(action)
            self._commands[key] = command
            self.has_json |= not isinstance(action, str)
        return self._commands[key]
