"""Playing one of our games, whose steps have phases and go on after a win or a loss."""

from collections.abc import Sequence
from functools import cached_property

from nextstate.core.differences import Difference
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.evaluate.episodes.comparison import compare
from nextstate.evaluate.play.session import Session
from nextstate.simulators.environment import PredictedStep, SimulatedEnvironment
from nextstate.util.files import to_json


class GameSession(Session):
    """A game takes any text as a command, so an error is a bug in its code, and ends play."""

    recoverable = ()
    help_command, label = "/help", "action"

    def _step_lines(self, row: Transition) -> list[str]:
        acted = row.truth("action")
        return [
            row.after.observation,
            *self._changes(self._label, "action", row.before, acted),
            *self._changes("tick", "action", acted, row.after),
            *self._changes("score", "score", row.before, row.after),
        ]

    def _ending_lines(self, before: Step) -> list[str]:
        was, now = before.state.progress, self.state.state.progress
        if not now.over or (was.over, was.won) == (now.over, now.won):
            return []
        outcome = "You have won" if now.won else "You have lost"
        return [f"{outcome}, with score {now.score:g}. Play on, /undo or /quit."]

    def _state_lines(self) -> list[str]:
        return [*super()._state_lines(), to_json(self.state.state.progress).decode()]


class CheckedGameSession(GameSession):
    """A simulated game. The real one takes the same commands, and `!` marks a difference."""

    world: SimulatedEnvironment

    @cached_property
    def _real(self) -> list[tuple[Step, Sequence[Difference]]]:
        """For each step of `path`, the real one and the differences from it."""
        return [(self.world.inner.start(self._variant), ())]

    def _step_lines(self, row: Transition) -> list[str]:
        del self._real[len(self.path) - 1 :]  # After /undo or /restart.
        game = self.world.inner
        real_before, wrong_before = self._real[-1]
        real = game.transition(real_before, row.action)
        found = compare(self.world, real, PredictedStep(row.after), wrong_before)
        self._real.append((real.after, found.wrong))
        self.path[-1] = found.step or row.after
        lines = super()._step_lines(row) + [f"! {error}" for error in found.record.errors]
        if wrong_before and not found.wrong:
            lines.append("The simulator agrees with the real game again.")
        if game.won(row.after) and not game.won(real.after):
            lines.append("! The real game is not won.")
        return lines
