"""Learning during a search which commands are worth a call. Most commands do nothing."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct, structs

from nextstate.planner.objects.features import FeatureIndex, StateFeatures

_GAP = "\0"
_PROMISING = 20
"""A form in a context is promising while one try in this many has an effect."""
_IN_TASK = 2.0
"""How much likelier a command is to be tried for each of its objects that the task names."""
_PRIOR_GAIN = 0.3
"""How much gain an untried form of command is expected to bring."""


class Stats(Struct):
    """How often something was offered, tried and had an effect, and its gain in new states."""

    offered: int = 0
    tries: int = 0
    effects: int = 0
    gain: float = 0.0

    def expected(self, prior: float) -> float:
        """The gain to expect of the next try."""
        return (self.gain + 2 * prior) / (self.tries + 2)


class Form(Stats):
    """A command without the names of objects, such as `put _ in _`."""

    text: str = ""
    redundant: bool = False


class Move(Struct, frozen=True):
    """A command, or the same command for each of some peers. The first stands for them all.

    `in_context` is the record of its form on objects of the same categories, in holders alike.
    """

    commands: tuple[str, ...]
    form: Form
    names: tuple[str, ...]
    in_context: Stats
    weight: float

    def promising(self) -> bool:
        """Whether an effect is likely. What always failed is retried ever more rarely."""
        form, in_context = self.form, self.in_context
        if form.redundant:
            return False
        if not (self.names or form.effects):
            return form.offered >= form.tries**2
        return (
            in_context.effects * _PROMISING >= in_context.tries
            or in_context.offered.bit_length() > 3 * in_context.tries
        )

    def expected_gain(self) -> float:
        """By the earlier tries of its form, in this context and in all."""
        return self.weight * self.in_context.expected(self.form.expected(_PRIOR_GAIN))

    def note(self, *, effect: bool, gain: float = 0.0) -> None:
        for record in (self.form, self.in_context):
            record.tries += 1
            record.effects += effect
            record.gain += gain


_Parsed = tuple[Form, tuple[str, ...], float]


class ActionStats:
    """Turns commands into moves, by the objects that they name, and keeps their statistics."""

    def __init__(self, index: FeatureIndex) -> None:
        self._number, self._task_text = index.number, index.task_text
        self._forms: dict[str, Form] = {}
        self._parsed: dict[str, _Parsed] = {}
        self._in_contexts: dict[Hashable, Stats] = {}

    def moves(self, features: StateFeatures, commands: Sequence[str], *, every: bool) -> list[Move]:
        """A move for each command; unless `every` is wanted, without those of redundant forms."""
        contexts = self._contexts(features)
        everything = self._number(frozenset(contexts.values()))
        moves = []
        for command in commands:
            form, names, weight = self._parsed.get(command) or self._parse(command, contexts)
            if every or not form.redundant:
                key = (form.text, *map(contexts.get, names)) if names else (command, everything)
                if (in_context := self._in_contexts.get(key)) is None:
                    in_context = self._in_contexts[key] = Stats()
                form.offered += 1
                in_context.offered += 1
                moves.append(Move((command,), form, names, in_context, weight))
        return moves

    def _contexts(self, features: StateFeatures) -> dict[str, int]:
        """For each name: the categories of its object and its holder, and whether it is empty."""
        contexts: dict[str, int] = {}
        for described, holder in zip(features.objects, features.holders, strict=True):
            around = -1 if holder is None else features.objects[holder].category
            context = described.category, around, not described.object.contains
            contexts.setdefault(described.object.name, self._number(context))
        return contexts

    def _parse(self, command: str, names: Mapping[str, int]) -> _Parsed:
        text, found = command, []
        for name in sorted((n for n in names if n and n in command), key=len, reverse=True):
            if name in text:
                found.append(name)
                text = text.replace(name, _GAP)
        form = self._forms.setdefault(text, Form(text=text))
        weight = _IN_TASK ** sum(name.partition(" (")[0] in self._task_text for name in found)
        parsed = self._parsed[command] = form, tuple(sorted(found, key=command.find)), weight
        return parsed


def note_same_effect(one: Move, other: Move) -> None:
    """Of two wordings that do the same with one verb and one object, the shorter is enough."""
    shorter, longer = sorted((one.form, other.form), key=lambda form: (len(form.text), form.text))
    same_verb = shorter.text.split()[:1] == longer.text.split()[:1]
    if shorter is not longer and same_verb and set(one.names) & set(other.names):
        longer.redundant = True


def peers(features: StateFeatures) -> dict[str, str]:
    """The type of each object that has at least two others of its type, by name."""
    types = {described.object.name: described.object.type for described in features.objects}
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
