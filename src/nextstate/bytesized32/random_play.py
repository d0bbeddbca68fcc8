"""Random play in a game."""

from collections.abc import Iterable
from functools import cached_property

from nextstate.bytesized32.engine import Dice, Game
from nextstate.core.actions import verb_of
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import State
from nextstate.util.generic import grouped

_REDRAWS = 30


class CommandPicker:
    """Draws commands in one state."""

    def __init__(self, game: Game, state: State) -> None:
        self._game, self._state = game, state
        self._step = game.stepper(state)

    def pick(self, dice: Dice, *, crawling: bool = False) -> str:
        """A verb, then one of its commands. Most do nothing, so half of those are drawn again.

        A seed keeps its results: a crawl makes its draws ahead, and counts a new order as a change.
        """
        groups, objects = self._by_verb, self._state.objects
        verbs = (groups[dice.below(len(groups))] for _ in range(_REDRAWS))
        drawn: Iterable[str] = (group[dice.below(len(group))] for group in verbs)
        if crawling:
            drawn = list(drawn)
        any_will_do = not dice.below(2)
        for command in drawn:
            if any_will_do:
                break
            acted = self._step(command).acted.objects
            if acted != objects if crawling else object_differences(objects, acted):
                break
        return command

    @cached_property
    def _by_verb(self) -> list[list[str]]:
        return list(grouped(self._game.commands(self._state) or ["look"], verb_of).values())
