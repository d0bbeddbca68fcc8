"""Open values, which no simulator could know, and what a prediction may have in their place."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from nextstate.core.formats.json_patch import step_into
from nextstate.core.tools.replies import TIME, token_number, tokens

Binding = tuple[object, object]
"""A true id, and the one that a simulator gave in its place."""

_MOST_PAIRS = 250_000
"""Past this many pairs of items, two lists are compared in order."""


class Open(Struct, frozen=True, omit_defaults=True):
    """What is open at a JSON Pointer.

    - `value`: any value of the same type will do, and for null any value.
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


class Filler:
    """Puts the true open values into a prediction, wherever its own fit.

    What is left can be compared exactly. `agree` does that for the items of a list.
    """

    def __init__(
        self,
        opens: Sequence[Open],
        agree: Callable[[object, object], bool],
        unordered: frozenset[str] = frozenset(),
    ) -> None:
        self.bindings: list[Binding] = []
        self._agree, self._unordered = agree, unordered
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
            if isinstance(true, dict) and isinstance(got, dict):
                return self._filled_object(true, got, path)
            if isinstance(true, list) and isinstance(got, list):
                return self._filled_list(true, got, path, unordered)
        return got

    def _fits(self, found: Open, true: object, got: object) -> bool:
        if true is not None and json_type(true) is not json_type(got):
            return False
        if found.kind == "id":
            self.bindings.append((true, got))
            return len(str(got).split()) == len(str(true).split())
        if found.kind == "text":
            rest = iter(tokens(str(got).casefold()))
            return all(word.casefold() in rest for word in found.words)
        if found.kind == "words":
            one, other = tokens(str(true)), tokens(str(got))
            return len(one) == len(other) and all(
                self._word_fits(own, word) if own in found.words else own == word
                for own, word in zip(one, other, strict=True)
            )
        return True

    def _word_fits(self, true: str, got: str) -> bool:
        if TIME.fullmatch(true):
            return bool(TIME.fullmatch(got))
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
            for own in (*waiting, *unseen):
                if self._matches(true[own], got[key], paths[own], binds=own in waiting):
                    del filled[key]
                    matched = True
                    if own in waiting:
                        waiting.remove(own)
                        filled[own] = true[own]
                        self.bindings.append((own, key))
                    break
        return {key: true[key] for key in unseen} | filled if matched else filled

    def _filled_list(
        self, true: list[object], got: list[object], path: str, unordered: bool
    ) -> object:
        unseen = [at for at in range(len(true)) if f"{path}/{at}" in self._items]
        if (unseen or unordered) and len(true) * len(got) <= _MOST_PAIRS:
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
            fitting = (at for at in among if self._matches(true[at], item, f"{path}/{at}", binds))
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
        return not required and (not unseen or unbound != unseen)

    def _matches(self, true: object, got: object, path: str, binds: bool) -> bool:
        known = len(self.bindings)
        matches = self._agree(true, self.filled(true, got, path))
        if not (matches and binds):
            del self.bindings[known:]
        return matches
