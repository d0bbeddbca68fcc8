"""Random play in a live world."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import UNSET, UnsetType

from nextstate.core.actions import action_text, all_text, is_among, verb_of
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.util.dice import Dice
from nextstate.util.generic import grouped

if TYPE_CHECKING:
    from nextstate.envs.world import World

_MOST_TRIES = 20_000
"""Of one verb's actions, in the search for one that works."""


class RandomPlay(Dice):
    """Seeded choices of actions, for one episode. `UNSET` stands for none, as null is an action."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self._offered: Sequence[Json] = []
        self._only_text = True
        self._groups: list[list[Json]] = []
        self._worked: list[Json] = []
        self._dead_end: Step | None = None

    def action(self, world: "World", at: Step, *, lookahead: bool = True) -> Json | UnsetType:
        """Two times in three, an action that works, however few do.

        Without `lookahead` the world takes no step.
        """
        if not self._list(world, at):
            return UNSET
        visible = at.without_observation_or_memory()
        if self.below(3) and visible != self._dead_end:
            for group in self.shuffled(_by_verb(world.likely(at)) or self._groups):
                tries = islice(self._in_any_order(group), _MOST_TRIES)
                action = world.first_working(at, tries) if lookahead else next(tries)
                if action is not UNSET:
                    self._worked.append(action)
                    return action
            self._dead_end = visible
        return self._any()

    def idle_action(self, world: "World", at: Step) -> Json | UnsetType:
        """An action that changes nothing, if a few draws find one."""
        if self._list(world, at):
            for _ in range(3):
                action = self._any()
                if world.first_working(at, [action]) is UNSET:
                    return action
        return UNSET

    def _list(self, world: "World", at: Step) -> bool:
        """Group what is on offer. False if nothing is."""
        offered = world.commands(at)
        if not self._only_text or offered != self._offered:  # In Python, [1] == [True].
            self._offered, self._groups = offered, _by_verb(offered)
            self._only_text = all_text(offered)
        return bool(offered)

    def _any(self) -> Json:
        """One that worked before is often a near miss, which tells more than a wild one."""
        if self._worked and not self.below(3):
            action = self.pick(self._worked)
            if is_among(action, self._offered):
                return action
        return self.pick(self.pick(self._groups))

    def _in_any_order(self, actions: list[Json]) -> Iterator[Json]:
        left = list(actions)
        while left:
            place = self.below(len(left))
            left[place], left[-1] = left[-1], left[place]
            yield left.pop()


def _by_verb(actions: Sequence[Json]) -> list[list[Json]]:
    """A verb is the first word of an action's text, so `[0, 1]` and `[1, 1]` have two."""
    return list(grouped(actions, lambda action: verb_of(action_text(action))).values())
