"""The episodes of a log, as a world that can only be followed."""

import heapq
from array import array
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice
from threading import RLock

from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.tools.arguments import inferred_schemas
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.schemas import Schema
from nextstate.core.transition import Transition
from nextstate.data.log import Log
from nextstate.data.origins import origins
from nextstate.data.rules import TOOLS
from nextstate.envs.trajectories import Trajectory
from nextstate.envs.world import World
from nextstate.evaluate.episodes.records import MAX_EPISODES, check_count
from nextstate.util.dice import seeded_rank
from nextstate.util.errors import WorldError
from nextstate.util.files import digest
from nextstate.util.generic import grouped

_ROWS_COMPARED = 50_000
"""Of each world, in the search for equal inputs with different outcomes."""
_CALLS_READ = 20_000
_LOCK = RLock()
"""A log reads its rows through one file."""


class RecordedWorld(World):
    """Variant N is the world's Nth episode in the log, which has the rows `paths[N]`.

    The `first` of a run's worlds carries the warnings that are about the whole log.
    """

    portable = False
    setting = "log"

    def __init__(self, log: Log, name: str, paths: dict[int, Sequence[int]], first: bool) -> None:
        self._log, self.paths = log, paths
        self.name, self.shape = name, log.shapes[name]
        self.judging = log.judging.get(name)
        self.schemas, self.schemas_are_named = log.tools.get(name, ()), bool(log.layout.tools)
        if log.tools.keys() >= log.shapes.keys():
            self.default_rules = TOOLS
        episodes = [(n, log.digest((name, row) for row in path)) for n, path in paths.items()]
        self.source = digest([episodes, [list(path) for path in paths.values()]])
        rows = ((name, row) for path in paths.values() for row in path)
        self.warnings = log.warnings if first else []
        ceiling = log.ceiling(islice(rows, _ROWS_COMPARED))
        self.has_chance = log.is_random(name)
        if (conflicting := ceiling.conflicting) and not ceiling.of_trace:
            self.warnings = [
                *self.warnings,
                f"{name} is random, or its states are incomplete: equal inputs have different "
                f"outcomes in {conflicting:,} of these episodes' rows. An error may be chance, and "
                "no simulator can be sure of 100%.",
            ]

    @property
    def lock(self) -> AbstractContextManager[object]:
        return _LOCK

    @property
    def ground_truth(self) -> None:
        return None

    def first_variants(self, count: int) -> Sequence[int]:
        return list(self.paths)

    def recorded_rows(self, variant: int) -> list[Transition]:
        with self.lock:
            return [self._log[self.name, number] for number in self.paths[variant]]

    def inferred_tools(self) -> list[Schema]:
        """Schemas that fit the log's calls."""
        log, name = self._log, self.name
        rows = (log[name, number] for number in islice(log.ids(name), _CALLS_READ))
        calls = ((as_call(row.action), row.tool_judge()) for row in rows)
        return inferred_schemas((call, judge.fails) for call, judge in calls if call and judge)

    def start_id(self, variant: int) -> str:
        """Equal for episodes that begin alike, or for the pieces of one episode.

        Where all of a log's episodes have one start, each is another sample of play from it.
        """
        with self.lock:
            return self._start_ids[variant]

    @cached_property
    def _start_ids(self) -> dict[int, str]:
        found = origins(self._log, self.name)
        if any(origin.partial for origin in found.values()):
            return dict.fromkeys(self.paths, "unknown")
        one_start = not any(origin.start for origin in found.values())
        firsts = {variant: found[path[0]] for variant, path in self.paths.items()}
        return {n: str(first.episode if one_start else first.start) for n, first in firsts.items()}

    def start(self, variant: int) -> Step:
        return self.recorded_rows(variant)[0].before

    def trajectory(self, variant: int, horizon: int, lead: Sequence[Json], seed: str) -> Trajectory:
        rows = self.recorded_rows(variant)
        return Trajectory(rows, recorded_name=rows[0].episode)

    def most_steps(self, variant: int, horizon: int) -> int:
        return len(self.paths[variant])

    def commands(self, at: Step) -> list[Json]:
        return []

    def step(self, at: Step, action: Json) -> Step:
        raise WorldError("a log knows only the steps that it recorded")


def recorded_worlds(
    log: Log, names: Sequence[str], horizon: int, limit: int | None, seed: int
) -> dict[str, RecordedWorld]:
    """With the first steps of every episode, or of a seeded sample of `limit` episodes."""

    def episodes() -> Iterator[tuple[str, int, Sequence[int]]]:
        for name in names:
            for number, path in enumerate(log.paths(name)):
                yield name, number, array("q", path[:horizon])

    def hash_key(episode: tuple[str, int, Sequence[int]]) -> bytes:
        return seeded_rank(seed, f"{episode[0]} {episode[1]}")

    if limit is None:
        chosen = list(islice(episodes(), MAX_EPISODES + 1))
    else:
        chosen = sorted(heapq.nsmallest(min(limit, MAX_EPISODES + 1), episodes(), key=hash_key))
    check_count(len(chosen), "Take fewer with --limit")
    return {
        name: RecordedWorld(
            log, name, {number: path for _, number, path in own}, name == chosen[0][0]
        )
        for name, own in grouped(chosen, lambda episode: episode[0]).items()
    }
