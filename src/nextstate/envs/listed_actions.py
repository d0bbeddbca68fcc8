"""An environment gets each action back as it listed it, be that a tuple or a member of an Enum."""

from collections.abc import Hashable, Sequence
from copy import deepcopy

from nextstate.core.actions import action_key, action_text, all_text, may_be_json, parse_action
from nextstate.core.json_values import Json, plain_copy


class ListedActions:
    """`has_json` is whether any listed action was not text. Until one is, nothing is stored."""

    def __init__(self, has_json: bool = False) -> None:
        self.has_json = has_json
        self._originals: dict[Hashable, object] = {}

    def add(self, actions: Sequence[object]) -> Sequence[Json]:
        """The actions as plain JSON. Raises `TypeError` or `ValueError` if one is no JSON."""
        if not self.has_json and all_text(actions):
            return actions
        values: list[Json] = plain_copy([str(a) if isinstance(a, str) else a for a in actions])
        for action, value in zip(actions, values, strict=True):
            key = action_key(value)
            if key not in self._originals:
                self._originals[key] = deepcopy(action)
                self.has_json |= not isinstance(action, str)
        return values

    def lacks(self, action: Json) -> bool:
        """Whether a listing could still tell what an action stands for."""
        if isinstance(action, str) and not (self.has_json and may_be_json(action)):
            return False
        return action_key(action) not in self._originals

    def original(self, action: Json) -> object:
        """A copy of the listed action. A log may have "7" for a listed 7, or the other way."""
        if action_key(action) not in self._originals:
            if not self.has_json:
                return action_text(action)
            if isinstance(action, str):
                action = parse_action(action)
        return deepcopy(self._originals.get(action_key(action), action))
