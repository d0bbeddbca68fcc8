"""Actions as text, for those who need it: a typed line, Gymnasium, and the keys of a search."""

from collections.abc import Hashable, Sequence

from nextstate.core.actions import action_key, action_text, all_text, may_be_json, parse_action
from nextstate.core.json_values import Json


class CommandTable:
    """Gives each action a text, its command, and finds the action again.

    Ordinary text is its own command, and is not stored. Where two actions read alike, as 7 and "7"
    do, the one that was listed later gets a suffix.
    """

    def __init__(self) -> None:
        self._actions: dict[str, Json] = {}
        self._commands: dict[Hashable, str] = {}
        self._last_texts: list[str] = []
        self._has_json = False

    def commands(self, actions: Sequence[Json]) -> list[str]:
        """The command of each action."""
        if actions == self._last_texts:
            return self._last_texts
        if all_text(actions) and not any(map(may_be_json, actions)):
            self._last_texts = list(actions)
            return self._last_texts
        return list(map(self._add, actions))

    def action(self, command: str) -> Json:
        """The action of a command. One that was not listed is read as JSON if others were JSON."""
        if command in self._actions:
            return self._actions[command]
        return parse_action(command) if self._has_json else command

    def _add(self, action: Json) -> str:
        is_text = isinstance(action, str)
        if isinstance(action, str) and not may_be_json(action):
            return action
        key = action_key(action)
        if key not in self._commands:
            command = action_text(action)
            if command in self._actions:
                command += " (as text)" if is_text else " (as JSON)"
            self._actions[command] = action
            self._commands[key] = command
            self._has_json |= not is_text
        return self._commands[key]
