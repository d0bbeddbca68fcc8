"""Making rows by playing: the paper's crawl along a path, and random walks away from it."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from time import process_time
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from nextstate.bytesized32.data.builtin import FIRST_TEST_VARIANT
from nextstate.bytesized32.data.crawl_jobs import CrawlCounts, Job, JobResult
from nextstate.bytesized32.data.lines import join_lines
from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.game import MAX_SOLUTION
from nextstate.bytesized32.environment import games_of
from nextstate.bytesized32.games.registry import get_game
from nextstate.data.exclusion import Exclusion
from nextstate.envs.registry import open_worlds
from nextstate.util.errors import NextstateError
from nextstate.util.files import read_json, replacing
from nextstate.util.parallel import check_stop
from nextstate.util.processes import spread

_STATES_PER_JOB = 3
_WALK_ROWS_PER_JOB = 200
_SECONDS_ALONE = 2
"""By default, workers start only after this CPU time. Starting one costs about 20,000 rows."""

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
    results = _results(_jobs(games, plan), workers, ray)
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


def _results(
    jobs: Iterator[Job], workers: int | None, ray: str | None
) -> Generator[JobResult, None, None]:
    if workers is None and ray is None:
        deadline = process_time() + _SECONDS_ALONE
        while process_time() < deadline and (job := next(jobs, None)):
            yield job.run()
    yield from spread(Job.run, jobs, workers, ray)


def _jobs(games: Sequence[Game], plan: CrawlPlan) -> Iterator[Job]:
    for game in games:
        for variant in range(plan.variants):
            path = (plan.paths.get(game.name) if variant == 0 else None) or game.solve(variant)
            kept_out = plan.kept_out.get(game.name)
            if plan.along_path:
                for part in _parts(len(path), _STATES_PER_JOB):
                    yield Job(game, variant, path, kept_out, part)
            for part in _parts(plan.walks, max(1, _WALK_ROWS_PER_JOB // plan.steps)):
                yield Job(game, variant, path, kept_out, part, steps=plan.steps, seed=plan.seed)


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
