"""A game's state, as immutable values that are cheap to copy, hash and compare."""

from collections.abc import Callable
from typing import Any

from msgspec import structs

from nextstate.core.json_values import Serializable, children, frozen
from nextstate.core.step import NO_PROGRESS, Progress
from nextstate.util.generic import T

MAX_DEPTH = 32
"""How deeply the value of a property may nest."""


class Object(Serializable, frozen=True):
    """One thing in the world. `properties` holds JSON values and must never be changed in place."""

    name: str
    uuid: int
    type: str
    properties: dict[str, Any]
    contains: tuple[str, ...]

    def __hash__(self) -> int:
        return hash((self.name, self.uuid, self.contains, frozen(self.properties)))

    def with_properties(self, **changes: object) -> "Object":
        """A copy with some properties set."""
        return structs.replace(self, properties={**self.properties, **changes})


class State(Serializable, frozen=True):
    """Everything that decides what happens next.

    `memory` is as in `Step`, and must be hashable. While a state is inside a `Step`, that holds it.
    """

    objects: tuple[Object, ...]
    next_uuid: int = 0
    task_text: str = ""
    progress: Progress = NO_PROGRESS
    memory: Any = None

    def replace(self, **changes: Any) -> "State":
        """A copy with some fields changed."""
        if "objects" in changes:
            changes["objects"] = tuple(changes["objects"])
        return structs.replace(self, **changes)


def shared_between_rows(
    compute: Callable[[tuple[Object, ...]], T],
) -> Callable[[tuple[Object, ...]], T]:
    """Cache a function by the identity of its objects, since hashing them is slow.

    Neighbouring rows have the very same tuples. Each is held, so that no other takes its `id`.
    """
    recent: dict[int, tuple[tuple[Object, ...], T]] = {}

    def cached(objects: tuple[Object, ...]) -> T:
        known = recent.get(id(objects))
        if known is None:
            if len(recent) > 64:
                recent.clear()
            known = recent[id(objects)] = objects, compute(objects)
        return known[1]

    return cached


def too_deep(value: object, levels: int = MAX_DEPTH) -> bool:
    """Whether a JSON value nests more than `levels` deep."""
    if not isinstance(value, dict | list | tuple):
        return False
    return levels == 0 or any(too_deep(item, levels - 1) for item in children(value))
