"""The values that an episode has shown, and how well each kind suits a parameter by its name."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from nextstate.core.json_values import Json
from nextstate.core.tools.replies import token_number, tokens
from nextstate.util.generic import T

_MOST_ITEMS = 40
_LONGEST_VALUE = 200
_find_words = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall


class Source(NamedTuple):
    """A kind of value: the `id` of `orders`. Without a `key`, the keys of a table, or words."""

    holder: str
    key: str


class Seen(NamedTuple):
    """`record` is the object that holds the value."""

    source: Source
    value: Json
    record: object


def values_in(value: Any, holder: str = "", key: str = "", record: object = None) -> Iterator[Seen]:
    """The texts and numbers in a value. Of a long list or table, those at both ends."""
    if isinstance(value, dict):
        is_table = bool(key) and all(isinstance(part, dict | list) for part in value.values())
        for name, part in _ends(list(value.items())):
            if is_table:
                yield from _keys(key, name, part)
                yield from values_in(part, holder, key, part)
                continue
            if key and record is not value and len({*map(type, value.values())}) == 1:
                yield from _keys(key, name, value)
            yield from values_in(part, key or holder, name, value)
    elif isinstance(value, list):
        for item in _ends(value):
            yield from values_in(item, holder, key, item if isinstance(item, dict) else record)
    elif type(value) in (int, float) or (isinstance(value, str) and len(value) <= _LONGEST_VALUE):
        yield Seen(Source(holder, key), value, record)


def words_in(text: str, holder: str) -> Iterator[Seen]:
    """The words and numbers of a reply that is plain text."""
    for word in _ends([word for word in tokens(text) if word[0].isalnum()]):
        if len(word) <= _LONGEST_VALUE:
            is_whole = word.isdecimal() and token_number(word) is not None
            yield Seen(Source(holder, ""), int(word) if is_whole else word, None)


def _keys(table: str, name: str, record: object) -> Iterator[Seen]:
    yield Seen(Source(table, ""), name, record)
    if name.isdecimal() and len(name) < 19:
        yield Seen(Source(table, ""), int(name), record)


def _ends(items: list[T]) -> list[T]:
    half = _MOST_ITEMS // 2
    return items if len(items) <= _MOST_ITEMS else items[:half] + items[-half:]


@lru_cache(maxsize=100_000)
def likeness(source: Source, name: str, about: str) -> float:
    """From 0 to 1, for a parameter's `name`. `about` has its tool's name and its description."""
    key, holder, wanted = _words(source.key), _words(source.holder), _words(name)
    told = _words(about)
    if key and key <= wanted <= key | holder:
        return 1 if wanted != key or len(key) > 1 or not holder or holder & told else 0.6
    if holder & wanted and key <= {"id", "name", "key"}:
        return 0.8
    if key and key <= told and holder & told:
        return 0.5
    if key & (wanted - {"id"}) or (not key and holder & told):
        return 0.2
    return 0


@lru_cache(maxsize=4096)
def _words(name: str) -> frozenset[str]:
    """In lower case and in the singular."""
    words = (word.lower() for word in _find_words(name))
    return frozenset(re.sub(r"ies\Z", "y", word).removesuffix("s") for word in words)
