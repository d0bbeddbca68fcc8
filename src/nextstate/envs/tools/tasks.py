"""`--tasks FILE`: variants that begin with some calls, and are won as a solution wins them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from nextstate.core.json_values import Json
from nextstate.core.tools.calls import given_call
from nextstate.util.errors import NextstateError, check_format, check_keys, unknown
from nextstate.util.files import bad_json, read_records

TASKS_FORMAT = 1


class ToolTask(Struct, frozen=True):
    """`place` is its file and line."""

    text: str
    setup: list[Json]
    solution: list[Json]
    place: str


class _Line(Struct):
    task: str
    solution: list[Any]
    setup: list[Any] | None = None
    id: Any = None
    format: int = TASKS_FORMAT


def read_tasks(path: Path, tools: Sequence[str]) -> list[ToolTask]:
    """It makes no call. Unknown keys are refused, as a misspelt `setup` would be another task."""
    tasks = []
    for number, fields in read_records(path, dict[str, Any]):
        place = f"{path}, line {number}"
        if type(fields.get("format")) is int:
            check_format(path, fields["format"], TASKS_FORMAT)
        check_keys(place, fields, _Line.__struct_fields__)
        try:
            line = msgspec.convert(fields, _Line)
        except msgspec.ValidationError as error:
            raise bad_json(path, number, error) from None
        if not line.solution:
            raise NextstateError(f"{place}: the `solution` is empty, so nothing decides a win.")
        setup = [_call(each, tools, place) for each in line.setup or ()]
        solution = [_call(each, tools, place) for each in line.solution]
        tasks.append(ToolTask(line.task, setup, solution, place))
    if not tasks:
        raise NextstateError(f"{path} holds no task.")
    return tasks


def _call(value: Json, tools: Sequence[str], place: str) -> Json:
    call = given_call(value)
    if call is None or not isinstance(call.arguments, dict):
        raise NextstateError(
            f'{place}: a call must be {{"name": TOOL, "arguments": {{...}}}}, not {value!r:.80}.'
        )
    if call.name not in tools:
        raise NextstateError(f"{place}: {unknown('tool', call.name, tools)}")
    return {"name": call.name, "arguments": call.arguments}
