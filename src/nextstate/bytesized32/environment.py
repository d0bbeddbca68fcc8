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
from nextstate.core.values import State
from nextstate.envs.world import Position, World


class GameWorld(World):
    """Any state is a position. The handle is the engine's memory, which most games lack."""

    def __init__(self, game: Game) -> None:
        self.game, self.name, self.rules = game, game.name, game.rules
        self.twin = suffix_of(game)
        self.renamed = game.seed if isinstance(game, RenamedGame) else None
        self.source = file_source(original_of(game)) + self.twin
        self.syntax = [verb.syntax for verb in game.verbs]

    @property
    def varies(self) -> bool:
        return self.game.varies

    def start(self, variant: int) -> Position:
        state = self.game.start(variant)
        return Position.of(state, self.game.look(state))

    def commands(self, position: Position) -> list[str]:
        return self.game.commands(position.remembering)

    def offers(self, position: Position, command: str) -> bool:
        return self.game.offers(position.remembering, command)

    def step(self, position: Position, command: str) -> Position:
        step = self.game.step(position.remembering, command)
        return Position.of(step.after, step.observation, step.acted)

    def tick(self, position: Position) -> Position:
        return Position.of(self.game.tick(position.remembering))

    def solution(self, variant: int) -> list[str]:
        return self.game.solve(variant)

    def faults(self, variants: int = 20) -> list[str]:
        from nextstate.bytesized32.checks import GameCheck

        if isinstance(self.game, RenamedGame):
            return GameWorld(self.game.original).faults(variants)
        return GameCheck(self).run(variants)

    def describe(self, state: State) -> str:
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
