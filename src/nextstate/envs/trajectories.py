"""Real episodes of a live world, as lists of transitions."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct, UnsetType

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
    has its `recorded_name`.
    """

    transitions: list[Transition]
    unsteady: bool = False
    recorded_name: str | None = None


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
                return Trajectory(self._play(lookahead=False))
            rows = self._play(lookahead=True)
            path = [rows[0].before, *(row.after for row in rows)]
            with suppress(WorldError):
                again = world.replay(self.variant, [row.action for row in rows])
                if len(again) == len(path) and all(map(world.agree, again, path)):
                    return Trajectory(rows)
            return Trajectory(self._play(lookahead=False), unsteady=True)

    def _play(self, lookahead: bool) -> list[Transition]:
        world, play, lead = self.world, RandomPlay(self.seed), [*reversed(self.lead)]
        at = world.start(self.variant)
        rows: list[Transition] = []
        while len(rows) < self.steps and not at.done:
            check_stop()
            if lead and not lookahead and not world.offers(at, lead[-1]):
                lead.clear()
            action: Json | UnsetType = UNSET
            has_time = lead and len(rows) + len(lead) < self.steps
            if has_time and self.detours and lookahead and not play.below(4):
                action = play.idle_action(world, at)
            if action is UNSET:
                action = lead.pop() if lead else play.action(world, at, lookahead=lookahead)
            if action is UNSET:
                break
            rows.append(world.transition(at, action))
            at = rows[-1].after
            if self.stops_at_a_win and world.won(at):
                break
        if not rows:
            fault = "is done" if at.done else "offers no command"
            raise NextstateError(f"{world.name} {fault} at the start of variant {self.variant}.")
        return rows
