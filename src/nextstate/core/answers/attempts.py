"""Finding the last attempt at an answer in a text, knowing only the keys that mark an answer."""

import re
from typing import Any

from msgspec import Struct

from nextstate.core.answers.keys import Keys
from nextstate.core.answers.literals import read_value, whole_value
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.core.json_values import children, is_container, nested
from nextstate.util.errors import Unreadable

MAX_ANSWER = 2 * 2**20
"""The most characters of an answer that are searched, after any reasoning."""

_QUOTE = r"""(?:["'\\«»\u2018-\u201f\uff02]|&\#?\w{2,4};)"""
_TOKEN = re.compile(
    rf"""(?P<opening>\{{|\[(?=\s*+\{{)) | (?P<closing>\}}) | (?:<|\[\[)(?P<tag>\w++)
    | (?<!\w)(?P<key>\w++)(?P<quote>{_QUOTE}{{1,8}}+)?[*`]{{0,3}}+[ \t]*+[:=\uff1a]\**+""",
    re.VERBOSE,
)
# Braces that hold keys, or were about to, unlike those of "{the room}" or "\boxed{...}".
_KEYED = re.compile(rf"\{{\s*+(?:{_QUOTE}{{1,8}}+\w|\w++\s*+:|/[/*]|#\s|{_QUOTE}?\w*+\s*+\Z)")
_FIRST_KEY = re.compile(rf"\{{\s*+{_QUOTE}([\w\\]++)(?!{_QUOTE}:\s*+[-0-9])")
_KEYED_LIST = re.compile(r"[^][{}]{1,40}+\[\s*+[0-9{]")
# The form with its values left out, as in {"add": [...]}, is no attempt.
_DOTS = r"[\[{]?\s*+(?:\.\.\.|…)\s*+[\]}]?"
_PLACEHOLDER = re.compile(rf"\{{(?:\s*+\W?\w++\W?:\s*+(?:{_DOTS}|\{{\}}),?){{1,9}}\s*+\}}")
_BRACKET = re.compile(rf"\s*+(?=[\[{{])(?!{_DOTS})")
_SCALAR = re.compile(r"[ \t]*+([-+.\w]{1,40}+)[ \t\r]*+(?:[,}\n]|\Z)")
# What follows a key in YAML, and seldom a heading in Markdown.
_ITEM = re.compile(r"[ \t\r]*+\n\s*+-\s")
_BLOCK = re.compile(
    r"[ \t\r]*+\n\s*+(?:-\s++(?:\{|[0-9]++[ \t\r]*+$)|(?:- )?\w++:.*+\n[ \t]++\w++:)", re.MULTILINE
)
_KEY_OF_DATA = re.compile(rf"(?<!\w)(\w++)(?:{_QUOTE}{{1,8}}+:|:\s*+[-\[{{])")
# What stands before and after an object that is only a part of something larger.
_AS_VALUE = re.compile(rf"(?:[{{,]\s*+{_QUOTE}\w++{_QUOTE}\s*+:|\[|[]}}\"'0-9]\s*+,)\s*+\Z")
_GOES_ON = re.compile(rf"\s*+,\s*+{_QUOTE}\w++{_QUOTE}\s*+:")
_ENDS_LINE = re.compile(r"[ \t\r.`]*+$", re.MULTILINE)

_BROKEN = "the last attempt at an answer is broken, or is not in the form that was asked for"


class Attempt(Struct, frozen=True):
    """An answer, and the objects and lists that the text quotes after it."""

    answer: dict[str, object]
    remarks: list[object] = []


def last_attempt(text: str, keys: Keys) -> Attempt:
    """The last attempt at an answer. Raises `Unreadable` if there is none, or if it is broken."""
    answer = sole_answer(text, keys)
    if answer is None:
        rest, reasoning = split_reasoning(text)
        if not rest.strip():
            raise Unreadable(
                "no answer follows the reasoning" if reasoning else "the answer is empty"
            )
        if len(rest) > MAX_ANSWER:
            raise Unreadable(f"the answer is longer than the limit of {MAX_ANSWER >> 20} MB")
        answer = None if rest is text else sole_answer(rest, keys)
    attempt = _Scan(rest, keys).run() if answer is None else Attempt(answer)
    if keys.optional:
        _check_other_keys(attempt.answer, keys)
    return attempt


