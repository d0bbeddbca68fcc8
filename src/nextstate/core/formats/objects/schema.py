"""The JSON Schema of each answer, for constrained decoding. It fixes only the shape."""

from functools import cache
from typing import Any

from nextstate.core.schemas import TEXT, listing, record
from nextstate.core.tasks import AnswerForm, TaskName

_WHOLE, _FLAG = {"type": "integer"}, {"type": "boolean"}
_OBJECT = record(
    name=TEXT, uuid=_WHOLE, type=TEXT, properties={"type": "object"}, contains=listing(TEXT)
)
_PROGRESS = record(score={"type": "number"}, gameOver=_FLAG, gameWon=_FLAG)


@cache
def answer_schema(task: TaskName, answer: AnswerForm) -> dict[str, Any]:
    """The schema of a task's answer in one form."""
    if task == "score":
        return _PROGRESS
    if answer == "state":
        entry = {"anyOf": [_OBJECT, _PROGRESS]} if task == "full" else _OBJECT
        return record(game_state=listing(entry))
    progress = {"score": {"anyOf": [record(), _PROGRESS]}} if task == "full" else {}
    return record(modified=listing(_OBJECT), removed=listing(_WHOLE), **progress)
