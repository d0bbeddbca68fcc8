"""The changes that a step should make, beside those that a simulator made."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

from jsonpatch import JsonPointer
from msgspec import UNSET, Struct, structs

from nextstate.core.differences import Difference, Kind
from nextstate.core.equality import same_value
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode_sorted
from nextstate.core.state_format import StateFormat
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.evaluate.one_step.records import Record
from nextstate.simulators.protocol import predicted_step
from nextstate.util.errors import Unreadable
from nextstate.util.generic import clipped, grouped

ChangeOutcome = Literal["right", "wrong", "unaltered", "unreadable", "undue"]
"""What became of a change that was due; or `undue`, for one that was made without cause."""

CREATED = "object created"
REMOVED = "object removed"
NOT_PROPERTIES = (CREATED, REMOVED, "name", "type", "score", "gameOver", "gameWon")
"""The keys of a game's changes that are not of a property."""
STEP_KEYS = ("reward", "done")
"""The keys of a log's changes that are not of its state."""

_WHOLE_OBJECT = ("missing", "extra")
_LONGEST_KEY = 400
_Location = tuple[int | str, ...]


class Change(Struct, frozen=True):
    """One property of one object, one fact, or the value at one path.

    A value is `UNSET` where that state lacks it. `within` are the errors inside a new value that
    is partly right.
    """

    kind: Kind
    name: str
    key: str
    outcome: ChangeOutcome
    before: Any = UNSET
    true: Any = UNSET
    predicted: Any = UNSET
    within: tuple[Difference, ...] = ()


def changes_of(row: Transition, record: Record) -> list[Change]:
    """The changes that a stored answer should have made, and did make."""
    task, truth = record.task, row.truth(record.task)
    if row.judged_on(task) == "reply":
        return []
    if record.strict:
        return changes(row.format, task, row.given(task), truth, truth)
    try:
        predicted = predicted_step(row.query(task, record.answer), record.reply)
    except Unreadable:
        predicted = None
    if predicted and (judge := row.tool_judge(task)):
        predicted = judge.with_open_values(predicted)
    return changes(row.format, task, row.given(task), truth, predicted)


def changes(
    state_format: StateFormat, task: TaskName, given: Step, truth: Step, predicted: Step | None
) -> list[Change]:
    """Every change that was due, then every other that was made. None predicts nothing readable.

    Values are compared as `strict` compares them, so the prediction is right if all of these are.
    """
    due = _with_objects(state_format, state_format.differences(task, truth, given), truth, given)
    errors = []
    if predicted is not None and predicted is not truth:
        created = {each.uuid for each in due if each.kind == "missing"}
        errors = _once_an_object(state_format.differences(task, truth, predicted), created)
        errors = _with_objects(state_format, errors, truth, predicted)
    at = {_location(error): error for error in errors}
    inside = defaultdict(list)
    for each in errors:
        for location in _enclosing(each):
            inside[location].append(each)
    kept_items = _kept_items(truth.state, due, errors) if errors else {}
    explained: set[int] = set()
    found = []
    for change in due:
        if change.name in kept_items:
            error, within = kept_items[change.name], []
        else:
            error, within = at.get(_location(change)), inside.get(_location(change), [])
        outcome: ChangeOutcome = "right"
        guess = change.expected
        if predicted is None:
            outcome, guess = "unreadable", UNSET
        elif error:
            outcome = "unaltered" if _same(change.kind, change.got, error.got) else "wrong"
            guess = error.got
        elif within or (errors and any(location in at for location in _enclosing(change))):
            outcome, guess = "wrong", UNSET
        explained.update(map(id, (error, *within)))
        key = _key(change, {"missing": CREATED, "extra": REMOVED})
        before, true = change.got, change.expected
        found.append(
            Change(change.kind, change.name, key, outcome, before, true, guess, tuple(within))
        )
    return found + [_undue(error) for error in errors if id(error) not in explained]


