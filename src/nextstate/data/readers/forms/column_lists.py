"""Records that hold an episode as a list for each column, as in Minari, D4RL and RLlib."""

from collections.abc import Mapping, Sequence

from nextstate.data.readers.column_map import find_columns
from nextstate.data.readers.names import columns_for, is_episode_total, normalized
from nextstate.data.readers.records import RECORD_NUMBER, RecordStream, Row, column_names
from nextstate.data.readers.values.cells import nested_value
from nextstate.util.files.tables import same_kind


def unpack(stream: RecordStream) -> RecordStream:
    """`{"states": [...], "actions": [...]}` gives a record for each step."""
    found = find_columns(column_names(stream.sample), stream.given, stream.lax)
    if not _holds_episodes(stream.sample, found):
        return stream
    reward = found.get("reward", "")
    if not isinstance(nested_value(stream.sample[0].get(reward, [])), list):
        stream.warnings.append(
            f"{stream.path} has one `{reward}` for each episode, so its steps are read without any."
        )
    return stream.flat_map(lambda record, number: _steps(record, found, number))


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
    signs = [plural, has_final_state, not same_size or _has_own_ids(sample)]
    return sum(signs) >= 2


def _refuse_one_counter(record: Row) -> None:
    for name in (*columns_for("step", record), *columns_for("time", record)):
        if _length(record[name]) < 0:
            raise ValueError(
                f"the row holds lists of steps, but one `{name}`: it may be a whole episode, or "
                "one step of several environments. Write a row for each step, with its `episode`"
            )


def _has_own_ids(sample: Sequence[Row]) -> bool:
    """Whether each record names another episode."""
    names = columns_for("episode", sample[0])
    if not names:
        return False
    return len({str(row[names[0]]) for row in sample if names[0] in row}) == len(sample)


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
