"""Keeping the inputs that will be evaluated out of training."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import dropwhile
from typing import Any, Literal

from nextstate.bytesized32.data.builtin import TEST_VARIANTS, builtin_rows
from nextstate.core.formats.registry import kind_of
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.inputs import change, command, content, inputs
from nextstate.data.readers.columns import Layout
from nextstate.data.source import Data, Source
from nextstate.data.store import Store
from nextstate.data.stream import stream_rows
from nextstate.envs.registry import find_world, games_of, given_worlds
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError
from nextstate.util.terminal import tell


class Exclusion:
    """The inputs of each task in one world, and the first states of variants to stay unseen.

    The task text, the progress, the next uuid and every order are ignored, so that an input is left
    out even if it is worded or listed differently.
    """

    def __init__(self, rows: Iterable[Transition] = (), shape: str | None = None) -> None:
        self._shape = shape
        self._inputs: defaultdict[TaskName, set[int]] = defaultdict(set)
        self._starts: set[int] = set()
        self._changes: set[int | None] = set()
        for row in rows:
            self.add(row)

    def add(self, row: Transition) -> None:
        """Keep this row's inputs out."""
        self._shape = self._shape or row.shape
        for phase, key in inputs(row, self._shape).items():
            self._inputs[phase].add(key)
        self._changes.update(change(row, task, self._shape) for task in ("full", "action"))

    def shares(
        self, row: Transition, task: TaskName = "full"
    ) -> Literal["prompt", "change"] | None:
        """Whether a row of these has a task's input, or else its change under another command."""
        if not self._inputs:
            return None
        phase: TaskName = "tick" if task == "tick" else "action"
        if inputs(row, self._shape).get(phase) in self._inputs[phase]:
            return "prompt"
        key = change(row, task, self._shape) if task != "tick" and row.dynamic(task) else None
        return "change" if key and key in self._changes else None

    def told_in(self, log: Store, game: str) -> Iterator[int]:
        """In each episode of text, a shared step and all later ones, whose history shows it."""
        for path in log.paths(game) if self._inputs else ():
            yield from dropwhile(lambda number: not self.shares(log[game, number]), path)

    def add_variants(self, world: World, variants: Iterable[int]) -> None:
        """Keep out every variant that is laid out as one of these, as other numbers can be."""
        self._starts.update(content(world.start(n), world.shape) for n in variants)

    def variants(self, world: World, count: int) -> list[int]:
        """Those of the first `count` variants that may be explored; all, if none would be left."""
        every = list(world.first_variants(count))
        if not self._starts:
            return every
        starts = (content(world.start(n), world.shape) for n in every)
        return [n for n, key in zip(every, starts, strict=True) if key not in self._starts] or every

    def holds(self, state: Step, action: Any) -> bool:
        """Whether nothing may be learned from this step."""
        keys = self._inputs.get("action")
        return bool(keys and command(content(state, self._shape or "objects"), action) in keys)

    def allowed(self, row: Transition) -> dict[TaskName, int]:
        """The phases of a row that may be learned from, each with the hash of its input."""
        return {phase: key for phase, key in inputs(row).items() if key not in self._inputs[phase]}


def exclusions(
    exclude: Sequence[Data], games: Sequence[Any] | None, layout: Layout
) -> Callable[[str, str], Exclusion]:
    """What `--exclude` keeps out of a world, given its name and shape."""
    given, recorded = given_worlds(games), defaultdict[str, Exclusion](Exclusion)
    sources = [Source(source, layout, lax=True) for source in exclude if source != "builtin"]
    kinds = {"objects"} if "builtin" in exclude else set()
    for source in sources:
        kinds.update(map(kind_of, source.log.shapes.values()) if source.log else ["objects"])
        for row, _, _ in () if source.log else stream_rows(source):
            recorded[row.world].add(row)

    @cache
    def logged(shape: str) -> Exclusion:
        """A log's worlds may go by the name of its file, so its rows count in every world."""
        rows = (row for source in sources for row in source.log or ())
        return Exclusion((row for row in rows if kind_of(row.shape) == kind_of(shape)), shape)

    def kept_out(name: str, shape: str) -> Exclusion:
        if exclude and kind_of(shape) not in kinds:
            raise NextstateError(
                f"--exclude would keep nothing out of {name}, which has the shape "
                f"{kind_of(shape)}: its rows have {' and '.join(sorted(kinds))}."
            )
        if shape != "objects":
            return logged(shape)
        if "builtin" in exclude:
            if (world := find_world(name, given)) is None:
                tell(f"Note: --exclude builtin does nothing for {name}: give --games its file.")
            for row in builtin_rows(games_of({name: world} if world else {})):
                recorded[name].add(row)
            if world and world.varies:
                recorded[name].add_variants(world, TEST_VARIANTS)
        return recorded[name]

    return kept_out
