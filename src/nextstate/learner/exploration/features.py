"""Abstract features of states, commands and changes, which are the same across variants."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from nextstate.core.actions import verb_of
from nextstate.core.differences import Difference
from nextstate.core.formats.objects import tree
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import children
from nextstate.util.generic import grouped

_NUMBER = re.compile(r"(?<!\w)-?[0-9][0-9.]*")
_MAX_CACHED = 100_000


class Move(NamedTuple):
    """A command and the objects that it names. `pattern` stands for its words and their types."""

    command: str
    verb: str
    names: tuple[str, ...]
    pattern: int


class Menu(NamedTuple):
    """The commands that a state offers."""

    by_command: dict[str, Move]
    by_verb: dict[str, list[Move]]
    by_pattern: dict[int, list[Move]]


class StateFeatures(NamedTuple):
    """A state as numbers that stand for sorts of objects: see `FeatureIndex.sort`.

    `situations` has, by name, a number for an object's sort, its holder's, and whether it holds
    anything. `places` has one for each count of a sort in a sort of holder. `loads` has one for
    each holder's contents, with its type.
    """

    by_name: Mapping[str, Object]
    situations: dict[str, int]
    places: frozenset[int]
    loads: dict[int, str]
    size: int


class FeatureIndex:
    """Gives a number to each feature that one exploration meets."""

    def __init__(self) -> None:
        self.dynamic_types: set[str] = set()
        """The types of objects that were seen to change by themselves."""
        self._numbers: dict[Hashable, int] = {}
        self._sorts: dict[int, tuple[Object, int]] = {}
        self._moves: dict[str, Move] = {}
        self._menus: dict[tuple[str, ...], Menu] = {}
        self._listed = 0

    def number(self, *value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def features(self, objects: Sequence[Object], start: Mapping[str, Object]) -> StateFeatures:
        """Describe a state, given the objects at the start of its episode."""
        by_name = {item.name: item for item in reversed(objects)}
        sorts = [self.sort(item, start, by_name) for item in objects]
        around = [-1] * len(objects)
        loads = {}
        for holder, held in enumerate(tree.children(objects)):
            for child in held:
                around[child] = sorts[holder]
            if held:
                load = self.number("load", sorts[holder], *sorted({sorts[child] for child in held}))
                loads[load] = objects[holder].type
        situations = {
            objects[at].name: self.number(sorts[at], around[at], bool(objects[at].contains))
            for at in reversed(range(len(objects)))
        }
        counted = Counter(zip(sorts, around, strict=True))
        places = frozenset([self.number(*place) for place in counted.items()])
        return StateFeatures(by_name, situations, places, loads, len(objects))

    def sort(self, item: Object, start: Mapping[str, Object], by_name: Mapping[str, Object]) -> int:
        """A number for an object's type, flags, name if new, and changed texts and links."""
        if id(item) not in self._sorts:
            if len(self._sorts) > _MAX_CACHED:
                self._sorts.clear()
            first = start.get(item.name)
            marks: Counter[Hashable] = Counter()
            if first is None and item.type != item.name:
                marks[_NUMBER.sub("0", item.name)] = 1
            for key, value in item.properties.items():
                if value is True:
                    marks[verb_of(key)] = 1
                elif first and value != first.properties.get(key):
                    marks.update((verb_of(key), leaf) for leaf in _leaves(value, by_name))
            self._sorts[id(item)] = item, self.number(_kind(item), frozenset(marks.items()))
        return self._sorts[id(item)][1]

    def menu(self, commands: Sequence[str], by_name: Mapping[str, Object]) -> Menu:
        """The menu of some commands. States with the same commands share one."""
        if (key := tuple(commands)) not in self._menus:
            self._listed += len(key)
            if self._listed > 3 * _MAX_CACHED:
                self._listed = 0
                self._menus.clear()
                self._moves.clear()
            known = self._moves.get
            moves = [known(command) or self.move(command, by_name) for command in key]
            self._menus[key] = Menu(
                dict(zip(key, moves, strict=True)),
                grouped(moves, lambda move: move.verb),
                grouped(moves, lambda move: move.pattern),
            )
        return self._menus[key]

    def move(self, command: str, by_name: Mapping[str, Object]) -> Move:
        """Find the names in a command."""
        if command not in self._moves:
            parts = _finder(tuple(by_name)).split(command)
            names, words = tuple(parts[1::2]), _NUMBER.sub("0", "\0".join(parts[::2]))
            pattern = self.number(
                words if names else _wording(command), *(_kind(by_name[name]) for name in names)
            )
            self._moves[command] = Move(command, verb_of(command), names, pattern)
        return self._moves[command]

    def aspects(self, move: Move, features: StateFeatures) -> list[Hashable]:
        """Features of a move in a state: one for each argument, and lastly one for the whole."""
        situations = [features.situations.get(name) for name in move.names]
        each = [(move.verb, len(situations), *pair) for pair in enumerate(situations)]
        return [*each, (move.pattern, *situations)]

    def changes(self, phase: str, found: Sequence[Difference], *states: StateFeatures) -> list[int]:
        """A number for each kind of change: the object's type, the key, and the direction."""
        changes = []
        for change in found:
            item = next((s.by_name[change.name] for s in states if change.name in s.by_name), None)
            if item and phase == "tick":
                self.dynamic_types.add(item.type)
            old, new = change.expected, change.got
            if change.kind == "contains":
                how: Hashable = len(new) > len(old)
            elif type(old) in (int, float) and type(new) in (int, float):
                how = new if change.kind == "progress" and new == int(new) else new > old
            elif change.kind in ("property", "value"):
                is_scalar = isinstance(new, str | bool)
                how = next(_leaves(new, states[0].by_name), None) if is_scalar else 0
            else:
                how = new is True
            changes.append(self.number(phase, change.key, item and _kind(item), how))
        return list(dict.fromkeys(changes))


def _kind(item: Object) -> str:
    """An object's type. In facts and JSON that is only its name, and does not count."""
    return "" if item.type == item.name else item.type


def _leaves(value: object, by_name: Mapping[str, Object]) -> Iterator[Hashable]:
    if isinstance(value, str):
        yield _kind(by_name[value]) if value in by_name else _NUMBER.sub("0", value)
    elif isinstance(value, bool):
        yield value
    for part in children(value):
        yield from _leaves(part, by_name)


def _wording(command: str) -> str:
    """A command with its numbers masked, except in the verb."""
    verb = verb_of(command)
    return verb + _NUMBER.sub("0", command.replace(verb, "", 1))


@lru_cache(maxsize=256)
def _finder(names: tuple[str, ...]) -> re.Pattern[str]:
    longest = sorted(filter(None, names), key=len, reverse=True)
    return re.compile(rf"(?<=\W)({'|'.join(map(re.escape, longest)) or '(?!)'})(?![\w-])")
