"""A rollout: the simulator follows a list of commands on its own predictions, beside the engine."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec import Struct

from nextstate.data.strata import verb_of
from nextstate.engine import Dice, Game
from nextstate.engine.game import Step as RealStep
from nextstate.evaluate.episodes.imagination import Imagination, compare, observed
from nextstate.evaluate.episodes.records import POLICIES, EpisodeStep, Policy, Rollout, first_error
from nextstate.state.differences import Difference
from nextstate.state.transition import differences
from nextstate.state.values import State

_REDRAWS = 30


class Move(Struct, frozen=True):
    """A command in the real game, the state that it met, and what it led to."""

    before: State
    command: str
    real: RealStep


class Rollouts(Struct, frozen=True):
    """The settings of a rollout, and how to play one of its episodes."""

    kind: ClassVar[str] = "rollout"

    horizon: int
    policies: tuple[Policy, ...] = POLICIES
    seed: int = 0

    @property
    def labels(self) -> Sequence[str]:
        """What tells the episodes of one variant apart."""
        return self.policies

    @property
    def most_calls(self) -> int:
        """In one episode."""
        return self.horizon

    def play(self, imagination: Imagination, variant: int, label: str) -> Rollout:
        """One episode. If nothing changes in it, the simulator is not asked at all."""
        game = imagination.game
        policy: Policy = "solver" if label == "solver" else "random"
        solution = game.solve(variant)[: self.horizon] if policy == "solver" else []
        moves = list(self._moves(game, variant, policy, solution))
        changing = (differences("full", move.before, move.real.after) for move in moves)
        first_change = next((number for number, found in enumerate(changing, 1) if found), None)
        steps = list(follow(imagination, moves)) if first_change else []
        return Rollout(
            game=game.name,
            variant=variant,
            policy=policy,
            task_text=moves[0].before.task_text,
            solver_steps=len(solution),
            first_change=first_change,
            first_error=first_error(steps),
            steps=steps,
        )

    def _moves(self, game: Game, variant: int, policy: Policy, path: list[str]) -> Iterator[Move]:
        # The horizon is not in the seed, so a longer rollout finds a shorter one's replies cached.
        dice = Dice(f"rollout {game.name} {variant} {policy} {self.seed}")
        state = game.start(variant)
        for number in range(self.horizon):
            command = path[number] if number < len(path) else _random_command(game, state, dice)
            real = game.step(state, command)
            yield Move(state, command, real)
            state = real.after


def follow(imagination: Imagination, moves: Sequence[Move]) -> Iterator[EpisodeStep]:
    """The simulator's steps beside some real ones, up to its first fault."""
    state = observed(moves[0].before)
    wrong: Sequence[Difference] = ()
    for move in moves:
        guess = imagination.guess(state, move.command)
        real = move.real
        found = compare(
            imagination, guess, move.command, real.observation, move.before, real.after, wrong
        )
        yield found.step
        if found.imagined is None:
            return
        state, wrong = found.imagined, found.wrong


def _random_command(game: Game, state: State, dice: Dice) -> str:
    """A verb, then one of its commands. Most do nothing, so half the time such a draw is redone."""
    by_verb: dict[str, list[str]] = {}
    for command in game.commands(state) or ["look"]:
        by_verb.setdefault(verb_of(command), []).append(command)
    groups = list(by_verb.values())
    for _ in range(_REDRAWS if dice.below(2) else 1):
        group = groups[dice.below(len(groups))]
        command = group[dice.below(len(group))]
        if differences("action", state, game.act(state, command)):
            break
    return command
