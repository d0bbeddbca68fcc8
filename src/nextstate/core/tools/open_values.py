"""Open values, which no simulator could know, and what a prediction may have in their place."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from nextstate.core.json_values import step_into
from nextstate.core.tools.replies import CLOCK, TIME, reply_value, token_number, tokens

if TYPE_CHECKING:
    from nextstate.core.formats.json import JsonFormat

Binding = tuple[object, object]
"""A true id, and the one that a simulator gave in its place."""

_MOST_TRIES = 200
"""An item is sought among so many others, which keeps the time linear."""
_LINE = re.compile(r"\s*+((?:[-*•]|\d+\.) +)?(?:(\w[\w ]{0,30}):(?: +|\Z))?(.*)")


class Open(Struct, frozen=True, omit_defaults=True):
    """What is open at a JSON Pointer.

    - `value`: any value of the same type will do, other than the `words`. For null, any value.
      A text that is the whole reply needs the same form.
    - `id`: the same, but a simulator must then keep to its own.
    - `words`: in a text, each of the `words` may be another of its kind.
    - `text`: any text will do that has the `words`, in their order.
    - `key`: the entry may have another key, which counts as an id.
    - `item`: nothing showed that this item or entry exists. Any number like it will do, from one.
    """

    path: str
    kind: Literal["value", "id", "words", "text", "key", "item"] = "value"
    words: tuple[str, ...] = ()


def json_type(value: object) -> type:
    """Integers and floats are one type."""
    return float if type(value) is int else type(value)


def inner_value(text: str) -> object:
    """The object or list that a text spells, the records of an outline, or else the text.

    Most lines of an outline have a bullet or a `label:`, as in YAML. Other lines get the key "".
    """
    if text.startswith(("{", "[")) and isinstance(value := reply_value(text), dict | list):
        return value
    if "\n" not in text and not text.startswith("- "):
        return text
    found = (_LINE.fullmatch(line.rstrip()) for line in text.splitlines() if line.strip())
    lines = [line.groups("") for line in found if line]
    if not lines or 3 * sum(bool(bullet or label) for bullet, label, _ in lines) < 2 * len(lines):
        return text
    items: list[object] = []
    for bullet, label, rest in lines:
        number = reply_value(rest) if token_number(rest) is not None else rest
        last = items[-1] if items else None
        if bullet and not label:
            items.append(number)
        elif isinstance(last, dict) and not bullet and label not in last:
            last[label] = number
        else:
            items.append({label: number})
    return items


def _same_form(true: str, got: str) -> bool:
    """One word for one. For prose, a fifth as many or more, and a number only if it has one."""
    size, other = (1 if TIME.fullmatch(text) else len(text.split()) for text in (true, got))
    if size == 1 or other == 1:
        return size == other
    return 5 * other >= size and (any(map(str.isdigit, true)) or not any(map(str.isdigit, got)))


class Filler:
    """Puts the true open values into a prediction, wherever its own fit.

    What is left can be compared exactly.
    """

    def __init__(self, opens: Sequence[Open], comparer: "JsonFormat") -> None:
        self.bindings: list[Binding] = []
        self._compare, self._unordered = comparer.compare, comparer.unordered
        self._items = {each.path for each in opens if each.kind == "item"}
        self._keys = {each.path for each in opens if each.kind == "key"} | self._items
        self._values = {each.path: each for each in opens if each.kind not in ("item", "key")}
        self._above = {
            each.path[:at] for each in opens for at, mark in enumerate(each.path) if mark == "/"
        }

    def filled(self, true: object, got: object, path: str = "", unordered: bool = False) -> object:
        """A copy of `got`."""
        if found := self._values.get(path):
            return true if self._fits(found, true, got) else got
        if path in self._above:
            if isinstance(true, str) and isinstance(got, str):
                inner = inner_value(true), inner_value(got)
                fits = inner[0] is not true and self._matches(*inner, path, binds=True)
                return true if fits else got
            if isinstance(true, dict) and isinstance(got, dict):
                return self._filled_object(true, got, path)
            if isinstance(true, list) and isinstance(got, list):
                return self._filled_list(true, got, path, unordered)
        return got

    def _fits(self, found: Open, true: object, got: object) -> bool:
        if true is not None and json_type(true) is not json_type(got):
            return False
        is_bare_text = isinstance(true, str) and not (found.path or found.words)
        if is_bare_text and not _same_form(str(true), str(got)):
            return False
        if found.kind == "text":
            rest = iter(tokens(str(got).casefold()))
            return all(word.casefold() in rest for word in found.words)
        if found.kind == "words":
            one, other, holes = tokens(str(true)), tokens(str(got)), set(found.words)
            return len(one) == len(other) and all(
                self._word_fits(own, word) if own in holes else own == word
                for own, word in zip(one, other, strict=True)
            )
        if found.kind == "id":
            self.bindings.append((true, got))
        return got == true or str(got) not in found.words

    def _word_fits(self, true: str, got: str) -> bool:
        for pattern in TIME, CLOCK:
            if pattern.fullmatch(true):
                return bool(pattern.fullmatch(got))
        if token_number(true) is not None and token_number(got) is None:
            return False
        if token_number(true) is None or true.isdigit():
            self.bindings.append((true, got))
        return got[0].isalnum()

    def _filled_object(self, true: dict[str, object], got: dict[str, object], path: str) -> object:
        filled = {
            key: self.filled(true[key], part, step_into(path, key), key in self._unordered)
            if key in true
            else part
            for key, part in got.items()
        }
        paths = {key: step_into(path, key) for key in true}
        unseen = [key for key in true if paths[key] in self._items]
        waiting = [key for key in true if key not in got and paths[key] in self._keys]
        matched = any(key in got for key in unseen)
        for key in [key for key in got if key not in true]:
            for own in (*waiting[:_MOST_TRIES], *unseen[:_MOST_TRIES]):
                binds = own in waiting[:_MOST_TRIES]
                if self._matches(true[own], got[key], paths[own], binds):
                    del filled[key]
                    matched = True
                    if binds:
                        waiting.remove(own)
                        filled[own] = true[own]
                        self.bindings.append((own, key))
                    break
        return {key: true[key] for key in unseen} | filled if matched else filled

    def _filled_list(
        self, true: list[object], got: list[object], path: str, unordered: bool
    ) -> object:
        unseen = [at for at in range(len(true)) if f"{path}/{at}" in self._items]
        if unseen or unordered:
            known = len(self.bindings)
            if self._same_items(true, got, path, unseen):
                return true
            del self.bindings[known:]
        pairs = enumerate(zip(true, got, strict=False))
        start = [self.filled(own, item, f"{path}/{at}") for at, (own, item) in pairs]
        return start + got[len(start) :]

    def _same_items(
        self, true: list[object], got: list[object], path: str, unseen: list[int]
    ) -> bool:
        """Whether `got` has each known item once, in any order, and else only unseen ones."""

        def first_match(item: object, among: Iterable[int], binds: bool = True) -> int | None:
            tried = islice(among, _MOST_TRIES)
            fitting = (at for at in tried if self._matches(true[at], item, f"{path}/{at}", binds))
            return next(fitting, None)

        required = sorted(set(range(len(true))).difference(unseen))
        unbound = list(unseen)
        for item in got:
            if (at := first_match(item, required)) is not None:
                required.remove(at)
            elif (at := first_match(item, unbound)) is not None:
                unbound.remove(at)
            elif first_match(item, unseen, binds=False) is None:
                return False
        return not required and (not unseen or len(unbound) < len(unseen))

    def _matches(self, true: object, got: object, path: str, binds: bool) -> bool:
        known = len(self.bindings)
        matches = not self._compare(true, self.filled(true, got, path))
        if not (matches and binds):
            del self.bindings[known:]
        return matches
