"""A row in the format of the paper's authors."""

import re
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from nextstate.core.formats.objects.state import (
    MAX_DEPTH,
    Object,
    State,
    too_deep,
)
from nextstate.core.formats.objects.steps import transition_of
from nextstate.core.step import Progress
from nextstate.core.transition import Transition

ROW_FORMAT = 1
"""Written as `format` in each of our rows. The authors' rows have no such key, and count as 1."""
MAX_OBJECTS = 10_000

_WHOLE_NUMBER = re.compile(r"\s*(-?[0-9]{1,18})(?:\.0*)?\s*")
_decode_list = msgspec.json.Decoder(list[Raw]).decode
_decode_object = msgspec.json.Decoder(Object).decode


class WireState(Struct, kw_only=True):
    """A state as it is stored. `objects` stays raw, as most rows repeat their neighbours' lists."""

    observation: str | None = ""
    look: str | None = ""
    inventory: str | None = ""
    taskDesc: str
    lastAction: str | None = None
    objects: Raw
    max_UUID: int | float


class WireRow(Struct, kw_only=True, omit_defaults=True):
    game: Annotated[str, Meta(min_length=1, max_length=200)]
    state_id: int | float | str
    current_state: WireState
    action_state: WireState
    tick_state: WireState
    current_score_state: Progress
    next_score_state: Progress
    variant: int | float | None = None
    history: list[str] | None = None
    format: int | float | None = None


def from_wire(wire: WireRow) -> Transition[State]:
    """Check a stored row and load it. Raises `ValueError` with the cause."""
    if (wire.format or 1) > ROW_FORMAT:
        raise ValueError(f"the row has format {wire.format}, which needs a newer nextstate")
    if wire.action_state.lastAction is None:
        raise ValueError("the row has no action: `action_state` needs `lastAction`")
    return transition_of(
        wire.game,
        row_id(wire.state_id),
        _state(wire.current_state, "current_state", wire.current_score_state),
        wire.action_state.lastAction,
        _state(wire.action_state, "action_state", wire.current_score_state),
        _state(wire.tick_state, "tick_state", wire.next_score_state),
    )


def to_wire(row: Transition[State]) -> WireRow:
    def stored(state: State, action: str) -> WireState:
        objects = Raw(msgspec.json.encode(state.objects))
        return WireState(
            taskDesc=state.task_text, lastAction=action, objects=objects, max_UUID=state.next_uuid
        )

    return WireRow(
        game=row.world,
        state_id=row.id,
        current_state=stored(row.before.state, ""),
        action_state=stored(row.truth("action").state, str(row.action)),
        tick_state=stored(row.after.state, str(row.action)),
        current_score_state=row.before.state.progress,
        next_score_state=row.after.state.progress,
        format=ROW_FORMAT,
    )


def row_id(written: object) -> int:
    """A `state_id` however a tool saved it: 12, 12.0 and "12" are the same."""
    digits = _WHOLE_NUMBER.fullmatch(str(written))
    if digits:
        return int(digits[1])
    raise ValueError(f"`state_id` must be a whole number, not {written!r:.40}")


def plain_number(text: str) -> float:
    """A JSON number that has a point, as an integer if it is whole."""
    value = float(text)
    return int(value) if value.is_integer() else value


def _state(wire: WireState, where: str, progress: Progress) -> State:
    try:
        objects = load_objects(bytes(wire.objects))
    except ValueError as error:
        raise ValueError(f"in `{where}.objects`: {error}") from None
    next_uuid = int(wire.max_UUID)
    if next_uuid != wire.max_UUID:
        raise ValueError(f"`{where}.max_UUID` must be a whole number, not {wire.max_UUID}")
    return State(objects, next_uuid, wire.taskDesc, progress)


@lru_cache(maxsize=64)
def load_objects(stored: bytes) -> tuple[Object, ...]:
    """A checked list of objects. Equal text gives the identical tuple, which compares at once."""
    try:
        objects = tuple([_load_object(bytes(item)) for item in _decode_list(stored)])
    except msgspec.ValidationError:
        objects = _resaved_objects(stored)
    if len(objects) > MAX_OBJECTS:
        raise ValueError(f"a state may have at most {MAX_OBJECTS:,} objects")
    if len({item.uuid for item in objects}) != len(objects):
        raise ValueError("two objects have the same uuid")
    # Each object brings three brackets of its own; only the rest can be nesting.
    could_nest = stored.count(b"{") + stored.count(b"[") - 3 * len(objects) >= MAX_DEPTH
    if could_nest and any(too_deep(item.properties) for item in objects):
        raise ValueError(f"a property is nested more than {MAX_DEPTH} levels deep")
    return objects


@lru_cache(maxsize=1024)
def _load_object(stored: bytes) -> Object:
    """Cached too, so that comparing two states passes over the objects that they share."""
    return _decode_object(stored)


def _resaved_objects(stored: bytes) -> tuple[Object, ...]:
    """Objects from a tool that keeps `properties` as JSON text, or writes every 3 as 3.0."""
    items = msgspec.json.decode(stored, type=list[dict[str, Any]])
    for item in items:
        if isinstance(item.get("properties"), str):
            item["properties"] = msgspec.json.decode(item["properties"])
    if any(isinstance(item.get("uuid"), float) for item in items):
        # Games count and index with whole numbers, and no verdict tells 20 from 20.0.
        items = msgspec.json.Decoder(float_hook=plain_number).decode(msgspec.json.encode(items))
    return msgspec.convert(items, tuple[Object, ...], strict=False)
