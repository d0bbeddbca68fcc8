"""Learning during a search which commands are worth a call. Most commands do nothing."""

from collections.abc import Hashable, Iterator

from msgspec import Struct

from nextstate.evaluate.search.facts import Scene, Vocabulary

_WORTHWHILE = 20
"""A situation is promising while one try in this many has an effect."""


class Situation(Struct):
    """A form of command, with objects of certain sorts in certain places, and how it has fared."""

    met: int = 0
    tries: int = 0
    effects: int = 0

    def promising(self) -> bool:
        """Asked once for each meeting. What always failed is tried again, ever more rarely."""
        self.met += 1
        return self.effects * _WORTHWHILE >= self.tries or self.met >= 8**self.tries


class Habits:
    """Sorts commands into situations, by the names of objects that occur in their text."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._number = vocabulary.number
        self._parsed: dict[str, tuple[int, tuple[str, ...]]] = {}
        self._situations: dict[Hashable, Situation] = {}

    def situations(self, scene: Scene, commands: list[str]) -> Iterator[tuple[str, int, Situation]]:
        """Each command, with its form and its situation in this scene."""
        things, holders = scene.things, scene.holders
        contents: list[list[str]] = [[] for _ in things]
        for thing, holder in zip(things, holders, strict=True):
            if holder >= 0 and contents[holder].count(thing.object.type) < 2:
                contents[holder].append(thing.object.type)
        standing: dict[str, int] = {}
        for thing, holder, inside in zip(things, holders, contents, strict=True):
            around = things[holder].sort if holder >= 0 else -1
            held = tuple(sorted(inside)) if holder >= 0 and things[holder].object.type else ()
            standing.setdefault(thing.object.name, self._number((thing.sort, around, held)))
        everything = self._number(frozenset(standing.values()))
        for command in commands:
            form, names = self._parsed.get(command) or self._parse(command, standing)
            key = (form, *map(standing.get, names)) if names else (form, everything)
            if (situation := self._situations.get(key)) is None:
                situation = self._situations[key] = Situation()
            yield command, form, situation

    def _parse(self, command: str, names: dict[str, int]) -> tuple[int, tuple[str, ...]]:
        form, found = command, []
        for name in sorted((n for n in names if n and n in command), key=len, reverse=True):
            if name in form:
                found.append(name)
                form = form.replace(name, "\0")
        parsed = self._parsed[command] = self._number(form), tuple(sorted(found, key=command.find))
        return parsed
