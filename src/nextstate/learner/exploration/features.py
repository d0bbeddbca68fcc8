"""What the explorer notices of states, commands and steps, in terms that hold across variants."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from nextstate.core.actions import verb_of
from nextstate.core.differences import Difference
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.tree import children
from nextstate.util.generic import grouped

_NUMBER = re.compile(r"(?<!\w)-?[0-9][0-9.]*")
_REMEMBERED = 100_000


class Move(NamedTuple):
    """A command and the things that it names. `pattern` is its other words and their types."""

    command: str
    verb: str
    names: tuple[str, ...]
    pattern: int


class Menu(NamedTuple):
    """What a state offers."""

    by_command: dict[str, Move]
    by_verb: dict[str, list[Move]]
    by_pattern: dict[int, list[Move]]


class StateFeatures(NamedTuple):
    """A state, as numbers that stand for sorts of things: see `Sight.sort`.

    `standing` has, by name, a thing's sort, its holder's, and whether it holds anything. `places`
    counts the things of each sort in each sort of holder. `loads` are the sorts in each
    holder, with its type.
    """

    things: Mapping[str, Object]
    standing: dict[str, int]
    places: frozenset[int]
    loads: dict[int, str]
    size: int


class FeatureIndex:
    """Gives a number to everything that one exploration meets."""

    def __init__(self) -> None:
        self.dynamic_types: set[str] = set()
        """The types of things that were seen to change by themselves."""
        self._numbers: dict[Hashable, int] = {}
        self._sorts: dict[int, tuple[Object, int]] = {}
        self._moves: dict[str, Move] = {}
        self._menus: dict[tuple[str, ...], Menu] = {}
        self._listed = 0

    def number(self, *value: Hashable) -> int:
        """The same for equal values."""
        return self._numbers.setdefault(value, len(self._numbers))

    def features(self, objects: Sequence[Object], start: Mapping[str, Object]) -> StateFeatures:
        """Describe a state, given the things at the start of its episode."""
        things = {item.name: item for item in reversed(objects)}
        sorts = [self.sort(item, start, things) for item in objects]
        around, loads = [-1] * len(objects), {}
        for holder, held in enumerate(children(objects)):
            for child in held:
                around[child] = sorts[holder]
            if held:
                load = self.number("load", sorts[holder], *sorted({sorts[child] for child in held}))
                loads[load] = objects[holder].type
        standing = {
            objects[at].name: self.number(sorts[at], around[at], bool(objects[at].contains))
            for at in reversed(range(len(objects)))
        }
        counted = Counter(zip(sorts, around, strict=True))
        places = frozenset([self.number(*place) for place in counted.items()])
        return StateFeatures(things, standing, places, loads, len(objects))

    def sort(self, item: Object, start: Mapping[str, Object], things: Mapping[str, Object]) -> int:
        """A thing's type and flags, its name if that is new, and its changed texts and links."""
        if id(item) not in self._sorts:
            if len(self._sorts) > _REMEMBERED:
                self._sorts.clear()
            first = start.get(item.name)
            marks: Counter[Hashable] = Counter()
            if first is None and item.type != item.name:
                marks[_NUMBER.sub("0", item.name)] = 1
            for key, value in item.properties.items():
                if value is True:
                    marks[verb_of(key)] = 1
                elif first and value != first.properties.get(key):
                    marks.update((verb_of(key), leaf) for leaf in _leaves(value, things))
            self._sorts[id(item)] = item, self.number(_kind(item), frozenset(marks.items()))
        return self._sorts[id(item)][1]

    def menu(self, commands: Sequence[str], things: Mapping[str, Object]) -> Menu:
        """Many states offer the same, and share one menu."""
        if (key := tuple(commands)) not in self._menus:
            self._listed += len(key)
            if self._listed > 3 * _REMEMBERED:
                self._listed, self._menus, self._moves = 0, {}, {}
            known = self._moves.get
            moves = [known(command) or self.move(command, things) for command in key]
            self._menus[key] = Menu(
                dict(zip(key, moves, strict=True)),
                grouped(moves, lambda move: move.verb),
                grouped(moves, lambda move: move.pattern),
            )
        return self._menus[key]

    def move(self, command: str, things: Mapping[str, Object]) -> Move:
        """Find the names in a command."""
        if command not in self._moves:
            parts = _finder(tuple(things)).split(command)
            names, words = tuple(parts[1::2]), _NUMBER.sub("0", "\0".join(parts[::2]))
            pattern = self.number(
                words if names else _wording(command), *(_kind(things[name]) for name in names)
            )
            self._moves[command] = Move(command, verb_of(command), names, pattern)
        return self._moves[command]

    def aspects(self, move: Move, features: StateFeatures) -> list[Hashable]:
        """What a command's outcome is likeliest to depend on. The last is all of it together."""
        standings = [features.standing.get(name) for name in move.names]
        each = [(move.verb, len(standings), *pair) for pair in enumerate(standings)]
        return [*each, (move.pattern, *standings)]

    def changes(self, phase: str, found: Sequence[Difference], *states: StateFeatures) -> list[int]:
        """What changed, as types of things, keys, and the kinds of their new values."""
        changes = []
        for change in found:
            item = next(
                (
                    features.things[change.name]
                    for features in states
                    if change.name in features.things
                ),
                None,
            )
            if item and phase == "tick":
                self.dynamic_types.add(item.type)
            old, new = change.expected, change.got
            if change.kind == "contains":
                how: Hashable = len(new) > len(old)
            elif type(old) in (int, float) and type(new) in (int, float):
                how = new if change.kind == "progress" and new == int(new) else new > old
            elif change.kind == "property" or change.kind == "value":
                how = (
                    next(_leaves(new, states[0].things), None) if isinstance(new, str | bool) else 0
                )
            else:
                how = new is True
            changes.append(self.number(phase, change.key, item and _kind(item), how))
        return list(dict.fromkeys(changes))


def _kind(item: Object) -> str:
    """In facts and JSON a thing has no type but its name."""
    return "" if item.type == item.name else item.type


def _leaves(value: Any, things: Mapping[str, Object]) -> Iterator[Hashable]:
    if isinstance(value, str):
        yield _kind(things[value]) if value in things else _NUMBER.sub("0", value)
    elif isinstance(value, bool):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part, things)


def _wording(command: str) -> str:
    """Without numbers, unless it is one."""
    verb = verb_of(command)
    return verb + _NUMBER.sub("0", command.replace(verb, "", 1))


@lru_cache(maxsize=256)
def _finder(names: tuple[str, ...]) -> re.Pattern[str]:
    longest = sorted(filter(None, names), key=len, reverse=True)
    return re.compile(rf"(?<=\W)({'|'.join(map(re.escape, longest)) or '(?!)'})(?![\w-])")
