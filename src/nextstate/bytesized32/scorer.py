"""The `paper` verdict: what the authors' scorer says, defects included, so that figures compare."""

from collections.abc import Iterable
from typing import Any

import msgspec

from nextstate.core.answers.literals import parse_json
from nextstate.core.formats.objects.answers import PROGRESS_KEYS, is_progress
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.query import Query
from nextstate.core.step import Progress
from nextstate.evaluate.metrics import JudgedAnswer
from nextstate.simulators.protocol import reply_text


def paper_verdict(judged: JudgedAnswer) -> bool:
    """Whether the authors' scorer accepts an answer."""
    query, reply = judged.query, judged.reply
    if reply.ending not in ("complete", "cut_off"):
        return False
    truth: State = judged.truth.state
    answer = parse_json(reply_text(query, reply))
    if not isinstance(answer, dict):
        return False
    if query.task == "score":
        return len(answer) == len(PROGRESS_KEYS) and _same_progress(truth.progress, answer)
    try:
        objects, progress = (_whole if query.answer == "state" else _patched)(query, answer)
        if query.task == "full" and not _same_progress(truth.progress, progress):
            return False
        return all(_same_object(true, objects[true.uuid]) for true in truth.objects)
    except (KeyError, TypeError, RecursionError):
        return False  # A missing key, a missing object or a value of the wrong kind.


def _whole(_: Query, answer: dict[str, Any]) -> tuple[dict[Any, Any], Any]:
    entries = _list(answer["game_state"])
    stated = [entry for entry in entries if is_progress(entry)]
    return _by_uuid(entries), stated[-1] if stated else answer


def _patched(query: Query, answer: dict[str, Any]) -> tuple[dict[Any, Any], Any]:
    modified, removed = _by_uuid(_list(answer["modified"])), _list(answer["removed"])
    # Only the objects that were there before are kept: the scorer drops what a diff creates.
    objects = {
        item.uuid: modified.get(item.uuid, item)
        for item in query.state.objects
        if item.uuid not in removed
    }
    if query.task != "full":
        return objects, None
    unchanged = answer["score"] == {}
    return objects, msgspec.to_builtins(query.state.progress) if unchanged else answer["score"]


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _by_uuid(entries: Iterable[Any]) -> dict[Any, Any]:
    return {e["uuid"]: e for e in entries if isinstance(e, dict) and "uuid" in e}


def _same_object(true: Object, given: Any) -> bool:
    if given is true:
        return True
    if isinstance(given, Object):
        properties, contains = given.properties, list(given.contains)
    else:
        properties, contains = given["properties"], _list(given["contains"])
    same_contents = sorted(contains) == sorted(true.contains)
    return same_contents and all(properties[key] == v for key, v in true.properties.items())


def _same_progress(true: Progress, given: Any) -> bool:
    expected = msgspec.to_builtins(true)
    return isinstance(given, dict) and all(
        k in given and given[k] == v for k, v in expected.items()
    )
