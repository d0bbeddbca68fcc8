"""Terms, the expressions of which rules are made, and the situations in which they are read."""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct

from nextstate.core.step import NO_PROGRESS, Progress
from nextstate.learner.language.commands import Command
from nextstate.learner.language.scene import Scene

Kind = Literal[
    "place", "name", "type", "tag", "property", "entry", "birth", "loose", "beyond", "progress",
    "works", "add", "remove",
]  # fmt: skip
FACTS: tuple[Kind, ...] = ("add", "remove")
"""Tuples join a relation, or leave it."""
BIRTHS: tuple[Kind, ...] = ("birth", "loose")
"""How many objects of a type appear: in a holder, or in none."""
GLOBAL: tuple[Kind, ...] = ("loose", "beyond", "progress", "works", *FACTS)
"""Kinds that belong to no one object."""
OBJECT_KINDS: frozenset[Kind] = frozenset(get_args(Kind)) - {"progress", *FACTS}
"""What can change in a tree of objects."""


class Slot(NamedTuple):
    """One thing that can change. With `born`, it is a part of a new object of that type."""

    kind: Kind
    key: str = ""
    born: str | None = None


Location = tuple[int | None, Any]
"""Where a slot changes: an object, and a key of a table or which of its newborns; or a tuple."""
Changes = dict[Slot, dict[Location, Any]]

PLACE = Slot("place")
BEYOND = Slot("beyond")
"""That something changes which no other slot can express. Its law tells when to doubt."""
WORKS = Slot("works")
"""That a command does anything. If a verb has this law, its others apply only where it does."""
NOWHERE = -1
"""The place of an object that leaves the world."""
ABSENT: Any = ...
"""The value of a property or entry that is deleted. `UNSET` is a term that has no value."""


class Term(Struct, frozen=True, array_like=True, omit_defaults=True, cache_hash=True):
    """An operator of `operators.OPERATORS`, its parameter, and its operands."""

    op: str
    data: str = ""
    terms: tuple["Term", ...] = ()

    def walk(self) -> Iterator["Term"]:
        """This term and all within it."""
        yield self
        for inner in self.terms:
            yield from inner.walk()


class Case(Struct):
    """What a term can see. `new` holds the changes already decided in this phase."""

    scene: Scene
    new: Changes
    command: Command = Command()
    progress: Progress = NO_PROGRESS
    earlier: Scene | None = None
    me: int | None = None
    entry: str | int | None = None


def term(op: str, *terms: Term, data: str | int = "") -> Term:
    """Build a term."""
    return Term(op, str(data), terms)


def constant(value: Any) -> Term:
    """The term for a JSON value."""
    if value is ABSENT:
        return Term("absent")
    return Term("constant", json.dumps(value, ensure_ascii=False))


def negated(test: Term) -> Term:
    """The opposite test."""
    return test.terms[0] if test.op == "not" else term("not", test)


ME, ENTRY = Term("me"), Term("entry")


def old_value(slot: Slot) -> Term | None:
    """The term for what a slot holds before it changes, where that means anything."""
    if slot.born is not None or slot.kind in ("place", "tag", "beyond", "works", *BIRTHS, *FACTS):
        return None
    if slot.kind == "progress":
        return term("progress", data=slot.key)
    if slot.kind in ("name", "type"):
        return term("stem" if slot.kind == "name" else "type", ME)
    value = term("property", ME, data=slot.key)
    return term("item", value, ENTRY) if slot.kind == "entry" else value


def reads(expression: Term) -> set[Slot]:
    """The slots whose new values a term needs."""
    kinds: dict[str, Kind] = {"new": "property", "new progress": "progress"}
    return {Slot(kinds[part.op], part.data) for part in expression.walk() if part.op in kinds}


def names_in_changed_facts(case: Case) -> set[str]:
    """The objects of the facts that a case adds or removes."""
    return {
        name
        for slot, locations in case.new.items()
        if slot.kind in FACTS
        for _, names in locations
        for name in names
    }
