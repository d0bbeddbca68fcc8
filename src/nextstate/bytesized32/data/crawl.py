"""Making rows by playing: the paper's crawl along a path, and random walks away from it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

from nextstate.bytesized32.data.builtin import FIRST_TEST_VARIANT
from nextstate.bytesized32.data.lines import Pieces, RowEncoder, join_lines
from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.errors import game_error
from nextstate.bytesized32.engine.game import Phases
from nextstate.bytesized32.random_play import random_command
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import transition_of
from nextstate.data.exclusion import Exclusion
from nextstate.util.dice import Dice
from nextstate.util.errors import NextstateError
from nextstate.util.files import replacing
from nextstate.util.parallel import check_stop
from nextstate.util.processes import spread

_STATES_PER_JOB = 3
_WALK_ROWS_PER_JOB = 200


@dataclass(frozen=True)
class CrawlPlan:
    """What to crawl in each game. `paths` replaces the solver's path in variant 0."""

    variants: int = 1
    paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    along_path: bool = True
    walks: int = 0
    steps: int = 20
    seed: int = 0
    kept_out: Mapping[str, Exclusion] = field(default_factory=dict)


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


@dataclass(frozen=True)
class _Job:
    """Some states of one path, or some walks from it."""

    game: Game
    variant: int
    path: Sequence[str]
    kept_out: Exclusion | None
    part: range
    steps: int | None = None
    seed: int = 0


def crawl(
    games: Sequence[Game],
    out: Path,
    plan: CrawlPlan,
    *,
    workers: int | None = None,
    ray: str | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> dict[str, CrawlCounts]:
    """Write the rows to a file, all or nothing. The bytes do not depend on who did the work."""
    if plan.variants > FIRST_TEST_VARIANT:
        raise NextstateError(f"A crawl can have at most {FIRST_TEST_VARIANT:,} variants.")
    totals = {game.name: CrawlCounts() for game in games}
    results = spread(_run, _jobs(games, plan), workers, ray)
    with replacing(out) as file, closing(results):
        for name, rows, counts in results:
            check_stop()
            total = totals[name]
            for lines in join_lines(name, total.rows, rows):
                file.write(lines)
            total.rows += len(rows)
            total.excluded += counts.excluded
            total.hidden_states += counts.hidden_states
            total.unknown_commands += counts.unknown_commands
            advance(len(rows))
        if not any(total.rows for total in totals.values()):
            excluded = any(total.excluded for total in totals.values())
            cause = "--exclude leaves no row" if excluded else "The crawl found no row"
            raise NextstateError(f"{cause}, so {out} was not written.")
    return totals


def _jobs(games: Sequence[Game], plan: CrawlPlan) -> Iterator[_Job]:
    for game in games:
        for variant in range(plan.variants):
            path = (plan.paths.get(game.name) if variant == 0 else None) or game.solve(variant)
            kept_out = plan.kept_out.get(game.name)
            if plan.along_path:
                for part in _parts(len(path), _STATES_PER_JOB):
                    yield _Job(game, variant, path, kept_out, part)
            for part in _parts(plan.walks, max(1, _WALK_ROWS_PER_JOB // plan.steps)):
                yield _Job(game, variant, path, kept_out, part, steps=plan.steps, seed=plan.seed)


def _parts(total: int, size: int) -> Iterator[range]:
    return (range(start, min(start + size, total)) for start in range(0, total, size))


def _run(job: _Job) -> tuple[str, list[Pieces], CrawlCounts]:
    game = job.game
    crawler = _Crawler(game, job.variant, job.kept_out)
    try:
        with redirect_stdout(sys.stderr):  # What a user's game prints must not spoil `--json`.
            if job.steps is None:
                crawler.follow(job.path, job.part)
            else:
                for walk in job.part:
                    rng = Dice(f"walk {job.seed} {game.name} {job.variant} {walk}")
                    crawler.walk(job.path, job.steps, rng)
    except Exception as error:
        raise NextstateError(
            f"The game {game.name} fails in variant {job.variant}, on {crawler.place()}: "
            f"{game_error(error, game.layout)}"
        ) from None
    return game.name, crawler.rows, crawler.counts


class _Crawler:
    """Plays one variant, and keeps the rows."""

    def __init__(self, game: Game, variant: int, kept_out: Exclusion | None) -> None:
        self._kept_out = kept_out
        self.rows: list[Pieces] = []
        self.counts = CrawlCounts()
        self._game = game
        self._variant = variant
        self._state = State(())
        self._history: list[str] = []
        self._arrival = "", ""
        self._trying: str | None = None

    def follow(self, path: Sequence[str], part: range) -> None:
        """From each state in a part of the path, try every command once."""
        self._start(path[: part.start])
        for planned in path[part.start : part.stop]:
            if self._state.memory is None:
                self._expand(planned)
            else:
                self.counts.hidden_states += 1
            self._go(planned, self._step(planned))

    def walk(self, path: Sequence[str], steps: int, rng: Dice) -> None:
        """Play at random from a random state of the path."""
        self._start(())
        for planned in path[: rng.below(len(path))]:
            step = self._step(planned)
            if step.after.memory is not None:
                break
            self._go(planned, step)
        if self._state.memory is not None:
            self.counts.hidden_states += 1
            return
        for _ in range(steps):
            self._trying = None
            command = random_command(rng, self._game, self._state, crawling=True)
            step = self._step(command)
            self._keep(self._encoder(self._history), command, step)
            # No row may start from a hidden state, so the walk stays out of them.
            if step.after.memory is None:
                self._go(command, step)

    def place(self) -> str:
        """Where play is, for an error message."""
        played = self._history
        after = f"after step {len(played)} ({played[-1]!r})" if played else "at the start"
        return f"the state {after}" if self._trying is None else f"{self._trying!r} {after}"

    def _expand(self, planned: str) -> None:
        offered = self._game.commands(self._state)
        commands = [text for text in offered if text != "look around" or text == planned]
        if planned not in commands:
            commands.append(planned)
            self.counts.unknown_commands.append(planned)
        encoder = self._encoder(None)
        for command, step in self._game.expand(self._state, self._tracked(commands)):
            self._keep(encoder, command, step)

    def _keep(self, encoder: RowEncoder, command: str, step: Phases) -> None:
        if self._kept_out and self._kept_out.shares(
            transition_of(self._game.name, 0, self._state, command, step.acted, step.after)
        ):
            self.counts.excluded += 1
        else:
            self.rows.append(encoder.row(command, step))

    def _start(self, commands: Sequence[str]) -> None:
        self._history = []
        self._trying = None
        self._state = self._game.start(self._variant)
        self._arrival = "", self._game.look(self._state)
        for command in commands:
            self._go(command, self._step(command))

    def _step(self, command: str) -> Phases:
        self._trying = command
        return self._game.step(self._state, command)

    def _go(self, command: str, step: Phases) -> None:
        self._state = step.after
        self._arrival = command, step.observation
        self._trying = None
        self._history.append(command)

    def _encoder(self, history: Sequence[str] | None) -> RowEncoder:
        return RowEncoder(self._game, self._variant, self._state, self._arrival, history)

    def _tracked(self, commands: Sequence[str]) -> Iterator[str]:
        for command in commands:
            self._trying = command
            yield command
