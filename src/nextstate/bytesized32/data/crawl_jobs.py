"""The parts of a crawl that workers do. It imports little, so that they start quickly."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nextstate.bytesized32.data.lines import Pieces, RowEncoder
from nextstate.bytesized32.engine import Dice, Game
from nextstate.bytesized32.engine.errors import game_error
from nextstate.bytesized32.engine.game import Phases
from nextstate.bytesized32.random_play import CommandPicker
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import transition_of
from nextstate.util.errors import NextstateError

if TYPE_CHECKING:
    from nextstate.data.exclusion import Exclusion


@dataclass
class CrawlCounts:
    """The rows written for a game, and what a user should know about its paths."""

    rows: int = 0
    excluded: int = 0
    hidden_states: int = 0
    """Left out, because what follows from them depends on something that no row shows."""
    unknown_commands: list[str] = field(default_factory=list)

    def notes(self) -> Iterator[str]:
        """Sentences that follow the game's name."""
        if unknown := self.unknown_commands:
            yield f"does not know {len(unknown)} of its path's commands, first {unknown[0]!r:.200}."
        if self.hidden_states:
            yield f"has hidden memory in {self.hidden_states} states, now left out."


JobResult = tuple[str, list[Pieces], CrawlCounts]
"""The game's name, the rows, and what else was counted."""


@dataclass
class Job:
    """Some states of one path or, if it has `steps`, some walks from it."""

    game: Game
    variant: int
    path: Sequence[str]
    kept_out: "Exclusion | None"
    part: range
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._rows: list[Pieces] = []
        self._counts = CrawlCounts()
        self._encoder = RowEncoder(self.game, self.variant)
        self._state = State(())
        self._history: list[str] = []
        self._trying: str | None = None

    def run(self) -> JobResult:
        try:
            with redirect_stdout(sys.stderr):  # What a user's game prints must not spoil `--json`.
                if self.steps is None:
                    self._follow()
                else:
                    for walk in self.part:
                        rng = Dice(f"walk {self.seed} {self.game.name} {self.variant} {walk}")
                        self._walk(self.steps, rng)
        except Exception as error:
            played = self._history
            after = f"after step {len(played)} ({played[-1]!r})" if played else "at the start"
            what = "the state" if self._trying is None else repr(self._trying)
            raise NextstateError(
                f"The game {self.game.name} fails in variant {self.variant}, on {what} {after}: "
                f"{game_error(error, self.game.layout)}"
            ) from None
        return self.game.name, self._rows, self._counts

    def _follow(self) -> None:
        """From each state in a part of the path, try every command once."""
        self._start()
        for number, planned in enumerate(self.path[: self.part.stop]):
            if number in self.part:
                self._expand(planned)
            self._go(planned, self._step(planned))

    def _walk(self, steps: int, rng: Dice) -> None:
        """Play at random from a random state of the path."""
        self._start()
        for planned in self.path[: rng.below(len(self.path))]:
            step = self._step(planned)
            if step.after.memory is not None:
                break
            self._go(planned, step)
        if self._state.memory is not None:
            self._counts.hidden_states += 1
            return
        picker = CommandPicker(self.game, self._state)
        for _ in range(steps):
            self._trying = None
            command = picker.pick(rng, crawling=True)
            step = self._step(command)
            self._keep([(command, step)], self._history)
            # No row may start from a hidden state, so the walk stays out of them.
            if step.after.memory is None:
                if step.after is not self._state:
                    picker = CommandPicker(self.game, step.after)
                self._go(command, step)

    def _expand(self, planned: str) -> None:
        if self._state.memory is not None:
            self._counts.hidden_states += 1
            return
        offered = self.game.commands(self._state)
        commands = [text for text in offered if text != "look around" or text == planned]
        if planned not in commands:
            commands.append(planned)
            self._counts.unknown_commands.append(planned)
        step, steps = self.game.stepper(self._state), []
        for command in commands:
            self._trying = command
            steps.append((command, step(command)))
        self._keep(steps, None)

    def _keep(self, steps: list[tuple[str, Phases]], history: Sequence[str] | None) -> None:
        self._trying = None
        self._encoder.start(self._state, self._arrival, history)
        for command, step in steps:
            self._trying = command
            if self.kept_out and self.kept_out.shares(
                transition_of(self.game.name, 0, self._state, command, step.acted, step.after)
            ):
                self._counts.excluded += 1
            else:
                self._rows.append(self._encoder.row(command, step))

    def _start(self) -> None:
        self._history = []
        self._trying = None
        self._state = self.game.start(self.variant)
        self._arrival = "", self.game.look(self._state)

    def _step(self, command: str) -> Phases:
        self._trying = command
        return self.game.step(self._state, command)

    def _go(self, command: str, step: Phases) -> None:
        self._state = step.after
        self._arrival = command, step.observation
        self._trying = None
        self._history.append(command)
