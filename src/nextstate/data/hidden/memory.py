"""What an episode has shown so far, and the numbers that follow from it."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from nextstate.core.tools.replies import token_number
from nextstate.data.hidden.request import MOST_OPERANDS, Request
from nextstate.data.hidden.words import normal, words_of

EVERYTHING = "*"
"""The subject that has the numbers of all others."""


class Latest(dict[Hashable, float]):
    """Numbers by name. The oldest are forgotten, so that each reply takes a bounded time."""

    def put(self, key: Hashable, number: float) -> None:
        self.pop(key, None)
        self[key] = number
        if len(self) > 2 * MOST_OPERANDS:
            del self[next(iter(self))]


@dataclass
class About:
    """What was shown or given together with one name or id."""

    words: set[str] = field(default_factory=set)
    facts: set[tuple[str, str]] = field(default_factory=set)
    """Each key with each `normal` value that it has had."""
    keys: dict[str, int] = field(default_factory=dict)
    """When each field was last shown, as a count of `Memory.changes`."""
    amounts: Latest = field(default_factory=Latest)
    """The numbers that replies have revealed."""
    tallies: Latest = field(default_factory=Latest)
    """The sizes of texts and lists, the sums of lists, and running totals of calls."""
    changed: bool = False
    shown: bool = False

    def add(self, key: str, value: object, with_sizes: bool) -> None:
        self.facts.add((key, normal(value)))
        if isinstance(value, str):
            self.words.update(words_of(value))
            for unit, size in enumerate(_sizes(value) if with_sizes else ()):
                self.tallies.put((key, unit), size)


@lru_cache(maxsize=1024)
def _sizes(text: str) -> tuple[float, ...]:
    return len(text), len(text.split()), len(text.splitlines()), token_number(text) or 0


class Memory:
    """It grows with each message, call and reply of an episode."""

    def __init__(self) -> None:
        self.words: set[str] = set()
        self.user_words: set[str] = set()
        self.made: set[str] = set()
        self.lines: set[tuple[str, ...]] = set()
        self.about: defaultdict[str, About] = defaultdict(About)
        self.last_ids: dict[str, str] = {}
        self.listed: defaultdict[str, Latest] = defaultdict(Latest)
        """The names that each place has listed. Under `EVERYTHING` are those that calls changed."""
        self.changes = 0
        """How many calls may have changed something."""

    def known(self, subjects: Iterable[str]) -> list[About]:
        return [self.about[name] for name in subjects if name in self.about]

    def add_message(self, role: str, text: str) -> None:
        self.words.update(words_of(text))
        if role == "user":
            self.user_words.update(words_of(text))

    def add_value(self, value: object) -> None:
        self.words.update(words_of(value))
        self.lines.update(map(words_of, value.splitlines() if isinstance(value, str) else [value]))

    def add_change(self, call: Request) -> None:
        """Note a call that succeeded, and is no lookup."""
        self.changes += 1
        amounts = call.amounts[:MOST_OPERANDS]
        terms: dict[Hashable, float] = {"calls": 1, **dict(enumerate(amounts))}
        terms["product"], terms["sum"] = math.prod(amounts), sum(call.amounts)
        sizes: dict[Hashable, float] = {}
        for about in self.known(call.subjects):  # So many of a thing, at its price.
            terms |= {key: amount * terms["product"] for key, amount in about.amounts.items()}
            if len(call.subjects) > 1:  # It may be a copy or a move.
                sizes = about.tallies | about.amounts | sizes
        for name in (*call.subjects, EVERYTHING):
            about = self.about[name]
            about.changed = True
            for key, size in sizes.items():
                about.tallies.put(key, about.tallies.get(key, size))
            for key, term in terms.items():
                about.tallies.put((call.tool, key), about.tallies.get((call.tool, key), 0) + term)
        for name in call.subjects:
            about = self.about[name]
            about.words.update(word[:4] for word in call.tool_words)  # `close` gives `closed`.
            for key, value in call.values:
                about.keys[key] = 0
                if normal(value) != name:
                    about.add(key, value, with_sizes=True)
        for _, value in call.values[:1]:
            self.listed[EVERYTHING].put(str(value), 0)

    def operands(self, call: Request, subjects: Sequence[str]) -> set[float]:
        """The numbers of a call and of some subjects, in cents."""
        amounts = call.amounts[:MOST_OPERANDS]
        found = [*amounts, sum(call.amounts), math.prod(amounts)] if amounts else []
        found += call.sizes
        for about in self.known(subjects):
            found += *about.amounts.values(), *about.tallies.values()
        return set(map(cents, found))


def cents(number: float) -> float:
    return round(abs(number), 2)


def is_result(number: float, operands: set[float]) -> bool:
    """Whether a number is the sum, the difference or the product of two operands."""
    number = cents(number)
    for one in filter(None, operands):
        factor = cents(number / one)
        others = {cents(number - one), cents(number + one)}
        if cents(factor * one) == number:
            others.add(factor)
        if not operands.isdisjoint(others - {one}):
            return True
    return False
