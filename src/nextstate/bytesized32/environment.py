"""Our games, and those that users write with our engine."""

import copyreg
import pickle
import sys
from dataclasses import fields
from typing import Any

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.games.registry import (
    FILE_MODULES,
    address,
    file_source,
    find_game,
    get_game,
)
from nextstate.bytesized32.twins.renamed import RenamedGame
from nextstate.bytesized32.twins.spec import original_of, suffix_of
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import state_of, step_of
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.envs.world import World


class GameWorld(World):
    """A game steps from any state. A step's memory is the engine's, which most games lack."""

    shape = "objects"

    def __init__(self, game: Game) -> None:
        self.game, self.name, self.rules = game, game.name, game.rules
        self.twin = suffix_of(game)
        self.renamed = game.seed if isinstance(game, RenamedGame) else None
        self.source = file_source(original_of(game)) + self.twin
        self.syntax = [verb.syntax for verb in game.verbs]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GameWorld) and other.game is self.game

    def __hash__(self) -> int:
        return id(self.game)

    @property
    def varies(self) -> bool:
        return self.game.varies

    def start(self, variant: int) -> Step[State]:
        state = self.game.start(variant)
        return step_of(state, observation=self.game.look(state))

    def commands(self, at: Step[State]) -> list[str]:
        return self.game.commands(state_of(at))

    def offers(self, at: Step[State], command: str) -> bool:
        return self.game.offers(state_of(at), command)

    def step(self, at: Step[State], command: str) -> Step[State]:
        played = self.game.step(state_of(at), command)
        return step_of(played.after, at, played.observation)

    def transition(self, at: Step[State], command: str) -> Transition[State]:
        played = self.game.step(state_of(at), command)
        after = step_of(played.after, at, played.observation)
        acted = after if played.acted is played.after else step_of(played.acted)
        before = self.format.unchanged(at)
        return Transition(self.name, 0, before, command, after, self.shape, "", acted)

    def tick(self, at: Step[State]) -> Step[State]:
        return step_of(self.game.tick(state_of(at)), at)

    def solution(self, variant: int) -> list[str]:
        return self.game.solve(variant)

    def faults(self, variants: int = 20) -> list[str]:
        from nextstate.bytesized32.checks import GameCheck

        if isinstance(self.game, RenamedGame):
            return GameWorld(self.game.original).faults(variants)
        return GameCheck(self).run(variants)

    def describe(self, at: Step[State]) -> str:
        state = state_of(at)
        return f"{self.game.look(state)}\n{self.game.inventory(state)}"


def _pickle_game(game: Game) -> tuple[Any, ...]:
    """Plain pickle can name few of a game's functions, so it is found again or sent whole."""
    if file_source(game) or find_game(game.name) is game:
        return get_game, (address(game),)
    import cloudpickle  # type: ignore[import-untyped]

    for name, module in list(sys.modules.items()):
        if name.startswith(FILE_MODULES):  # No other process can import these.
            cloudpickle.register_pickle_by_value(module)
    return _unpickle_game, (cloudpickle.dumps([getattr(game, f.name) for f in fields(game)]),)


def _unpickle_game(parts: bytes) -> Game:
    return Game(*pickle.loads(parts))


copyreg.pickle(Game, _pickle_game)
