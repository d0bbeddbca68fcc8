"""Forms of log in which a record is not one step.

A form is a function in `FORMS`. If a stream's sample has that form, it converts the records to
steps.
"""

from collections.abc import Mapping, Sequence
from copy import copy

from nextstate.data.readers.column_map import find_columns
from nextstate.data.readers.names import columns_for, is_episode_total, normalized
from nextstate.data.readers.records import RECORD_NUMBER, RecordStream, Row, column_names, fields_of
from nextstate.data.readers.values.cells import at_path, nested_value
from nextstate.data.readers.values.scalars import is_blank
from nextstate.util.files.tables import same_kind

_EPISODES = ("episodes", "trajectories", "rollouts")
_STEPS = (
    "steps", "transitions", "trajectory", "episode", "rollout", "history", "turns", "timesteps",
    "data", "rows", "records",
)  # fmt: skip
_OBJECTS = ("info", "infos", "meta", "metadata", "next")
_OUTCOMES = ("reward", "done", "terminated", "truncated")
_MARKERS = ("episode", "run", "session", "done", "terminated", "truncated", "last", "first")


def _unpack_episodes(stream: RecordStream) -> None:
    """`{"episodes": [...]}` gives a record for each episode."""
    first = stream.sample[0]
    key = next((name for name in _EPISODES if _lists_records(first.get(name))), None)
    if key is None or columns_for("action", first):
        return

    def episodes(record: Row, _: int) -> list[Row]:
        listed = record.get(key, [])
        if not isinstance(listed, list):
            raise ValueError(f"`{key}` must be a list, as in the first row")
        return [same_kind(record, fields_of(episode)) for episode in listed]

    stream.convert(episodes)


def _unpack_steps(stream: RecordStream) -> None:
    """`{"steps": [...]}` gives each step, with what its record says of all of them."""
    key = _steps_key(stream.sample[0], stream.given)
    if key is None:
        return

    def steps(record: Row, number: int) -> list[Row]:
        listed = nested_value(record.get(key))
        shared = {k: v for k, v in record.items() if k != key and not is_episode_total(k)}
        if isinstance(listed, dict):  # A list for each column.
            return [same_kind(record, shared | listed)]
        if not (isinstance(listed, list) and all(isinstance(step, dict) for step in listed)):
            raise ValueError(f"`{key}` must be a list of objects, as in the first row")
        shared[RECORD_NUMBER] = f"record {number}"
        return [same_kind(record, shared | step) for step in listed]

    stream.convert(steps)


def _lists_records(cell: object) -> bool:
    return isinstance(cell, list) and bool(cell) and isinstance(cell[0], dict | list)


def _steps_key(record: Row, given: Mapping[str, str]) -> str | None:
    def has_action(step: object) -> bool:
        if not isinstance(step, dict):
            return False
        return given.get("action") in step or bool(columns_for("action", step))

    if has_action(record) or "messages" in record or ("history" in record and "state" in record):
        return None
    for name, cell in record.items():
        if normalized(name) in _STEPS:
            steps = nested_value(cell)
            if any(map(has_action, steps if isinstance(steps, list) else [steps])):
                return name
    return None


def _lift_nested(stream: RecordStream) -> None:
    """Copy out what usual objects say of episodes and outcomes, and what `--columns` names."""
    names = column_names(stream.sample)
    objects = _usual_objects(stream, names)
    starts = tuple(f"{name}." for name in names)
    paths = [p for p in stream.given.values() if p not in names and p.startswith(starts)]
    if not (objects or paths):
        return

    def lifted(record: Row, _: int) -> list[Row]:
        row = copy(record)
        for path in paths:
            if (value := at_path(record, path)) is not None:
                row[path] = value
        for name in objects:
            row.update(_usual_columns(name, _object(record, name)))
        return [row]

    stream.convert(lifted)


def _join_calls(stream: RecordStream) -> None:
    """`--columns tool=` and `arguments=` make the action a tool call. Other rows are counted."""
    tool, arguments = stream.given.get("tool"), stream.given.get("arguments", "arguments")
    if tool is None:
        return
    others, warning = 0, f"Left out rows of {stream.path} that have no `{tool}`: "

    def call(record: Row, _: int) -> list[Row]:
        nonlocal others
        if not is_blank(name := record.get(tool)):
            given = record.get(arguments)
            action = {
                "name": str(name),
                "arguments": {} if is_blank(given) else nested_value(given),
            }
            row = copy(record)
            row["action"] = action
            return [row]
        others += 1
        stream.warnings[:] = [kept for kept in stream.warnings if not kept.startswith(warning)]
        stream.warnings.append(f"{warning}{others:,}.")
        return []

    names = column_names(stream.sample)
    for key in ("tool", "arguments"):
        if key in stream.given and stream.given[key] not in names:
            raise ValueError(f"--columns names {stream.given[key]!r}, which the first rows lack")
    stream.convert(call)


def _usual_objects(stream: RecordStream, names: list[str]) -> list[str]:
    """A log whose rows have their own outcomes needs none."""
    for key in ("next_state", "next_observation"):
        if stream.given.get(key) in names or columns_for(key, names):
            return []
    return [
        name
        for name in _OBJECTS
        if name not in stream.given.values()
        and any(isinstance(nested_value(row.get(name)), dict) for row in stream.sample)
    ]


