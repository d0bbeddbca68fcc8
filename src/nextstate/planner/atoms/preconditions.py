"""Learning during a search which facts a form of command needs, so that few calls are wasted.

A *feature* is a fact with the command's own things replaced by their places in it: `on(a, b)` is
`on(0, 1)` for `lift(a, b)`. A set of commands is the bits of an integer, so that a hundred
thousand are filtered at once.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cache, lru_cache, reduce
from itertools import combinations
from operator import or_

from nextstate.core.formats.facts import parse_fact

_MOST_RELATIONS = 64
"""The features of so many are kept, since most relations are the same in the next state."""

Features = dict[Hashable, int]
"""For each feature, the commands that have it in some state."""
FactLiteral = tuple[Hashable, tuple[str, ...]]
"""A relation, and the things in it that commands can name."""
Relations = dict[Hashable, frozenset[tuple[str, ...]]]
"""The literals of a state, by relation."""


class PreconditionModel:
    """The preconditions and effects seen so far of one form of command, such as `lift(_, _)`.

    `needed` is the features of all its tries that worked, and `adds` those that all of them added.
    """

    def __init__(self) -> None:
        self.tries = self.effects = 0
        self.needed: frozenset[Hashable] | None = None
        self.adds: frozenset[Hashable] = frozenset()
        self._removes = False
        self._failures: list[frozenset[Hashable]] = []

    def failed(self, had: frozenset[Hashable]) -> None:
        self.tries += 1
        self._keep_failure(had)

    def worked(self, had: frozenset[Hashable], made: frozenset[Hashable], removed: bool) -> None:
        self.tries += 1
        self.effects += 1
        self._removes |= removed
        self.adds = made if self.needed is None else self.adds & (made | had)
        if self.needed is None or not self.needed <= had:
            self.needed = had if self.needed is None else self.needed & had
            failures, self._failures = self._failures, []
            for failure in failures:
                self._keep_failure(failure)

    def sure(self, features: Features, among: int) -> int:
        """The commands that have all that it ever had when it worked."""
        if self.needed is None:
            return 0
        return _having(features, self.needed, self._not_idle(features, among))

    def possible(self, features: Features, among: int) -> int:
        """The commands that have something which each failure lacked, and which may be needed."""
        wanted = features.keys() if self.needed is None else self.needed & features.keys()
        for had in self._failures:
            among = among and among & reduce(or_, (features[f] for f in wanted if f not in had), 0)
        return self._not_idle(features, among)

    def fewest_missing(self, features: Features, among: int) -> int:
        """The commands that lack the fewest of the `needed` features."""
        digits: list[int] = []  # Each command's count, in binary.
        for feature in features if self.needed is None else self.needed:
            carry = features.get(feature, 0) & among
            for place, digit in enumerate(digits):
                digits[place], carry = digit ^ carry, digit & carry
            if carry:
                digits.append(carry)
        for digit in reversed(digits):
            among = among & digit or among
        return among

    def adding(self, missing: Features) -> int:
        """The commands that should add one of some facts, given as features."""
        return reduce(or_, (missing.get(feature, 0) for feature in self.adds), 0)

    def _not_idle(self, features: Features, among: int) -> int:
        only_adds = self.adds and not self._removes
        return among & ~_having(features, self.adds, among) if only_adds else among

    def _keep_failure(self, had: frozenset[Hashable]) -> None:
        """A failure that lacked nothing, or that had less than another, teaches nothing."""
        had = had if self.needed is None else had & self.needed
        lacked = had != self.needed if had else self.needed
        if lacked and not any(had <= other for other in self._failures):
            self._failures = [other for other in self._failures if not other <= had] + [had]


class Group:
    """The commands of one form that are on offer together."""

    def __init__(
        self,
        preconditions: PreconditionModel,
        task: str,
        commands: list[str],
        names: list[tuple[str, ...]],
    ) -> None:
        self.preconditions, self.commands = preconditions, commands
        self.every = (1 << len(commands)) - 1
        self.places: list[dict[str, int]] = []
        for column in zip(*names, strict=True):
            bits: defaultdict[str, bytearray] = defaultdict(lambda: bytearray(len(names) // 8 + 1))
            for number, name in enumerate(column):
                bits[name][number >> 3] |= 1 << (number & 7)
            self.places.append({name: int.from_bytes(b, "little") for name, b in bits.items()})
        self.hinted = self.every
        """The commands that name only things which the task text names."""
        for place in self.places:
            self.hinted &= reduce(or_, (bits for name, bits in place.items() if name in task), 0)
        # Going from a place to itself changes nothing, though it has all that going needs.
        self._differing: Features = {
            (i, j): self.every & ~reduce(or_, (one[name] & other[name] for name in shared))
            for (i, one), (j, other) in combinations(enumerate(self.places), 2)
            if (shared := one.keys() & other.keys())
        }
        self._lift = cache(self._lifted)
        self._features_of = lru_cache(_MOST_RELATIONS)(self._relation_features)

    def features(self, relations: Relations) -> Features:
        """Those of a state. A command that names nothing has none."""
        found = dict(self._differing)
        for relation, rows in relations.items() if self.places else ():
            found |= self._features_of(relation, rows)
        return found

    def _relation_features(self, relation: Hashable, rows: Iterable[tuple[str, ...]]) -> Features:
        found: Features = {}
        for names in rows:
            for feature, bits in self._lift(relation, names):
                found[feature] = found.get(feature, 0) | bits
        return found

    def _lifted(self, relation: Hashable, names: tuple[str, ...]) -> list[tuple[Hashable, int]]:
        found: list[tuple[Hashable, int]] = [(relation, self.every)]
        for name in names:
            found = [
                ((feature, number), both)
                for feature, bits in found
                for number, place in enumerate(self.places)
                if (both := bits & place.get(name, 0))
            ]
        return found


class Menu:
    """A list of commands, in groups by their forms."""

    def __init__(
        self,
        commands: Sequence[str],
        facts: Iterable[str],
        task: str,
        models: dict[Hashable, PreconditionModel],
    ) -> None:
        things = {name for fact in facts for name in parse_fact(fact)[1]}
        any_thing = "|".join(map(re.escape, sorted(things, key=len, reverse=True))) or "(?!)"
        split = re.compile(rf"(?<![\w-])({any_thing})(?![\w-])").split
        forms: dict[tuple[str, ...], tuple[list[str], list[tuple[str, ...]]]] = {}
        for command in commands:
            parts = split(command)
            texts, names = forms.setdefault(tuple(parts[::2]), ([], []))
            texts.append(command)
            names.append(tuple(parts[1::2]))
        self.groups = [
            Group(models.setdefault(form, PreconditionModel()), task, *forms[form])
            for form in forms
        ]
        self._named = {name for _, names in forms.values() for each in names for name in each}
        self._literals: dict[str, tuple[FactLiteral, tuple[str, ...]]] = {}

    def literals(self, facts: Iterable[str]) -> Relations:
        """Each fact, and each join of two facts through a thing that no command names.

        A key may be at hand because it is in some room, and the player is in that room.
        """
        split = [self._literals.get(fact) or self._split(fact) for fact in facts]
        about: defaultdict[str, list[Hashable]] = defaultdict(list)
        for (relation, names), others in split:
            if not names:
                for other in others:
                    about[other].append(_blanked(relation, [other]))
        found: defaultdict[Hashable, list[tuple[str, ...]]] = defaultdict(list)
        for (relation, names), others in split:
            found[relation].append(names)
            for other in others if names else ():
                for other_relation in about[other]:
                    found[_blanked(relation, others), other_relation].append(names)
        return {relation: frozenset(rows) for relation, rows in found.items()}

    def _split(self, fact: str) -> tuple[FactLiteral, tuple[str, ...]]:
        predicate, things = parse_fact(fact)
        relation = (predicate, *(None if thing in self._named else thing for thing in things))
        literal = relation, tuple(thing for thing in things if thing in self._named)
        found = self._literals[fact] = literal, tuple(t for t in things if t not in self._named)
        return found


def _having(features: Features, wanted: Iterable[Hashable], among: int) -> int:
    """The commands that have all of some features."""
    for feature in wanted:
        among &= features.get(feature, 0)
    return among


def _blanked(relation: Hashable, things: Collection[str]) -> Hashable:
    assert isinstance(relation, tuple)
    return (relation[0], *("" if part in things else part for part in relation[1:]))
