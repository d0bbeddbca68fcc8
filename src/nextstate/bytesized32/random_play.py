"""Random play in our games."""

from collections.abc import Iterable

from nextstate.bytesized32.engine import Game
from nextstate.core.actions import verb_of
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import State
from nextstate.util.dice import Dice
from nextstate.util.generic import grouped

_REDRAWS = 30


def by_verb(commands: Iterable[str]) -> dict[str, list[str]]:
    """Commands, grouped by their verbs."""
    return grouped(commands, verb_of)


def random_command(dice: Dice, game: Game, state: State, *, crawling: bool = False) -> str:
    """A verb, then one of its commands. Most do nothing, so half of those are drawn again.

    A seed keeps its results: a crawl makes its draws ahead, and counts a new order as a change.
    """
    groups = list(by_verb(game.commands(state) or ["look"]).values())
    verbs = (groups[dice.below(len(groups))] for _ in range(_REDRAWS))
    drawn: Iterable[str] = (group[dice.below(len(group))] for group in verbs)
    if crawling:
        drawn = list(drawn)
    any_will_do = not dice.below(2)
    for command in drawn:
        if any_will_do:
            break
        acted = game.step(state, command).acted.objects
        if acted != state.objects if crawling else object_differences(state.objects, acted):
            break
    return command
