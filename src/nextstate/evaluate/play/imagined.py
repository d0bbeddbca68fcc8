"""Playing inside a simulator's world, while the real game takes the same commands unseen."""

from collections.abc import Iterator, Sequence

from nextstate.errors import Unanswered
from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.evaluate.episodes.records import EpisodeStep
from nextstate.evaluate.play.session import Session, ending
from nextstate.state.differences import Difference
from nextstate.worlds.reality import Position


class ImaginedSession(Session):
    """`path` is the simulator's. A line that starts with `!` is a departure from reality."""

    def __init__(self, imagination: Imagination, variant: int, *, show_changes: bool) -> None:
        super().__init__(imagination.world, variant, show_changes=show_changes)
        self._imagination = imagination
        self._reality: list[tuple[Position, Sequence[Difference]]] = [(self.path[0], ())]

    def _look(self) -> str:
        return self._imagination.view(self.state)

    def _step(self, command: str) -> str:
        del self._reality[len(self.path) :]  # After /undo or /restart.
        before, (real_before, wrong_before) = self.state, self._reality[-1]
        try:
            guess = self._imagination.guess(before, command)
        except Unanswered as failure:
            return f"! No answer came, and no time has passed. {failure}"
        real = self.world.step(real_before, command)
        found = self._imagination.judge(guess, real_before, command, real, wrong_before)
        if found.imagined is None:
            fault, reason = found.step.fault, found.step.errors[0]
            return f"! The prediction is {fault}, so no time has passed: {reason}."
        self.path.append(Position(found.imagined))
        self._reality.append((real, found.wrong))
        told = self._imagination.narrate(Position(before, real_before.handle), command, self.state)
        lines = [
            told.observation,
            *self._changes("model", "action", before, self.state),
            *self._changes("score", "score", before, self.state),
            *_departures(found.step, bool(wrong_before)),
        ]
        return "\n".join([*lines, *ending(before, self.state)])


def _departures(step: EpisodeStep, was_wrong: bool) -> Iterator[str]:
    for error in step.errors:
        yield f"! {error}"
    if was_wrong and step.exact:
        yield "The simulator agrees with the real game again."
    if step.imagined and step.imagined.won and not step.progress.won:
        yield "! The real game is not won."
