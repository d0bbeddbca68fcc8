"""Records that list episodes, or list the steps of one, as in RLDS."""

from collections.abc import Mapping

from nextstate.data.readers.names import columns_for, is_episode_total, normalized
from nextstate.data.readers.records import RECORD_NUMBER, RecordStream, Row, fields_of
from nextstate.data.readers.values.cells import nested_value
from nextstate.util.files.tables import same_kind

_EPISODES = ("episodes", "trajectories", "rollouts")
_STEPS = (
    "steps", "transitions", "trajectory", "episode", "rollout", "history", "turns", "timesteps",
    "data", "rows", "records",
)  # fmt: skip


def unpack_episodes(stream: RecordStream) -> RecordStream:
    """`{"episodes": [...]}` gives a record for each episode."""
    key = _episodes_key(stream.sample[0])
    if key is None:
        return stream

    def episodes(record: Row, _: int) -> list[Row]:
        listed = record.get(key, [])
        if not isinstance(listed, list):
            raise ValueError(f"`{key}` must be a list, as in the first row")
        return [same_kind(record, fields_of(episode)) for episode in listed]

    return stream.flat_map(episodes)


def unpack_steps(stream: RecordStream) -> RecordStream:
    """`{"steps": [...]}` gives each step, with what its record says of all of them."""
    key = _steps_key(stream.sample[0], stream.given)
    if key is None:
        return stream

    def steps(record: Row, number: int) -> list[Row]:
        listed = nested_value(record.get(key))
        shared = {k: v for k, v in record.items() if k != key and not is_episode_total(k)}
        if isinstance(listed, dict):  # A list for each column.
            return [same_kind(record, shared | listed)]
        if not (isinstance(listed, list) and all(isinstance(step, dict) for step in listed)):
            raise ValueError(f"`{key}` must be a list of objects, as in the first row")
        shared[RECORD_NUMBER] = f"record {number}"
        return [same_kind(record, shared | step) for step in listed]

    return stream.flat_map(steps)


def _episodes_key(record: Row) -> str | None:
    if columns_for("action", record):
        return None
    for name in _EPISODES:
        episodes = record.get(name)
        if isinstance(episodes, list) and episodes and isinstance(episodes[0], dict | list):
            return name
    return None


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
