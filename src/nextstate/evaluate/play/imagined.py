"""Playing inside a simulator's world."""

from collections.abc import Sequence

from nextstate.core.differences import Difference
from nextstate.core.step import Step
from nextstate.evaluate.episodes.imagination import Guess, Imagination
from nextstate.evaluate.play.narration import narrate
from nextstate.evaluate.play.session import Session
from nextstate.util.errors import Unanswered


class ImaginedSession(Session):
    """`path` is the simulator's. A live world is asked for its start, and takes no step.

    A game of our engine takes the same commands unseen, and a line that starts with `!` is a
    departure from it.
    """

    def __init__(self, imagination: Imagination, variant: int, *, show_changes: bool) -> None:
        super().__init__(imagination.world, variant, show_changes=show_changes)
        self._imagination = imagination
        self._restart()

    def _restart(self) -> None:
        start = self.world.start(self._variant)
        self.path = [self._imagination.opening(start)]
        self._reality: list[tuple[Step, Sequence[Difference]]] = [(start, ())]

    def offered(self) -> list[str]:
        return self._imagination.commands(self.state) if self.world.plain else super().offered()

    def _look(self) -> str:
        return self._imagination.view(self.state)

    def _step(self, command: str) -> str:
        try:
            guess = self._imagination.guess(self.state, command)
        except Unanswered as failure:
            return f"! No answer came, and no time has passed. {failure}"
        if self.world.plain:
            return self._step_alone(command, self._imagination.playable(guess))
        return self._step_beside_game(command, guess)

    def _step_alone(self, command: str, guess: Guess) -> str:
        if guess.state is None:
            return f"! {guess.flawed}, so no time has passed: {guess.reason}."
        before = self.path[-1]
        return self._told(self._advance(before.without_memory(), command, guess.state), before)

    def _step_beside_game(self, command: str, guess: Guess) -> str:
        del self._reality[len(self.path) :]  # After /undo.
        before, (real_before, wrong_before) = self.state, self._reality[-1]
        real = self.world.step(real_before, command)
        found = self._imagination.judge(guess, real_before, command, real, wrong_before)
        if found.imagined is None:
            fault, reason = Guess(None, found.step.fault).flawed, found.step.errors[0]
            return f"! {fault}, so no time has passed: {reason}."
        self._reality.append((real, found.wrong))
        lines = self._advance(before.replace(memory=real_before.memory), command, found.imagined)
        lines += (f"! {error}" for error in found.step.errors)
        if wrong_before and found.step.exact:
            lines.append("The simulator agrees with the real game again.")
        if self.world.won(self.state) and not self.world.won(real):
            lines.append("! The real game is not won.")
        return self._told(lines, before)

    def _advance(self, before: Step, command: str, predicted: Step) -> list[str]:
        """Go on to the predicted state, and return the lines that tell of it."""
        self.path.append(predicted)
        return [
            narrate(self._imagination, before, command, predicted)[0].observation,
            *self._changes("model", "action", before, predicted),
            *self._earnings(before, predicted),
        ]
