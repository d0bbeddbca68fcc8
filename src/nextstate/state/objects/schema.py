"""The JSON Schema of each answer, for constrained decoding. It fixes only the shape."""

from functools import cache
from typing import Any

from nextstate.state.values import AnswerForm, Task


def _record(**fields: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _list(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


_TEXT, _WHOLE, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_OBJECT = _record(
    name=_TEXT, uuid=_WHOLE, type=_TEXT, properties={"type": "object"}, contains=_list(_TEXT)
)
_PROGRESS = _record(score={"type": "number"}, gameOver=_FLAG, gameWon=_FLAG)


@cache
def answer_schema(task: Task, answer: AnswerForm) -> dict[str, Any]:
    """The schema of a task's answer in one form."""
    if task == "score":
        return _PROGRESS
    if answer == "state":
        entry = {"anyOf": [_OBJECT, _PROGRESS]} if task == "full" else _OBJECT
        return _record(game_state=_list(entry))
    progress = {"score": {"anyOf": [_record(), _PROGRESS]}} if task == "full" else {}
    return _record(modified=_list(_OBJECT), removed=_list(_WHOLE), **progress)