def _usual_columns(name: str, inner: Row) -> Row:
    if name == "next":
        return {key if key in _OUTCOMES else f"next_{key}": value for key, value in inner.items()}
    keys = (key for kind in _MARKERS for key in columns_for(kind, inner))
    return {f"{name}.{key}": inner[key] for key in keys if not isinstance(inner[key], dict)}


def _object(record: Row, name: str) -> Row:
    inner = nested_value(record.get(name))
    return inner if isinstance(inner, dict) else {}


def _unpack_columns(stream: RecordStream) -> None:
    """`{"states": [...], "actions": [...]}` gives each step, as in Minari, D4RL and RLlib."""
    found = find_columns(column_names(stream.sample), stream.given, stream.lax)
    if not _holds_episodes(stream.sample, found):
        return
    reward = found.get("reward", "")
    if not isinstance(nested_value(stream.sample[0].get(reward, [])), list):
        stream.warnings.append(
            f"{stream.path} has one `{reward}` for each episode, so its steps are read without any."
        )
    stream.convert(lambda record, number: _steps(record, found, number))


def _holds_episodes(sample: Sequence[Row], found: Mapping[str, str]) -> bool:
    """Whether each record is an episode, and not one step whose action is a vector.

    Raises `ValueError` if it may as well be a step of several environments.
    """
    action, first = found.get("action", ""), sample[0]
    if not isinstance(nested_value(first.get(action)), list):
        return False
    state = next((found[k] for k in ("state", "observation") if found.get(k) in first), "")
    sizes = [(_length(row.get(action)), _length(row.get(state, row.get(action)))) for row in sample]
    if not all(0 <= steps <= states <= steps + 1 for steps, states in sizes):
        return False
    same_size = len(set(sizes)) == 1
    endings = [n for kind in ("done", "terminated", "truncated") for n in columns_for(kind, first)]
    outcomes = [name for name in (found.get("reward", ""), *endings) if first.get(name) is not None]
    if any(_length(first[name]) >= 0 for name in outcomes):
        if same_size and len(sample) > 1 and sizes[0][0] == sizes[0][1]:
            _refuse_one_counter(first)
        return True
    plural = normalized(action).endswith("s")
    if outcomes:  # An episode may have a `reward` for all its `actions`.
        return plural and not any(normalized(name).endswith("s") for name in outcomes)
    has_final_state = found.get("next_state") not in first and all(n < m for n, m in sizes)
    episode = next(iter(columns_for("episode", first)), None)
    has_own_ids = len({str(row[episode]) for row in sample if episode in row}) == len(sample)
    signs = [plural, has_final_state, not same_size or has_own_ids]
    return sum(signs) >= 2


def _refuse_one_counter(record: Row) -> None:
    for name in (*columns_for("step", record), *columns_for("time", record)):
        if _length(record[name]) < 0:
            raise ValueError(
                f"the row holds lists of steps, but one `{name}`: it may be a whole episode, or "
                "one step of several environments. Write a row for each step, with its `episode`"
            )


def _steps(record: Row, found: Mapping[str, str], number: int) -> list[Row]:
    """The list of states may end with one more. Raises `ValueError`."""
    columns = {name: nested_value(cell) for name, cell in record.items()}
    size = _length(columns.get(found["action"]))
    if size < 0:
        raise ValueError(f"`{found['action']}` must list an episode's actions, as in the first row")
    steps = [same_kind(record, {RECORD_NUMBER: f"record {number}"}) for _ in range(size)]
    keys = {name: key for key, name in found.items()}
    for name, column in columns.items():
        length, key = _length(column), keys.get(name, "")
        if key in ("state", "observation") and length == size + 1:
            following = found.get(f"next_{key}", f"next_{key}")
            for at, step in enumerate(steps):
                step[name] = _item(column, at)
                step.setdefault(following, _item(column, at + 1))
        elif length == size and key != "task":
            for at, step in enumerate(steps):
                step[name] = _item(column, at)
        elif length >= 0 and (key not in ("", "task") or is_episode_total(name)):
            raise ValueError(f"the episode has {size} `{found['action']}`, but {length} `{name}`")
        elif is_episode_total(name):
            if key != "reward" and steps:
                steps[-1][name] = column
        elif length < 0 and not columns_for("step", [name]):
            for step in steps:
                step[name] = record[name]
    return steps


def _length(column: object) -> int:
    """Of a list, or of the lists in an object, as Minari keeps a state of several parts; or -1."""
    column = nested_value(column)
    if isinstance(column, list):
        return len(column)
    if not isinstance(column, dict) or any(isinstance(part, str) for part in column.values()):
        return -1
    lengths = set(map(_length, column.values()))
    return lengths.pop() if len(lengths) == 1 else -1


def _item(column: object, number: int) -> object:
    column = nested_value(column)
    if isinstance(column, dict):
        return {key: _item(part, number) for key, part in column.items()}
    assert isinstance(column, list)
    return column[number]


FORMS = _unpack_episodes, _unpack_steps, _lift_nested, _join_calls, _unpack_columns
"""Applied in this order, as one form may lie inside another."""
