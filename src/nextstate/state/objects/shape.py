"""Reading the state that a model's text predicts, in the paper's answer forms."""

import json
from typing import Any

import msgspec

from nextstate.state.differences import same_value
from nextstate.state.objects.answers import PROGRESS_KEYS, Unreadable, take_answer
from nextstate.state.reading.attempts import MAX_ANSWER as MAX_ANSWER
from nextstate.state.reading.attempts import Attempt, Keys, last_attempt
from nextstate.state.reading.literals import children, nested
from nextstate.state.transition import Query
from nextstate.state.values import State


def read_answer(query: Query, text: str) -> State:
    """The state that a text predicts. Raises `Unreadable`, with the reason, if it has none."""
    keys = answer_keys(query)
    attempt = last_attempt(text, keys)
    predicted = take_answer(query, attempt.answer)
    if query.task != "score":
        _check_asides(query, keys, attempt, predicted)
    return predicted


def answer_keys(query: Query) -> Keys:
    """The keys of the answer that a query asks for."""
    if query.task == "score":
        return Keys(PROGRESS_KEYS)
    if query.answer == "state":
        return Keys(("game_state",))
    unchanged = {"score": msgspec.to_builtins(query.state.progress)}
    return Keys(("modified", "removed"), optional=True, others=unchanged)


def parse_json(text: str) -> Any:
    """The value of a text that is JSON from end to end, as Python reads it; otherwise None."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    try:
        return json.loads(text)  # Slower, but it also takes NaN and half surrogates.
    except (ValueError, RecursionError):
        return None


def _check_asides(query: Query, keys: Keys, attempt: Attempt, predicted: State) -> None:
    """What is quoted beside an answer or after it must be true of the state before or after."""
    beside = {k: v for k, v in attempt.answer.items() if k not in (*keys.marks, *keys.others)}
    if not (beside or attempt.remarks):
        return
    states = (query.state, predicted)
    objects: dict[int, list[Any]] = {}
    for known in (*query.state.objects, *predicted.objects):
        objects.setdefault(known.uuid, []).append(msgspec.structs.asdict(known))
    for item in nested([beside, attempt.remarks]):
        if isinstance(item, dict) and "properties" in item and type(item.get("uuid")) is int:
            namesakes = objects.get(item["uuid"], [])[:2]
            if not any(_quotes(item, known) for known in namesakes):
                raise Unreadable("an object is changed outside the answer")
    for remark in attempt.remarks:
        for item in children(remark):
            if item and isinstance(item, list) and all(type(uuid) is int for uuid in item):
                raise Unreadable("uuids are listed outside the answer")
    for item in nested(beside) if query.task == "full" else ():
        if isinstance(item, dict):
            said = {k: item[k] for k in PROGRESS_KEYS if isinstance(item.get(k), int | float)}
            if not any(_quotes(said, msgspec.to_builtins(state.progress)) for state in states):
                raise Unreadable("the progress is changed outside its place in the answer")


def _quotes(part: Any, whole: Any) -> bool:
    """Whether a value is another, or an excerpt of it."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _quotes(value, whole[key]) for key, value in part.items())
    return same_value(part, whole)
