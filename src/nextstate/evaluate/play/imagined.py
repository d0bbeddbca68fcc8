"""Playing inside a simulator's world, while the real game takes the same commands unseen."""

from collections.abc import Iterator, Sequence

from nextstate.cli.changes import predicted_changes
from nextstate.errors import Unanswered
from nextstate.evaluate.episodes.imagination import Imagination, compare, narrate, observed
from nextstate.evaluate.episodes.records import EpisodeStep
from nextstate.evaluate.play.session import Session, ending
from nextstate.state.differences import Difference
from nextstate.state.values import State


class ImaginedSession(Session):
    """`states` are the simulator's. A line that starts with `!` is a departure from reality."""

    def __init__(self, imagination: Imagination, start: State, *, show_changes: bool) -> None:
        super().__init__(imagination.game, observed(start), show_changes=show_changes)
        self._imagination = imagination
        self._reality: list[tuple[State, Sequence[Difference]]] = [(start, ())]

    def _look(self) -> str:
        return self._imagination.view(self.state)

    def _step(self, command: str) -> str:
        del self._reality[len(self.states) :]  # After /undo or /restart.
        before, (real_before, wrong_before) = self.state, self._reality[-1]
        try:
            guess = self._imagination.guess(before, command)
        except Unanswered as failure:
            return f"! No answer came, and no time has passed. {failure}"
        real = self.game.step(real_before, command)
        found = compare(
            self._imagination,
            guess,
            command,
            real.observation,
            real_before,
            real.after,
            wrong_before,
        )
        if found.imagined is None:
            fault, reason = found.step.fault, found.step.errors[0]
            return f"! The prediction is {fault}, so no time has passed: {reason}."
        self.states.append(found.imagined)
        self._reality.append((real.after, found.wrong))
        told = narrate(self._imagination, before, real_before.memory, command, found.imagined)
        lines = [told.text]
        if self._show_changes:
            lines += predicted_changes(before, found.imagined)
        lines += _departures(found.step, bool(wrong_before))
        return "\n".join([*lines, *ending(before, found.imagined)])


def _departures(step: EpisodeStep, was_wrong: bool) -> Iterator[str]:
    for error in step.errors:
        yield f"! {error}"
    if was_wrong and step.exact:
        yield "The simulator agrees with the real game again."
    if step.imagined and step.imagined.won and not step.progress.won:
        yield "! The real game is not won."
