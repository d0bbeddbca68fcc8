"""Learning during a search which commands are worth a call. Most commands do nothing."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct, structs

from nextstate.planner.facts import Numbering, Picture

_GAP = "\0"
_WORTHWHILE = 20
"""A situation is promising while one try in this many has an effect."""
_IN_TASK = 2.0
"""How much likelier a command is to be tried for each of its objects that the task names."""
_FIRST_GUESS = 0.3
"""How much news an untried form of command is expected to bring."""


class Track(Struct):
    """How often something was met, was tried and had an effect, and how much news it brought."""

    met: int = 0
    tries: int = 0
    effects: int = 0
    news: float = 0.0

    def expected(self, prior: float) -> float:
        """The news that the next try may bring."""
        return (self.news + 2 * prior) / (self.tries + 2)


class Form(Track):
    """A command without the names of objects, such as `put _ in _`."""

    text: str = ""
    redundant: bool = False


class Move(Struct, frozen=True):
    """A command, or the same command for each of some peers. The first speaks for them all.

    `situation` is the record of its form on objects of the same sorts in the same sorts of places.
    """

    commands: tuple[str, ...]
    form: Form
    names: tuple[str, ...]
    situation: Track
    weight: float

    def promising(self) -> bool:
        """Whether an effect is likely. What always failed is retried ever more rarely."""
        form, situation = self.form, self.situation
        if form.redundant:
            return False
        if not (self.names or form.effects):
            return form.met >= form.tries**2
        return (
            situation.effects * _WORTHWHILE >= situation.tries
            or situation.met.bit_length() > 3 * situation.tries
        )

    def worth(self) -> float:
        """The news that it may bring."""
        return self.weight * self.situation.expected(self.form.expected(_FIRST_GUESS))

    def note(self, *, effect: bool, news: float = 0.0) -> None:
        """Record a try."""
        for record in (self.form, self.situation):
            record.tries += 1
            record.effects += effect
            record.news += news


_Parsed = tuple[Form, tuple[str, ...], float]


class Habits:
    """Turns commands into moves, by the names of objects that occur in their text."""

    def __init__(self, vocabulary: Numbering) -> None:
        self._number = vocabulary.number
        self._in_task = vocabulary.in_task
        self._forms: dict[str, Form] = {}
        self._parsed: dict[str, _Parsed] = {}
        self._situations: dict[Hashable, Track] = {}

    def moves(self, scene: Picture, commands: Sequence[str], *, every: bool) -> list[Move]:
        """A move for each command; unless `every` is wanted, without those of redundant forms."""
        standing = self._standing(scene)
        everything = self._number(frozenset(standing.values()))
        moves = []
        for command in commands:
            form, names, weight = self._parsed.get(command) or self._parse(command, standing)
            if every or not form.redundant:
                key = (form.text, *map(standing.get, names)) if names else (command, everything)
                if (situation := self._situations.get(key)) is None:
                    situation = self._situations[key] = Track()
                form.met += 1
                situation.met += 1
                moves.append(Move((command,), form, names, situation, weight))
        return moves

    def _standing(self, scene: Picture) -> dict[str, int]:
        """For each name: the sorts of its object and of the holder, and whether it is empty."""
        standing: dict[str, int] = {}
        for thing, holder in zip(scene.things, scene.holders, strict=True):
            around = scene.things[holder].sort if holder >= 0 else -1
            empty = not thing.object.contains
            standing.setdefault(thing.object.name, self._number((thing.sort, around, empty)))
        return standing

    def _parse(self, command: str, names: Mapping[str, int]) -> _Parsed:
        text, found = command, []
        for name in sorted((n for n in names if n and n in command), key=len, reverse=True):
            if name in text:
                found.append(name)
                text = text.replace(name, _GAP)
        form = self._forms.setdefault(text, Form(text=text))
        weight = _IN_TASK ** sum(map(self._in_task, found))
        parsed = self._parsed[command] = form, tuple(sorted(found, key=command.find)), weight
        return parsed


def note_same_effect(one: Move, other: Move) -> None:
    """Of two wordings that do the same with one verb and one object, the shorter is enough."""
    shorter, longer = sorted((one.form, other.form), key=lambda form: (len(form.text), form.text))
    same_verb = shorter.text.split()[:1] == longer.text.split()[:1]
    if shorter is not longer and same_verb and set(one.names) & set(other.names):
        longer.redundant = True


def peers(scene: Picture) -> dict[str, str]:
    """The type of each object that has at least two others of its type, by name."""
    types = {thing.object.name: thing.object.type for thing in scene.things}
    counts = Counter(types.values())
    return {name: type for name, type in types.items() if counts[type] > 2}


def in_bulk(moves: Sequence[Move], types: Mapping[str, str]) -> list[Move]:
    """Moves that treat peers alike: `take cup` and `take mug` become one, which takes them all."""
    groups: dict[tuple[str | None, Hashable], list[Move]] = {}
    for move in moves:
        among = [types[name] for name in move.names if name in types]
        if len(among) <= 1:
            rest = (move.form.text, *(None if name in types else name for name in move.names))
            groups.setdefault((among[0] if among else None, rest), []).append(move)
    most: dict[str | None, int] = {}
    for (type, _), group in groups.items():
        most[type] = max(most.get(type, 0), len(group))
    return [
        structs.replace(group[0], commands=tuple(move.commands[0] for move in group))
        for (type, _), group in groups.items()
        if type is None or len(group) == most[type]
    ]
