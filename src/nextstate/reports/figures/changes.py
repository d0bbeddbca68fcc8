"""The changes that a step should make, beside those that a simulator made."""

from typing import Any, Literal

from msgspec import UNSET, Struct

from nextstate.state.differences import Difference, same_value, shown, traffic
from nextstate.state.objects.compare import object_differences
from nextstate.state.shape import Shape
from nextstate.state.values import AnyState, Object, Task

Fate = Literal["right", "wrong", "unaltered", "unreadable", "undue"]
"""What became of a change that was due; or `undue`, for one made where none was."""

CREATED, REMOVED = "object created", "object removed"
NOT_PROPERTIES = (CREATED, REMOVED, "name", "type", "score", "gameOver", "gameWon")
"""The keys of the changes that Figure 2 leaves out."""

_LONGEST_VALUE = 400


class Change(Struct, frozen=True):
    """One property of one object. A value is `UNSET` where that state lacks it."""

    name: str
    key: str
    fate: Fate
    before: Any = UNSET
    true: Any = UNSET
    predicted: Any = UNSET


def changes(
    shape: Shape[Any], task: Task, given: AnyState, truth: AnyState, predicted: AnyState | None
) -> list[Change]:
    """Every change that was due, then every other that was made. None predicts nothing readable.

    Values are compared as `strict` compares them, so the prediction is right if all of these are.
    """
    due = shape.differences(task, truth, given)
    errors = (
        [] if predicted is None or predicted is truth else shape.differences(task, truth, predicted)
    )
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
        found.append(Change(change.name, _key(change), fate, before, true, guess))
    return found + [_undue(error, old, guessed) for error in open_errors.values()]


def in_words(change: Change) -> tuple[str, str]:
    """The true change and the predicted one, for a reader."""
    true = "no change" if change.fate == "undue" else _move(change, change.true)
    if change.fate in ("unaltered", "unreadable"):
        return true, "no change" if change.fate == "unaltered" else "no prediction"
    return true, _move(change, change.predicted)


def _by_uuid(shape: Shape[Any], state: AnyState) -> dict[int | None, Object]:
    return {item.uuid: item for item in reversed(shape.as_objects(state))}


def _key(difference: Difference) -> str:
    if difference.kind in ("missing", "extra"):
        return CREATED if difference.kind == "missing" else REMOVED
    clashes = difference.kind == "property" and difference.key in (*NOT_PROPERTIES, "contains")
    return f"properties.{difference.key}" if clashes else _shortened(difference.key)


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
        return Change(error.name, REMOVED, "undue", old[error.uuid], old[error.uuid])
    if error.kind == "extra":
        return Change(_shortened(error.name), CREATED, "undue", predicted=guessed[error.uuid])
    return Change(error.name, _key(error), "undue", error.expected, error.expected, error.got)


def _move(change: Change, after: Any) -> str:
    if change.key in (CREATED, REMOVED):
        if after is UNSET:
            return "removed"
        what = {"type": after.type, **after.properties, "contains": after.contains}
        verb = "created" if change.key == CREATED else "kept, as"
        return f"{verb} {_shortened(after.name)} {_shown(what)}"
    if change.key == "contains" and after is not UNSET:
        lost, gained = traffic(change.before, after)
        lines = *(f"+ {name}" for name in gained), *(f"\N{MINUS SIGN} {name}" for name in lost)
        return _shortened("\n".join(lines))
    return f"{_shown(change.before)} → {_shown(after)}"


def _shown(value: Any) -> str:
    return _shortened(shown(value))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
