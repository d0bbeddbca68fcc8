"""`--tasks FILE`: variants that begin with some calls, and are won as a solution wins them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from nextstate.core.json_values import Json
from nextstate.core.tools.calls import given_call
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files import read_records
from nextstate.util.files.reading import convert_strictly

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
        line = convert_strictly(place, fields, _Line, TASKS_FORMAT)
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
