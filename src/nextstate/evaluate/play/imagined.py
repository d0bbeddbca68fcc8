"""Playing inside a simulator's world, while the real one takes the same commands unseen."""

from collections.abc import Sequence

from nextstate.errors import Unanswered
from nextstate.evaluate.episodes.imagination import Guess, Imagination
from nextstate.evaluate.play.session import Session
from nextstate.state.differences import Difference
from nextstate.worlds.reality import Position


class ImaginedSession(Session):
    """`path` is the simulator's. A line that starts with `!` is a departure from reality."""

    def __init__(self, imagination: Imagination, variant: int, *, show_changes: bool) -> None:
        super().__init__(imagination.world, variant, show_changes=show_changes)
        self._imagination = imagination
        self._restart()

    def _restart(self) -> None:
        start = self.world.start(self._variant)
        self.path = [Position(self._imagination.opening(start), None, start.observation)]
        self._reality: list[tuple[Position, Sequence[Difference]]] = [(start, ())]

    def offered(self) -> list[str]:
        return self._imagination.commands(self.state) if self.world.plain else super().offered()

    def _done(self) -> bool:
        real = self._reality[len(self.path) - 1][0]
        return super()._done() or (self.world.plain and real.state.progress.over)

    def _look(self) -> str:
        return self._imagination.view(self.state)

    def _step(self, command: str) -> str:
        del self._reality[len(self.path) :]  # After /undo.
        before, (real_before, wrong_before) = self.state, self._reality[-1]
        try:
            guess = self._imagination.guess(before, command)
        except Unanswered as failure:
            return f"! No answer came, and no time has passed. {failure}"
        real = self.world.step(real_before, command)
        found = self._imagination.judge(guess, real_before, command, real, wrong_before)
        if found.imagined is None:
            fault, reason = Guess(None, found.step.fault).flawed, found.step.errors[0]
            if self.world.random:
                return f"! {fault}: {reason}. This world needs a /restart."
            return f"! {fault}, so no time has passed: {reason}."
        self.path.append(Position(found.imagined))
        self._reality.append((real, found.wrong))
        told = self._imagination.narrate(Position(before, real_before.handle), command, self.state)
        lines = [
            told.observation,
            *self._changes("model", "action", before, self.state),
            *self._earnings(before, self.state),
            *(f"! {error}" for error in found.step.errors),
        ]
        if wrong_before and found.step.exact:
            lines.append(f"The simulator agrees with the real {self.world.noun} again.")
        if self.world.won(self.state) and not self.world.won(real.state):
            lines.append(f"! The real {self.world.noun} is not won.")
        if self._done() and not self.state.progress.over:
            lines.append("! The real episode is over.")
        return self._told(lines, before)
