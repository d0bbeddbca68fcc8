"""How alike the inputs of two steps are."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, filterfalse
from typing import Generic

from msgspec import Struct

from nextstate.core.actions import action_text, verb_of
from nextstate.core.json_values import decode
from nextstate.core.transition import Transition
from nextstate.util.files import to_json
from nextstate.util.generic import T, grouped

_Words = tuple[str, ...]
_Joined = frozenset[tuple[str, str]]
"""The names that are not one word as they stand, such as `sink (ID: 3)`, each with that word."""

_WORD = re.compile(r"-?\w+(?:[.-]\w+)*")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")
_NOT_IN_A_WORD = re.compile(r"[^\w-]")


class Features(Struct, frozen=True):
    """What inputs are compared by: the verb, and then three sets in order of importance.

    The last has the parts of the state, and the second the action's arguments. The first has those
    parts that hold an argument, with each replaced by its position and other names blanked.
    """

    verb: str
    sets: tuple[frozenset[int], ...]

    @classmethod
    def of(cls, row: Transition, tick: bool) -> "Features":
        objects = row.format.as_objects(row.given("tick" if tick else "full"))
        names = {item.name: _NOT_IN_A_WORD.sub("_", item.name) for item in objects if item.name}
        joined = frozenset(pair for pair in names.items() if pair[0] != pair[1])
        verb = "" if tick else verb_of(row.action)
        action = "" if tick else action_text(row.action)
        for name, word in sorted(joined, key=lambda pair: (-len(pair[0]), pair[0])):
            action = action.replace(name, word)
        words = [word for word in dict.fromkeys(_WORD.findall(action)) if word != verb]
        places = {word: f"?{at}" for at, word in enumerate(words)}
        abstract = (dict.fromkeys(names.values(), "_") if len(names) > 1 else {}) | places
        named: list[_Words] = []
        hashes: set[int] = set()
        arguments = set(words)
        for item in objects:
            value = [item.properties, {"type": item.type, "has": item.contains}]
            parts = _parts_of_object(item.name, to_json(value), joined)
            hashes |= parts.hashes
            if not arguments.isdisjoint(parts.words):
                named += filterfalse(arguments.isdisjoint, parts.all)
        abstracted = (tuple(map(abstract.get, part, part)) for part in named)
        return cls(verb, (_hashes(abstracted), _hashes(words), frozenset(hashes)))


class Ranking(Generic[T]):
    """Items that can be ordered by how alike their features are to some others."""

    def __init__(self, items: Iterable[tuple[Features, T]]) -> None:
        self._items = list(items)
        self._by_verb = grouped(self._items, lambda item: item[0].verb)

    def like(self, asked: Features) -> Iterator[T]:
        """The most similar first, and equals in their own order. Little is done ahead."""

        def ordered(items: Sequence[tuple[Features, T]], level: int) -> Iterator[T]:
            if len(items) < 2 or level == len(asked.sets):
                yield from (item for _, item in items)
                return
            own = asked.sets[level]
            ties = grouped(items, lambda item: _jaccard(own, item[0].sets[level]))
            for score in sorted(ties, reverse=True):
                yield from ordered(ties[score], level + 1)

        yield from ordered(self._by_verb.get(asked.verb, []), 0)
        yield from ordered([item for item in self._items if item[0].verb != asked.verb], 0)


class _Parts(Struct, frozen=True):
    all: list[_Words]
    hashes: frozenset[int]
    words: frozenset[str]


@lru_cache(maxsize=1024)
def _parts_of_object(name: str, value: bytes, joined: _Joined) -> _Parts:
    """Most objects are as they were in the state before."""
    words = dict(joined)
    parts = list(_parts((), {name: decode(value)}, lambda text: _words(words.get(text, text))))
    return _Parts(parts, _hashes(parts), frozenset(chain.from_iterable(parts)))


def _parts(path: _Words, value: object, words: Callable[[str], _Words]) -> Iterator[_Words]:
    """The words of each number, flag or sentence in a JSON value, after those of its keys."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _parts(path + words(key), item, words)
    elif isinstance(value, list):
        for item in value:
            yield from _parts(path, item, words)
    else:
        for sentence in _SENTENCE_END.split(str(value)):
            yield path + words(sentence)


@lru_cache(maxsize=20_000)
def _words(text: str) -> _Words:
    return tuple(_WORD.findall(text))


def _hashes(items: Iterable[object]) -> frozenset[int]:
    return frozenset(map(hash, items))


def _jaccard(one: frozenset[int], other: frozenset[int]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared) if shared else 0.0
