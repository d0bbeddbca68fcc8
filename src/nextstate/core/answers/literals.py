"""Objects and lists in a text: JSON, with or without comments, or Python's spelling, or a mix."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
import pyjson5

from nextstate.core.formats.objects.state import MAX_DEPTH

_NESTING = 2 * MAX_DEPTH
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_JSON5 = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]"}
_TOKEN = re.compile(
    r"""(?:\s++ | (?://|\#)[^\n]*+ | /\*(?s:.*?)(?:\*/|\Z))*+
    ( [][{}(),:]
    | "(?:[^"\\\n]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+'
    | [-+]?(?:\.?[0-9][-+.0-9_eE]*+|Infinity)
    | \w++(?=\s*+:) | [Tt]rue | [Ff]alse | null | None | NaN
    | )""",
    re.VERBOSE,
)
_FENCED = re.compile(r"(`{1,9}+|~{3,9}+)[ \t]*+\w*+(.*?)(?:\1)?", re.DOTALL)


def parse_json(text: str) -> Any:
    """The value of a text that is JSON from end to end, as Python reads it; otherwise None."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    with suppress(ValueError, RecursionError):
        return json.loads(text)  # Slower, but it also takes NaN and half surrogates.
    return None


def unfenced(text: str) -> str:
    """A text without any code fence around all of it."""
    text = text.removeprefix("\ufeff").strip()
    fenced = _FENCED.fullmatch(text)
    return fenced[2].strip() if fenced else text


def whole_value(text: str) -> object:
    """The object or list that is all of a text, but for a code fence; otherwise None."""
    text = unfenced(text)
    if not text.startswith(("{", "[")):
        return None
    with suppress(ValueError, RecursionError):
        value = msgspec.json.decode(text)
        # A repeated key is dropped without a word, and its colon with it.
        if msgspec.json.encode(value).count(b":") == text.count(":") and "\\u003" not in text:
            return value
    with suppress(ValueError, RecursionError):
        return json.loads(text, object_pairs_hook=_without_conflict)
    value, end = read_value(text, 0)
    return value if end == len(text) else None


def read_value(text: str, start: int) -> tuple[object, int]:
    """The object or list that opens at `start`, and its end.

    If it can't be read: None, and the place where it gives way to prose. A caller that goes on
    from there reads the whole text in linear time.
    """
    closers: list[str] = []
    json5: list[str] = []
    last = ","
    for match in _TOKEN.finditer(text, start):
        token = match[1]
        if token in _CLOSERS:
            if last not in (",", ":", "[", "(") or len(closers) == _NESTING:
                break
            closers.append(_CLOSERS[token])
        elif token in ("}", "]", ")"):
            if token != closers.pop():
                break
            if not closers:
                return _decode([*json5, _JSON5.get(token, token)]), match.end()
        elif token == ":":
            if closers[-1] != "}" or last in ("{", "}", "]", ")", ",", ":"):
                break
            # pyjson5 has no hook for repeated keys, so each key gets a number of its own.
            quoted = last if last[0] in "\"'" else f'"{last}"'
            json5[-1] = f"{quoted[0]}{len(json5)}:{quoted[1:]}"
        elif not token:
            break
        json5.append(_JSON5.get(token, token))
        last = token
    # A string that runs straight into prose began at a stray quote, and may hide what follows.
    stray = last[0] in "\"'" and match.start() == match.start(1)
    return None, match.start(1) - (len(last) if stray else 0)


def _decode(tokens: list[str]) -> object:
    try:
        return _unnumbered(pyjson5.decode(" ".join(tokens), maxdepth=_NESTING))
    except (pyjson5.Json5Exception, ValueError):
        return None


def _unnumbered(value: object) -> object:
    if isinstance(value, dict):
        return _without_conflict((k.partition(":")[2], _unnumbered(v)) for k, v in value.items())
    return list(map(_unnumbered, value)) if isinstance(value, list) else value


def _without_conflict(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError("a key is given twice, with different values")
        found[key] = value
    return found
