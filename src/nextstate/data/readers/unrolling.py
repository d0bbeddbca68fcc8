"""A record that holds a whole episode, as a list of steps or as a list for each column."""

from collections.abc import Mapping, Sequence
from typing import Any

from nextstate.data.readers.columns import called, word
from nextstate.data.readers.values.cells import nested_value

SOURCE = "episode_record"
"""The key under which each step has the number of its record."""

Record = dict[str, Any]

_STEPS = (
    "steps", "transitions", "trajectory", "episode", "rollout", "history", "turns", "timesteps",
    "data", "rows", "records",
)  # fmt: skip
_EPISODES = ("episodes", "trajectories", "rollouts")
_ENDINGS = ("done", "terminated", "truncated")


def episodes_key(record: Record) -> str | None:
    """The key under which one record lists all the episodes, if it does."""
    for name in _EPISODES if not called("action", record) else ():
        episodes = record.get(name)
        if isinstance(episodes, list) and episodes and isinstance(episodes[0], dict | list):
            return name
    return None


def steps_key(record: Record, columns: Mapping[str, str]) -> str | None:
    """The key under which a record lists its steps, if it has no action of its own."""

    def acts(step: Any) -> bool:
        return isinstance(step, dict) and bool(
            columns.get("action") in step or called("action", step)
        )

    if acts(record) or "messages" in record or ("history" in record and "state" in record):
        return None
    for name, cell in record.items():
        if word(name) in _STEPS:
            steps = nested_value(cell)
            if any(map(acts, steps if isinstance(steps, list) else [steps])):
                return name
    return None


def listed_steps(record: Record, key: str, number: int) -> list[Record]:
    """Each step, with what the record says of all of them. Raises `ValueError`."""
    steps = nested_value(record.get(key))
    own = {k: v for k, v in record.items() if k != key and not _is_total(k)}
    if isinstance(steps, dict):  # A list for each column.
        return [own | steps]
    if not (isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
        raise ValueError(f"`{key}` must be a list of objects, as in the first row")
    return [own | {SOURCE: f"record {number}"} | step for step in steps]


def holds_episodes(sample: Sequence[Record], found: Mapping[str, str]) -> bool:
    """Whether each record has a list for each column, and not one step with a list for an action.

    Raises `ValueError` if it may as well be a step of several environments.
    """
    action, first = found.get("action", ""), sample[0]
    if not isinstance(nested_value(first.get(action)), list):
        return False
    state = next((found[k] for k in ("state", "observation") if found.get(k) in first), "")
    sizes = [(_length(row.get(action)), _length(row.get(state, row.get(action)))) for row in sample]
    if not all(0 <= steps <= states <= steps + 1 for steps, states in sizes):
        return False
    outcomes = [found.get("reward", ""), *(n for kind in _ENDINGS for n in called(kind, first))]
    outcomes = [name for name in outcomes if first.get(name) is not None]
    listed = any(_length(first[name]) >= 0 for name in outcomes)
    alike = len(set(sizes)) == 1
    counters = [
        n for n in (*called("step", first), *called("time", first)) if _length(first[n]) < 0
    ]
    if listed and alike and len(sample) > 1 and sizes[0][0] == sizes[0][1] and counters:
        raise ValueError(
            f"the row holds lists of steps, but one `{counters[0]}`: it may be a whole episode, or "
            "one step of several environments. Write a row for each step, with its `episode`"
        )
    if listed:
        return True
    plural = word(action).endswith("s")
    if outcomes:  # An episode may have a `reward` for all its `actions`.
        return plural and not any(word(name).endswith("s") for name in outcomes)
    closed = all(states > steps for steps, states in sizes) and found.get("next_state") not in first
    ids = [str(row[name]) for name in called("episode", first)[:1] for row in sample if name in row]
    own_ids = len(set(ids)) == len(sample)
    return (plural and (closed or not alike or own_ids)) or (closed and (own_ids or not alike))


def zipped_steps(record: Record, found: Mapping[str, str], number: int) -> list[Record]:
    """The steps of a record of lists, which may end with one more state. Raises `ValueError`."""
    columns = {name: nested_value(cell) for name, cell in record.items()}
    size = _length(columns.get(found["action"]))
    if size < 0:
        raise ValueError(f"`{found['action']}` must list an episode's actions, as in the first row")
    steps: list[Record] = [{SOURCE: f"record {number}"} for _ in range(size)]
    keys = {name: key for key, name in found.items()}
    for name, column in columns.items():
        length, key = _length(column), keys.get(name, "")
        following = f"next_{key}"
        if key in ("state", "observation") and length == size + 1:
            for at, step in enumerate(steps):
                step[name] = _item(column, at)
                step.setdefault(found.get(following, following), _item(column, at + 1))
        elif length == size and key != "task":
            for at, step in enumerate(steps):
                step[name] = _item(column, at)
        elif length >= 0 and (key not in ("", "task") or _is_total(name)):
            raise ValueError(f"the episode has {size} `{found['action']}`, but {length} `{name}`")
        elif _is_total(name):
            if key != "reward" and steps:
                steps[-1][name] = column
        elif length < 0 and not called("step", [name]):
            for step in steps:
                step[name] = record[name]
    return steps


def _is_total(name: str) -> bool:
    """Whether one value under this name would be of the whole episode, and not of each step."""
    return any(called(kind, [name]) for kind in ("reward", *_ENDINGS))


def _length(column: Any) -> int:
    """Of a list, or of the lists in an object, as Minari keeps a state of several parts; or -1."""
    column = nested_value(column)
    if isinstance(column, dict):
        lengths = {_length(part) for part in column.values() if not isinstance(part, str)}
        whole = not any(isinstance(part, str) for part in column.values())
        return lengths.pop() if whole and len(lengths) == 1 else -1
    return len(column) if isinstance(column, list) else -1


def _item(column: Any, number: int) -> Any:
    if isinstance(column, dict):
        return {key: _item(part, number) for key, part in column.items()}
    return column[number]
