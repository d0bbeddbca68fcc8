"""The changes that a step should make, beside those that a simulator made."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

from msgspec import UNSET, Struct

from nextstate.core.differences import Difference, Kind
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode_sorted
from nextstate.core.state_format import StateFormat
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.util.generic import clipped, grouped

Fate = Literal["right", "wrong", "unaltered", "unreadable", "undue"]
"""What became of a change that was due; or `undue`, for one made where none was."""

CREATED, REMOVED = "object created", "object removed"
NOT_PROPERTIES = (CREATED, REMOVED, "name", "type", "score", "gameOver", "gameWon")
"""The keys of the changes that Figure 2 leaves out."""
STEP_KEYS = ("reward", "done")
"""The same for a log."""

_LONGEST_KEY = 400


class Change(Struct, frozen=True):
    """One property of one object, one fact, or the value at one path. It is `UNSET` where that
    state lacks it. `within` are the errors inside a new value that is partly right."""

    kind: Kind
    name: str
    key: str
    fate: Fate
    before: Any = UNSET
    true: Any = UNSET
    predicted: Any = UNSET
    within: tuple[Difference, ...] = ()


def changes(
    shape: StateFormat[Any],
    task: TaskName,
    given: Step,
    truth: Step,
    predicted: Step | None,
) -> list[Change]:
    """Every change that was due, then every other that was made. None predicts nothing readable.

    Values are compared as `strict` compares them, so the prediction is right if all of these are.
    """
    due = shape.differences(task, truth, given)
    errors = (
        [] if predicted is None or predicted is truth else shape.differences(task, truth, predicted)
    )
    if not isinstance(truth.state, State):
        return list(_of_step(truth.state, due, errors, predicted is not None))
    open_errors = {error.place: error for error in errors}
    old, new = _by_uuid(shape, given), _by_uuid(shape, truth)
    guessed = {} if predicted is None else _by_uuid(shape, predicted)
    found = []
    for change in due:
        uuid = change.uuid
        if change.kind in ("missing", "extra"):
            before, true, guess = (side.get(uuid, UNSET) for side in (old, new, guessed))
            own = [place for place in open_errors if place[0] == uuid]
            if change.kind == "missing" and guess is not UNSET:  # A second copy is invented.
                own = [place for place in own if place[1] != "extra"]
            wrong = bool([open_errors.pop(place) for place in own])
            kept = _same_object(before, guess)
        else:
            before, true = change.got, change.expected
            error = open_errors.pop(change.place, None)
            lost = uuid is not None and uuid not in guessed
            guess = UNSET if lost else error.got if error else true
            wrong = lost or error is not None
            kept = not lost and _same(change.kind, before, guess)
        fate: Fate = "right" if not wrong else "unaltered" if kept else "wrong"
        if predicted is None:
            fate, guess = "unreadable", UNSET
        found.append(Change(change.kind, change.name, _key(change), fate, before, true, guess))
    return found + [_undue(error, old, guessed) for error in open_errors.values()]


def _of_step(
    true: Any, due: list[Difference], errors: list[Difference], readable: bool
) -> Iterator[Change]:
    """Where places are names. A path may lie inside another, as in a value that is new."""
    at = {(error.kind, error.name or error.key): error for error in errors}
    inside: dict[str, list[Difference]] = defaultdict(list)
    for error in errors:
        for path in _above(error):
            inside[path].append(error)
    places = _kept_items(true, due, errors)
    explained: set[int] = set()
    for change in due:
        own = places.get(change.name, at.get((change.kind, change.name or change.key)))
        within = () if change.name in places else tuple(inside.get(change.name, ()))
        guess = own.got if own else change.expected
        fate: Fate = "right"
        if not readable:
            fate, guess = "unreadable", UNSET
        elif own:
            fate = "unaltered" if _same_part(change.kind, change.got, guess) else "wrong"
        elif within or (errors and any(("value", path) in at for path in _above(change))):
            fate, guess = "wrong", UNSET
        explained.update(map(id, (own, *within)))
        values = change.got, change.expected, guess, within
        yield Change(change.kind, change.name, _key(change), fate, *values)
    yield from (_undue(error, {}, {}) for error in errors if id(error) not in explained)


def _above(difference: Difference) -> Iterator[str]:
    path = difference.name if difference.kind == "value" else "/"
    while path != "/":
        yield (path := path.rpartition("/")[0] or "/")


def _kept_items(
    true: Any, due: list[Difference], errors: list[Difference]
) -> dict[str, Difference | None]:
    """For each item that should leave a list, the error that keeps it or another in its stead.

    Such items have no place in the true list, so their paths only count them.
    """
    leaving: dict[str, list[Difference]] = defaultdict(list)
    extra: dict[str, list[Difference]] = defaultdict(list)
    for found, differences in (leaving, due), (extra, errors):
        for each in differences:
            if each.kind == "value" and each.expected is UNSET:
                found[each.name.rpartition("/")[0]].append(each)
    places: dict[str, Difference | None] = {}
    for path in leaving.keys() & extra.keys():
        if isinstance(_value_at(true, path), list):
            alike = grouped(extra[path], lambda error: encode_sorted(error.got))
            for item in leaving[path]:
                same = alike.get(encode_sorted(item.got))
                places[item.name] = same.pop() if same else None
            others = chain.from_iterable(alike.values())
            places |= {i.name: places[i.name] or next(others, None) for i in leaving[path]}
    return places


def _value_at(value: Any, path: str) -> Any:
    for step in path.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        value = value[int(key) if isinstance(value, list) else key]
    return value


def _same_part(kind: Kind, left: Any, right: Any) -> bool:
    """As a verdict compares them: in JSON, whole numbers must be equal."""
    if kind == "reply":
        return bool(left.split() == right.split())
    if kind == "value" and left is not UNSET and right is not UNSET:
        return not get_format("json").differences("action", Step(left), Step(right))
    return same_value(left, right)


def _by_uuid(shape: StateFormat[Any], state: Step) -> dict[int | None, Object]:
    return {item.uuid: item for item in reversed(shape.as_objects(state))}


def _key(difference: Difference) -> str:
    if difference.kind in ("missing", "extra"):
        return CREATED if difference.kind == "missing" else REMOVED
    if difference.kind == "fact" and difference.key in STEP_KEYS:
        return f"{difference.key}()"
    clashes = difference.kind == "property" and difference.key in (*NOT_PROPERTIES, "contains")
    return f"properties.{difference.key}" if clashes else clipped(difference.key, _LONGEST_KEY)


def _same(kind: str, left: Any, right: Any) -> bool:
    return sorted(left) == sorted(right) if kind == "contains" else same_value(left, right)


def _same_object(left: Any, right: Any) -> bool:
    if left is UNSET or right is UNSET:
        return left is right
    return not object_differences([left], [right])


def _undue(
    error: Difference, old: dict[int | None, Object], guessed: dict[int | None, Object]
) -> Change:
    if error.kind == "missing":
        return Change(error.kind, error.name, REMOVED, "undue", old[error.uuid], old[error.uuid])
    if error.kind == "extra":
        return Change(error.kind, error.name, CREATED, "undue", predicted=guessed[error.uuid])
    values = error.expected, error.expected, error.got
    return Change(error.kind, error.name, _key(error), "undue", *values)
