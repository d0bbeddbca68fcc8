"""What each task is asked about a row, as hashes that are the same in every process."""

from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec

from nextstate.core.formats.registry import get_format, kind_of
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.util.files import to_json


def content(state: Step, shape: str = "objects") -> int:
    """A hash of a state, whatever its task text, progress, next uuid and order."""
    if shape != "objects":
        value = _plain(state.state) if kind_of(shape) == "json" else state.state
        return _hash(get_format(shape).canonical(value))  # type: ignore[attr-defined]
    return sum(map(_object, map(to_json, state.state.objects))) % 2**64


def command(state: int, action: Any) -> int:
    """A hash of an action in the state with this `content`."""
    return _hash(to_json([state, _plain(action)]))


def inputs(row: Transition, shape: str | None = None) -> dict[TaskName, int]:
    """By phase. Objects tick and are scored by one state alone, whichever way it was reached."""
    before = content(row.before, shape or row.shape)
    found: dict[TaskName, int] = {"action": command(before, row.action)}
    if row.shape == "objects":
        acted = row.truth("action")
        found["tick"] = (
            before if acted.state.objects is row.before.state.objects else content(acted)
        )
        same = row.after.state.objects is acted.state.objects
        found["score"] = found["tick"] if same else content(row.after)
    return found


def change(row: Transition, task: TaskName, shape: str | None = None) -> int | None:
    """A hash of the states before and after, whatever the command. None if they are the same."""
    ends = [content(state, shape or row.shape) for state in (row.before, row.truth(task))]
    return None if ends[0] == ends[1] else _hash(to_json([task == "action", *ends]))


@lru_cache(maxsize=4096)
def _object(text: bytes) -> int:
    item = msgspec.json.decode(text)
    return _hash(to_json(_plain(item | {"contains": sorted(item["contains"])})))


def _plain(value: Any) -> Any:
    """With keys in order, and one spelling for each number."""
    if isinstance(value, dict):
        return {key: _plain(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return int(value) if (value := round(value, 9)).is_integer() else value
    return value


def _hash(text: bytes) -> int:
    return int.from_bytes(blake2b(text, digest_size=8).digest())
