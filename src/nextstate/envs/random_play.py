"""The one way to play at random."""

from collections.abc import Iterable, Iterator
from itertools import islice

from nextstate.core.actions import verb_of
from nextstate.core.step import Step
from nextstate.envs.world import World
from nextstate.util.dice import Dice
from nextstate.util.generic import grouped

_REDRAWS = 30
_MOST_TRIES = 20_000
"""Of one verb's commands, in the search for one that works."""


def by_verb(commands: Iterable[str]) -> dict[str, list[str]]:
    """Commands, grouped by their verbs."""
    return grouped(commands, verb_of)


def _visible(at: Step) -> Step:
    return at.replace(observation="", memory=None)


class RandomPlay(Dice):
    """Seeded choices of commands, for one episode."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self._offered: list[str] = []
        self._groups: list[list[str]] = []
        self._worked: list[str] = []
        self._dead_end: object = None

    def command(self, world: World, position: Step, *, crawling: bool = False) -> str:
        """A verb, then one of its commands. Most do nothing, so half of those are drawn again.

        A seed keeps its results: a crawl makes its draws ahead, and counts a new order as a change.
        """
        if world.plain:
            return self.mixed(world, position) or "look"
        groups = list(by_verb(world.commands(position) or ["look"]).values())
        verbs = (groups[self.below(len(groups))] for _ in range(_REDRAWS))
        drawn: Iterable[str] = (group[self.below(len(group))] for group in verbs)
        drawn = list(drawn) if crawling else drawn
        any_will_do = not self.below(2)
        for command in drawn:
            if any_will_do:
                break
            acted = world.transition(position, command).truth("action")
            if (
                acted.state.objects != position.state.objects
                if crawling
                else world.format.differences("action", position, acted)
            ):
                break
        return command

    def mixed(self, world: World, position: Step, *, peeks: bool = True) -> str | None:
        """For a world of `Step`s: two times in three, a command that works, however few do.

        Without `peeks` the world takes no step. None if there is nothing on offer.
        """
        if not self._meet(world, position):
            return None
        if self.below(3) and _visible(position) != self._dead_end:
            likely = world.likely(position)
            for group in self.shuffled(by_verb(likely).values() if likely else self._groups):
                tries = islice(self._in_any_order(group), _MOST_TRIES)
                command = world.first_working(position, tries) if peeks else next(tries)
                if command is not None:
                    self._worked.append(command)
                    return command
            self._dead_end = _visible(position)
        return self._any()

    def idle(self, world: World, position: Step) -> str | None:
        """A command that changes nothing, if a few draws find one."""
        drawn = (self._any() for _ in range(3 if self._meet(world, position) else 0))
        return next((c for c in drawn if world.first_working(position, [c]) is None), None)

    def _meet(self, world: World, position: Step) -> bool:
        if (offered := world.commands(position)) != self._offered:
            self._offered, self._groups = offered, list(by_verb(offered).values())
        return bool(offered)

    def _any(self) -> str:
        """One that worked before is often a near miss, which tells more than a wild one."""
        again = self._worked and not self.below(3)
        if again and (command := self._worked[self.below(len(self._worked))]) in self._offered:
            return command
        group = self._groups[self.below(len(self._groups))]
        return group[self.below(len(group))]

    def _in_any_order(self, commands: list[str]) -> Iterator[str]:
        left = list(commands)
        while left:
            place = self.below(len(left))
            left[place], left[-1] = left[-1], left[place]
            yield left.pop()
