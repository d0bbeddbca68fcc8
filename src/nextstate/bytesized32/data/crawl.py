"""Making rows by playing: the paper's crawl along a path, and random walks away from it."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from nextstate.bytesized32.data.builtin import FIRST_TEST_VARIANT
from nextstate.bytesized32.data.lines import Pieces, RowEncoder, join_lines
from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.errors import game_error
from nextstate.bytesized32.engine.game import MAX_SOLUTION, Phases
from nextstate.bytesized32.environment import games_of, random_command
from nextstate.bytesized32.games.registry import get_game
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import transition_of
from nextstate.data.exclusion import Exclusion
from nextstate.envs.registry import open_worlds
from nextstate.util.dice import Dice
from nextstate.util.errors import NextstateError
from nextstate.util.files import read_json, replacing
from nextstate.util.parallel import check_stop
from nextstate.util.processes import spread

_STATES_PER_JOB = 3
_WALK_ROWS_PER_JOB = 200

_Commands = Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_SOLUTION)]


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
    results = spread(_Job.run, _jobs(games, plan), workers, ray)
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


@dataclass
class _Job:
    """Some states of one path or, if it has `steps`, some walks from it."""

    game: Game
    variant: int
    path: Sequence[str]
    kept_out: Exclusion | None
    part: range
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._rows: list[Pieces] = []
        self._counts = CrawlCounts()
        self._state = State(())
        self._history: list[str] = []
        self._trying: str | None = None

    def run(self) -> tuple[str, list[Pieces], CrawlCounts]:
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
        self._start(self.path[: self.part.start])
        for planned in self.path[self.part.start : self.part.stop]:
            if self._state.memory is None:
                self._expand(planned)
            else:
                self._counts.hidden_states += 1
            self._go(planned, self._step(planned))

    def _walk(self, steps: int, rng: Dice) -> None:
        """Play at random from a random state of the path."""
        self._start(())
        for planned in self.path[: rng.below(len(self.path))]:
            step = self._step(planned)
            if step.after.memory is not None:
                break
            self._go(planned, step)
        if self._state.memory is not None:
            self._counts.hidden_states += 1
            return
        for _ in range(steps):
            self._trying = None
            command = random_command(rng, self.game, self._state, crawling=True)
            step = self._step(command)
            self._keep(self._encoder(self._history), command, step)
            # No row may start from a hidden state, so the walk stays out of them.
            if step.after.memory is None:
                self._go(command, step)

    def _expand(self, planned: str) -> None:
        offered = self.game.commands(self._state)
        commands = [text for text in offered if text != "look around" or text == planned]
        if planned not in commands:
            commands.append(planned)
            self._counts.unknown_commands.append(planned)
        encoder = self._encoder(None)
        for command, step in self.game.expand(self._state, self._tracked(commands)):
            self._keep(encoder, command, step)

    def _keep(self, encoder: RowEncoder, command: str, step: Phases) -> None:
        if self.kept_out and self.kept_out.shares(
            transition_of(self.game.name, 0, self._state, command, step.acted, step.after)
        ):
            self._counts.excluded += 1
        else:
            self._rows.append(encoder.row(command, step))

    def _start(self, commands: Sequence[str]) -> None:
        self._history = []
        self._trying = None
        self._state = self.game.start(self.variant)
        self._arrival = "", self.game.look(self._state)
        for command in commands:
            self._go(command, self._step(command))

    def _step(self, command: str) -> Phases:
        self._trying = command
        return self.game.step(self._state, command)

    def _go(self, command: str, step: Phases) -> None:
        self._state = step.after
        self._arrival = command, step.observation
        self._trying = None
        self._history.append(command)

    def _encoder(self, history: Sequence[str] | None) -> RowEncoder:
        return RowEncoder(self.game, self.variant, self._state, self._arrival, history)

    def _tracked(self, commands: Sequence[str]) -> Iterator[str]:
        for command in commands:
            self._trying = command
            yield command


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


class _Entry(Struct):
    actions: _Commands


def read_walkthroughs(path: Path) -> dict[str, tuple[str, ...]]:
    """Read `{"GAME": {"actions": [commands]}}`, or `{"GAME": [commands]}`."""
    found = {}
    for game, stored in read_json(path, dict[str, Raw]).items():
        try:
            entry = msgspec.json.decode(stored, type=_Entry | _Commands)
        except msgspec.DecodeError as error:
            raise NextstateError(
                f'{path}: {game!r} needs {{"actions": [commands]}}: {error}.'
            ) from None
        commands = entry.actions if isinstance(entry, _Entry) else entry
        found[game] = tuple(command.strip() for command in commands)
    if not found:
        raise NextstateError(f"{path} names no game.")
    return found


def games_with_paths(
    path: Path, found: Collection[str], names: Iterable[object] | None
) -> list[Game]:
    """The named games, each of which must be in the file; without names, all that are."""
    if names is None:
        try:
            return [get_game(name) for name in sorted(found)]
        except NextstateError as error:
            raise NextstateError(f"{path}: {error}") from None
    games = games_of(open_worlds(names))
    if lacking := [game.name for game in games if game.name not in found]:
        raise NextstateError(f"{path} has no path for {', '.join(lacking)}.")
    return games