def sole_answer(text: str, keys: Keys) -> dict[str, object] | None:
    """The answer, if a text holds nothing else but a code fence. Only here does `{}` count."""
    value = whole_value(text) if len(text) <= MAX_ANSWER else None
    return value if keys.is_attempt(value) or (keys.optional and value == {}) else None


def _check_other_keys(answer: dict[str, object], keys: Keys) -> None:
    """Where silence means no change, a change under the wrong key must not pass for silence."""
    for key, value in answer.items():
        if key in keys.marks or key in keys.others or not value:
            continue
        if isinstance(value, str):
            doubtful = keys.marks[0] not in answer
        elif keys.match(key) or any(mark not in answer for mark in keys.marks):
            doubtful = True
        else:
            silent = all(
                keys.changes_nothing(k, answer.get(k)) for k in (*keys.marks, *keys.others)
            )
            data = (isinstance(item, int | float) for item in nested(value))
            doubtful = silent and is_container(value) and any(data)
        if doubtful:
            raise Unreadable(f"{key[:40]!r} is not a key of the answer, and may hold a change")


class _Scan:
    """One pass over a text. Each attempt, readable or not, replaces the one before."""

    def __init__(self, text: str, keys: Keys) -> None:
        self._text = text
        self._keys = keys
        self._answer: dict[str, object] | None = None
        self._remarks: list[object] = []
        self._fault = ""
        self._open: list[bool] = []  # For each unclosed brace, whether it is of a broken object.
        self._older = 0  # How many of them opened before the answer.
        self._loose_key = False  # Whether a quoted key has stood outside any object since.
        self._broken_until = 0

    def run(self) -> Attempt:
        position = 0
        while found := _TOKEN.search(self._text, position):
            position = found.end()
            if found["opening"]:
                position = self._opening(found.start())
            elif found["key"]:
                position = self._key(found)
            elif found["closing"]:
                self._closing(found.start())
            elif self._keys.match(found["tag"]):
                self._fail()
        if self._in_broken_object():
            self._fail("the answer is cut off")
        if self._answer is None:
            raise Unreadable(
                self._fault or "the text holds no answer in the form that was asked for"
            )
        return Attempt(self._answer, self._remarks)

    def _fail(self, fault: str = _BROKEN) -> None:
        self._answer, self._fault = None, fault

    def _in_broken_object(self) -> bool:
        return len(self._open) > self._older and self._open[-1]

    def _read(self, start: int) -> tuple[object, int]:
        if start < self._broken_until:
            return None, start
        value, end = read_value(self._text, start)
        if value is None:
            self._broken_until = end
        return value, end

    def _opening(self, start: int) -> int:
        text, keys = self._text, self._keys
        if placeholder := _PLACEHOLDER.match(text, start):
            if keys.is_attempt(value := whole_value(placeholder[0])):
                self._take(value, *placeholder.span())
            return placeholder.end()
        value, end = self._read(start)
        if value is not None:
            self._take(value, start, end)
            return end
        if text[start] == "{":
            keyed = bool(_KEYED.match(text, start))
            first = _FIRST_KEY.match(text, start)
            if keyed and (_KEYED_LIST.match(text, start + 1) or (first and keys.match(first[1]))):
                self._fail()
            self._open.append(keyed or self._in_broken_object())
        return start + 1

    def _closing(self, at: int) -> None:
        """A brace that closes data begun before the answer shows the answer to be a piece of it."""
        if len(self._open) <= self._older:
            before = self._text[max(at - 80, 0) : at].rstrip()[-1:]
            after_data = before.isalnum() or before == "]" or (before == "}" and self._remarks)
            if self._loose_key or (self._open[-1] if self._open else after_data):
                self._fail()
        del self._open[-1:]
        self._older = min(self._older, len(self._open))

    def _key(self, found: re.Match[str]) -> int:
        """A key outside any readable object starts an attempt, if new data follows it."""
        text, keys, end = self._text, self._keys, found.end()
        inside = self._in_broken_object()
        self._loose_key |= bool(found["quote"]) and not inside
        if not (key := keys.match(found["key"])):
            return end
        bracket = _BRACKET.match(text, end)
        if inside:
            if bracket or key in keys.marks:
                self._fail()
        elif bracket:
            value, after = self._read(bracket.end())
            if value is None or not self._restates({key: value}):
                self._fail()
            if value is None:
                return end
            if value:
                self._take(value, bracket.end(), after)
            return after
        elif _BLOCK.match(text, end) or (found[0] == f"{key}:" and _ITEM.match(text, end)):
            self._fail()
        elif key in keys.marks and (scalar := _SCALAR.match(text, end)):
            # Not "the old score: 0", nor "Modified: 3" as a summary of a list.
            in_sentence = text[max(found.start() - 2, 0) : found.start()].rstrip(" ").isalpha()
            summary = (given := (self._answer or {}).get(key)) and is_container(given)
            said = whole_value(f"[{scalar[1]}]")
            if (
                isinstance(said, list)
                and said
                and not (in_sentence or summary or self._restates({key: said[0]}))
            ):
                self._fail()
        return end

    def _restates(self, entries: dict[str, object]) -> bool:
        answer, idle = self._answer or {}, self._keys.changes_nothing
        return all(
            value == answer.get(key) or (idle(key, value) and idle(key, answer.get(key)))
            for key, value in entries.items()
        )

    def _take(self, whole: Any, start: int, end: int) -> None:
        text, keys = self._text, self._keys
        before = text[max(start - 40, 0) : start]
        value = _unwrapped(whole, keys)
        if value is None:
            if whole == {}:
                # Set out as an answer is, it withdraws any change, though it does not count itself.
                set_out = before.rstrip(" \t").endswith(("\n", ":")) and _ENDS_LINE.match(text, end)
                if set_out and not self._restates({mark: [] for mark in keys.marks}):
                    self._fail("a bare {} counts only as the whole reply")
            elif any(_misplaces_keys(item, keys) for item in nested(whole)) or (
                self._in_broken_object() and any(key in whole for key in keys.others)
            ):
                self._fail()
            elif self._answer is not None:
                self._remarks.append(whole)
        elif _GOES_ON.match(text, end) or (self._in_broken_object() and _AS_VALUE.search(before)):
            self._fail()
        elif self._replaces(value):
            self._answer, self._remarks, self._fault = value, [], ""
            self._older, self._loose_key = len(self._open), False

    def _replaces(self, value: dict[str, object]) -> bool:
        """Whether an object is a new answer, rather than a quotation or a part of the last one."""
        keys, last = self._keys, self._answer
        leads = keys.marks[0] in value
        if last is None:
            return leads or not self._fault
        if not (leads and keys.optional) and self._restates(value):
            return False
        known = (*keys.marks, *keys.others)
        drops = any(
            k in last and k not in value and not keys.changes_nothing(k, last[k]) for k in known
        )
        if drops and not (leads and keys.marks[0] in last):
            self._fail("the answer is spread over several objects")
            return False
        return True


def _unwrapped(value: object, keys: Keys) -> dict[str, object] | None:
    """The answer that a value is, or that it wraps with nothing but words beside it."""
    while not keys.is_attempt(value):
        inner = [item for item in children(value) if not isinstance(item, str)]
        if len(inner) != 1 or _misplaces_keys(value, keys):
            return None
        value = inner[0]
    return value


def _misplaces_keys(item: object, keys: Keys) -> bool:
    """Whether a value has the answer's keys, even misspelt or encoded in a string."""
    if isinstance(item, str):
        return any(keys.match(key) for key in _KEY_OF_DATA.findall(item))
    return isinstance(item, dict) and any(
        (meant := keys.match(key))
        and (is_container(value) or (meant in keys.marks and not keys.optional))
        for key, value in item.items()
    )
