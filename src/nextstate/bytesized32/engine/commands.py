"""Verbs: which commands a state offers, and which one a text means."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from nextstate.bytesized32.engine.world import Thing, World

Slot = Callable[[World], Mapping[str, Sequence[object]]]
"""The words that can fill a gap in a command, each with what it may mean, likeliest first."""
Action = Callable[..., str]
"""Takes the world and a value for each gap, changes the world, and returns the observation."""


def things(world: World) -> dict[str, list[Thing]]:
    """The slot for any thing in reach."""
    found: dict[str, list[Thing]] = {}
    for thing in world.reach():
        for referent in world.referents(thing):
            found.setdefault(referent, []).append(thing)
    return found


def words(values: Iterable[object]) -> Slot:
    """A slot for one of some fixed words or numbers."""
    table = {str(value): (value,) for value in values}
    return lambda _: table


@dataclass(frozen=True)
class Verb:
    """A pattern such as `put {X} in {Y}`, its rule in prose, and its action.

    A command is offered for every filling of the gaps that names different things and passes
    `offered`, sensible or not. It is the action that refuses the senseless ones.
    """

    pattern: str
    rule: str
    action: Action
    slots: tuple[Slot, ...]
    offered: Callable[..., bool] | None = None
    distinct: bool = True

    @cached_property
    def literals(self) -> list[str]:
        """The text around the gaps."""
        return re.split(r"\{[^}]*\}", self.pattern)

    @property
    def syntax(self) -> str:
        """The pattern as the rules show it."""
        return self.pattern.replace("{", "").replace("}", "")

    def but(self, more: str) -> "Verb":
        """The same verb, with more said in its rule."""
        return replace(self, rule=f"{self.rule} {more}")

    @cached_property
    def filled(self) -> Callable[..., str]:
        """Makes a command from the words for the gaps."""
        return "{}".join(self.literals).format

    def commands(self, world: World) -> Iterator[str]:
        """Every command of this verb that the world offers."""
        tables = [world.cached(slot) for slot in self.slots]
        meanings = product(*(table.values() for table in tables))
        for chosen, options in zip(product(*tables), meanings, strict=True):
            if self._first_offered(options) is not None:
                yield self.filled(*chosen)

    def parse(self, world: World, command: str) -> tuple[object, ...] | None:
        """The values that a command gives the gaps, or None if it is not one of this verb's."""
        if not command.startswith(self.literals[0]):
            return None
        for options in self._fillings(world, command, len(self.literals[0]), 0):
            values = self._first_offered(options)
            if values is not None:
                return values
        return None

    def _fillings(
        self, world: World, command: str, start: int, gap: int
    ) -> Iterator[tuple[Sequence[object], ...]]:
        if gap == len(self.slots):
            if start == len(command):
                yield ()
            return
        table = world.cached(self.slots[gap])
        literal = self.literals[gap + 1]
        end = command.find(literal, start) if literal else len(command)
        while end >= 0:
            if options := table.get(command[start:end]):
                for rest in self._fillings(world, command, end + len(literal), gap + 1):
                    yield (options, *rest)
            end = command.find(literal, end + 1) if literal else -1

    def _first_offered(self, options: Sequence[Sequence[object]]) -> tuple[object, ...] | None:
        for values in product(*options):
            if self.distinct and len(values) > 1:
                named = [value for value in values if type(value) is Thing]
                if len(set(named)) < len(named):
                    continue
            if self.offered is None or self.offered(*values):
                return values
        return None


def verb(
    pattern: str,
    rule: str,
    *,
    offered: Callable[..., bool] | None = None,
    distinct: bool = True,
    **slots: Slot,
) -> Callable[[Action], Verb]:
    """Make a function the action of a verb.

    A gap such as `{in|on}` takes one of those words. Any other that is given no slot takes a thing.
    """
    gaps = re.findall(r"\{([^}]*)\}", pattern)
    if stray := slots.keys() - set(gaps):
        raise ValueError(f"the pattern {pattern!r} has no gap {{{stray.pop()}}}")
    filled = tuple(
        slots.get(gap) or (words(gap.split("|")) if "|" in gap else things) for gap in gaps
    )
    return lambda action: Verb(pattern, rule, action, filled, offered, distinct)


def inert(pattern: str, observation: str = "Nothing happens.") -> Verb:
    """A verb that is offered and never changes anything."""
    return verb(pattern, "Changes nothing.")(lambda *_: observation)
