"""A large value in Python's spelling, without the parts that a tool call does not touch."""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby
from typing import NamedTuple

from nextstate.core.formats.json_patch import changed_span
from nextstate.core.tools.replies import tokens
from nextstate.util.generic import both_ends
from nextstate.writer import texts

_MOST_TOUCHED = 8
_MOST_FIELDS = 20
"""A dict with more keys is taken for a table, and not for a record."""
_FEW = 3


class Clues(NamedTuple):
    """The words of a call's arguments, and those of its reply."""

    given: set[str]
    replied: set[str]


def words(value: object) -> set[str]:
    """Those of a JSON value's keys and leaves."""
    if isinstance(value, dict):
        return words([*value, *value.values()])
    if isinstance(value, list):
        return set().union(*map(words, value))
    return {word for word in tokens(str(value)) if word[0].isalnum()}


def excerpt(value: object, after: object, clues: Clues) -> str:
    """The parts that differ in `after` or that the call names, and one of each other form."""
    if not isinstance(value, dict | list):
        return repr(both_ends(value, texts.LONGEST_TEXT) if isinstance(value, str) else value)
    if len(whole := repr(value)) <= texts.SMALL_STATE:
        return whole
    parts = _parts(value)
    changed = _changed(value, after)
    kept = set([*changed, *_named(parts, clues)][:_MOST_TOUCHED])
    is_record = isinstance(value, dict) and len(value) <= _MOST_FIELDS
    forms = {key: _form(key, part, is_record) for key, part in parts.items()}
    shown_forms = {forms[key] for key in kept}
    for key, form in forms.items():
        if form not in shown_forms:
            shown_forms.add(form)
            kept.add(key)
    shown = []
    for is_kept, keys in groupby(parts, kept.__contains__):
        if not is_kept:
            shown.append(texts.LEFT_OUT.format(count=len(list(keys))))
            continue
        for key in keys:
            text = excerpt(parts[key], changed.get(key, parts[key]), clues)
            shown.append(f"{key!r}: {text}" if isinstance(value, dict) else text)
    return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(shown)


def _parts(value: object) -> dict[Hashable, object]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _changed(value: object, after: object) -> dict[Hashable, object]:
    """What becomes of each part that changes. Of one that is gone, nothing inside it changes."""
    parts, later = _parts(value), _parts(after)
    if isinstance(value, list) and isinstance(after, list) and len(value) != len(after):
        start, end, _ = changed_span(value, after)
        return {at: value[at] for at in range(start, end) if value[at] not in after}
    return {
        key: later.get(key, part)
        for key, part in parts.items()
        if key not in later or later[key] != part
    }


def _named(parts: dict[Hashable, object], clues: Clues) -> list[Hashable]:
    """The parts that have a word of the call which most others lack, the rarest word first."""
    wanted = clues.given | clues.replied
    found = {
        key: wanted & words([key, part] if isinstance(key, str) else part)
        for key, part in parts.items()
    }
    holders = Counter(word for own in found.values() for word in own)
    telling = [
        word
        for word, count in holders.items()
        if count <= (max(1, len(parts) // 2) if word in clues.given else min(_FEW, len(parts) - 1))
    ]
    telling.sort(key=lambda word: (word not in clues.given, holders[word], word))
    return list(dict.fromkeys(key for word in telling for key in found if word in found[key]))


def _form(key: Hashable, part: object, in_record: bool) -> Hashable:
    """Equal for parts of which one is enough to show what the others look like."""
    if not in_record:
        return type(part).__name__
    return frozenset(part) if isinstance(part, dict) and part else key
