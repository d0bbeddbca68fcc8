"""When two rows have the same input, or make the same change. All rest on `StateFormat.key`."""

from nextstate.core.formats.registry import get_format, kind_of
from nextstate.core.hashing import hash_json
from nextstate.core.json_values import Json
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition


def action_key(state_key: int, action: Json) -> int:
    """A hash of an action in the state with this key."""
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
    """The key of a task's input, together with any task text that is given beside the state."""
    state_format = row.format
    query = state_format.query(row, task, "diff", None)
    after = None if query.after is None else state_format.key(query.after)
    return hash_json([state_format.key(query.state), query.action, query.task_text, after])


def change_key(row: Transition, task: TaskName, shape: str | None = None) -> int | None:
    """A hash of the states before and after, whatever the action. None if they are the same."""
    key = get_format(shape or row.shape).key
    before, after = key(row.before.state), key(row.truth(task).state)
    return None if before == after else hash_json([task == "action", before, after])


def world_key(world: str, shape: str) -> str:
    """What rows of two sources must have in common to count as rows of one world.

    A game has a name of its own. A log's world may be named after its file, so its shape counts.
    """
    return world if shape == "objects" else kind_of(shape)
