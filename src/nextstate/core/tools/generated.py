"""Values that look generated: UUIDs, hashes, random tokens, and times that nothing shown gives."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import pairwise

from nextstate.core.json_values import encode, step_into, walk
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import TIME, tokens

_MINUTE, _DAY = 60, 86_400
_EPOCH = 1.3e9, 2.2e9
"""The years 2011 to 2039, in seconds."""

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?=.*[0-9])(?=.*[a-f])[0-9a-f]{8,}|(?=.*[0-9][a-f])[0-9a-f]{7}", re.IGNORECASE)
_PART = re.compile(r"[A-Za-z0-9]{7,}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_NAME = re.compile(
    r"(?i:time|date|created|updated|modified|expir|(?:\A|_)(?:at|ts|on|now)\Z)|[a-z]At\Z"
)
# Digits become 0, letters a or A. Each sign below is then a plain search.
_CLASSES = bytes.maketrans(
    b"123456789bcdefghijklmnopqrstuvwxyzBCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0" * 9 + b"a" * 25 + b"A" * 25,
)
_DIGIT_SIGNS = re.compile(rb"0(?:[aA]|0[-:]00|0000|(?<=[aA]0))")
_CAPITAL_SIGNS = re.compile(rb"A(?:Aa|(?<=aA)aA)")
"""A pattern that begins with a fixed byte is searched for several times faster."""


def may_hold_generated(text: bytes) -> bool:
    """A quick test that is false for most texts that hold no generated value."""
    classes = text.translate(_CLASSES)
    return bool(_DIGIT_SIGNS.search(classes) or _CAPITAL_SIGNS.search(classes))


@lru_cache(maxsize=4096)
def is_random(token: str) -> bool:
    """Whether a token holds a UUID, a hash, or a long jumble of letters and digits."""
    return bool(_UUID.search(token)) or any(map(_is_jumble, _PART.findall(token)))


def _is_jumble(part: str) -> bool:
    if _HEX.fullmatch(part):
        return True
    classes = part.encode().translate(_CLASSES)
    changes = sum(one != other for one, other in pairwise(classes))
    if b"0" in classes:
        return len(part) >= 10 and changes >= 4 and b"aaaaa" not in classes[:6]
    return len(part) >= 12 and changes > len(part) // 2  # More than camelCase has.


def seconds(value: object, key: str = "") -> float | None:
    """The moment that a value stands for. A number is one only under a key such as `created_at`."""
    if isinstance(value, str) and TIME.fullmatch(value):
        with suppress(ValueError, OverflowError):
            since = datetime.fromisoformat(value).replace(tzinfo=None) - datetime.min
            return since.total_seconds()
    if isinstance(value, int | float) and _TIME_NAME.search(key):
        for unit in 1, 1000:
            if _EPOCH[0] * unit < value < _EPOCH[1] * unit:
                return value / unit
    return None


def _moments(value: object, depth: int = 1000) -> Iterator[float]:
    for path, key, part in walk(value):
        if path.count("/") <= depth and (moment := seconds(part, key)) is not None:
            yield moment


class Shown:
    """A state and a call, and which generated values are new beside them.

    A time is not new if it lies whole days from a time in the state, or whole minutes from one in
    the call or in the state's top two levels, where a clock would be.
    """

    def __init__(self, state: object, arguments: object, task_text: str = "") -> None:
        self._state, self._arguments, self._task_text = state, arguments, task_text

    @cached_property
    def text(self) -> str:
        return encode([self._state, self._arguments, self._task_text]).decode()

    def is_new(self, value: object, key: str = "") -> bool:
        """Whether a token or a number looks generated, and nothing here gives it."""
        moment = seconds(value, key)
        if moment is not None:
            if f'"{value}"' in self.text:  # Much quicker than finding all times.
                return False
            return not (moment % _DAY in self._times_of_day or moment % _MINUTE in self._seconds)
        if not isinstance(value, str):
            return False
        if _DATE.fullmatch(value):  # Any date may be counted from another.
            return not _DATE.search(self.text)
        if TIME.fullmatch(value):
            return value not in self.text
        if not is_random(value):
            return False
        parts = _UUID.findall(value) or filter(_is_jumble, _PART.findall(value))
        return any(part not in self.text for part in parts)

    @cached_property
    def _times_of_day(self) -> set[float]:
        return {moment % _DAY for moment in _moments([self._state, self._arguments])}

    @cached_property
    def _seconds(self) -> set[float]:
        moments = *_moments(self._state, depth=2), *_moments(self._arguments)
        return {moment % _MINUTE for moment in moments}


def generated_values(
    value: object, is_new: Callable[[object, str], bool], before: object = None
) -> list[Open]:
    """The new generated values in a reply, or in a state where it differs from that `before`."""
    found: list[Open] = []

    def visit(path: str, key: str, part: object, old: object) -> None:
        if part == old:
            return
        if isinstance(part, dict):
            earlier = old if isinstance(old, dict) else {}
            for name, inner in part.items():
                if name not in earlier and is_new(name, ""):
                    found.append(Open(step_into(path, name), "key"))
                visit(step_into(path, name), name, inner, earlier.get(name))
        elif isinstance(part, list):
            items = old if isinstance(old, list) else []
            for index, inner in enumerate(part):
                visit(f"{path}/{index}", key, inner, items[index] if index < len(items) else None)
        elif not isinstance(part, str):
            if is_new(part, key):
                found.append(Open(path))
        elif may_hold_generated(part.encode(errors="replace")):
            words = tokens(part)
            new = tuple(word for word in words if is_new(word, key))
            if new and (len(words) > 1 or not (path or is_random(part))):  # Or a bare time.
                found.append(Open(path, "words", new))
            elif new:
                found.append(Open(path, "id" if is_random(part) else "value"))

    visit("", "", value, before)
    return found


def ignored_values(value: object, patterns: Sequence[str]) -> list[Open]:
    """What `--ignore` names: `/a/*/b` from the top, or `a.b` and `b` at any depth."""
    if not patterns:
        return []
    matches = _path_pattern(tuple(patterns)).search
    return [Open(path) for path, _, _ in walk(value) if matches(path)]


@lru_cache(maxsize=64)
def _path_pattern(patterns: tuple[str, ...]) -> re.Pattern[str]:
    choices = []
    for pattern in patterns:
        parts = pattern.split("/") if "/" in pattern else re.findall(r"[^][.$]+", pattern)
        steps = "/".join("[^/]*" if part == "*" else re.escape(part) for part in parts)
        choices.append(rf"\A{steps}" if pattern.startswith("/") else f"/{steps}")
    return re.compile(rf"(?:{'|'.join(choices)})\Z")
