"""When two rows have the same input, or make the same change. All rest on `StateFormat.key`."""

from nextstate.core.formats.registry import PLAIN, get_format, kind_of
from nextstate.core.json_values import Json, hash_bytes, hash_json
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.util.files import to_json


def action_key(state_key: int, action: Json) -> int:
    """A hash of an action in the state with this key."""
    if isinstance(action, str):  # The usual case has no numbers to round.
        return hash_bytes(to_json([state_key, action]))
    return hash_json([state_key, action])


def input_keys(row: Transition, shape: str | None = None) -> dict[TaskName, int]:
    """The key of each phase's input, with the states read as `shape` if that is given.

    Where a step has a tick, the tick and the score each depend on one state alone.
    """
    state_format = get_format(shape or row.shape)
    keys: dict[TaskName, int] = {
        "action": action_key(state_format.key(row.before.state), row.action)
    }
    if "tick" in state_format.tasks:
        keys["tick"] = state_format.key(row.given("tick").state)
        keys["score"] = state_format.key(row.after.state)
    return keys


def query_key(row: Transition, task: TaskName = "full") -> int:
    """The key of a task's input, with any task text beside the state. It holds in one process."""
    state_format = row.format
    query = state_format.query(row, task, "diff", None)
    after = None if query.after is None else state_format.key(query.after)
    return hash((action_key(state_format.key(query.state), query.action), query.task_text, after))


class HistoryKeys:
    """The `query_key`s of the steps in a row's history. It is quickest along an episode."""

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._last: object = None

    def of(self, row: Transition) -> list[int]:
        state_format, task_text = row.format, row.before.task_text
        steps = list(state_format.earlier_steps(row.before.state))
        known = len(self._keys)
        # A step's state holds all the steps before it.
        if not 0 < known <= len(steps) or self._last != (task_text, steps[known - 1]):
            known = 0
        self._keys = self._keys[:known] + [
            hash((action_key(state_format.key(state), action), task_text, None))
            for state, action in steps[known:]
        ]
        self._last = steps and (task_text, steps[-1])
        return self._keys


def change_key(row: Transition, task: TaskName, shape: str | None = None) -> int | None:
    """A hash of the states before and after, whatever the action. None if they are the same."""
    key = get_format(shape or row.shape).key
    before, after = key(row.before.state), key(row.truth(task).state)
    return None if before == after else hash_json([task == "action", before, after])


def world_key(world: str, shape: str) -> str:
    """What rows of two sources must have in common to count as rows of one world.

    A game has a name of its own. A log's world may be named after its file, so its shape counts.
    """
    return kind_of(shape) if kind_of(shape) in PLAIN else world
