"""An answer's changes in words: the true one beside the predicted one, with what differs marked."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from nextstate.generic import first_few
from nextstate.reports.figures.changes import CREATED, STEP_KEYS, Change, Fate
from nextstate.state.differences import as_errors, contrasted, shown, traffic
from nextstate.state.excerpts import ON_A_PAGE, WHOLE, abridged, contrast, look_alike, told_apart
from nextstate.state.values import Object

MAX_LINES = 100
_MOST_WITHIN = 10
_NO_CHANGE = {"unaltered": "no change", "unreadable": "no prediction"}


class Line(NamedTuple):
    """A change, as a line of an answer's table."""

    name: str
    key: str
    fate: Fate
    true: str
    predicted: str


def lines(changes: Sequence[Change]) -> tuple[list[Line], str]:
    """The wrong ones first, and what is to be said of any for which there is no room."""
    ordered = sorted(changes, key=lambda change: change.fate == "right")
    kept, rest = ordered[:MAX_LINES], ordered[MAX_LINES:]
    if any(change.fate != "right" for change in kept):
        names = told_apart([change.name for change in kept], ON_A_PAGE)
        keys = told_apart([_key(change) for change in kept], ON_A_PAGE)
    else:
        names = [abridged(change.name, ON_A_PAGE) for change in kept]
        keys = [abridged(_key(change), ON_A_PAGE) for change in kept]
    unmatched = _unmatched(kept)
    found = []
    for name, key, change in zip(names, keys, kept, strict=True):
        true, predicted = _in_words(change)
        if value := unmatched.get(id(change)):
            true, predicted = (true, value) if change.fate == "undue" else (value, predicted)
        labels = (name, key) if key else ("", name)
        found.append(Line(*labels, change.fate, true, predicted))
    wrong = sum(change.fate != "right" for change in rest)
    return found, f"and {len(rest):,} more, of which {wrong:,} are wrong" if rest else ""


def first_difference(true: str, said: str) -> tuple[str, str] | None:
    """Of two replies, the first words that differ, if it would be hard to see how."""
    for one, other in zip(true.split(), said.split(), strict=False):
        if one != other:
            hidden = min(len(one), len(other)) > WHOLE or look_alike(one, other)
            return contrast(one, other) if hidden else None
    return None


def _key(change: Change) -> str:
    """A fact or a path holds its own key."""
    return "" if change.kind in ("fact", "value") else change.key


def _unmatched(changes: Sequence[Change]) -> dict[int, str]:
    """New values that are missing, and those that came unasked, which may be nearly the same."""
    new = [
        change
        for change in changes
        if change.kind == "value"
        and change.before is UNSET
        and change.fate in ("unaltered", "undue")
    ]
    texts = told_apart(
        [shown(c.predicted if c.fate == "undue" else c.true) for c in new], ON_A_PAGE
    )
    return {id(change): f"absent → {text}" for change, text in zip(new, texts, strict=True)}


def _in_words(change: Change) -> tuple[str, str]:
    """The true change and the predicted one."""
    if change.kind == "progress" and change.key in STEP_KEYS:  # Each step has its own.
        readable = change.fate != "unreadable"
        return shown(change.true), shown(change.predicted) if readable else "no prediction"
    if change.fate == "undue":
        return "no change", _move(change, change.predicted)
    if change.fate in _NO_CHANGE:
        return _move(change, change.true), _NO_CHANGE[change.fate]
    if change.within:
        errors = as_errors(change.within[:_MOST_WITHIN], ON_A_PAGE)
        if rest := change.within[_MOST_WITHIN:]:
            errors.append(f"and {len(rest):,} more")
        return _move(change, change.true), "\n".join(errors)
    if change.fate == "wrong" and change.true is not UNSET and change.predicted is not UNSET:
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
        return "\n".join(first_few(told_apart(_traffic(change.before, after), ON_A_PAGE)))
    return " → ".join(contrasted(change.before, after, ON_A_PAGE))


def _side_by_side(change: Change) -> tuple[str, str]:
    """A wrong value is set against the true one, and not against the one before."""
    if change.kind == "contains":
        return _contents(change)
    if change.kind in ("missing", "extra"):
        values = contrasted(_described(change.true), _described(change.predicted), ON_A_PAGE)
        start = "created"
    else:
        values, before = contrasted(change.true, change.predicted, ON_A_PAGE), shown(change.before)
        start = f"{abridged(before)} →" if len(before) <= WHOLE else "becomes"
    return f"{start} {values[0]}", f"{start} {values[1]}"


def _contents(change: Change) -> tuple[str, str]:
    """What goes into a container and out of it, with what only one side has first."""
    true = Counter(_traffic(change.before, change.true))
    predicted = Counter(_traffic(change.before, change.predicted))
    names = list(true | predicted)
    words = dict(zip(names, told_apart(names, ON_A_PAGE), strict=True))

    def side(own: Counter[str]) -> str:
        shared = true & predicted
        ordered = (*(own - shared).elements(), *shared.elements())
        return "\n".join(first_few([words[line] for line in ordered]))

    return side(true), side(predicted)


def _traffic(before: list[str], after: list[str]) -> list[str]:
    lost, gained = traffic(before, after)
    return [*(f"+ {name}" for name in gained), *(f"\N{MINUS SIGN} {name}" for name in lost)]


def _described(item: Object) -> dict[str, Any]:
    parts = {"name": item.name, "type": item.type, "properties": item.properties}
    return parts | {"contains": sorted(item.contains)}
