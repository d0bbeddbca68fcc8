"""Finding the answer in a model's text: in fences and prose, as JSON or as a Python literal."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

import msgspec

from nextstate.state.answers import PROGRESS_KEYS, Unreadable, take_answer
from nextstate.state.transition import Query
from nextstate.state.values import State

MAX_ANSWER = 2 * 2**20
"""The most characters of an answer that are searched, after any reasoning."""

_KEY = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|game_state|modified|removed|score|name)\s*:"""
_CUT_KEY = r"""(?:["'][^"'\n]{0,200}["']?\s*)\Z"""
_COMMENT = r"//[^\n]*|\#[^\n]*"
_OPENING = re.compile(rf"\{{\s*+(?:(?:{_COMMENT})\n\s*+){{0,9}}(?:{_KEY}|\}}|{_CUT_KEY})")
_TOKEN = re.compile(rf"""[{{}}]|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|{_COMMENT}""")


def read_answer(query: Query, text: str) -> State:
    """The state that a text predicts. Raises `Unreadable`, with the reason, if it has none."""
    return take_answer(query, find_answer(query, text))


def find_answer(query: Query, text: str) -> dict[str, Any]:
    """The last object in the text that has the shape of the answer."""
    whole = parse_json(text) if len(text) <= MAX_ANSWER else None
    found = [whole] if isinstance(whole, dict) else list(_objects(_after_reasoning(text)))
    best = max(reversed(found), key=lambda item: _fit(query, item), default=None)
    # A bare {} is a diff with every key omitted, but not when it stands beside something else.
    if best is None or not (_fit(query, best) or (_is_diff(query) and not any(found))):
        raise Unreadable("the text holds no answer in the form that was asked for")
    return best


def parse_json(text: str) -> Any:
    """The value of a text that is JSON from end to end, as Python reads it; otherwise None."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    try:
        return json.loads(text)  # Slower, but it also takes NaN and half surrogates.
    except (ValueError, RecursionError):
        return None


def _after_reasoning(text: str) -> str:
    text = text.rpartition("</think>")[2]
    if "<think>" in text:
        raise Unreadable("the reasoning never ends")
    if not text.strip():
        raise Unreadable("the answer is empty")
    if len(text) > MAX_ANSWER:
        raise Unreadable(f"the answer is longer than the limit of {MAX_ANSWER >> 20} MB")
    return text


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost objects. The pieces of a broken or cut-off one are never taken for answers."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        for token in _TOKEN.finditer(text, opening.start()):
            depth += (token[0] == "{") - (token[0] == "}")
            if depth == 0:
                position = token.end()
                break
        else:
            raise Unreadable("the answer is cut off")
        source = text[opening.start() : position]
        value = parse_json(source)
        if value is None:
            value = _parse_python(source)
        yield value if isinstance(value, dict) else {"malformed": True}


def _parse_python(source: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(source)
        return json.loads(json.dumps(literal))  # Tuples become lists; sets and `...` are refused.
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _is_diff(query: Query) -> bool:
    return query.answer == "diff" and query.task != "score"


def _fit(query: Query, item: dict[str, Any]) -> int:
    if query.task == "score":
        return all(key in item for key in PROGRESS_KEYS)
    if query.answer == "state":
        return "game_state" in item
    if "modified" in item or "removed" in item:
        return 2
    return item.keys() == {"score"} and isinstance(item["score"], dict)
