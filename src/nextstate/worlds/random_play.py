"""The one way to play at random."""

from collections.abc import Iterable

from nextstate.engine import Dice
from nextstate.generic import grouped
from nextstate.state.actions import verb_of
from nextstate.state.shapes import get_shape
from nextstate.worlds.reality import Position, Reality

_REDRAWS = 30


def by_verb(commands: Iterable[str]) -> dict[str, list[str]]:
    """Commands, grouped by their verbs."""
    return grouped(commands, verb_of)


class RandomPlay(Dice):
    """Seeded choices of commands."""

    def command(self, world: Reality, position: Position, *, crawling: bool = False) -> str:
        """A verb, then one of its commands. Most do nothing, so half of those are drawn again.

        A seed keeps its results: a crawl makes its draws ahead, and counts a new order as a change.
        """
        groups = list(by_verb(world.commands(position) or ["look"]).values())
        verbs = (groups[self.below(len(groups))] for _ in range(_REDRAWS))
        drawn: Iterable[str] = (group[self.below(len(group))] for group in verbs)
        drawn = list(drawn) if crawling else drawn
        any_will_do, shape, state = not self.below(2), get_shape(world.shape), position.state
        for command in drawn:
            if any_will_do:
                break
            arrival = world.step(position, command)
            acted = arrival.acted or arrival.state
            if (
                acted.objects != state.objects
                if crawling
                else shape.differences("action", state, acted)
            ):
                break
        return command
