"""A state as any JSON value."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import lru_cache
from itertools import compress, count
from operator import ne
from typing import ClassVar

from msgspec import UNSET

from nextstate.core.differences import Difference
from nextstate.core.equality import same_value
from nextstate.core.formats import json_patch as patches
from nextstate.core.formats.base import JsonBasedFormat
from nextstate.core.formats.json_patch import identical
from nextstate.core.json_values import (
    decode_rounded,
    encode,
    encode_sorted,
    hash_bytes,
    is_container,
    step_into,
    walk,
)
from nextstate.core.schemas import Schema, array
from nextstate.core.state_format import Wording
from nextstate.core.step import Step
from nextstate.util.generic import grouped

_Matching = tuple[list[tuple[int, int]], list[int], list[int]]
"""By their indexes: pairs of a true item and another, the true ones left, and the others left."""

_ID = re.compile(r"(?<=/)(?:[0-9]++|-|[^/]*?[0-9]{3}[^/]*+)(?=/|\Z)")
_NUMBER = re.compile(rb"(?<=[:,\[])-?[0-9]++(?:\.[0-9]++)?(?:e-?[0-9]++)?|\A-?[0-9][-.0-9e]*+")
_ROUNDS = re.compile(rb"\.(?:0(?![0-9])|[0-9]{10})")
_EXPONENT = re.compile(rb"e(?<=[0-9]e)[-+]?[0-9]++(?:[,\]}]|\Z)")
"""Between them, these find every number that `decode_rounded` would change."""
_MOST_PAIRS = 10_000
"""Where two lists differ in more than this many pairs of items, these are compared in order."""


class JsonFormat(JsonBasedFormat[object]):
    """Lists keep their order, but for those that are the value of an `unordered` key."""

    wording = Wording(
        diff='"patch": [operations]',
        diff_note="The patch is a JSON Patch (RFC 6902) that turns the state into the next one. An "
        'operation is {"op": "replace", "path": "/key/0/key", "value": value}, the same with '
        '"add", or {"op": "remove", "path": "/key"}.',
    )
    diff_schema: ClassVar[Schema] = {"patch": array(patches.OPERATION)}
    diff_growth = 15  # A patch has a path and an operation for each number that changes.

    def __init__(self, *unordered: str) -> None:
        self.unordered = frozenset(unordered)

    def compare(self, expected: object, got: object) -> list[Difference]:
        found: list[Difference] = []
        if not identical(expected, got):
            self._walk("", expected, got, False, found)
        return found

    def misordered(self, expected: Step, got: Step, found: list[Difference]) -> tuple[str, ...]:
        if len(found) < 2 or not _lists_around(found[-1].name, expected.state):
            return ()
        if _size_without_numbers(expected) != _size_without_numbers(got):
            return ()
        keys: set[str] = set()
        for difference in found:
            around = _lists_around(difference.name, expected.state)
            if difference.kind != "value" or not around:
                return ()
            keys.update(around)

        def agree(unordered: set[str]) -> bool:
            return not JsonFormat(*self.unordered, *unordered).compare(expected.state, got.state)

        if not agree(keys):
            return ()
        for key in sorted(keys):
            if agree(keys - {key}):
                keys.remove(key)
        return tuple(sorted(keys))

    def diff(self, before: object, after: object) -> dict[str, object]:
        return {
            "patch": [] if identical(before, after) else list(patches.make_patch(before, after))
        }

    def apply_diff(self, before: object, answer: Mapping[str, object]) -> object:
        return patches.apply(before, answer.get("patch", []))

    def check_state(self, value: object) -> object:
        return value

    def canonical(self, state: object) -> bytes:
        return encode_sorted(self._in_order(state, encode_sorted) if self.unordered else state)

    def key(self, state: object) -> int:
        text = self.canonical(state)
        if _ROUNDS.search(text) or _EXPONENT.search(text):
            text = self.canonical(decode_rounded(text))
        return hash_bytes(text)

    def atoms(self, state: object) -> Iterator[tuple[Hashable, Hashable]]:
        # By their text, since Python hashes -1 as -2.
        return ((path, repr(part)) for path, _, part in walk(state) if not is_container(part))

    def state_schema(self, state: object) -> Schema:
        if isinstance(state, dict):
            return {"type": "object"}
        return {"type": "array"} if isinstance(state, list) else {}

    def _in_order(
        self, value: object, by: Callable[[object], bytes], unordered: bool = False
    ) -> object:
        if type(value) is dict:
            return {k: self._in_order(v, by, k in self.unordered) for k, v in value.items()}
        if type(value) is list:
            items = [self._in_order(item, by) for item in value]
            return sorted(items, key=by) if unordered else items
        return value

    def _walk(
        self, path: str, true: object, got: object, unordered: bool, found: list[Difference]
    ) -> None:
        if type(true) is dict and type(got) is dict:
            for key, part in true.items():
                if not identical(part, other := got.get(key, UNSET)):
                    self._walk(step_into(path, key), part, other, key in self.unordered, found)
            if true.keys() != got.keys():
                added = (key for key in got if key not in true)
                found += (_difference(step_into(path, key), UNSET, got[key]) for key in added)
        elif type(true) is list and type(got) is list:
            if len(true) == len(got) and not unordered:
                unequal = list(compress(count(), map(ne, true, got)))
                for at in unequal if _rest_identical(true, got, unequal) else range(len(true)):
                    self._walk(f"{path}/{at}", true[at], got[at], False, found)
                return
            pairs, missing, extra = (self._matched if unordered else _aligned)(true, got)
            for one, other in pairs:
                if not identical(true[one], got[other]):
                    self._walk(f"{path}/{one}", true[one], got[other], False, found)
            found += (_difference(f"{path}/{index}", true[index], UNSET) for index in missing)
            places = enumerate(extra, len(true))  # Where no true item is.
            found += (_difference(f"{path}/{place}", UNSET, got[index]) for place, index in places)
        elif not same_value(true, got):
            found.append(_difference(path, true, got))

    def _matched(self, true: list[object], got: list[object]) -> _Matching:
        """Of the items that are not written alike, those pair up that agree or are similar."""
        missing, extra = _unmatched(true, got)
        if len(missing) * len(extra) > _MOST_PAIRS:
            if len(missing) != len(extra):
                return [], missing, extra
            missing.sort(key=lambda index: _rounded(self._in_order(true[index], _rounded)))
            extra.sort(key=lambda index: _rounded(self._in_order(got[index], _rounded)))
            return list(zip(missing, extra, strict=True)), [], []
        distances = sorted(
            (len(self.compare(true[one], got[other])), one, other)
            for one in missing
            for other in extra
        )
        pairs = []
        for distance, one, other in distances:
            item = true[one]
            size = len(item) if type(item) is dict and type(got[other]) is dict else 0
            if 2 * distance <= size and one in missing and other in extra:
                pairs.append((one, other))
                missing.remove(one)
                extra.remove(other)
        return sorted(pairs), missing, extra


def _rest_identical(true: list[object], got: list[object], unequal: list[int]) -> bool:
    """Whether the items that `==` finds equal are so, since it takes 1 for true."""
    if len(unequal) == len(true):
        return True
    true, got = true.copy(), got.copy()
    for at in unequal:
        true[at] = got[at] = None
    return encode(true) == encode(got)


def _size_without_numbers(step: Step) -> int:
    """Equal for states that differ only in order, as numbers may agree in other digits."""
    return len(encode(step.state).translate(None, b"0123456789.e+-"))


def _lists_around(path: str, value: object) -> list[str]:
    """The keys of the lists that a pointer leads through. None, if one of them lacks its item."""
    keys, key = [], None
    for part in path.split("/")[1:]:
        if type(value) is list and part.isdigit():
            if int(part) >= len(value):
                return []
            if key is not None:
                keys.append(key)
            key, value = None, value[int(part)]
        elif type(value) is dict:
            key = part.replace("~1", "/").replace("~0", "~")
            value = value.get(key)
    return keys


def _aligned(true: list[object], got: list[object]) -> _Matching:
    start, old_end, new_end = patches.changed_span(true, got)
    middle = min(old_end, new_end)
    pairs = [(index, index) for index in range(start, middle)]
    return pairs, list(range(middle, old_end)), list(range(middle, new_end))


def _unmatched(true: list[object], got: list[object]) -> tuple[list[int], list[int]]:
    waiting = grouped(range(len(got)), lambda index: encode_sorted(got[index]))
    missing = []
    for index, item in enumerate(true):
        if equals := waiting.get(encode_sorted(item)):
            equals.pop()
        else:
            missing.append(index)
    return missing, sorted(index for left in waiting.values() for index in left)


def _rounded(value: object) -> bytes:
    """Sorts items alike if their numbers agree, unless those lie just where the rounding turns."""
    text = encode_sorted(value)
    return _NUMBER.sub(lambda found: b"%.3e" % float(found[0]), text) + text


def _difference(path: str, expected: object, got: object) -> Difference:
    return Difference("value", _pattern(path), None, path or "/", expected, got)


@lru_cache(maxsize=10_000)
def _pattern(path: str) -> str:
    """A path with `*` for each index, and each key that has three digits in a row, as ids do."""
    return _ID.sub("*", path) or "/"