def _undue(error: Difference) -> Change:
    key = _key(error, {"missing": REMOVED, "extra": CREATED})
    return Change(error.kind, error.name, key, "undue", error.expected, error.expected, error.got)


def _key(difference: Difference, of_objects: dict[str, str]) -> str:
    """What a change is counted under. No fact or property may take the name of another kind."""
    kind, key = difference.kind, difference.key
    if kind in of_objects:
        return of_objects[kind]
    if kind == "fact" and key in STEP_KEYS:
        return f"{key}()"
    if kind == "property" and key in (*NOT_PROPERTIES, "contains"):
        return f"properties.{key}"
    return clipped(key, _LONGEST_KEY)


def _location(difference: Difference) -> _Location:
    if difference.uuid is not None:
        return difference.place
    return difference.kind, difference.name or difference.key


def _enclosing(difference: Difference) -> Iterator[_Location]:
    """The locations of the object or the values that a difference lies in."""
    if difference.uuid is not None and difference.kind not in _WHOLE_OBJECT:
        yield difference.uuid, "missing", "missing"
    path = difference.name if difference.kind == "value" else "/"
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield "value", path


def _same(kind: Kind, left: Any, right: Any) -> bool:
    """As a verdict compares them."""
    if left is UNSET or right is UNSET:
        return left is right
    match kind:
        case "missing" | "extra":
            return not object_differences([left], [right])
        case "contains":
            return sorted(left) == sorted(right)
        case "reply":
            return bool(left.split() == right.split())
        case "value":
            return not get_format("json").differences("action", Step(left), Step(right))
    return same_value(left, right)


def _once_an_object(errors: list[Difference], created: set[int | None]) -> list[Difference]:
    """All errors inside a new object are one error, and so are all spare copies of an object."""
    found: dict[object, Difference] = {}
    for error in errors:
        if error.uuid is None:
            found[id(error)] = error
        elif error.uuid in created and error.kind != "extra":
            whole = Difference("missing", "missing", error.uuid, error.name)
            found[whole.place] = whole
        else:
            found[error.place] = error
    return list(found.values())


def _with_objects(
    state_format: StateFormat, differences: list[Difference], expected: Step, got: Step
) -> list[Difference]:
    """The same differences. One that is about a whole object gets that object as its value."""
    if not any(each.kind in _WHOLE_OBJECT for each in differences):
        return differences

    def by_uuid(step: Step) -> dict[int | None, Object]:
        return {item.uuid: item for item in reversed(state_format.as_objects(step))}

    true, other = by_uuid(expected), by_uuid(got)
    found = []
    for each in differences:
        if each.kind == "missing":
            values = {"expected": true[each.uuid], "got": other.get(each.uuid, UNSET)}
        else:
            values = {"got": other[each.uuid]} if each.kind == "extra" else {}
        found.append(structs.replace(each, **values))
    return found


def _kept_items(
    true: object, due: list[Difference], errors: list[Difference]
) -> dict[str, Difference | None]:
    """For each item that should leave a list, the error that keeps it or another in its stead.

    Such items have no place in the true list, so their paths only count them.
    """

    def surplus(differences: list[Difference]) -> dict[str, list[Difference]]:
        items = (d for d in differences if d.kind == "value" and d.expected is UNSET)
        return grouped(items, lambda item: item.name.rpartition("/")[0])

    leaving = surplus(due)
    extra = surplus(errors) if leaving else {}
    kept: dict[str, Difference | None] = {}
    for path in leaving.keys() & extra.keys():
        if isinstance(JsonPointer(path).resolve(true), list):
            alike = grouped(extra[path], lambda error: encode_sorted(error.got))
            for item in leaving[path]:
                same = alike.get(encode_sorted(item.got))
                kept[item.name] = same.pop() if same else None
            others = chain.from_iterable(alike.values())
            for item in leaving[path]:
                kept[item.name] = kept[item.name] or next(others, None)
    return kept
