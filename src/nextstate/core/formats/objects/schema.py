"""The JSON Schema of each answer, for constrained decoding. It fixes only the form."""

from functools import cache

from nextstate.core.schemas import TEXT, Schema, array, record
from nextstate.core.tasks import AnswerForm, TaskName

_INTEGER = {"type": "integer"}
_BOOLEAN = {"type": "boolean"}
_OBJECT = record(
    name=TEXT, uuid=_INTEGER, type=TEXT, properties={"type": "object"}, contains=array(TEXT)
)
_PROGRESS = record(score={"type": "number"}, gameOver=_BOOLEAN, gameWon=_BOOLEAN)


@cache
def answer_schema(task: TaskName, answer: AnswerForm) -> Schema:
    """The schema of a task's answer in one form."""
    if task == "score":
        return _PROGRESS
    if answer == "state":
        entry = {"anyOf": [_OBJECT, _PROGRESS]} if task == "full" else _OBJECT
        return record(game_state=array(entry))
    progress = {"score": {"anyOf": [record(), _PROGRESS]}} if task == "full" else {}
    return record(modified=array(_OBJECT), removed=array(_INTEGER), **progress)
