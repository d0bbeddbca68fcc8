"""An answer's changes in words: the true one beside the predicted one, with what differs marked."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import UNSET, structs

from nextstate.core.differences import contrasted, first_errors, lost_and_gained, shown
from nextstate.core.excerpts import (
    ON_A_PAGE,
    abridged,
    contrast,
    distinguish,
    look_alike,
)
from nextstate.core.formats.objects.state import Object
from nextstate.reports.figures.changes import CREATED, STEP_KEYS, Change, ChangeOutcome
from nextstate.util.generic import first_few

MAX_LINES = 100
_CLOSELY = structs.replace(ON_A_PAGE, short=12)
"""For a wrong value and the true one."""
_NO_CHANGE = {"unaltered": "no change", "unreadable": "no prediction"}


class Line(NamedTuple):
    """A change, as a line of an answer's table."""

    name: str
    key: str
    outcome: ChangeOutcome
    true: str
    predicted: str


def lines(changes: Sequence[Change]) -> tuple[list[Line], str]:
    """The wrong ones first, and what is to be said of any for which there is no room."""
    ordered = sorted(changes, key=lambda change: change.outcome == "right")
    kept, rest = ordered[:MAX_LINES], ordered[MAX_LINES:]
    if any(change.outcome != "right" for change in kept):
        names = distinguish([change.name for change in kept], ON_A_PAGE)
        keys = distinguish([_key(change) for change in kept], ON_A_PAGE)
    else:
        names = [abridged(change.name, ON_A_PAGE) for change in kept]
        keys = [abridged(_key(change), ON_A_PAGE) for change in kept]
    unmatched = _unmatched(kept)
    found = []
    for name, key, change in zip(names, keys, kept, strict=True):
        true, predicted = _in_words(change)
        if value := unmatched.get(id(change)):
            true, predicted = (true, value) if change.true is UNSET else (value, predicted)
        labels = (name, key) if key else ("", name)
        found.append(Line(*labels, change.outcome, true, predicted))
    wrong = sum(change.outcome != "right" for change in rest)
    return found, f"and {len(rest):,} more, of which {wrong:,} are wrong" if rest else ""


def first_difference(true: str, said: str) -> tuple[str, str] | None:
    """Of two replies, the first words that differ, if it would be hard to see how."""
    for one, other in zip(true.split(), said.split(), strict=False):
        if one != other:
            hidden = min(len(one), len(other)) > _CLOSELY.short or look_alike(one, other)
            return contrast(one, other, _CLOSELY) if hidden else None
    return None


def _key(change: Change) -> str:
    """A fact or a path holds its own key."""
    return "" if change.kind in ("fact", "value") else change.key


def _unmatched(changes: Sequence[Change]) -> dict[int, str]:
    """New values that are missing, and those that came unasked, which may be nearly the same."""
    values = {}
    for change in changes:
        if change.kind == "value" and change.outcome == "unaltered" and change.before is UNSET:
            values[id(change)] = "absent →", shown(change.true)
        elif (
            change.kind == "value" and change.outcome in ("wrong", "undue") and change.true is UNSET
        ):
            values[id(change)] = _leaving(change.before), shown(change.predicted)
    texts = distinguish([text for _, text in values.values()], ON_A_PAGE)
    return {key: f"{values[key][0]} {text}" for key, text in zip(values, texts, strict=True)}


def _leaving(before: object) -> str:
    """What comes before a new value: the old one, if that is short."""
    text = shown(before)
    return f"{abridged(text)} →" if len(text) <= ON_A_PAGE.short else "becomes"


def _in_words(change: Change) -> tuple[str, str]:
    """The true change and the predicted one."""
    if change.kind == "progress" and change.key in STEP_KEYS:  # Each step has its own.
        readable = change.outcome != "unreadable"
        return shown(change.true), shown(change.predicted) if readable else "no prediction"
    if change.outcome == "undue":
        return "no change", _move(change, change.predicted)
    if change.outcome in _NO_CHANGE:
        return _move(change, change.true), _NO_CHANGE[change.outcome]
    if change.within:
        return _move(change, change.true), "\n".join(first_errors(change.within, _CLOSELY))
    if change.outcome == "wrong" and change.true is not UNSET and change.predicted is not UNSET:
        return _side_by_side(change)
    return _move(change, change.true), _move(change, change.predicted)


def _move(change: Change, after: Any) -> str:
    if change.kind == "fact":
        return "added" if after else "removed"
    if change.kind in ("missing", "extra"):
        if after is UNSET:
            return "removed"
        verb = "created" if change.key == CREATED else "kept, as"
        return f"{verb} {abridged(shown(_described(after)), ON_A_PAGE)}"
    if change.kind == "contains" and after is not UNSET:
        return "\n".join(first_few(distinguish(_moves(change.before, after), ON_A_PAGE)))
    return " → ".join(contrasted(change.before, after, ON_A_PAGE))


def _side_by_side(change: Change) -> tuple[str, str]:
    """A wrong value is set against the true one, and not against the one before."""
    if change.kind == "contains":
        return _contents(change)
    if change.kind in ("missing", "extra"):
        values = contrasted(_described(change.true), _described(change.predicted), _CLOSELY)
        start = "created"
    else:
        values = contrasted(change.true, change.predicted, _CLOSELY)
        start = _leaving(change.before)
    return f"{start} {values[0]}", f"{start} {values[1]}"


def _contents(change: Change) -> tuple[str, str]:
    """What goes into a container and out of it, with what only one side has first."""
    true = Counter(_moves(change.before, change.true))
    predicted = Counter(_moves(change.before, change.predicted))
    names = list(true | predicted)
    words = dict(zip(names, distinguish(names, ON_A_PAGE), strict=True))

    def side(own: Counter[str]) -> str:
        shared = true & predicted
        ordered = (*(own - shared).elements(), *shared.elements())
        return "\n".join(first_few([words[line] for line in ordered]))

    return side(true), side(predicted)


def _moves(before: list[str], after: list[str]) -> list[str]:
    lost, gained = lost_and_gained(before, after)
    return [*(f"+ {name}" for name in gained), *(f"\N{MINUS SIGN} {name}" for name in lost)]


def _described(item: Object) -> dict[str, object]:
    parts = {"name": item.name, "type": item.type, "properties": item.properties}
    return {**parts, "contains": sorted(item.contains)}
