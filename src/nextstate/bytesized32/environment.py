"""Our games, and those that users write with our engine."""

import copyreg
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.games.registry import (
    FILE_MODULES,
    file_of,
    find_game,
    get_game,
    run_file,
)
from nextstate.bytesized32.random_play import CommandPicker
from nextstate.bytesized32.twins.renamed import RenamedGame
from nextstate.bytesized32.twins.spec import original_of, suffix_of
from nextstate.core.actions import action_text
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import state_of, step_of
from nextstate.core.json_values import Json
from nextstate.core.step import Progress, Step
from nextstate.core.transition import Transition
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.trajectories import Trajectory
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.files import digest


class GameWorld(World):
    """A game steps from any state. A step's memory is the engine's, which most games lack."""

    shape = search = "objects"
    default_rules = "builtin"
    ends_when_won = False
    row_hint = " `nextstate data verify` finds such rows."
    setting, noun, score_name = "games", "game", "score"

    def __init__(self, game: Game) -> None:
        self.game, self.name, self.rules = game, game.name, game.rules
        self.twin = suffix_of(game)
        self.renamed = game.seed if isinstance(game, RenamedGame) else None
        file = file_of(original_of(game))
        self.source = (file[1] if file else "") + self.twin
        self.syntax = [verb.syntax for verb in game.verbs]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GameWorld) and other.game is self.game

    def __hash__(self) -> int:
        return id(self.game)

    @property
    def varies(self) -> bool:
        return self.game.varies

    def fingerprint(self) -> str:
        return digest([self.game.start(0), self.rules, self.source])

    def start(self, variant: int) -> Step[State]:
        state = self.game.start(variant)
        return step_of(state, observation=self.game.look(state))

    def commands(self, at: Step[State]) -> list[str]:
        return self.game.commands(state_of(at))

    def offers(self, at: Step[State], action: Json) -> bool:
        return self.game.offers(state_of(at), action_text(action))

    def step(self, at: Step[State], action: Json) -> Step[State]:
        played = self.game.step(state_of(at), action_text(action))
        return step_of(played.after, at, played.observation)

    def transition(self, at: Step[State], action: Json) -> Transition[State]:
        played = self.game.step(state_of(at), action_text(action))
        after = step_of(played.after, at, played.observation)
        acted = after if played.acted is played.after else step_of(played.acted)
        before = self.format.unchanged(at)
        return Transition(self.name, 0, before, action, after, self.shape, "", acted)

    def tick(self, at: Step[State]) -> Step[State]:
        return step_of(self.game.tick(state_of(at)), at)

    def solution(self, variant: int) -> list[str]:
        return self.game.solve(variant)

    def can_continue(self, at: Step[State]) -> bool:
        """Play goes on after a win or a loss."""
        return True

    def score(self, at: Step[State], rewards: float) -> float:
        return float(at.state.progress.score)

    def random_action(self, play: RandomPlay, at: Step[State]) -> str:
        return CommandPicker(self.game, state_of(at)).pick(play)

    def trajectory(self, variant: int, horizon: int, lead: Sequence[Json], seed: str) -> Trajectory:
        at, play = self.start(variant), RandomPlay(seed)
        rows = []
        for number in range(horizon):
            action = lead[number] if number < len(lead) else self.random_action(play, at)
            rows.append(self.transition(at, action))
            at = rows[-1].after
        return Trajectory(rows)

    def with_reply(self, before: Step[State], action: Json, predicted: Step[State]) -> Step[State]:
        """The game's reply if it would take the same step, or else a description of the state.

        The game speaks from the simulator's state. So a thermometer reads the simulator's
        temperature, and no refusal tells of a law that the simulator lacks.
        """
        with suppress(WorldError):
            real = self.step(before, action)
            if not self.format.differences("full", real, predicted):
                aligned = self.format.aligned(predicted, real)
                return aligned.replace(observation=real.observation, memory=real.memory)
        try:
            view = self.describe(predicted)
        except WorldError:
            view = "The game cannot describe this state."
        return predicted.replace(observation=view, memory=before.memory)

    def suspect(self, before: Step[State], predicted: Step[State]) -> bool:
        return _count_roots(before.state) != _count_roots(predicted.state)

    def faults(self, variants: int = 20) -> list[str]:
        from nextstate.bytesized32.checks import GameCheck

        if isinstance(self.game, RenamedGame):
            return GameWorld(self.game.original).faults(variants)
        return GameCheck(self).run(variants)

    def describe(self, at: Step[State]) -> str:
        return "\n".join(self.game.views(state_of(at)))

    def describe_failure(self, progress: Progress) -> str:
        return f"{super().describe_failure(progress)}, with score {progress.score:g}"

    def public_state(self, at: Step[State]) -> State:
        return state_of(at)


def games_of(worlds: Mapping[str, World]) -> list[Game]:
    """For work that needs our engine, such as rows in the authors' format."""
    games = []
    for name, world in worlds.items():
        if not isinstance(world, GameWorld):
            raise NextstateError(f"This needs a game of our engine, and {name} is not one.")
        games.append(world.game)
    return games


def _count_roots(state: State) -> int:
    """How many objects nothing holds."""
    return len(state.objects) - sum(len(item.contains) for item in state.objects)


def _pickle_game(game: Game) -> tuple[Callable[..., Game], tuple[object, ...]]:
    """Plain pickle can name few of a game's functions, so it is found again or sent whole."""
    if file := file_of(game):
        return run_file, file
    if find_game(game.name) is game:
        return get_game, (game.name,)
    import cloudpickle  # type: ignore[import-untyped]

    for name, module in list(sys.modules.items()):
        if name.startswith(FILE_MODULES):  # No other process can import these.
            cloudpickle.register_pickle_by_value(module)
    return _unpickle_game, (cloudpickle.dumps([getattr(game, f.name) for f in fields(game)]),)


def _unpickle_game(parts: bytes) -> Game:
    return Game(*pickle.loads(parts))


copyreg.pickle(Game, _pickle_game)
