"""One true episode of a world of `Step`s, whatever that world can do."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from nextstate.core.step import Step
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.parallel import check_stop


class Walk(Struct):
    """`path` has the start too. It is `unsteady` if the world went otherwise when played again."""

    path: list[Step]
    commands: list[str]
    unsteady: bool = False


class Walker(Struct, frozen=True):
    """Plays `lead` and then at random, for `steps` or until the episode is done.

    With `detours`, commands that change nothing come between those of the lead.
    """

    world: World
    variant: int
    steps: int
    seed: str
    lead: Sequence[str] = ()
    detours: bool = False
    stops_at_a_win: bool = False

    def walk(self) -> Walk:
        """Choosing tries commands out, so its path counts only if going straight on repeats it."""
        world = self.world
        with world.lock:
            if world.random:
                return self._play(peeks=False)
            first = self._play(peeks=True)
            with suppress(WorldError):
                again = world.replay(self.variant, first.commands)
                if len(again) == len(first.path) and all(map(world.agree, again, first.path)):
                    return first
            blind = self._play(peeks=False)
            return Walk(blind.path, blind.commands, unsteady=True)

    def _play(self, peeks: bool) -> Walk:
        world, play, lead = self.world, RandomPlay(self.seed), [*reversed(self.lead)]
        walk = Walk([at := world.start(self.variant)], [])
        while len(walk.commands) < self.steps and not at.done:
            check_stop()
            if lead and not peeks and lead[-1] not in world.commands(at):
                lead.clear()
            spare = lead and len(walk.commands) + len(lead) < self.steps
            detour = spare and self.detours and peeks and not play.below(4)
            command = play.idle(world, at) if detour else None
            if command is None:
                command = lead.pop() if lead else play.mixed(world, at, peeks=peeks)
            if command is None:
                break
            walk.commands.append(command)
            walk.path.append(at := world.step(at, command))
            if self.stops_at_a_win and world.won(at):
                break
        if not walk.commands:
            fault = "is done" if at.done else "offers no command"
            raise NextstateError(f"{world.name} {fault} at the start of variant {self.variant}.")
        return walk
