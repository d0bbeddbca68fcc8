"""Real episodes of a live world, as lists of transitions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct, UnsetType, structs

from nextstate.core.chance import Chance
from nextstate.core.json_values import Json
from nextstate.core.transition import Transition
from nextstate.envs.random_play import RandomPlay
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.parallel import check_stop

if TYPE_CHECKING:
    from nextstate.envs.world import World


class Trajectory(Struct):
    """Steps that follow each other. Where their `episode` changes, the world has started again.

    It is `unsteady` if the world went otherwise when it was played again. One that was recorded
    has its `recorded_name`. In a live world, `chances` has that of each step.
    """

    transitions: list[Transition]
    unsteady: bool = False
    recorded_name: str | None = None
    chances: list[Chance] = []


def restarting(
    play: Callable[[int, str, Sequence[Json]], Trajectory],
    horizon: int,
    lead: Sequence[Json],
    seed: str,
) -> Trajectory:
    """Nothing follows `done`, so `play` is asked for more steps until there are enough."""
    whole, number = Trajectory([]), 0
    while left := horizon - len(whole.transitions):
        part = play(left, f"{seed} {number}", () if number else lead)
        whole.transitions += [structs.replace(t, episode=str(number)) for t in part.transitions]
        whole.chances += part.chances
        whole.unsteady |= part.unsteady
        number += 1
    return whole


class EpisodePlayer(Struct, frozen=True):
    """Plays `lead` and then at random, for `steps` or until the episode is done.

    With `detours`, actions that change nothing come between those of the lead.
    """

    world: "World"
    variant: int
    steps: int
    seed: str
    lead: Sequence[Json] = ()
    detours: bool = False
    stops_at_a_win: bool = False

    def play(self) -> Trajectory:
        """Random play tries actions out, so its steps count only if a straight replay agrees."""
        world = self.world
        with world.lock:
            if world.random:
                return self._play(lookahead=False)
            played = self._play(lookahead=True)
            rows, seeds = played.transitions, [chance.seed for chance in played.chances]
            path = [rows[0].before, *(row.after for row in rows)]
            with suppress(WorldError):
                again = world.replay(self.variant, [row.action for row in rows], seeds)
                if len(again) == len(path) and all(map(world.agree, again, path)):
                    return played
            return structs.replace(self._play(lookahead=False), unsteady=True)

    def _play(self, lookahead: bool) -> Trajectory:
        """An action is tried out under another seed than its step has, so the odds stay true."""
        world, play, lead = self.world, RandomPlay(self.seed), [*reversed(self.lead)]
        at = world.start(self.variant)
        rows: list[Transition] = []
        chances: list[Chance] = []
        while len(rows) < self.steps and not at.done:
            check_stop()
            if lead and (world.has_chance or not lookahead) and not world.offers(at, lead[-1]):
                lead.clear()
            action: Json | UnsetType = UNSET
            has_time = lead and len(rows) + len(lead) < self.steps
            with Chance(f"try {self.seed} {len(rows)}"):
                if has_time and self.detours and lookahead and not play.below(4):
                    action = play.idle_action(world, at)
                if action is UNSET:
                    action = lead.pop() if lead else play.action(world, at, lookahead=lookahead)
            if action is UNSET:
                break
            with Chance(f"{self.seed} {len(rows)}") as chance:
                rows.append(world.transition(at, action))
            chances.append(chance)
            at = rows[-1].after
            if self.stops_at_a_win and world.won(at):
                break
        if not rows:
            fault = "is done" if at.done else "offers no command"
            raise NextstateError(f"{world.name} {fault} at the start of variant {self.variant}.")
        return Trajectory(rows, chances=chances)
