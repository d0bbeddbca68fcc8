"""Keeping the inputs that will be evaluated out of training."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile
from typing import Literal

from nextstate.core.formats.registry import get_format, kind_of
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.inputs import action_key, change_key, input_keys, world_key
from nextstate.data.readers.columns import Layout
from nextstate.data.source import Data, Games, open_source
from nextstate.data.store import Store
from nextstate.envs.registry import given_worlds
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError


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
        for phase, key in input_keys(row, self._shape).items():
            self._inputs[phase].add(key)
        self._changes.update(change_key(row, task, self._shape) for task in ("full", "action"))

    def update(self, other: "Exclusion") -> None:
        """Keep out all that another keeps out."""
        self._shape = self._shape or other._shape
        for phase, keys in other._inputs.items():
            self._inputs[phase] |= keys
        self._changes |= other._changes
        self._starts |= other._starts

    def shares(
        self, row: Transition, task: TaskName = "full"
    ) -> Literal["prompt", "change"] | None:
        """Whether an excluded row has this task's input, or its change under another action."""
        if not self._inputs:
            return None
        phase: TaskName = "tick" if task == "tick" else "action"
        if input_keys(row, self._shape).get(phase) in self._inputs[phase]:
            return "prompt"
        if task == "tick" or not row.dynamic(task):
            return None
        change = change_key(row, task, self._shape)
        return "change" if change is not None and change in self._changes else None

    def revealed_in(self, store: Store, world: str) -> Iterator[int]:
        """In each episode, the ids of the first excluded step and of all after it."""
        if self._inputs:
            for path in store.paths(world):
                yield from dropwhile(lambda row_id: not self.shares(store[world, row_id]), path)

    def add_variants(self, world: World, variants: Iterable[int]) -> None:
        """Keep out every variant that starts as one of these does, whatever its number."""
        self._starts.update(world.format.key(world.start(n).state) for n in variants)

    def variants(self, world: World, count: int) -> list[int]:
        """Those of the first `count` variants that may be explored; all, if none would be left."""
        every = list(world.first_variants(count))
        if not self._starts:
            return every
        allowed = [n for n in every if world.format.key(world.start(n).state) not in self._starts]
        return allowed or every

    def holds(self, row: Transition) -> bool:
        """Whether nothing may be learned from this row."""
        keys = self._inputs.get("action")
        if not keys or self._shape is None:
            return False
        return action_key(get_format(self._shape).key(row.before.state), row.action) in keys

    def allowed(self, row: Transition) -> dict[TaskName, int]:
        """The phases of a row that may be learned from, each with the hash of its input."""
        return {
            phase: key for phase, key in input_keys(row).items() if key not in self._inputs[phase]
        }


def exclusions(
    exclude: Sequence[Data], games: Games, layout: Layout
) -> Callable[[str, str], Exclusion]:
    """A function that says what `--exclude` keeps out of a world, given its name and shape."""
    given = given_worlds(games)
    sources = [open_source(data, layout, lax=True) for data in exclude]
    kinds = {kind for source in sources for kind in source.kinds}
    known: dict[tuple[str, str], Exclusion] = {}

    def kept_out(name: str, shape: str) -> Exclusion:
        if exclude and kind_of(shape) not in kinds:
            raise NextstateError(
                f"--exclude would keep nothing out of {name}, which has the shape "
                f"{kind_of(shape)}: its rows have {' and '.join(sorted(kinds))}."
            )
        key = world_key(name, shape), shape
        if key not in known:
            exclusion = Exclusion(shape=shape)
            for source in sources:
                if kind_of(shape) in source.kinds:
                    exclusion.update(source.exclusion(name, shape, given))
            known[key] = exclusion
        return known[key]

    return kept_out
