"""The two answer forms, `state` and `diff`: their schemas, and writing and reading them."""

from collections.abc import Sequence
from functools import cache

import msgspec

from nextstate.core.answers.attempts import Attempt
from nextstate.core.answers.keys import Keys
from nextstate.core.differences import printable, progress_differences
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object, State, too_deep
from nextstate.core.json_values import children, nested
from nextstate.core.query import Query
from nextstate.core.schemas import TEXT, Schema, array, record
from nextstate.core.step import Progress
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.util.errors import Unreadable
from nextstate.util.generic import grouped

PROGRESS_KEYS = ("score", "gameOver", "gameWon")


_INTEGER = {"type": "integer"}
_BOOLEAN = {"type": "boolean"}
_OBJECT = record(
    name=TEXT, uuid=_INTEGER, type=TEXT, properties={"type": "object"}, contains=array(TEXT)
)
_PROGRESS = record(score={"type": "number"}, gameOver=_BOOLEAN, gameWon=_BOOLEAN)


@cache
def answer_schema(task: TaskName, answer: AnswerForm) -> Schema:
    """The JSON Schema of an answer, for constrained decoding. It fixes only the form."""
    if task == "score":
        return _PROGRESS
    if answer == "state":
        entry = {"anyOf": [_OBJECT, _PROGRESS]} if task == "full" else _OBJECT
        return record(game_state=array(entry))
    progress = {"score": {"anyOf": [record(), _PROGRESS]}} if task == "full" else {}
    return record(modified=array(_OBJECT), removed=array(_INTEGER), **progress)


def write_answer(query: Query, predicted: State) -> object:
    """A prediction in the query's answer form, ready for a JSON encoder."""
    if query.task == "score":
        return predicted.progress
    full = query.task == "full"
    if query.answer == "state":
        objects = predicted.objects
        return {"game_state": [*objects, predicted.progress] if full else list(objects)}
    modified, removed = diff(query.state.objects, predicted.objects)
    answer: dict[str, object] = {"modified": modified, "removed": removed}
    if full:
        moved = progress_differences(query.state.progress, predicted.progress)
        answer["score"] = predicted.progress if moved else {}
    return answer


def diff(before: Sequence[Object], after: Sequence[Object]) -> tuple[list[Object], list[int]]:
    """The objects that are changed or new, and the uuids that are gone."""
    changed = {found.uuid for found in object_differences(before, after)}
    kept = {item.uuid for item in after}
    return (
        [item for item in after if item.uuid in changed],
        [item.uuid for item in before if item.uuid not in kept],
    )


def take_answer(query: Query, answer: dict[str, object]) -> State:
    """The state that a parsed answer predicts. New objects of a diff are listed last."""
    given: State = query.state
    if query.task == "score":
        after: State = query.after or given
        return after.replace(progress=_progress(answer))
    read = _read_state if query.answer == "state" else _read_diff
    objects, progress = read(query, answer)
    next_uuid = max([given.next_uuid, *(item.uuid + 1 for item in objects)])
    return State(tuple(objects), next_uuid, given.task_text, progress)


def _read_state(query: Query, answer: dict[str, object]) -> tuple[list[Object], Progress]:
    items = _list(answer.get("game_state"), "game_state")
    stated = [item for item in items if is_progress(item)]
    objects = [_object(item) for item in items if not is_progress(item)]
    if query.task != "full":
        return objects, query.state.progress
    if any(other != stated[0] for other in stated[1:]):
        raise Unreadable("the progress is given twice, with different values")
    if stated:
        return objects, _progress(stated[0])
    score = answer.get("score")
    return objects, _progress(score if is_progress(score) else answer)


def _read_diff(query: Query, answer: dict[str, object]) -> tuple[list[Object], Progress]:
    modified: dict[int, Object] = {}
    for item in map(_object, _list(answer.get("modified", []), "modified")):
        if object_differences([modified.setdefault(item.uuid, item)], [item]):
            raise Unreadable(f"uuid {item.uuid} is modified twice, in different ways")
    objects = {item.uuid: item for item in query.state.objects} | modified
    for uuid in _list(answer.get("removed", []), "removed"):
        objects.pop(_uuid(uuid), None)
    progress = query.state.progress
    if query.task == "full" and (change := answer.get("score", {})) != {}:
        # Part of the progress will do, unless another key may be the rest of it, misspelt.
        known = set(PROGRESS_KEYS)
        if not (isinstance(change, dict) and (change.keys() <= known or change.keys() >= known)):
            raise Unreadable('"score" is neither {} nor the progress')
        progress = _progress(msgspec.to_builtins(progress) | change)
    return list(objects.values()), progress


def is_progress(item: object) -> bool:
    """Whether an entry of `game_state` is the progress rather than an object."""
    return isinstance(item, dict) and "score" in item and "uuid" not in item


def _list(value: object, key: str) -> Sequence[object]:
    if not isinstance(value, list | tuple):
        raise Unreadable(f'"{key}" is not a list')
    return value


def _uuid(value: object) -> int:
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise Unreadable(f"{value!r:.40} is not a uuid")


def _object(item: object) -> Object:
    if isinstance(item, dict) and type(item.get("uuid")) is float:
        item = item | {"uuid": _uuid(item["uuid"])}
    try:
        found = msgspec.convert(item, Object)
    except ValueError as error:
        name = item.get("name") if isinstance(item, dict) else None
        label = printable(name[:80]) if isinstance(name, str) else "an entry"
        raise Unreadable(f"{label} is not a whole object: {error}") from None
    if too_deep(found.properties):
        raise Unreadable(f"the properties of {printable(found.name[:80])} are nested too deeply")
    return found


def _progress(item: object) -> Progress:
    try:
        return msgspec.convert(item, Progress)
    except ValueError as error:
        raise Unreadable(f"the progress is incomplete or mistyped: {error}") from None


def check_remarks(query: Query, keys: Keys, attempt: Attempt, predicted: State) -> None:
    """What is quoted beside an answer or after it must be true of the state before or after."""
    beside = {k: v for k, v in attempt.answer.items() if k not in (*keys.marks, *keys.others)}
    if not (beside or attempt.remarks):
        return
    states = (query.state, predicted)
    objects = grouped((*query.state.objects, *predicted.objects), lambda known: known.uuid)
    for item in nested([beside, attempt.remarks]):
        if isinstance(item, dict) and "properties" in item and type(item.get("uuid")) is int:
            namesakes = map(msgspec.structs.asdict, objects.get(item["uuid"], [])[:2])
            if not any(_quotes(item, known) for known in namesakes):
                raise Unreadable("an object is changed outside the answer")
    for remark in attempt.remarks:
        for item in children(remark):
            if item and isinstance(item, list) and all(type(uuid) is int for uuid in item):
                raise Unreadable("uuids are listed outside the answer")
    if query.task != "full":
        return
    for item in nested(beside):
        if isinstance(item, dict):
            said = {k: item[k] for k in PROGRESS_KEYS if isinstance(item.get(k), int | float)}
            if not any(_quotes(said, msgspec.to_builtins(state.progress)) for state in states):
                raise Unreadable("the progress is changed outside its place in the answer")


def _quotes(part: object, whole: object) -> bool:
    """Whether a value is another, or an excerpt of it."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _quotes(value, whole[key]) for key, value in part.items())
    return same_value(part, whole)
